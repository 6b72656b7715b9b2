"""A regimen as one table of numbers, so that a change of doses compiles nothing.

A reset or a steady-state dose opens an *epoch*. Each epoch has an opening row, which says where
its lanes begin, and then its lanes, each in order of time and closed by a row that never comes.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.dynamics.regimen import MAX_CHANGES, MAX_DOSES, PLAIN, Dose, Regimen, tie
from nextpoint.model.dynamics.system import Dynamics, Route
from nextpoint_client.errors import InvalidInput, LimitExceeded

CAPACITY = 2 * MAX_DOSES + MAX_CHANGES + 200
# A steady state allows for a lag or a duration, as a formula, of this many intervals.
RUN_IN = 8
NEVER = 1e300

# The columns. Covariates follow, and then where each lane begins.
TIME, KIND, INTO, ROUTE, AMOUNT, DURATION, FIXED_RATE, BACK, COVARIATES = range(9)


class Event(IntEnum):
    NOTHING = 0
    START = 1
    END = 2
    CHANGE = 3
    # The clock jumps BACK from here, to give the doses that lead up to a steady state.
    OPEN = 4
    # The two ends of the last interval before a steady-state dose.
    MARK = 5
    CLOSE = 6


def table_width(dynamics: Dynamics) -> int:
    return COVARIATES + len(dynamics.covariates) + len(dynamics.lanes)


def has_resets(regimen: Regimen) -> bool:
    return bool(regimen.resets) or any(dose.steady_interval for dose in regimen.doses)


def padded(table: Floats, rows: int) -> Floats:
    return table.take(np.arange(rows), 0, mode="clip")


def event_table(dynamics: Dynamics, regimen: Regimen, covariates: Mapping[str, float]) -> Floats:
    """`covariates` hold until they are first changed."""
    changes = [c for c in regimen.changes if c.covariate in dynamics.covariates]
    for what, count, most in (
        ("doses", len(regimen.doses), MAX_DOSES),
        ("changes of a covariate", len({change.time for change in changes}), MAX_CHANGES),
    ):
        if count > most:
            raise LimitExceeded(f"a subject may have {most:,} {what} at most, not {count:,}")
    doses = sorted((_checked(dynamics, dose) for dose in regimen.doses), key=lambda d: d.time)
    now = {name: covariates[name] for name in dynamics.covariates}
    history = {-math.inf: list(now.values())}
    for change in sorted(changes, key=lambda change: change.time):
        if now[change.covariate] != change.value:
            now[change.covariate] = change.value
            history[change.time] = list(now.values())
    times = list(history)

    def row(time: float, kind: Event, at: float, dose: Dose | None, back: float) -> list[float]:
        dose = dose or Dose(0, 0, 0, 0, PLAIN)
        known = dose.into, dose.route, dose.amount, dose.duration, dose.fixed_rate
        numbers = [math.nan if value is None else value for value in known]
        covariates = history[times[bisect_right(times, at) - 1]]
        return [time, kind, *numbers, back, *covariates, *[0] * len(dynamics.lanes)]

    openings = sorted({*regimen.resets, *(dose.time for dose in doses if dose.steady_interval)})
    rows = [opening := row(0.0, Event.NOTHING, 0.0, None, 0.0)]
    for start, end in zip([-math.inf, *openings], [*openings, math.inf], strict=True):
        lanes = _lanes(dynamics, start, [dose for dose in doses if start <= dose.time < end], row)
        lanes[0] += [row(t, Event.CHANGE, t, None, 0.0) for t in times if max(start, 0) < t < end]
        lanes[0] = [event for event in lanes[0] if event[TIME] < end]
        lanes[0].sort(key=lambda event: event[TIME])
        following = opening
        if end < math.inf:
            steady = [dose for dose in doses if dose.time == end and dose.steady_interval]
            longest = max(steady, key=lambda dose: _run_in(dynamics, dose), default=None)
            back = longest.steady_interval * _run_in(dynamics, longest) if longest else 0.0
            lanes[0].append(following := row(_before(end), Event.OPEN, end, longest, back))
        for index, lane in enumerate(lanes):
            opening[index - len(lanes)] = len(rows)
            rows += [*lane, row(NEVER, Event.NOTHING, 0.0, None, 0.0)]
        opening = following
    if len(rows) > CAPACITY:
        raise LimitExceeded("a subject has too many doses, once those of its steady states count")
    return np.array(rows, float)


def _before(time: float) -> float:
    """So that a sample at the time of a steady-state dose is its trough."""
    return time - 3 * tie(time)


def _route(dynamics: Dynamics, dose: Dose) -> Route | None:
    return dynamics.routes[dose.route] if dose.route is not None and dose.route >= 0 else None


def _run_in(dynamics: Dynamics, dose: Dose) -> int:
    """How many earlier doses can still be arriving in the last interval."""
    route = _route(dynamics, dose)
    uncertain = route and (route.lag or dose.duration is None or dose.fixed_rate)
    return int((dose.duration or 0) // dose.steady_interval) + 1 + RUN_IN * bool(uncertain)


def _lanes(
    dynamics: Dynamics, start: float, doses: list[Dose], row: Callable[..., list[float]]
) -> list[list[list[float]]]:
    lanes: dict[tuple[int | None, bool], list[list[float]]] = {key: [] for key in dynamics.lanes}
    steady = [dose for dose in doses if dose.steady_interval]
    if len(intervals := {dose.steady_interval for dose in steady}) > 1:
        raise InvalidInput(f"the steady-state doses at {start:g} must have the same interval")
    first = lanes[PLAIN, False]
    for interval in intervals:
        first.append(row(_before(start) - interval, Event.MARK, start, None, 0.0))
        first.append(row(_before(start), Event.CLOSE, start, None, interval))
    earlier = [
        (start - count * dose.steady_interval, dose)
        for count in range(max((_run_in(dynamics, dose) for dose in steady), default=0), 0, -1)
        for dose in steady
    ]
    for time, dose in [*earlier, *((dose.time, dose) for dose in doses)]:
        lane = lanes.get((dose.route, False), first)
        lane.append(row(time, Event.START, dose.time, dose, 0.0))
        if dose.duration != 0:
            route = _route(dynamics, dose)
            if dose.duration is None or (dose.fixed_rate and route and route.fraction):
                lane = lanes[dose.route, True]
            lane.append(row(time + (dose.duration or 0), Event.END, dose.time, dose, 0.0))
    return [sorted(lane, key=lambda event: event[TIME]) for lane in lanes.values()]


def _checked(dynamics: Dynamics, dose: Dose) -> Dose:
    if dose.route is None:
        same = (index for index, route in enumerate(dynamics.routes) if route.into == dose.into)
        dose = dose._replace(route=next(same, PLAIN))
    for fault in _faults(dynamics, dose):
        raise InvalidInput(f"the dose at {dose.time:g}: {fault}")
    return dose


def _faults(dynamics: Dynamics, dose: Dose) -> Iterator[str]:
    route = _route(dynamics, dose)
    for name in ("time", "amount", "duration", "steady_interval"):
        if (value := getattr(dose, name)) is None:
            if route is None or getattr(route, name) is None:
                yield f"it needs its {name}, since `doses` has no formula for that"
        elif not 0 <= value < math.inf:
            yield f"its {name.replace('steady_', '')} must be zero or more"
    if dose.steady_interval and (dose.duration or 0) > 100 * dose.steady_interval:
        yield "at a steady state it may last for 100 intervals at most"

"""What the history means for the next stage of some subjects."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.engine.room import Standing
from nextpoint.history.state import History, of_subjects
from nextpoint.space.calendar import needed

_NO_MOVES = np.zeros(0, int)


def standing_of(
    history: History,
    now: float | None,
    covariates: Mapping[str, float],
    subjects: Collection[str] = ("",),
    deadline: float | None = None,
) -> Standing:
    """Subjects who share a schedule share the constraints of each."""
    problem, model, names = history.problem, history.problem.model, set(subjects)
    own_readings: Mask | slice = slice(None)
    own_pending: Mask | slice = slice(None)
    if problem.is_cohort:
        whose = history.whose
        own_readings = np.array([name in names for name in whose.names], bool)[whose.places]
        own_pending = np.array([p["subject"] in names for p in history.pending.values()], bool)
    ranges = {model.structure.inputs.index(name): ends for name, ends in history.ranges.items()}
    present = 0.0
    if model.clock is not None:
        name = model.structure.inputs[model.clock]
        low, high = ranges.get(model.clock, (-math.inf, math.inf))
        passed = [low, history.table.latest_held]
        if problem.is_cohort:
            passed = [float(history.table.held_times[own_readings].max(initial=low))]
        passed += [point["inputs"][name] for point in of_subjects(history.pending.values(), names)]
        passed += [] if now is None else [now + problem.spec.design.lead_time]
        present = max(passed)
        ranges[model.clock] = present, high if deadline is None else min(high, deadline)
    in_force = history.course(next(iter(subjects))).covariates_at(present)
    spent = max(map(spent_by(history).__getitem__, names)) if problem.is_cohort else history.spent
    return Standing(
        spent,
        ranges,
        history.settings_of(of_subjects(history.unreachable, names)),
        np.array(problem.covariates({**in_force, **covariates}), float),
        history.point_count,
        history.cost_spent,
        *_sensors(history),
        _displaced(history, names),
        own_readings,
        own_pending,
        _hours(history, names),
        deadline,
    )


def spent_by(history: History) -> Counter[str]:
    """The points of each subject's budget that are pending or measured."""
    if not history.problem.is_cohort:
        return Counter({"": history.spent})
    return Counter(history.points[n]["subject"] for n in (*history.settled, *history.pending))


def as_if_asked(history: History, standing: Standing, subjects: Collection[str]) -> Standing:
    """With no server each row stands for a point: it spends budget and moves a sensor."""
    if history.problem.is_cohort:
        rows = max(len(history.course(name).readings) for name in subjects)
        return standing._replace(spent=rows)
    space, sites = history.problem.space, history.readings().settings
    positions, moves = standing.positions.copy(), standing.moves.copy()
    for row, site in enumerate(sites if len(moves) else ()):
        positions[row % len(moves)] = site[: len(space.axes)]
        moves[row % len(moves)] += 1
    cost = math.fsum(space.costs(sites))
    return standing._replace(spent=len(sites), cost_spent=cost, positions=positions, moves=moves)


def _hours(history: History, subjects: Collection[str]) -> Floats | None:
    calendar, clock = history.problem.calendar, history.problem.model.clock
    if not calendar or not calendar.hours or clock is None:
        return None
    axis, starts = history.problem.space.axes[clock], {history.course(n).start for n in subjects}
    each = [calendar.open_times(needed(start), axis.low, axis.high) for start in starts]
    # They are all open wherever as many intervals have opened, and not closed, as there are clocks.
    opens, closes = np.sort(np.vstack(each), axis=0).T
    shared = np.column_stack([opens[len(each) - 1 :], closes[: len(closes) - len(each) + 1]])
    return shared[shared[:, 0] <= shared[:, 1]]


def _sensors(history: History) -> tuple[Floats, Indices]:
    """Where each moving sensor last went, or was measured to be, and how often it has moved."""
    if not len(positions := history.problem.space.origins):
        return positions, _NO_MOVES
    positions = positions.copy()
    moves, names = np.zeros(len(positions), int), history.problem.model.structure.inputs
    for number, point in history.points.items():
        if history.released.get(number) not in ("withdrawn", "unreachable"):
            there = history.observations.get(history.settled.get(number, 0), point)
            positions[point["sensor"] - 1] = [there["inputs"][name] for name in names]
            moves[point["sensor"] - 1] += 1
    return positions, moves


def _displaced(history: History, subjects: Collection[str]) -> Floats:
    names, pairs = history.problem.model.structure.inputs, []
    for point, number in history.displaced.items():
        both = history.points[point]["inputs"], history.observations[number]["inputs"]
        if history.points[point].get("subject", "") in subjects:
            pairs.append([[inputs[name] for name in names] for inputs in both])
    return np.array(pairs).reshape(len(pairs), 2, len(names))

"""The doses in use: the plan, as the records amend it."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from nextpoint.engine.loop_keys import EXTRA
from nextpoint.engine.problem import Problem
from nextpoint.history.events import DoseRecord, HistoryRecord, Record
from nextpoint.model.dynamics.build import planned_doses
from nextpoint.model.dynamics.regimen import PLAIN, Dose, tie
from nextpoint_client.v1 import spec_pb2


class Given(NamedTuple):
    dose: Dose
    # The name of its entry in the plan, or `extra` and the id of the record that told it.
    series: str
    # Its place in the series from 1, or 0 if it stands alone.
    number: int
    # The record that told or last amended it; 0 if it is as planned.
    record: int = 0
    missed: bool = False

    @property
    def name(self) -> str:
        return f"{self.series}:{self.number}" if self.number else self.series


def states_of(problem: Problem) -> list[str]:
    return [ode.name for ode in problem.spec.odes]


@lru_cache(maxsize=128)
def _plan(problem: Problem) -> list[tuple[spec_pb2.Dose, tuple[Dose, ...]]]:
    return [*zip(problem.spec.doses, planned_doses(problem.spec), strict=True)]


@lru_cache(maxsize=128)
def planned(problem: Problem) -> tuple[Given, ...]:
    return tuple(
        Given(dose, entry.name or str(position), number * (len(doses) > 1))
        for position, (entry, doses) in enumerate(_plan(problem), 1)
        for number, dose in enumerate(doses, 1)
    )


def amended(
    problem: Problem, records: Iterable[Record], before: dict[str, Given]
) -> dict[str, Given]:
    """By name, missed ones included."""
    doses = before.copy()
    for record in records:
        if record["kind"] == "history":
            doses = {name: g for name, g in doses.items() if not _replaces(record, g)}
        elif record["kind"] == "dose":
            changed = _changed(record, doses) if record["name"] else _extra(problem, record)
            doses.update({given.name: given for given in changed})
    return doses


def in_use(doses: Iterable[Given]) -> list[Given]:
    return sorted((given for given in doses if not given.missed), key=lambda g: g.dose.time)


def entry_of(problem: Problem, dose: Dose) -> spec_pb2.Dose:
    """The entry of the plan whose formulas stand for what a dose leaves open."""
    for entry, (first, *_) in _plan(problem):
        if first.route != PLAIN and first.into == dose.into and dose.route in (None, first.route):
            return entry
    return spec_pb2.Dose()


def planned_durations(problem: Problem, state: str) -> set[float | None]:
    """Of the infusions into a state. None is a formula."""
    into = states_of(problem).index(state)
    return {g.dose.duration for g in planned(problem) if g.dose.into == into} - {0.0}


def is_planned(given: Given) -> bool:
    return not given.series.startswith(EXTRA)


def _series(first: Dose, name: str, every: float, count: int, record: int) -> Iterator[Given]:
    for index in range(count or 1):
        dose = first._replace(time=_later(first.time, index * every), steady_interval=0.0)
        yield Given(dose if index else first, name, (index + 1) * (count > 1), record)


def _later(time: float, by: float) -> float:
    """As a person would add them: 0.1 and 0.2 make 0.3."""
    return float(f"{time + by:.14g}")


def _extra(problem: Problem, record: DoseRecord) -> Iterator[Given]:
    every = record.get("every", 0.0)
    first = Dose(
        record["time"],
        record["amount"],
        states_of(problem).index(record["into"]),
        record.get("duration"),
        steady_interval=every * record.get("steady_state", False),
        fixed_rate=record.get("fixed_rate", False),
    )
    return _series(first, f"{EXTRA}{record['id']}", every, record.get("count", 1), record["id"])


def _changed(record: DoseRecord, doses: dict[str, Given]) -> Iterator[Given]:
    # The dose is gone if the record that told it has been voided.
    if not (named := doses.get(record["name"])):
        return
    start = record.get("time", named.dose.time)
    for given in doses.values() if record.get("onward") else [named]:
        if given.series != named.series or given.number < named.number:
            continue
        offset = given.dose.time - named.dose.time
        if "every" in record:
            offset = (given.number - named.number) * record["every"]
        dose = given.dose._replace(
            time=_later(start, offset),
            amount=record.get("amount", given.dose.amount),
            duration=record.get("duration", given.dose.duration),
        )
        # A change to the rest of a series does not bring back one that was missed.
        missed = record.get("missed", False) or (given.missed and given is not named)
        yield given._replace(dose=dose, record=record["id"], missed=missed)


def _replaces(record: HistoryRecord, given: Given) -> bool:
    first, last, time = record["first"], record["last"], given.dose.time
    # With no end it is a proposal, which leaves the past alone.
    if is_planned(given) and last < math.inf:
        first = -math.inf
    margin = tie(time) if record["includes_last"] else -tie(time)
    return first - tie(time) <= time <= last + margin

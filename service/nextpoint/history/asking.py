"""Checks what an ask says, and works out whom it is for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from nextpoint.engine.loop_keys import MAX_COHORT, check_window
from nextpoint.engine.problem import MAX_PLAN
from nextpoint.engine.room import Standing
from nextpoint.history.cells import subject_name, time_in
from nextpoint.history.events import Told
from nextpoint.history.ledger import Ledger
from nextpoint.history.standing import spent_by, standing_of
from nextpoint.history.state import History
from nextpoint.model.messages import about, suggestion
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.service_pb2 import AskOptions
from nextpoint_client.v1.spec_pb2 import Cell

MAX_STAGE = 20_000


class Group(NamedTuple):
    """Subjects who are to share a schedule."""

    subjects: Sequence[str]
    # Its place in `design.groups`, from 1; else 0.
    number: int
    # Those that are given for its new points.
    covariates: Mapping[str, float]
    now: float | None
    deadline: float | None

    def standing(self, history: History) -> Standing:
        return standing_of(history, self.now, self.covariates, self.subjects, self.deadline)


class Ask(NamedTuple):
    groups: list[Group]
    count_wanted: int | None
    window: float | None
    # Whether the groups are a new cohort.
    enrols: bool


def read_ask(history: History, options: AskOptions) -> Ask:
    problem, design = history.problem, history.problem.spec.design
    covariates = _checked(history, options)
    if options.HasField("window"):
        with about("window"):
            check_window(problem, options.window)
    enrols = problem.is_cohort and not options.subjects
    enrols = enrols and (options.new_cohort or not history.cohort)
    groups = []
    for subjects, number in _audience(history, options, enrols):
        own = design.groups[number - 1].covariates if enrols and number else ()
        now = options.now if options.HasField("now") else None
        deadline = design.deadline if design.HasField("deadline") else None
        if options.now_date:
            now = max(times_for(history, subjects, Cell(text=options.now_date), "now"))
        if options.HasField("deadline"):
            deadline = min(times_for(history, subjects, options.deadline, "deadline"))
        given = covariates | {entry.name: entry.value for entry in own}
        groups.append(Group(subjects, number, given, now, deadline))
    if sum(len(group.subjects) for group in groups) * (options.count or design.batch) > MAX_STAGE:
        raise LimitExceeded(f"a stage may have {MAX_STAGE:,} points at most, over all its subjects")
    return Ask(groups, options.count or None, options.window or design.window or None, enrols)


def times_for(history: History, subjects: Sequence[str], cell: Cell, key: str) -> list[float]:
    """One moment on the clock of each subject."""
    if history.problem.model.clock is None:
        raise InvalidInput(f"{key} needs an input with `clock: true`")
    times = [time_in(cell, key, history.course(subject)) for subject in subjects]
    if math.isnan(times[0]):
        raise InvalidInput(f"{key} is empty")
    return times


def covariates_told(history: History, groups: Sequence[Group]) -> Told | None:
    """Where covariates belong to a subject, those that an ask gives hold from then on."""
    ledger = Ledger(history)
    for group in (group for group in groups if group.covariates):
        for course in map(history.course, group.subjects):
            latest = max((course.time_of(r["inputs"]) for r in course.readings), default=0.0)
            time = latest if group.now is None else group.now
            known = course.covariates_at(time)
            if new := {n: value for n, value in group.covariates.items() if known.get(n) != value}:
                ledger.add_covariates(course.name, time, new)
    return ledger.event([])


def _audience(
    history: History, options: AskOptions, enrols: bool
) -> list[tuple[Sequence[str], int]]:
    design = history.problem.spec.design
    if not history.problem.is_cohort:
        if options.subjects or options.new_cohort:
            raise InvalidInput("subjects and cohorts need `individual` in the model")
        return [([""], 0)]
    if options.subjects:
        return [(_named(history, options), 0)]
    if enrols:
        sizes, names = [g.subjects for g in design.groups] or [design.subjects or 1], _new(history)
        cohort = [[next(names) for _ in range(size)] for size in sizes]
    else:
        cohort = history.cohort
    numbered = [(names, n * bool(design.groups)) for n, names in enumerate(cohort, 1) if names]
    # Once some have spent their budget, the stage is for the others.
    spent, budget = spent_by(history), history.problem.budget or math.inf
    left = [([name for name in names if spent[name] < budget], n) for names, n in numbered]
    return [*(group for group in left if group[0])] or [*numbered]


def _named(history: History, options: AskOptions) -> list[str]:
    if options.new_cohort:
        raise InvalidInput(
            "give either subjects or new_cohort; a name that is new is a new subject"
        )
    if len(options.subjects) > MAX_COHORT:
        raise LimitExceeded(f"one ask may name {MAX_COHORT:,} subjects at most")
    names = [subject_name(name) for name in options.subjects]
    if not all(names) or len(set(names)) < len(names):
        raise InvalidInput("each subject needs a name, and may be named only once")
    for name in names:
        history.refuse_purged(name)
    return names


def _new(history: History) -> Iterator[str]:
    """Numbers that follow the highest in use."""
    names = *history.courses, *history.purged_subjects
    highest = max((int(name) for name in names if name.isdecimal()), default=0)
    return map(str, count(highest + 1))


def _checked(history: History, options: AskOptions) -> dict[str, float]:
    """The covariates."""
    model = history.problem.model
    if options.HasField("count") and not options.count:
        raise InvalidInput("count must be 1 or more")
    if options.count > MAX_PLAN:
        raise LimitExceeded(f"a stage may have {MAX_PLAN:,} points at most")
    if options.count > (sensors := len(history.problem.space.origins)) > 0:
        raise InvalidInput(f"count: under design.travel a stage moves {sensors} sensor(s) at most")
    if options.HasField("now") and model.clock is None:
        raise InvalidInput("now needs an input with `clock: true`")
    if options.HasField("now") and options.now_date:
        raise InvalidInput("give either now or now_date")
    covariates = {entry.name: entry.value for entry in options.covariates}
    for name, value in (covariates | {"now": options.now}).items():
        if not math.isfinite(value):
            raise InvalidInput(f"{name} must be a finite number")
    for name in covariates:
        if name not in model.structure.covariates:
            hint = suggestion(name, model.structure.covariates)
            raise InvalidInput(f"{name!r} is not a covariate{hint}")
    return covariates

"""Checks a dose that is told or proposed, and makes its record."""

import math
from itertools import pairwise

from nextpoint.engine.problem import Problem
from nextpoint.history import dosing
from nextpoint.history.cells import time_in
from nextpoint.history.course import Course
from nextpoint.history.events import DoseRecord
from nextpoint.model.dynamics.regimen import MAX_CHANGES, MAX_DOSES
from nextpoint.model.messages import listing, suggestion
from nextpoint_client.errors import InvalidInput, LimitExceeded, NotFound
from nextpoint_client.v1.results_pb2 import ToldDose

_AMENDS = {"time", "amount", "duration", "every"}
_TOO_MANY = f"a subject may have {MAX_DOSES:,} doses at most"


def dose_record(course: Course, told: ToldDose, number: int) -> DoseRecord:
    if not course.problem.spec.odes:
        raise InvalidInput("the model has no `odes` for a dose to go into")
    record = DoseRecord(id=number, subject=course.name, kind="dose", name=told.name.strip())
    if not math.isnan(time := time_in(told.time, "time", course)):
        if time < 0:
            raise InvalidInput(f"its time is {time:g}, and the model starts at 0")
        record["time"] = time
    for key in ("amount", "duration", "every"):
        if told.HasField(key):
            record[key] = value = getattr(told, key)
            if not 0 <= value < math.inf or (key == "every" and not value):
                least = "more than zero" if key == "every" else "zero or more"
                raise InvalidInput(f"{key} is {value:g}, and must be {least}")
    for flag in ("steady_state", "missed", "onward"):
        if getattr(told, flag):
            record[flag] = True
    if record["name"]:
        _check_amendment(course, told, record)
    else:
        _fill_extra(course.problem, told, record)
    return record


def usual_state(problem: Problem, key: str) -> str:
    """Where a dose goes that does not say."""
    states = {dose.into for dose in problem.spec.doses} or set(dosing.states_of(problem))
    if len(states) > 1:
        raise InvalidInput(f"give {key}, since a dose could go into {' or '.join(sorted(states))}")
    return states.pop()


def check_dose_count(course: Course) -> None:
    doses = course.doses
    if len(doses) > MAX_DOSES and sum(not given.missed for given in doses.values()) > MAX_DOSES:
        raise LimitExceeded(_TOO_MANY)


def check_size(course: Course) -> None:
    # This spares a huge file the work of the next test.
    if sum(r.get("count", 1) for r in course.records if r["kind"] == "dose") > 100 * MAX_DOSES:
        raise LimitExceeded(_TOO_MANY)
    check_dose_count(course)
    if len(course.subject.regimen.changes) > MAX_CHANGES:
        raise LimitExceeded(f"a subject's covariates may change {MAX_CHANGES:,} times at most")


def double_dose_note(course: Course, record: DoseRecord) -> list[str]:
    """An extra dose beside a planned one may have been meant to replace it."""
    names = () if record["name"] else (given.name for given in dosing.planned(course.problem))
    if not (plan := dosing.in_use(filter(None, map(course.doses.get, names)))):
        return []
    gaps = [b.dose.time - a.dose.time for a, b in pairwise(plan) if b.dose.time > a.dose.time]
    nearest = min(plan, key=lambda given: abs(given.dose.time - record["time"]))
    if abs(nearest.dose.time - record["time"]) > min(gaps, default=0) / 4:
        return []
    return [
        f"The dose at {record['time']:g} counts as well as the planned dose {nearest.name} at "
        f"{nearest.dose.time:g}. If they are one dose, void record {record['id']} and tell it "
        f"with the name {nearest.name}."
    ]


def overtaking_note(course: Course, record: DoseRecord) -> list[str]:
    """A dose that has passed its neighbour in a series may have been given the wrong day."""
    if "time" not in record or not (moved := course.doses.get(record["name"])):
        return []
    series = [g for g in course.doses.values() if g.series == moved.series and not g.missed]
    return [
        f"The dose {first.name} at {first.dose.time:g} is now no earlier than {second.name} at "
        f"{second.dose.time:g}. If a time is mistyped, void record {record['id']}."
        for first, second in pairwise(sorted(series, key=lambda given: given.number))
        if moved in (first, second) and first.dose.time >= second.dose.time
    ]


def _check_amendment(course: Course, told: ToldDose, record: DoseRecord) -> None:
    name, doses = record["name"], course.doses
    if name not in doses:
        if members := [given.name for given in doses.values() if given.series == name]:
            raise InvalidInput(
                f"{name!r} is a series; name one of {listing(members, 4)}, with `onward` to "
                "change those after it too"
            )
        if any(name in (g.name, g.series) for g in dosing.planned(course.problem)):
            raise InvalidInput(f"a data set's dose records have replaced the dose {name!r}")
        known = f"; there are {listing(doses)}" if doses else ""
        raise NotFound(f"there is no dose {name[:60]!r}{suggestion(name, doses) or known}")
    if told.into or told.HasField("count"):
        key = "into" if told.into else "count"
        raise InvalidInput(f"{key} cannot be changed; mark doses as missed, and tell extra ones")
    if told.missed and (changed := sorted(_AMENDS.intersection(record))):
        raise InvalidInput(f"a missed dose has no {changed[0]}")
    if told.HasField("every") and not told.onward:
        raise InvalidInput("every changes the rest of a series, so it needs `onward`")
    if bool(doses[name].dose.steady_interval) != told.steady_state:
        raise InvalidInput(
            f"the dose {name!r} is not at steady state; tell an extra one that is"
            if told.steady_state
            else f"the dose {name!r} stands for all the doses that led to a steady state; say "
            "`steady_state` to change them all"
        )


def _fill_extra(problem: Problem, told: ToldDose, record: DoseRecord) -> None:
    if told.missed or told.onward:
        raise InvalidInput(f"{'missed' if told.missed else 'onward'} needs the name of a dose")
    for key in ("time", "amount"):
        if key not in record:
            raise InvalidInput(f"an extra dose needs its {key}; to amend a planned one, name it")
    record["into"] = told.into or usual_state(problem, "`into`")
    if told.into and told.into not in (states := dosing.states_of(problem)):
        raise InvalidInput(
            f"into: {told.into[:60]!r} is not a state{suggestion(told.into, states)}"
        )
    if "duration" not in record and dosing.planned_durations(problem, record["into"]):
        raise InvalidInput("the planned doses are infusions, so give a duration; 0 is a bolus")
    record.setdefault("duration", 0.0)
    if told.HasField("count"):
        if not told.count:
            raise InvalidInput("count must be 1 or more")
        if told.count > MAX_DOSES:
            raise LimitExceeded(_TOO_MANY)
        record["count"] = told.count
    if (told.count > 1 or told.steady_state) and "every" not in record:
        raise InvalidInput(f"{'steady_state' if told.steady_state else 'count'} needs `every`")
    if "every" in record and not (told.count or told.steady_state):
        raise InvalidInput("every needs `count` or `steady_state`")

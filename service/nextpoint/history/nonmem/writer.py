"""The history as a NONMEM data set, which the reader takes back as it was."""

import math
import sys
from collections.abc import Iterator

from nextpoint.history import dosing
from nextpoint.history.course import Course
from nextpoint.history.events import Reading
from nextpoint.history.nonmem.record import DOSE, OTHER, RESET, SAMPLE
from nextpoint.history.state import History
from nextpoint.history.table import quantified
from nextpoint.model.backends import NUMPY
from nextpoint.model.dynamics.regimen import Dose
from nextpoint.model.expressions import Scope
from nextpoint.model.parser import parse
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.service_pb2 import GetDataSetResponse
from nextpoint_client.v1.spec_pb2 import Spec

_ITEMS = "ID", "TIME", "EVID", "MDV", "AMT", "RATE", "DUR", "II", "SS", "CMT", "DV", "DVID", "CENS"
_ALWAYS = "ID", "TIME", "EVID", "MDV", "DV"
# The order of the records at one time.
_BEFORE, _RESET, _DOSE, _AFTER, _COVARIATES = range(5)
_ALL = slice(0, sys.maxsize)

Cells = dict[str, float]


def data_set(history: History, part: slice = _ALL) -> GetDataSetResponse:
    """For the subjects with an observation or a record. Doses that are yet to come are in it.

    It has that part of the rows. Only a part that starts with the first one has the columns.
    """
    problem, structure = history.problem, history.problem.model.structure
    if not problem.clock_name or problem.spec.HasField("field"):
        raise InvalidInput("a NONMEM data set needs formulas, and an input with `clock: true`")
    others = [name for name in structure.settings if name != problem.clock_name]
    if clash := next((name for name in others if name.upper() in _ITEMS), None):
        raise InvalidInput(f"{clash} means something else in a NONMEM data set")
    courses = [course for course in history.courses.values() if course.entries]
    if not problem.follows_subjects:
        courses = [Course(problem, "", tuple(history.observations[n] for n in history.counted))]
    names = [course.name or history.patient or "1" for course in courses]
    # NONMEM's ID is a number, so other names travel in a column of their own.
    numbered = all(name.isdecimal() and name == f"{float(name):.14g}" for name in names)
    reply, used, end = GetDataSetResponse(), {*_ALWAYS}, 0
    for position, (course, name) in enumerate(zip(courses, names, strict=True), 1):
        start, end = end, end + _count(course)
        if part.start and not (start < part.stop and part.start < end):
            continue
        records = sorted(_records(history, course), key=lambda record: record[:2])
        for index, (*_, cells) in zip(range(start, end), records, strict=True):
            used.update(cells, () if numbered else ["subject"])
            if part.start <= index < part.stop:
                row = reply.rows.add().cells
                for column, value in (
                    {"ID": float(name) if numbered else position} | cells
                ).items():
                    row[column].number = value
                if not numbered:
                    row["subject"].text = name
    if not part.start:
        reply.columns.extend(name for name in (*_ITEMS, *others, "subject") if name in used)
    return reply


def _count(course: Course) -> int:
    """Of its records, so that a later page need not make those before it."""
    count = sum(len(reading["responses"]) for reading in course.readings)
    if course.problem.follows_subjects:
        regimen = course.subject.regimen
        changes = len({change.time for change in regimen.changes}) + bool(regimen.changes)
        count += len(regimen.resets) + len(regimen.doses) + changes
    return count


def _records(history: History, course: Course) -> Iterator[tuple[float, int, Cells]]:
    problem, names = history.problem, history.problem.model.structure.covariates

    def covariates(time: float) -> Cells:
        return dict(zip(names, history.problem.covariates(course.covariates_at(time)), strict=True))

    def other(time: float, order: int, event: int, cells: Cells) -> tuple[float, int, Cells]:
        return time, order, covariates(time) | {"TIME": time, "EVID": event, "MDV": 1} | cells

    for reading in course.readings:
        settings = history.settings_of([reading])[0].tolist()
        cells = dict(zip(problem.model.structure.settings, settings, strict=True))
        time = cells["TIME"] = cells.pop(problem.clock_name or "")
        for sample in _samples(history, quantified(problem, reading)):
            yield time, _AFTER if reading.get("after_dose") else _BEFORE, cells | sample
    if not problem.follows_subjects:
        return
    regimen = course.subject.regimen
    for time in regimen.resets:
        yield other(time, _RESET, RESET, {})
    for dose in regimen.doses:
        yield other(dose.time, _DOSE, DOSE, _dose(history, dose, covariates(dose.time)))
    for time in {change.time for change in regimen.changes}:
        yield other(time, _COVARIATES, OTHER, {})
    # The first value must be on a record before the one that changes it.
    if regimen.changes:
        first = min(times[0] for times, _ in course.paths.values())
        yield other(first, _COVARIATES, OTHER, {})


def _samples(history: History, reading: Reading) -> Iterator[Cells]:
    responses = history.problem.model.structure.responses
    for name, value in reading["responses"].items():
        cells: Cells = {"EVID": SAMPLE, "MDV": 0, "DV": value}
        if len(responses) > 1:
            cells["DVID"] = responses.index(name) + 1
        if relation := reading["relations"].get(name):
            cells["CENS"] = 1 if relation.startswith("<") else -1
        yield cells


def _dose(history: History, dose: Dose, covariates: Cells) -> Cells:
    problem, entry = history.problem, dosing.entry_of(history.problem, dose)
    amount, duration = (
        _known(problem.spec, formula or "0", covariates) if value is None else value
        for value, formula in ((dose.amount, entry.amount), (dose.duration, entry.duration))
    )
    if math.isnan(amount):
        raise InvalidInput(
            f"AMT is a number, and the dose at {dose.time:g} is {entry.amount}; tell its amount"
        )
    cells: Cells = {"AMT": amount, "CMT": dose.into + 1}
    if math.isnan(duration):
        cells["RATE"] = -2
    elif duration and entry.fraction and not dose.fixed_rate:
        # Under a rate, NONMEM would let the fraction shorten the infusion.
        cells |= {"RATE": -2, "DUR": duration}
    elif duration:
        cells["RATE"] = amount / duration
    if dose.steady_interval:
        cells |= {"SS": 1, "II": dose.steady_interval}
    return cells


def _known(spec: Spec, formula: str, covariates: Cells) -> float:
    """NaN if it needs more than the covariates."""
    definitions = {entry.name: parse(entry.text) for entry in spec.define}
    try:
        return float(Scope(NUMPY, definitions, (), {"pi": math.pi} | covariates)(parse(formula)))
    except KeyError:
        return math.nan

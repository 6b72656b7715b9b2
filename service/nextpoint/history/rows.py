"""Turns the rows that a user sends into readings and points, or refuses them whole."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.checkpoints import checkpoint
from nextpoint.engine.problem import Problem
from nextpoint.history.cells import (
    row_time,
    subject_name,
    text_in,
    value_in,
)
from nextpoint.history.course import Course
from nextpoint.history.events import HandedOut, Reading, Told
from nextpoint.history.layout import layout_of
from nextpoint.history.ledger import Ledger
from nextpoint.history.lines import (
    Line,
    columns_of,
    lines_of,
    marks_of,
    unit_notes,
    without_units,
)
from nextpoint.history.matching import matches
from nextpoint.history.nonmem.columns import data_items, is_data_set
from nextpoint.history.nonmem.reader import read_data_set
from nextpoint.history.state import History
from nextpoint.history.table import quantified
from nextpoint.model.cells import all_columns, number_in
from nextpoint.model.data import MAX_ROWS
from nextpoint.model.messages import about, listing
from nextpoint.space.ruler import check_degrees
from nextpoint_client.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from nextpoint_client.v1.results_pb2 import Receipt, ToldDose
from nextpoint_client.v1.spec_pb2 import Cell, Row

_ROWS_AT_ONCE = 1000
_YES, _NO = ("1", "true", "yes"), ("", "0", "false", "no")


class Batch(NamedTuple):
    readings: list[Reading]
    # How to name each reading in a message.
    labels: list[str]
    receipt: Receipt
    # None if there is nothing to store.
    event: Told | None


def read_batch(history: History, rows: Sequence[Row], doses: Sequence[ToldDose] = ()) -> Batch:
    problem, ledger = history.problem, Ledger(history)
    check_room(history, len(rows))
    rows = problem.site_names.located(rows)
    layout = layout_of(problem, rows)
    lines: Iterable[Line]
    if layout.columns is None:
        lines, receipt = read_data_set(ledger, without_units(problem, rows))
        on_units: Sequence[str] = unit_notes(layout.headings, receipt.ignored_columns)
    else:
        if "start" in layout.columns.values():
            ledger.add_starts(lines_of(rows, layout.columns))
        lines, on_units = lines_of(rows, layout.columns), layout.unit_notes
        receipt = Receipt.FromString(layout.receipt)
    readings: list[Reading] = []
    labels: list[str] = []
    named: dict[int, str] = {}
    first = history.observation_count + 1
    for line in lines:
        with about(line.label):
            if reading := reading_of(ledger, line, first + len(readings), named):
                readings.append(reading)
                labels.append(line.label)
            elif not line.cells.keys().isdisjoint(problem.model.structure.responses):
                receipt.skipped_rows.append(line.number)
        if not len(readings) % _ROWS_AT_ONCE:
            checkpoint()
    if doses:
        ledger.add_doses(doses)
    # Rows that name their point go first, so that no other row takes it from them.
    if len(named) < len(readings):
        _place_the_rest(history, readings, labels, named)
    for reading in readings:
        receipt.observations.append(reading["id"])
        if reading["point"]:
            receipt.settled.append(reading["point"])
    if ledger.records:
        receipt.records.extend(record["id"] for record in ledger.records)
    if notes := [*ledger.notes, *on_units, *_limit_notes(problem, readings)]:
        receipt.notes.extend(notes)
    return Batch(readings, labels, receipt, ledger.event(readings))


def _place_the_rest(
    history: History, readings: list[Reading], labels: list[str], named: Mapping[int, str]
) -> None:
    """A reading with no point settles one in the same place, or else is extra."""
    rest = [(r, label) for r, label in zip(readings, labels, strict=True) if not r["point"]]
    found = matches(history, [reading for reading, _ in rest], named)
    for (reading, label), point in zip(rest, found, strict=True):
        if point:
            reading["point"] = point["id"]
            reading["covariates"] = point["covariates"] | reading["covariates"]
        elif history.problem.lists_covariates:
            with about(label):
                _add_listed_covariates(history.problem, reading)


def _limit_notes(problem: Problem, readings: list[Reading]) -> list[str]:
    if problem.limits and (ids := [r["id"] for r in readings if quantified(problem, r) is not r]):
        return [f"Beyond a limit of quantification, and so censored: observation {listing(ids)}."]
    return []


def check_room(history: History, rows: int) -> None:
    if len(history.counted) + rows > MAX_ROWS:
        raise LimitExceeded(f"an experiment may have {MAX_ROWS:,} observations at most")


def read_points(
    history: History, rows: Sequence[Row], subject: str = "", inputs: dict[str, float] | None = None
) -> list[Reading]:
    """Places to predict at or to score, as readings with no response.

    `subject` and `inputs` are for the rows that leave them out.
    """
    problem, points = history.problem, []
    rows = problem.site_names.located(rows)
    if problem.spec.odes and is_data_set(
        problem, all_columns(plain := without_units(problem, rows))
    ):
        dosing = [column for column, item in data_items(problem, plain).items() if item == "AMT"]
        if any(text_in(row.cells.get(c)) not in ("", "0") for row in plain for c in dosing):
            raise InvalidInput(f"these rows are places, so {dosing[0]} cannot give doses in them")
    usual = HandedOut(id=0, inputs=inputs, covariates={}) if inputs else None
    marks = [name for name in marks_of(problem) if name not in ("point", "start")]
    columns = columns_of(problem, rows, (*problem.model.structure.settings, *marks))
    for line in lines_of(rows, columns):
        with about(line.label):
            name = subject_name(text_in(line.cells.get("subject"))) if problem.is_cohort else ""
            point = _placed(history.course(name or subject), line.cells, usual)
            if problem.lists_covariates:
                _add_listed_covariates(problem, point)
        points.append(point)
    return points


def row_of(reading: Reading) -> Row:
    return fill_row(Row(), reading)


def fill_row(row: Row, reading: Reading) -> Row:
    for name, value in (reading["inputs"] | reading["covariates"] | reading["responses"]).items():
        if relation := reading["relations"].get(name):
            row.cells[name].text = f"{relation}{value!r}"
        else:
            row.cells[name].number = value
    if "subject" in reading:
        row.cells["subject"].text = reading["subject"]
    if reading.get("after_dose"):
        row.cells["after_dose"].number = 1
    return row


def reading_of(ledger: Ledger, line: Line, number: int, named: dict[int, str]) -> Reading | None:
    """None if the row has no response. What else it says of its subject is recorded."""
    history, problem = ledger.history, ledger.history.problem
    responses, relations = _responses(problem, line)
    if not responses:
        if problem.follows_subjects:
            _record_covariates(ledger, line)
        return None
    if point := _point_id(history, line.cells, line.label, named):
        named[point] = line.label
    reading = _placed(ledger.course(ledger.subject_of(line)), line.cells, history.points.get(point))
    reading.update({"id": number, "point": point, "responses": responses, "relations": relations})
    return reading


def _record_covariates(ledger: Ledger, line: Line) -> None:
    problem = ledger.history.problem
    names = [name for name in problem.model.structure.covariates if text_in(line.cells.get(name))]
    if not (values := {name: number_in(line.cells[name], name) for name in names}):
        return
    course = ledger.course(ledger.subject_of(line))
    if math.isnan(time := row_time(line.cells, course, None)):
        changed = [
            name for name in values if course.baseline.get(name, values[name]) != values[name]
        ]
        if changed and problem.clock_name:
            raise InvalidInput(
                f"{changed[0]} has a value, so give the {problem.clock_name} of this"
            )
        time = 0.0
    ledger.add_covariates(course.name, time, values)


def _responses(problem: Problem, line: Line) -> tuple[dict[str, float], dict[str, str]]:
    structure, cells = problem.model.structure, line.cells
    if cells.keys().isdisjoint(structure.responses):
        # An unknown column could be the response, misspelt.
        is_record = problem.follows_subjects and not line.others and "point" not in cells
        if not is_record or cells.keys().isdisjoint((*structure.covariates, "start")):
            found = f"; it has {listing(map(repr, line.others))}" if line.others else ""
            raise InvalidInput(
                f"it has no column for the response {' or '.join(structure.responses)}{found}"
            )
    values, relations = {}, {}
    for name in structure.responses:
        value, relation = value_in(problem, cells[name], name) if name in cells else (math.nan, "")
        if relation and (objection := problem.needs_exact(name)):
            raise InvalidInput(f"{name} is censored, but {objection}")
        if relation:
            relations[name] = relation
        if not math.isnan(value):
            values[name] = value
    return values, relations


def _point_id(
    history: History, cells: Mapping[str, Cell], label: str, named: Mapping[int, str]
) -> int:
    number = number_in(cells["point"], "point") if "point" in cells else math.nan
    if math.isnan(number):
        return 0
    if number not in history.points:
        raise NotFound(f"{label}: there is no point {number:g}; leave `point` out for extra data")
    if (point := int(number)) in named:
        raise Conflict(f"{label}: {named[point]} settles point {point} already")
    if point in history.settled:
        raise Conflict(
            f"{label}: observation {history.settled[point]} has settled point {point}; "
            "correct that observation, or leave `point` out for extra data"
        )
    return point


def _placed(course: Course, cells: Mapping[str, Cell], planned: HandedOut | None) -> Reading:
    """The row's subject, inputs and covariates. Its point supplies any that it leaves out."""
    problem, structure = course.problem, course.problem.model.structure
    given = planned["inputs"] | planned["covariates"] if planned else {}
    for name in structure.settings:
        if name == problem.clock_name:
            value = row_time(cells, course, planned)
        else:
            value = number_in(cells[name], name) if name in cells else math.nan
        if not math.isnan(value):
            given[name] = value
    for name in structure.inputs:
        if name not in given:
            raise InvalidInput(f"it has no value for the input {name}")
    inputs = {name: given[name] for name in structure.inputs}
    if globe := problem.space.globe:
        check_degrees(globe, structure.inputs, np.array([[*inputs.values()]]))
    covariates = {name: given[name] for name in structure.covariates if name in given}
    place = Reading(id=0, point=0, inputs=inputs, covariates=covariates, responses={}, relations={})
    if problem.is_cohort:
        place["subject"] = course.name
    if "after_dose" in cells and "after_dose" in marks_of(problem):
        if (mark := text_in(cells["after_dose"]).casefold()) not in (*_YES, *_NO):
            raise InvalidInput(f"after_dose is {mark[:40]!r}, and must be 1 or 0")
        place["after_dose"] = mark in _YES
    return place


def _add_listed_covariates(problem: Problem, place: Reading) -> None:
    """Adds what the spec's site at these inputs says of the covariates that a row leaves out."""
    names, inputs, given = problem.model.structure.covariates, place["inputs"], place["covariates"]
    if len(given) < len(names):
        site = np.array([*inputs.values(), *(given.get(name, math.nan) for name in names)])
        values = zip(names, problem.with_covariates(site)[len(inputs) :].tolist(), strict=True)
        place["covariates"] = {name: value for name, value in values if not math.isnan(value)}

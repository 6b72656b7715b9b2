"""Turns the rows that a user sends into readings and points, or refuses them whole."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.engine.problem import Problem
from nextpoint.history.cells import (
    SAME_MOMENT_SECONDS,
    row_time,
    subject_name,
    text_in,
    value_in,
)
from nextpoint.history.course import Course
from nextpoint.history.events import HandedOut, Reading, Told
from nextpoint.history.ledger import Ledger
from nextpoint.history.lines import (
    Line,
    columns_of,
    lines_of,
    marks_of,
    model_names,
    receipt_for,
    unit_notes,
    without_units,
)
from nextpoint.history.nonmem.columns import data_items, is_data_set
from nextpoint.history.nonmem.reader import read_data_set
from nextpoint.history.state import History
from nextpoint.history.table import quantified
from nextpoint.model.cells import all_columns, number_in
from nextpoint.model.data import MAX_ROWS
from nextpoint.model.messages import about, listing
from nextpoint.space.ruler import check_degrees
from nextpoint_client.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from nextpoint_client.site_names import located
from nextpoint_client.v1.results_pb2 import Receipt, ToldDose
from nextpoint_client.v1.spec_pb2 import Cell, Row

# Points are handed out with six digits; a row that agrees to five means the same place.
_SAME_INPUT = 1e-5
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
    rows = located(problem.spec, rows)
    lines: Iterable[Line]
    headings, plain = all_columns(rows), without_units(problem, rows)
    if is_data_set(problem, all_columns(plain)):
        lines, receipt = read_data_set(ledger, plain)
    else:
        columns = columns_of(problem, rows, (*model_names(problem), *marks_of(problem)))
        ledger.add_starts(lines_of(rows, columns))
        lines = lines_of(rows, columns)
        if not problem.follows_subjects:
            columns = {column: name for column, name in columns.items() if name != "subject"}
        receipt = receipt_for(problem, headings, columns)
    told: list[tuple[str, Reading]] = []
    named: dict[int, str] = {}
    for line in lines:
        with about(line.label):
            number = history.observation_count + len(told) + 1
            if reading := reading_of(ledger, line, number, named):
                told.append((line.label, reading))
            elif not line.cells.keys().isdisjoint(problem.model.structure.responses):
                receipt.skipped_rows.append(line.number)
    ledger.add_doses(doses)

    # Rows that name their point go first, so that no other row takes it from them.
    by_subject: dict[str | None, dict[int, HandedOut]] = {}
    for number, point in history.pending.items():
        if number not in named:
            by_subject.setdefault(point.get("subject"), {})[number] = point
    for label, reading in told:
        unclaimed = by_subject.get(reading.get("subject"), {})
        if (
            unclaimed
            and not reading["point"]
            and (match := _same_place(problem, reading, unclaimed))
        ):
            reading["point"] = match
            reading["covariates"] = unclaimed.pop(match)["covariates"] | reading["covariates"]
        elif not reading["point"]:
            with about(label):
                reading["covariates"] = _with_candidate(
                    problem, reading["inputs"], reading["covariates"]
                )
    readings = [reading for _, reading in told]
    receipt.observations.extend(reading["id"] for reading in readings)
    receipt.settled.extend(reading["point"] for reading in readings if reading["point"])
    receipt.records.extend(record["id"] for record in ledger.records)
    receipt.notes.extend(ledger.notes + unit_notes(headings, receipt.ignored_columns))
    if beyond := [r["id"] for r in readings if quantified(problem, r) is not r]:
        receipt.notes.append(
            f"Beyond a limit of quantification, and so censored: observation {listing(beyond)}."
        )
    return Batch(readings, [label for label, _ in told], receipt, ledger.event(readings))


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
    rows = located(problem.spec, rows)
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
            point["covariates"] = _with_candidate(problem, point["inputs"], point["covariates"])
        points.append(point)
    return points


def row_of(reading: Reading) -> Row:
    row = Row()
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


def _same_place(problem: Problem, reading: Reading, pending: Mapping[int, HandedOut]) -> int:
    """The pending point with the reading's inputs, or 0."""
    least = {}
    if problem.calendar:
        typed = SAME_MOMENT_SECONDS / problem.calendar.unit.total_seconds()
        least[problem.clock_name] = typed / _SAME_INPUT

    def distance(number: int) -> float:
        planned, actual = pending[number]["inputs"], reading["inputs"]
        return max(
            (
                abs(planned[a.name] - actual[a.name])
                / max(min(a.span, abs(planned[a.name])), least.get(a.name, 1e-300))
                for a in problem.space.axes
            ),
            default=0.0,
        )

    nearest = min(pending, key=distance, default=0)
    return nearest if nearest and distance(nearest) <= _SAME_INPUT else 0


def _with_candidate(
    problem: Problem, inputs: Mapping[str, float], covariates: dict[str, float]
) -> dict[str, float]:
    """Adds what the spec's site at these inputs says of the covariates that a row leaves out."""
    names = problem.model.structure.covariates
    if len(covariates) == len(names):
        return covariates
    site = np.array([*inputs.values(), *(covariates.get(name, math.nan) for name in names)])
    values = problem.with_covariates(site)[len(inputs) :].tolist()
    return {name: v for name, v in zip(names, values, strict=True) if not math.isnan(v)}

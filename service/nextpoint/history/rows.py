"""Turns the rows that a user sends into readings and points, or refuses them whole."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.engine.problem import Problem
from nextpoint.history.events import HandedOut, Reading
from nextpoint.history.state import History
from nextpoint.model.cells import (
    all_columns,
    column_names,
    number_in,
    reading_in,
    row_label,
    row_number,
)
from nextpoint.model.data import MAX_ROWS
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.space.ruler import check_degrees
from nextpoint_client.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from nextpoint_client.v1.results_pb2 import Receipt
from nextpoint_client.v1.spec_pb2 import Cell, Row

# Points are handed out with six digits; a row that agrees to five means the same place.
_SAME_INPUT = 1e-5


class Batch(NamedTuple):
    readings: list[Reading]
    # How to name each reading in a message.
    labels: list[str]
    receipt: Receipt


def read_batch(history: History, rows: Sequence[Row]) -> Batch:
    problem, structure = history.problem, history.problem.model.structure
    if len(history.counted) + len(rows) > MAX_ROWS:
        raise LimitExceeded(f"an experiment may have {MAX_ROWS:,} observations at most")
    columns = column_names(rows, (*structure.settings, *structure.responses, "point", "subject"))
    receipt = _receipt(problem, rows, columns)
    told: list[tuple[str, Reading]] = []
    named: dict[int, str] = {}
    for position, (row, cells) in enumerate(zip(rows, _named_cells(rows, columns), strict=True)):
        with about(label := row_label(row, position)):
            responses, relations = _responses(problem, cells, row, columns)
            if not responses:
                receipt.skipped_rows.append(row_number(row, position))
                continue
            if point := _point_id(history, cells, label, named):
                named[point] = label
            inputs, covariates = _settings(problem, cells, history.points.get(point))
        number = len(history.observations) + len(told) + 1
        reading = Reading(
            id=number,
            point=point,
            inputs=inputs,
            covariates=covariates,
            responses=responses,
            relations=relations,
        )
        told.append((label, reading))

    # Rows that name their point go first, so that no other row takes it from them.
    unclaimed = {number: point for number, point in history.pending.items() if number not in named}
    for label, reading in told:
        if not reading["point"] and (match := _same_place(problem, reading, unclaimed)):
            reading["point"] = match
            reading["covariates"] = unclaimed.pop(match)["covariates"] | reading["covariates"]
        elif not reading["point"]:
            with about(label):
                reading["covariates"] = _with_candidate(
                    problem, reading["inputs"], reading["covariates"]
                )
    receipt.observations.extend(reading["id"] for _, reading in told)
    receipt.settled.extend(reading["point"] for _, reading in told if reading["point"])
    return Batch([reading for _, reading in told], [label for label, _ in told], receipt)


def read_points(problem: Problem, rows: Sequence[Row]) -> list[HandedOut]:
    """Places to predict at or to score."""
    columns, points = column_names(rows, problem.model.structure.settings), []
    for position, (row, cells) in enumerate(zip(rows, _named_cells(rows, columns), strict=True)):
        with about(row_label(row, position)):
            inputs, covariates = _settings(problem, cells, None)
            covariates = _with_candidate(problem, inputs, covariates)
        points.append(HandedOut(id=0, inputs=inputs, covariates=covariates))
    return points


def row_of(reading: Reading) -> Row:
    row = Row()
    for name, value in (reading["inputs"] | reading["covariates"] | reading["responses"]).items():
        if relation := reading["relations"].get(name):
            row.cells[name].text = f"{relation}{value!r}"
        else:
            row.cells[name].number = value
    return row


def _named_cells(rows: Sequence[Row], columns: Mapping[str, str]) -> Iterator[dict[str, Cell]]:
    for row in rows:
        cells = row.cells
        yield {name: cells[column] for column, name in columns.items() if column in cells}


def _receipt(problem: Problem, rows: Sequence[Row], columns: Mapping[str, str]) -> Receipt:
    structure = problem.model.structure
    unused = all_columns(rows).difference(columns)
    for column in (column for column, name in columns.items() if name == "subject"):
        subjects = {str(row.cells[column]) for row in rows if column in row.cells}
        if len(subjects - {"", str(Cell(text=""))}) > 1:
            raise InvalidInput(
                f"the column {column!r} names several subjects, and cohorts are not supported "
                "yet; give each subject an experiment"
            )
        unused.add(column)
    receipt = Receipt(ignored_columns=sorted(unused))
    absent = set(structure.covariates + structure.responses).difference(columns.values())
    for column in receipt.ignored_columns:
        if hint := suggestion(column, absent):
            receipt.notes.append(f"The column {column!r} was ignored{hint}")
    return receipt


def _responses(
    problem: Problem, cells: Mapping[str, Cell], row: Row, columns: Mapping[str, str]
) -> tuple[dict[str, float], dict[str, str]]:
    structure = problem.model.structure
    if cells.keys().isdisjoint(structure.responses):
        others = sorted(set(row.cells).difference(columns))
        found = f"; it has {listing(map(repr, others))}" if others else ""
        raise InvalidInput(
            f"it has no column for the response {' or '.join(structure.responses)}{found}"
        )
    values, relations = {}, {}
    for name in structure.responses:
        value, relation = reading_in(cells[name], name) if name in cells else (math.nan, "")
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


def _settings(
    problem: Problem, cells: Mapping[str, Cell], planned: HandedOut | None
) -> tuple[dict[str, float], dict[str, float]]:
    """The row's inputs and covariates. Its point supplies any that it leaves out."""
    structure = problem.model.structure
    given = planned["inputs"] | planned["covariates"] if planned else {}
    for name in structure.settings:
        if name in cells and not math.isnan(value := number_in(cells[name], name)):
            given[name] = value
    for name in structure.inputs:
        if name not in given:
            raise InvalidInput(f"it has no value for the input {name}")
    inputs = {name: given[name] for name in structure.inputs}
    if globe := problem.space.globe:
        check_degrees(globe, structure.inputs, np.array([[*inputs.values()]]))
    return inputs, {name: given[name] for name in structure.covariates if name in given}


def _same_place(problem: Problem, reading: Reading, pending: Mapping[int, HandedOut]) -> int:
    """The pending point with the reading's inputs, or 0."""

    def distance(number: int) -> float:
        planned, actual = pending[number]["inputs"], reading["inputs"]
        return max(
            (
                abs(planned[a.name] - actual[a.name])
                / (min(a.span, abs(planned[a.name])) or 1e-300)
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

"""What the headings of told rows mean. An instrument sends the same ones every time."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nextpoint.engine.problem import Problem
from nextpoint.history.lines import (
    columns_of,
    marks_of,
    model_names,
    receipt_for,
    unit_notes,
    without_units,
)
from nextpoint.history.nonmem.columns import is_data_set
from nextpoint.model.cells import all_columns
from nextpoint_client.v1.spec_pb2 import Cell, Row


class Layout(NamedTuple):
    # Each set of headings that a row has.
    shapes: set[frozenset[str]]
    headings: set[str]
    # The name that each used heading stands for. None for a NONMEM data set.
    columns: dict[str, str] | None
    # The start of a `Receipt`, serialised: the columns that are ignored, and notes on them.
    receipt: bytes = b""
    unit_notes: Sequence[str] = ()


_latest: WeakKeyDictionary[Problem, Layout] = WeakKeyDictionary()


def layout_of(problem: Problem, rows: Sequence[Row]) -> Layout:
    shapes = {frozenset(row.cells) for row in rows}
    if (layout := _latest.get(problem)) is None or layout.shapes != shapes:
        _latest[problem] = layout = _layout(problem, shapes)
    return layout


def _layout(problem: Problem, shapes: set[frozenset[str]]) -> Layout:
    rows = [Row(cells=dict.fromkeys(shape, Cell())) for shape in shapes]
    headings = all_columns(rows)
    if is_data_set(problem, all_columns(without_units(problem, rows))):
        return Layout(shapes, headings, None)
    columns = columns_of(problem, rows, (*model_names(problem), *marks_of(problem)))
    used = {c: name for c, name in columns.items() if problem.follows_subjects or name != "subject"}
    receipt = receipt_for(problem, headings, used)
    notes = unit_notes(headings, receipt.ignored_columns)
    return Layout(shapes, headings, columns, receipt.SerializeToString(), notes)

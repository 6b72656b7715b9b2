"""What the cells and column names of a table mean."""

import math
import re
from collections.abc import Iterable, Sequence

from nextpoint_client.errors import InvalidInput
from nextpoint_client.headings import name_and_unit
from nextpoint_client.numerals import EMPTY_CELLS
from nextpoint_client.v1.spec_pb2 import Cell, Row

_VALUE = re.compile(
    r"(?P<relation>[<>]=?)?\s*(?P<number>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
)
_TYPOGRAPHY = str.maketrans({"≤": "<=", "≥": ">=", "−": "-"})


def row_number(row: Row, position: int) -> int:
    return row.line or position + 1


def row_label(row: Row, position: int) -> str:
    return f"{'line' if row.line else 'row'} {row_number(row, position)}"


def reading_in(cell: Cell, name: str) -> tuple[float, str]:
    """A number, NaN if the cell is empty, and its relation: "", "<", "<=", ">" or ">="."""
    value, relation = cell.number, ""
    if cell.WhichOneof("content") != "number":
        text = cell.text.strip()
        if text.casefold() in EMPTY_CELLS:
            return math.nan, ""
        if not (match := _VALUE.fullmatch(text.translate(_TYPOGRAPHY))):
            limited = text.casefold() in ("blq", "bql", "bloq", "lloq", "<lloq", "<loq", "nd")
            hint = "; write the limit itself, such as <0.5" if limited else ""
            raise InvalidInput(f"{name} is {text[:40]!r}, which is not a number{hint}")
        value, relation = float(match["number"]), match["relation"] or ""
    if not math.isfinite(value):
        raise InvalidInput(f"{name} is {value}, and must be a finite number")
    return value, relation


def number_in(cell: Cell, name: str) -> float:
    value, relation = reading_in(cell, name)
    if relation:
        raise InvalidInput(f"{name} is {cell.text!r}, but only a response can be censored")
    return value


def all_columns(rows: Iterable[Row]) -> set[str]:
    return {column for row in rows for column in row.cells}


def column_names(rows: Sequence[Row], names: Sequence[str]) -> dict[str, str]:
    """The name that each used column stands for. Letter case matters only to tell two apart."""
    columns = all_columns(rows)
    meanings = {column: column for column in names if column in columns}
    for column in sorted(columns.difference(names)):
        alike = [name for name in names if name.casefold() == column.strip().casefold()]
        if alike and not any(column in row.cells and set(alike) <= set(row.cells) for row in rows):
            free = [name for name in alike if name not in meanings] or alike
            rivals = [c for c, name in meanings.items() if name == free[0] and c != name]
            if len(free) > 1 or rivals:
                raise InvalidInput(f"the column {column!r} is ambiguous; spell it {free[0]!r}")
            meanings[column] = free[0]
    return meanings | _with_units(columns.difference(meanings), {*names} - {*meanings.values()})


def _with_units(columns: set[str], names: set[str]) -> dict[str, str]:
    """`conc (mg/L)` stands for `conc`, if no column has that very name."""
    pairs = [
        (column, name)
        for column in sorted(columns)
        if (parts := name_and_unit(column))[1]
        for name in sorted(names)
        if name.casefold() == parts[0]
    ]
    for column, name in pairs:
        if sum(column == other or name == its for other, its in pairs) > 1:
            raise InvalidInput(f"the column {column!r} is ambiguous; call the right one {name!r}")
    return dict(pairs)

"""Long tables and matrices: numbers by the column or by the row, with no message for each cell."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from nextpoint_client.errors import InvalidInput
from nextpoint_client.numerals import EMPTY_CELLS, parse_numeral
from nextpoint_client.table_layout import find_matrix, is_summary
from nextpoint_client.tables import columns_of
from nextpoint_client.v1.spec_pb2 import Column, Row

# A table of candidates with more rows than this travels by the column.
LONG = 10_000
# So does one with more than this, if each column is all numbers or all words.
_MANY = 1000
# Past this many rows, or this many letters for each on average, names would crowd the message.
MOST_NAMED, _LETTERS = 100_000, 50
_PLAIN = re.compile(r"[-+.0-9eE]*")


def plain_columns(text: str) -> list[Column] | None:
    """A long CSV as programs write it, more quickly than the whole reader; else None."""
    if text.count("\n") <= LONG:
        return None
    try:
        header, *body = filter(any, csv.reader(io.StringIO(text, newline=None), strict=True))
    except (csv.Error, ValueError):
        return None
    named = [name for name in header if name]
    regular = {*map(len, body)} == {len(header)} and len({*named}) == len(named) > 0
    if not regular or not all(name.isidentifier() for name in named) or "#" in text:
        return None
    if not any(map(parse_numeral, body[0])) or is_summary(body[-1]):
        return None
    columns = []
    for index, name in enumerate(header):
        cells = [row[index] for row in body]
        try:
            columns.append(Column(name=name, values=map(float, cells), names=_ids(name, cells)))
        except ValueError:
            # A repeated header, or a number that Python cannot read, needs the whole reader.
            odd = (cell for cell in cells if not _PLAIN.fullmatch(cell))
            if name in cells or any(map(parse_numeral, odd)):
                return None
            columns.append(_column(name, cells))
    return [column for column in columns if column.name]


def as_columns(table: Mapping[str, Sequence[float | str]]) -> list[Column] | None:
    """None for candidates that are to travel as rows, whose refusals can name a line."""
    if (count := max(map(len, table.values()), default=0)) <= _MANY:
        return None
    columns = [_column(name, table[name]) for name in sorted(table)]
    is_regular = (
        {*map(type, table[column.name])} == {str if column.fault else float} for column in columns
    )
    return columns if count > LONG or all(is_regular) else None


def cells_by_column(rows: Sequence[Row]) -> dict[str, list[float | str]]:
    columns: dict[str, list[float | str]] = defaultdict(lambda: [""] * len(rows))
    for index, row in enumerate(rows):
        for name in (cells := row.cells):
            cell = cells[name]
            columns[name][index] = cell.number if cell.HasField("number") else cell.text
    return dict(columns)


def parse_matrix(text: str) -> list[list[float]]:
    """A table of numbers alone. Any names above and beside it are dropped."""
    layout = find_matrix(text)
    matrix: list[list[Any]] = [*map(list, zip(*columns_of(layout).values(), strict=True))]
    for line, row in zip(layout.lines, matrix, strict=True):
        if str in map(type, row):
            place, word = next(pair for pair in enumerate(row, 1) if isinstance(pair[1], str))
            found = f"`{word[:40]}`" if word else "empty"
            raise InvalidInput(f"line {line}: entry {place} is {found}, not a number.")
    return matrix


def _column(name: str, cells: Sequence[float | str]) -> Column:
    values = []
    for number, cell in enumerate(cells, 1):
        try:
            empty = isinstance(cell, str) and cell.strip().casefold() in EMPTY_CELLS
            values.append(math.nan if empty else float(cell))
        except ValueError:
            # It may be a label that nothing uses, which only the server can tell.
            fault = f"row {number}: {name} is {str(cell)[:40]!r}"
            return Column(name=name, fault=fault, names=_ids(name, cells) or _labels(cells))
    return Column(name=name, values=values, names=_ids(name, cells))


def _ids(name: str, cells: Sequence[float | str]) -> list[str]:
    """They keep their spelling, since 007 is not 7."""
    return _names(cells) if name.casefold() == "id" else []


def _labels(cells: Sequence[float | str]) -> list[str]:
    words = sum(isinstance(cell, str) and not _PLAIN.fullmatch(cell) for cell in cells[:MOST_NAMED])
    return _names(cells) if 2 * words > len(cells) else []


def _names(cells: Sequence[float | str]) -> list[str]:
    """The cells, if they could name the candidates."""
    if len(cells) > MOST_NAMED:
        return []
    names = [cell.strip() if isinstance(cell, str) else f"{cell:.15g}" for cell in cells]
    is_fit = len({*names}) == len(names) and sum(map(len, names)) <= _LETTERS * len(names)
    return names if is_fit else []

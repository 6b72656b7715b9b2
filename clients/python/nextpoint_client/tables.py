"""Makes rows from table files and from mappings. The server decides what each cell means."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from functools import cache
from itertools import compress, islice, repeat, zip_longest
from operator import call, not_
from typing import Any

from nextpoint_client.dates import respelled
from nextpoint_client.errors import InvalidInput
from nextpoint_client.headings import name_and_unit
from nextpoint_client.numerals import (
    Habits,
    Numeral,
    decimal_mark,
    parse_numeral,
    shapes_of,
    spelled,
)
from nextpoint_client.table_layout import Layout, find_layout
from nextpoint_client.text_files import FilePath, read_text, text_of
from nextpoint_client.v1.spec_pb2 import Row
from nextpoint_client.values import as_number, as_text, unwrap, wrong_type

MAX_TABLE_BYTES = 32 << 20
# Text that a spreadsheet would run, or that has been guarded against that.
FORMULA = re.compile(r"'*\s*[-=+@＝＋－＠]")
_SUBJECT_COLUMNS = ("subject", "id")
_DEGREE_COLUMNS = ("longitude", "latitude", "lon", "lat", "lng")
_SPELLING_MATTERS = re.compile(r"0[0-9]+|[0-9]+\.[0-9]*0|[0-9]{15,}")


def read_rows(path: FilePath) -> list[Row]:
    """Reads a CSV, TSV or Excel file as people save them. Each row knows its line."""
    return parse_rows(read_text(path, MAX_TABLE_BYTES), path)


def parse_table(content: bytes, name: str) -> list[Row]:
    """The same, for a file that was uploaded."""
    return parse_rows(text_of(content, name, MAX_TABLE_BYTES), name)


def parse_rows(text: str, path: FilePath) -> list[Row]:
    """The rows in the text of a table file. `path` names it in a refusal."""
    try:
        return rows_of(find_layout(text))
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def to_rows(mappings: Iterable[Mapping[str, Any]]) -> list[Row]:
    """Rows from mappings of numbers of any type, text, or None for an empty cell."""
    if hasattr(mappings, "notna"):
        # In a pandas table, NaN is how a cell is empty.
        frame: Any = mappings
        mappings = frame.astype(object).where(frame.notna(), None).to_dict("records")
    if isinstance(mappings, str | bytes | Mapping) or not isinstance(mappings, Iterable):
        raise wrong_type("rows", "a list of mappings", mappings)
    return [to_row(mapping, f"Row {number}") for number, mapping in enumerate(mappings, 1)]


def to_row(mapping: Mapping[str, Any], where: str) -> Row:
    """One row. `where` names it in a refusal."""
    if not isinstance(mapping, Mapping):
        raise wrong_type(where, "a mapping of column names to values", mapping)
    row = Row()
    cells = row.cells
    for name, given in mapping.items():
        if (
            type(given) in (float, int)
            and type(name) is str
            and name.isascii()
            and abs(given) < 1e300
        ):
            cells[name].number = given
            continue
        cell = cells[as_text(name, f"{where}, a column's name")]
        value = unwrap(given)
        if isinstance(value, float | bool):
            cell.number = float(value)
        elif isinstance(value, str):
            cell.text = as_text(value, f"{where}, {name}")
        elif isinstance(value, date):
            cell.text = value.isoformat()
        elif value is not None:
            cell.number = as_number(value, f"{where}, {name}")
    return row


def rows_of(layout: Layout) -> list[Row]:
    """The rows of a table that has been split into cells."""
    return rows_from(layout.lines, columns_of(layout))


def rows_from(lines: list[int], columns: dict[str, list[float | str]]) -> list[Row]:
    rows = []
    for line, *values in zip(lines, *columns.values(), strict=True):
        rows.append(row := Row(line=line))
        cells = row.cells
        for name, value in zip(columns, values, strict=True):
            if isinstance(value, float):
                cells[name].number = value
            elif value:
                cells[name].text = value
            else:
                cells.get_or_create(name)
    return rows


def columns_of(layout: Layout) -> dict[str, list[float | str]]:
    """Each named column's numbers and text. An empty cell is empty text."""
    names = layout.header.cells
    padded = islice(zip_longest(names, *layout.body, fillvalue=""), len(names))
    numeral_of = cache(parse_numeral)
    columns = [_Column(name, texts, numeral_of) for name, *texts in padded if name]
    habits = Habits(numeral for column in columns for numeral in column.numerals.values())
    return {column.name: column.values(habits, layout) for column in columns}


class _Column:
    """Decides how to read a cell once for each of its shapes."""

    def __init__(
        self, name: str, texts: list[str], numeral_of: Callable[[str], Numeral | None]
    ) -> None:
        self.name, self._texts, self._shapes = name, texts, shapes_of(texts)
        meaning = name_and_unit(name)[0]
        self._has_subjects = meaning in _SUBJECT_COLUMNS
        # The subjects 007 and 7 are two, and so are 1.1 and 1.10.
        if self._has_subjects and (kept := {*filter(_SPELLING_MATTERS.fullmatch, {*texts})}):
            pairs = zip(texts, self._shapes, strict=True)
            self._shapes = ["" if text in kept else shape for text, shape in pairs]
        self.numerals = {
            shape: _in_degrees(numeral) if meaning in _DEGREE_COLUMNS else numeral
            for shape in {*self._shapes}
            if (numeral := numeral_of(shape))
        }

    def values(self, table: Habits, layout: Layout) -> list[float | str]:
        readers: dict[str, Callable[[str], float | str]] = {}
        habits, undecided = Habits(self.numerals.values()), set()
        for shape, numeral in self.numerals.items():
            if mark := decimal_mark(numeral, habits, table, layout.separator):
                readers[shape] = _reader(shape, numeral, mark)
            else:
                undecided.add(shape)
        if undecided:
            first = next(n for n, shape in enumerate(self._shapes) if shape in undecided)
            raise _ambiguous(layout.lines[first], self.name, self._texts[first])
        words = self._words().__getitem__
        return [*map(call, map(readers.get, self._shapes, repeat(words)), self._texts)]

    def _words(self) -> dict[str, str]:
        """For the other cells: dates in one spelling, and text without the guard of `exports`."""
        texts = [*{*compress(self._texts, map(not_, map(self.numerals.get, self._shapes)))}]
        return {
            text: word[1:] if word[:1] == "'" and FORMULA.match(word) else word
            for text, word in zip(
                texts, texts if self._has_subjects else respelled(texts), strict=True
            )
        }


def _reader(shape: str, numeral: Numeral, mark: str) -> Callable[[str], float | str]:
    if numeral.bound:
        return lambda text: spelled(text, mark)
    return float if spelled(shape, mark) == shape else lambda text: float(spelled(text, mark))


def _in_degrees(numeral: Numeral) -> Numeral:
    """No angle runs to thousands, so 46,778 has one reading."""
    if numeral.is_ambiguous:
        return numeral._replace(marks="," if "," in numeral.digits else ".")
    return numeral


def _ambiguous(line: int, column: str, text: str) -> InvalidInput:
    whole, fraction = sorted((spelled(text, mark) for mark in ".,"), key=len)
    return InvalidInput(
        f"line {line}: `{text}` in the column `{column}` could be {fraction} or {whole}. "
        f"Write {text}0 or {whole}."
    )

"""Makes rows from table files and from mappings. The server decides what each cell means."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from nextpoint_client.dates import respelled
from nextpoint_client.errors import InvalidInput
from nextpoint_client.headings import name_and_unit
from nextpoint_client.numerals import Habits, Numeral, decimal_mark, parse_numeral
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
    for name, given in mapping.items():
        cell = row.cells[as_text(name, f"{where}, a column's name")]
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
    rows = [Row(line=record.line) for record in layout.body]
    texts = {
        name: [record.cells[index] if index < len(record.cells) else "" for record in layout.body]
        for index, name in enumerate(layout.header.cells)
        if name
    }
    numerals = {name: [_numeral(name, text) for text in column] for name, column in texts.items()}
    for name in numerals:
        if name_and_unit(name)[0] in _DEGREE_COLUMNS:
            numerals[name] = [*map(_in_degrees, numerals[name])]
    table_habits = Habits(numeral for column in numerals.values() for numeral in column)
    for name, column in numerals.items():
        habits = Habits(column)
        for row, text, numeral in zip(rows, _words(name, texts[name], column), column, strict=True):
            cell = row.cells[name]
            if numeral is None:
                if text:
                    cell.text = text
            elif (mark := decimal_mark(numeral, habits, table_habits, layout.separator)) is None:
                raise _ambiguous(row.line, name, text, numeral)
            elif numeral.bound:
                cell.text = numeral.spelled(mark)
            else:
                cell.number = float(numeral.spelled(mark))
    return rows


def _words(name: str, texts: list[str], numerals: list[Numeral | None]) -> list[str]:
    """The cells, with dates in one spelling and without the guard that `exports` gives text."""
    if name_and_unit(name)[0] not in _SUBJECT_COLUMNS and not all(numerals):
        dates = respelled(["" if n else text for text, n in zip(texts, numerals, strict=True)])
        texts = [date or text for date, text in zip(dates, texts, strict=True)]
    return [text[1:] if text[:1] == "'" and FORMULA.match(text) else text for text in texts]


def _numeral(column: str, text: str) -> Numeral | None:
    """The subjects 007 and 7 are two, and so are 1.1 and 1.10."""
    if _SPELLING_MATTERS.fullmatch(text) and name_and_unit(column)[0] in _SUBJECT_COLUMNS:
        return None
    return parse_numeral(text)


def _in_degrees(numeral: Numeral | None) -> Numeral | None:
    """No angle runs to thousands, so 46,778 has one reading."""
    if numeral and numeral.is_ambiguous:
        return replace(numeral, marks="," if "," in numeral.digits else ".")
    return numeral


def _ambiguous(line: int, column: str, text: str, numeral: Numeral) -> InvalidInput:
    whole, fraction = sorted((numeral.spelled(mark) for mark in ".,"), key=len)
    return InvalidInput(
        f"line {line}: `{text}` in the column `{column}` could be {fraction} or {whole}. "
        f"Write {text}0 or {whole}."
    )

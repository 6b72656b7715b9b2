"""Turns a sheet of a workbook into text, so that one reader serves every kind of table."""

import csv
import io
import zipfile
import zlib
from datetime import date, datetime, time, timedelta
from typing import Any

import python_calamine as calamine

from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.numerals import parse_numeral
from nextpoint_client.sheet_spans import spans_more_than
from nextpoint_client.tables import FORMULA

MAX_CELLS = 10_000_000
# A workbook's XML is about this many times as long as the same table in CSV.
_XML_RATIO = 8
_HALF_SECOND = timedelta(seconds=0.5)
# zipfile raises a RuntimeError for a part that is encrypted, or packed in a way that it lacks.
_FAULTS = calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError


def sheet_text(content: bytes, file: str, sheet: str, max_bytes: int) -> str:
    """The sheet of that name, or else the only visible one that holds numbers."""
    try:
        is_zipped = zipfile.is_zipfile(io.BytesIO(content))
        parts = zipfile.ZipFile(io.BytesIO(content)) if is_zipped else None
        if parts and sum(part.file_size for part in parts.infolist()) > _XML_RATIO * max_bytes:
            raise LimitExceeded(f"{file} unpacks to over {_XML_RATIO * max_bytes >> 20} MiB.")
        book = calamine.load_workbook(io.BytesIO(content))
        sheets = {name: _cells(book, parts, name, file) for name in _in_question(book, file, sheet)}
    except _FAULTS as error:
        raise InvalidInput(f"{file} cannot be read as a workbook: {error}.") from None
    tables = [name for name, rows in sheets.items() if _has_numbers(rows)] or [*sheets][:1]
    if len(tables) > 1:
        raise InvalidInput(
            f"{file} has numbers on the sheets {', '.join(tables)}. "
            f"Name one, as in {file}#{tables[0]}."
        )
    text = io.StringIO()
    columns = map(_spelled, zip(*sheets[tables[0]] if tables else [], strict=True))
    csv.writer(text, delimiter="\t").writerows(zip(*columns, strict=True))
    return text.getvalue()


def _in_question(book: calamine.CalamineWorkbook, file: str, sheet: str) -> list[str]:
    grids = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    if not sheet:
        return [s.name for s in grids if s.visible == calamine.SheetVisibleEnum.Visible]
    if named := [s.name for s in grids if s.name.casefold() == sheet.casefold()]:
        return named
    raise InvalidInput(f"{file} has no sheet {sheet}, only {', '.join(s.name for s in grids)}.")


def _cells(
    book: calamine.CalamineWorkbook, parts: zipfile.ZipFile | None, name: str, file: str
) -> list[list[Any]]:
    too_wide = LimitExceeded(f"{file}: the sheet {name} spans more than {MAX_CELLS:,} cells.")
    if parts and spans_more_than(MAX_CELLS, parts, name):
        raise too_wide
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise too_wide
    # With its empty rows, so that a line in a message is the row of that number.
    return [*sheet.to_python(skip_empty_area=False, preserve_errors=True)]


def _has_numbers(rows: list[list[Any]]) -> bool:
    return any(parse_numeral(str(cell)) for row in rows for cell in row)


def _spelled(column: tuple[Any, ...]) -> list[str]:
    # A moment at midnight comes as a bare date.
    has_times = datetime in map(type, column)
    return [_number(c) if type(c) is float else _text(c, has_times) for c in column]


def _number(cell: float) -> str:
    """With an exponent, 1.234 cannot be taken for a thousand."""
    plain = repr(cell).removesuffix(".0")
    return f"{plain}e0" if "." in plain and "e" not in plain else plain


def _text(cell: object, has_times: bool) -> str:
    match cell:
        case str():
            text = " ".join(cell.split())
            # The reader of tables takes one apostrophe off such text.
            return f"'{text}" if text[:1] == "'" and FORMULA.match(text) else text
        case bool():
            return str(int(cell))
        case datetime():
            # Spreadsheets keep fractions of a day, so 14:30 may be 14:29:59.999.
            return (cell + _HALF_SECOND).isoformat(" ", "seconds")
        case date():
            return f"{cell} 00:00" if has_times else str(cell)
        case time():
            return f"{datetime.combine(date.min, cell) + _HALF_SECOND:%H:%M:%S}"
        case timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case calamine.CellError():
            return cell.value
    return str(cell)

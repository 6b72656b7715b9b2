"""Writes tables as CSV, Excel or GeoJSON, by the file's ending, and NONMEM data sets."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.geojson import feature_collection, plane_of
from nextpoint_client.numerals import parse_numeral
from nextpoint_client.site_names import SiteNames
from nextpoint_client.tables import FORMULA
from nextpoint_client.text_files import FilePath
from nextpoint_client.v1.spec_pb2 import Cell, Row, Spec

TABLE_ENDINGS = (".csv", ".xlsx", ".geojson")
_SHEET_ROWS = 2**20
_NOT_TEXT = frozenset((float, int, type(None)))


def check_target(
    path: FilePath, spec: Spec, *, replace: bool = False, endings: Sequence[str] = TABLE_ENDINGS
) -> None:
    """Refuses a file that could not be written, before any work is done for it."""
    file = Path(path)
    if (ending := file.suffix.lower()) not in endings:
        raise InvalidInput(f"{path}: the name must end in one of {', '.join(endings)}.")
    if ending == ".geojson" and len(plane_of(spec)) < 2:
        raise InvalidInput(f"{path}: GeoJSON needs two inputs as coordinates. Write a .csv.")
    if not file.parent.is_dir():
        raise InvalidInput(f"Cannot write {path}: there is no folder {file.parent}.")
    if not replace and file.exists():
        raise InvalidInput(f"{path} exists already, and may hold readings. Give another file name.")


def write_sites(path: FilePath, points: Sequence[Mapping[str, float]], spec: Spec) -> None:
    """Each site has an empty cell for each response, so a CSV can be filled in and told."""
    responses = [entry.name for entry in spec.responses] or [spec.field.response]
    points = SiteNames(spec).added_to(points)
    names = dict.fromkeys(name for point in points for name in point)
    write_table(path, [*sorted(names, key=lambda name: name != "point"), *responses], points, spec)


def write_table(
    path: FilePath, names: Sequence[str], rows: Iterable[Mapping[str, object]], spec: Spec
) -> None:
    write_lines(path, names, ([*map(row.get, names)] for row in rows), spec, replace=False)


def write_lines(
    path: FilePath,
    names: Sequence[str],
    lines: Iterable[Sequence[object]],
    spec: Spec,
    *,
    replace: bool,
) -> None:
    check_target(path, spec, replace=replace)
    if (ending := Path(path).suffix.lower()) == ".geojson":
        cells = (dict(zip(names, line, strict=True)) for line in lines)
        content = json.dumps(feature_collection(cells, spec)).encode()
    else:
        content = _workbook([names, *lines]) if ending == ".xlsx" else _csv(chain([names], lines))
    save(path, content, replace)


def write_data_set(path: FilePath, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """As NONMEM reads it, with a dot in each empty cell."""

    def text(cell: Cell | None) -> str:
        return "." if cell is None else cell.text or repr(cell.number).removesuffix(".0")

    lines = ([text(row.cells.get(name)) for name in columns] for row in rows)
    save(path, _csv([columns, *lines]), replace=False)


def _csv(lines: Iterable[Sequence[object]]) -> bytes:
    def guarded(cell: object) -> object:
        runs = isinstance(cell, str) and FORMULA.match(cell) and not parse_numeral(cell)
        return f"'{cell}" if runs else cell

    text = io.StringIO()
    safe = (line if _NOT_TEXT.issuperset(map(type, line)) else map(guarded, line) for line in lines)
    csv.writer(text, lineterminator="\n").writerows(safe)
    return text.getvalue().encode()


def _workbook(lines: Sequence[Sequence[Any]]) -> bytes:
    from xlsxwriter import Workbook

    if len(lines) > _SHEET_ROWS:
        raise LimitExceeded(f"A sheet holds {_SHEET_ROWS:,} rows at most. Write a .csv.")
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for row, line in enumerate(lines):
            for column, cell in enumerate(line):
                if isinstance(cell, float | int) and math.isfinite(cell):
                    sheet.write_number(row, column, cell + 0)
                elif cell is not None:
                    sheet.write_string(row, column, str(cell))
        sheet.autofit()
    return content.getvalue()


def save(path: FilePath, content: bytes, replace: bool) -> None:
    try:
        with Path(path).open("wb" if replace else "xb") as file:
            file.write(content)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None

"""The parts of an experiment that may be files of their own: tables, matrices and areas."""

import os
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from nextpoint_client import geojson
from nextpoint_client.columns import as_columns, cells_by_column, parse_matrix, plain_columns
from nextpoint_client.errors import InvalidInput
from nextpoint_client.headings import check_units
from nextpoint_client.spec_values import entries, items, resolved
from nextpoint_client.table_layout import Layout, find_layout
from nextpoint_client.tables import MAX_TABLE_BYTES, columns_of, rows_from, rows_of, to_row
from nextpoint_client.v1.spec_pb2 import Column, Numbers, Row, Spec
from nextpoint_client.values import as_number

MAX_CANDIDATE_BYTES = 128 << 20
# An empty one of these means what it says. Protobuf cannot tell any other from none at all.
_MAY_BE_EMPTY = ("forbidden", "existing")

# From the name that a spec gives a file, and a limit in bytes, to its full name and its text.
Opener = Callable[[str, int], tuple[str, str]]
Content = TypeVar("Content")


class Inliner(NamedTuple):
    """Reads them for `spec`, whose inputs are there already."""

    spec: Spec
    opener: Opener

    def table(self, value: object, path: str) -> list[Row]:
        if _is_file(value):
            rows = self._read(value, path, self._rows_in)
        elif _is_geojson(value):
            rows = _about(path, lambda: geojson.points_in(value, geojson.plane_of(self.spec)))
        else:
            rows = [
                to_row({key: resolved(cell) for key, cell, _ in entries(row, where)}, where)
                for row, where in items(value, path)
            ]
        return _some(rows, path)

    def matrix(self, value: object, path: str) -> list[Numbers]:
        if _is_file(value):
            rows = self._read(value, path, parse_matrix)
        else:
            rows = [_numbers(row, where) for row, where in items(value, path)]
        return _some([Numbers(values=row) for row in rows], path)

    def candidates(self, value: object, path: str) -> None:
        found: list[Row] | list[Column]
        if _is_file(value):
            found = self._read(value, path, self._candidates_in, MAX_CANDIDATE_BYTES)
        elif isinstance(value, Mapping) and not _is_geojson(value):
            found = [Column(name=n, values=_numbers(v, at)) for n, v, at in entries(value, path)]
        else:
            found = _compact(self.table(value, path))
        self.spec.candidates.extend(row for row in _some([*found], path) if isinstance(row, Row))
        self.spec.candidate_columns.extend(each for each in found if isinstance(each, Column))

    def region(self, value: object, path: str) -> None:
        polygons, points = self._shapes(value, path)
        if points or not polygons:
            raise InvalidInput(f"{path}: expected polygons, got {'a point' if points else 'none'}.")
        self.spec.region.extend(polygons)

    def forbidden(self, value: object, path: str) -> None:
        polygons, points = self._shapes(value, path)
        self.spec.forbidden.areas.extend(polygons)
        self.spec.forbidden.sites.extend(points)

    def _shapes(self, value: object, path: str) -> geojson.Shapes:
        plane, may_be_table = geojson.plane_of(self.spec), path == "forbidden"

        def parse(text: str) -> geojson.Shapes:
            if may_be_table and not geojson.is_json(text):
                return geojson.Shapes([], self._rows_in(text))
            return geojson.shapes_in(geojson.parse_json(text), plane)

        if _is_file(value):
            return self._read(value, path, parse)
        if may_be_table and not _is_geojson(value):
            return geojson.Shapes([], self.table(value, path))
        return _about(path, lambda: geojson.shapes_in(value, plane))

    def _rows_in(self, text: str) -> list[Row]:
        if geojson.is_json(text):
            return geojson.points_in(geojson.parse_json(text), geojson.plane_of(self.spec))
        return rows_of(self._layout(text))

    def _candidates_in(self, text: str) -> list[Row] | list[Column]:
        if columns := plain_columns(text):
            return columns
        if geojson.is_json(text):
            return _compact(self._rows_in(text))
        table = columns_of(layout := self._layout(text))
        return as_columns(table) or rows_from(layout.lines, table)

    def _layout(self, text: str) -> Layout:
        layout = find_layout(text)
        check_units(self.spec, layout.header.filled)
        return layout

    def _read(
        self, name: object, path: str, parse: Callable[[str], Content], most: int = MAX_TABLE_BYTES
    ) -> Content:
        file, text = _about(path, lambda: self.opener(str(name), most))
        return _about(f"{path}: {file}", lambda: parse(text))


def _compact(rows: list[Row]) -> list[Row] | list[Column]:
    return as_columns(cells_by_column(rows)) or rows


def _is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_geojson(value: object) -> bool:
    has_type = isinstance(value, Mapping) and isinstance(value.get("type"), str)
    return has_type or hasattr(value, "__geo_interface__")


def _numbers(value: object, path: str) -> list[float]:
    return [
        cell if type(cell) is float else as_number(resolved(cell), where)
        for cell, where in items(value, path)
    ]


def _some(rows: list[Content], path: str) -> list[Content]:
    if not rows and path not in _MAY_BE_EMPTY:
        raise InvalidInput(f"{path}: the table has no rows.")
    return rows


def _about(place: str, read: Callable[[], Content]) -> Content:
    try:
        return read()
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from None

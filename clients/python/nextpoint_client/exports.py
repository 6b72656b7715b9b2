"""Writes sites and maps as CSV or GeoJSON, by the file's ending, and NONMEM data sets."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nextpoint_client.errors import InvalidInput
from nextpoint_client.geojson import feature_collection, plane_of
from nextpoint_client.text_files import FilePath
from nextpoint_client.v1.spec_pb2 import Cell, Row, Spec

TABLE_ENDINGS = (".csv", ".geojson")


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
    names = dict.fromkeys(name for point in points for name in point)
    write_table(path, [*sorted(names, key=lambda name: name != "point"), *responses], points, spec)


def write_table(
    path: FilePath,
    names: Sequence[str],
    rows: Iterable[Mapping[str, object]],
    spec: Spec,
    *,
    replace: bool = False,
) -> None:
    check_target(path, spec, replace=replace)
    with _new_file(path, replace) as file:
        if Path(path).suffix.lower() == ".geojson":
            cells = ({name: row.get(name) for name in names} for row in rows)
            json.dump(feature_collection(cells, spec), file)
        else:
            writer = csv.writer(file)
            writer.writerow(names)
            writer.writerows(map(row.get, names) for row in rows)


def write_data_set(path: FilePath, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """As NONMEM reads it, with a dot in each empty cell."""

    def text(cell: Cell | None) -> str:
        return "." if cell is None else cell.text or repr(cell.number).removesuffix(".0")

    with _new_file(path, replace=False) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([text(row.cells.get(name)) for name in columns] for row in rows)


@contextmanager
def _new_file(path: FilePath, replace: bool) -> Iterator[IO[str]]:
    try:
        with Path(path).open("w" if replace else "x", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None

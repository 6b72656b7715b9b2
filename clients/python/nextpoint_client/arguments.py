"""Turns a caller's arguments into parts of a request, refusing those of the wrong kind."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from nextpoint_client.errors import InvalidInput
from nextpoint_client.tables import read_rows, to_rows
from nextpoint_client.text_files import FilePath
from nextpoint_client.v1.service_pb2 import AskOptions, GetMapRequest, ListRemovalsRequest
from nextpoint_client.v1.spec_pb2 import NamedNumber, Row
from nextpoint_client.values import as_number, as_text, as_whole, unwrap, wrong_type

# A table file, one mapping, or any number of mappings.
Rows = FilePath | Mapping[str, Any] | Iterable[Mapping[str, Any]]
# A point's id, or the point itself.
PointOrId = int | Mapping[str, Any]


def request_id_or_new(request_id: str | None) -> str:
    """The caller's id, or a random one. Never empty, since a retry would then count twice."""
    if request_id is None or request_id == "":
        return os.urandom(16).hex()
    return as_text(request_id, "request_id")


def row_messages(rows: Rows) -> list[Row]:
    if isinstance(rows, str | os.PathLike):
        return read_rows(rows)
    return to_rows([rows] if isinstance(rows, Mapping) else rows)


def ask_options(
    count: int | None, now: float | None, covariates: Mapping[str, float] | None
) -> AskOptions:
    options = AskOptions()
    if count is not None:
        options.count = as_whole(count, "count", bits=32)
    if now is not None:
        options.now = as_number(now, "now")
    if covariates is not None:
        options.covariates.extend(named_numbers(covariates, "covariates"))
    return options


def named_numbers(numbers: Mapping[str, float], key: str) -> list[NamedNumber]:
    if not isinstance(numbers, Mapping):
        raise wrong_type(key, "a mapping of names to numbers", numbers)
    return [
        NamedNumber(name=as_text(name, f"{key}.{name}"), value=as_number(value, f"{key}.{name}"))
        for name, value in numbers.items()
    ]


def map_request(
    grid: int | None, at: Mapping[str, float] | None, original_scale: bool
) -> GetMapRequest:
    return GetMapRequest(
        grid=None if grid is None else as_whole(grid, "grid", bits=32),
        at=named_numbers({} if at is None else at, "at"),
        original_scale=bool(original_scale),
    )


def removals_request(count: int, sensors: Rows | None) -> ListRemovalsRequest:
    rows = [] if sensors is None else row_messages(sensors)
    if sensors is not None and not rows:
        raise InvalidInput("sensors: the table has no rows.")
    return ListRemovalsRequest(count=as_whole(count, "count", bits=32), sensors=rows)


def point_ids(points: PointOrId | Iterable[PointOrId]) -> list[int]:
    given = unwrap(points)
    is_many = isinstance(given, Iterable) and not isinstance(given, Mapping | str | bytes)
    many: Any = given if is_many else [given]
    return [
        as_whole(point.get("point") if isinstance(point, Mapping) else point, "A point's id")
        for point in many
    ]

"""Turns a caller's arguments into parts of a request, refusing those of the wrong kind."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from nextpoint_client.tables import read_rows, to_rows
from nextpoint_client.text_files import FilePath
from nextpoint_client.v1.service_pb2 import AskOptions
from nextpoint_client.v1.spec_pb2 import Row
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
        if not isinstance(covariates, Mapping):
            raise wrong_type("covariates", "a mapping of names to numbers", covariates)
        for name, value in covariates.items():
            where = f"covariates.{name}"
            options.covariates.add(name=as_text(name, where), value=as_number(value, where))
    return options


def point_ids(points: PointOrId | Iterable[PointOrId]) -> list[int]:
    given = unwrap(points)
    is_many = isinstance(given, Iterable) and not isinstance(given, Mapping | str | bytes)
    many: Any = given if is_many else [given]
    return [
        as_whole(point.get("point") if isinstance(point, Mapping) else point, "A point's id")
        for point in many
    ]

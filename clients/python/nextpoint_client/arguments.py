"""Turns a caller's arguments into parts of a request, refusing those of the wrong kind."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from nextpoint_client.errors import InvalidInput
from nextpoint_client.text_files import FilePath
from nextpoint_client.v1.results_pb2 import ToldDose
from nextpoint_client.v1.service_pb2 import AskOptions, GetMapRequest, ListRemovalsRequest
from nextpoint_client.v1.spec_pb2 import Cell, NamedNumber, Row, Window
from nextpoint_client.values import as_number, as_text, as_whole, unwrap, wrong_type

# A table file, one mapping, or any number of mappings.
Rows = FilePath | Mapping[str, Any] | Iterable[Mapping[str, Any]]
# A point's id, or the point itself.
PointOrId = int | Mapping[str, Any]
# A number on the clock, or a date and time.
Time = float | str | datetime
Subject = str | int
Subjects = Subject | Iterable[Subject]
# One dose or several, each with the keys of the message `ToldDose`.
Doses = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def request_id_or_new(request_id: str | None) -> str:
    """The caller's id, or a random one. Never empty, since a retry would then count twice."""
    if request_id is None or request_id == "":
        return os.urandom(16).hex()
    return as_text(request_id, "request_id")


def row_messages(rows: Rows) -> list[Row]:
    # Late, like the other readers and writers, so that `nextpoint ask` starts quickly.
    import nextpoint_client.tables as tables

    if type(rows) is not list:
        if isinstance(rows, str | os.PathLike):
            return tables.read_rows(rows)
        rows = [rows] if isinstance(rows, Mapping) else rows
    return tables.to_rows(rows)


def ask_options(
    count: int | None = None,
    now: Time | None = None,
    covariates: Mapping[str, float] | None = None,
    subject: Subjects | None = None,
    new_cohort: bool = False,
    deadline: Time | None = None,
    window: float | None = None,
) -> AskOptions:
    options = AskOptions(new_cohort=bool(new_cohort))
    if count is not None:
        options.count = as_whole(count, "count", bits=32)
    if now is not None:
        if (cell := time_cell(now, "now")).HasField("number"):
            options.now = cell.number
        else:
            options.now_date = cell.text
    if covariates is not None:
        options.covariates.extend(named_numbers(covariates, "covariates"))
    if subject is not None:
        options.subjects.extend(map(subject_text, _one_or_many(subject)))
        if not options.subjects:
            raise InvalidInput("subject: the list is empty.")
    if deadline is not None:
        options.deadline.CopyFrom(time_cell(deadline, "deadline"))
    if window is not None:
        options.window = as_number(window, "window")
    return options


def time_cell(time: object, key: str) -> Cell:
    if isinstance(time, datetime):
        return Cell(text=time.isoformat())
    if not isinstance(time, str):
        return Cell(number=as_number(time, key))
    if not any(map(str.isdigit, time)):
        raise wrong_type(key, "a number, or a date and time", time)
    return Cell(text=as_text(time, key))


def deadline_cells(deadlines: Time | Iterable[Time]) -> list[Cell]:
    return [time_cell(deadline, "deadlines") for deadline in _one_or_many(deadlines)]


def subject_text(subject: object) -> str:
    """Empty for None."""
    if subject is None or isinstance(subject, str):
        return as_text(subject or "", "subject")
    return f"{as_number(subject, 'subject'):.15g}"


def told_doses(doses: Doses) -> list[ToldDose]:
    from nextpoint_client.spec_values import entries, scalar, unknown_key

    messages = []
    for position, dose in enumerate(_one_or_many(doses), 1):
        message, fields = ToldDose(), ToldDose.DESCRIPTOR.fields_by_name
        if not isinstance(dose, Mapping):
            raise wrong_type(f"Dose {position}", "a mapping such as {'time': 0, ...}", dose)
        for key, value, where in entries(dose, f"dose {position}"):
            if key not in fields:
                raise unknown_key(key, where, list(fields))
            if value is None:
                continue
            if key == "time":
                message.time.CopyFrom(time_cell(value, where))
            elif key == "subject":
                message.subject = subject_text(value)
            else:
                setattr(message, key, scalar(fields[key], value, where))
        messages.append(message)
    return messages


def window_of(low: float | None, high: float | None) -> Window:
    return Window(
        min=None if low is None else as_number(low, "min"),
        max=None if high is None else as_number(high, "max"),
    )


def _one_or_many(given: object) -> Iterable[Any]:
    given = unwrap(given)
    if isinstance(given, Iterable) and not isinstance(given, Mapping | str | bytes):
        return given
    return [given]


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
    return [
        as_whole(point.get("point") if isinstance(point, Mapping) else point, "A point's id")
        for point in _one_or_many(points)
    ]

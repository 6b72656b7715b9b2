"""What the client returns: frozen, plain Python values made from the server's messages."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from google.protobuf.message import Message

from nextpoint_client.v1 import results_pb2, spec_pb2

# The inputs by name, and `point`, the id, where the point has been handed out. A cohort's has its
# `subject` and any `group`, and where the clock has a start there is a `date`.
Point = dict[str, Any]


def to_point(message: results_pb2.Point) -> Point:
    """A point as a plain dict, ready to be told back with its readings."""
    given = _given(message)
    point: Point = numbers_of(given.get("inputs", ()))
    if "names" in given:
        point = dict(sorted(given["names"].items())) | point
    for key in ("date", "subject", "group"):
        if key in given:
            point.setdefault(key, given[key])
    if "id" in given:
        point["point"] = given["id"]
    return point


def _given(message: Message) -> dict[str, Any]:
    """The fields that are set. Most are not, and protobuf is slow to say so of each."""
    return {field.name: value for field, value in message.ListFields()}


def numbers_of(entries: Iterable[spec_pb2.NamedNumber]) -> dict[str, float]:
    return {entry.name: entry.value for entry in entries}


def optional(message: Any, name: str) -> float | None:
    return getattr(message, name) if message.HasField(name) else None


@dataclass(frozen=True)
class Receipt:
    """What became of the rows that were told."""

    observations: list[int]
    settled: list[int]
    skipped_rows: list[int]
    ignored_columns: list[str]
    notes: list[str]
    # The ids of what was stored of doses, covariates and starts.
    records: list[int] = field(default_factory=list)

    @classmethod
    def from_message(cls, message: results_pb2.Receipt) -> Self:
        return cls(
            message.observations[:],
            message.settled[:],
            message.skipped_rows[:],
            message.ignored_columns[:],
            message.notes[:],
            message.records[:],
        )


@dataclass(frozen=True)
class Window:
    """The times between which a point may be taken."""

    earliest: float
    latest: float
    earliest_date: str | None = None
    latest_date: str | None = None

    @classmethod
    def of(cls, point: results_pb2.Point) -> Self | None:
        if not point.HasField("window"):
            return None
        return cls(point.window.min, point.window.max, *point.window_dates)


@dataclass(frozen=True)
class Stage:
    """The points to measure next. With none, `done` or `waiting` is set and `reason` says why."""

    points: list[Point]
    done: bool
    waiting: bool
    reason: str
    # The rest of the plan under a clock. It changes as results arrive.
    later: list[Point]
    utility: float | None
    notes: list[str]
    # What became of the rows, where the stage came from `step`.
    receipt: Receipt | None = None
    # From branch and bound: whether no design is better, and the most by which one could be.
    proved: bool | None = None
    gap: float | None = None
    # What the points cost together, where sites have a cost.
    cost: float | None = None
    # The moving sensor that goes to each point, counted from 1. Empty unless sensors travel.
    sensors: list[int] = field(default_factory=list)
    # When each point may be taken, where a `window` was asked for.
    windows: list[Window] = field(default_factory=list)
    # For a cohort, in percent: the relative standard errors and the shrinkage to expect.
    rse: dict[str, float] = field(default_factory=dict)
    shrinkage: dict[str, float] = field(default_factory=dict)
    # The Monte Carlo or quadrature error of `utility`.
    utility_error: float | None = None

    @classmethod
    def from_message(cls, message: results_pb2.Stage, receipt: Receipt | None = None) -> Self:
        get = _given(message).get
        points = get("points", [])[:]
        return cls(
            [*map(to_point, points)],
            get("done", False),
            get("waiting", False),
            get("reason", ""),
            [*map(to_point, get("later", ()))],
            get("utility"),
            [*get("notes", ())],
            receipt,
            get("proved"),
            get("gap"),
            get("cost"),
            [point.sensor for point in points if point.sensor],
            [*filter(None, map(Window.of, points))],
            numbers_of(get("rse", ())),
            numbers_of(get("shrinkage", ())),
            get("utility_error"),
        )

    def _repr_html_(self) -> str:
        from nextpoint_client.display import stage_html

        return stage_html(self)


@dataclass(frozen=True)
class PointRecord:
    """A point that was handed out, as it was planned, and what has become of it."""

    id: int
    # `pending`, `measured`, `withdrawn`, `failed`, `unreachable` or `voided`.
    state: str
    inputs: dict[str, float]
    covariates: dict[str, float]
    sensor: int | None
    subject: str | None = None
    window: Window | None = None

    @classmethod
    def from_message(cls, message: results_pb2.Point) -> Self:
        state = results_pb2.PointState.Name(message.state).removeprefix("POINT_STATE_").lower()
        inputs, covariates = numbers_of(message.inputs), numbers_of(message.covariates)
        return cls(
            message.id,
            state,
            inputs,
            covariates,
            message.sensor or None,
            message.subject or None,
            Window.of(message),
        )


@dataclass(frozen=True)
class Observation(Mapping[str, float | str]):
    """A stored reading. It is also a mapping of its `row`; a censored value is text."""

    id: int
    point: int | None
    row: dict[str, float | str]
    voided: bool
    reason: str
    corrects: int | None

    @classmethod
    def from_message(cls, message: results_pb2.Observation) -> Self:
        row = {
            name: getattr(cell, content)
            for name, cell in sorted(message.row.cells.items())
            if (content := cell.WhichOneof("content"))
        }
        point, corrects = message.point or None, message.corrects or None
        return cls(message.id, point, row, message.voided, message.reason, corrects)

    def __getitem__(self, name: str) -> float | str:
        return self.row[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.row)

    def __len__(self) -> int:
        return len(self.row)


@dataclass(frozen=True)
class Event:
    """One thing that happened to an experiment."""

    revision: int
    time: datetime
    kind: str
    description: str
    # Who did it, and the releases that the server had.
    actor: str
    version: str
    # The seed behind a stage.
    seed: int | None
    # Of the change, and so of all those before it.
    hash: str

    @classmethod
    def from_message(cls, message: results_pb2.Event) -> Self:
        return cls(
            message.revision,
            message.time.ToDatetime(UTC),
            message.kind,
            message.description,
            message.actor,
            message.version,
            message.seed if message.HasField("seed") else None,
            message.hash,
        )


@dataclass(frozen=True)
class Status:
    """Where an experiment stands."""

    revision: int
    observation_count: int
    pending_count: int
    budget_spent: int
    budget: int | None
    # The range that holds now, for each input that has been narrowed.
    narrowed: dict[str, tuple[float | None, float | None]]
    spec: spec_pb2.Spec
    # What the pending and measured points cost, where sites have a cost.
    cost_spent: float | None = None
    # `open`, `archived` or `purged`.
    state: str = "open"
    creator: str = ""
    # Who imported it, when, and at which revision. Empty if it was created here.
    origin: str = ""

    @classmethod
    def from_message(cls, message: results_pb2.Experiment) -> Self:
        design = message.spec.design
        return cls(
            message.revision,
            message.observation_count,
            message.pending_count,
            message.budget_spent,
            design.budget if design.HasField("budget") else None,
            {i.name: (optional(i, "min"), optional(i, "max")) for i in message.narrowed},
            message.spec,
            optional(message, "cost_spent"),
            results_pb2.ExperimentState.Name(message.state).rpartition("_")[2].lower(),
            message.creator,
            message.origin,
        )

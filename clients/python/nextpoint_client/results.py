"""What the client returns: frozen, plain Python values made from the server's messages."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from nextpoint_client.v1 import results_pb2, spec_pb2

# The inputs by name, and `point`, the id, where the point has been handed out.
Point = dict[str, float]


def to_point(message: results_pb2.Point) -> Point:
    """A point as a plain dict, ready to be told back with its readings."""
    point = _numbers(message.inputs)
    if message.id:
        point["point"] = message.id
    return point


def _numbers(entries: Iterable[spec_pb2.NamedNumber]) -> dict[str, float]:
    return {entry.name: entry.value for entry in entries}


def _optional(message: Any, name: str) -> float | None:
    return getattr(message, name) if message.HasField(name) else None


@dataclass(frozen=True)
class Receipt:
    """What became of the rows that were told."""

    observations: list[int]
    settled: list[int]
    skipped_rows: list[int]
    ignored_columns: list[str]
    notes: list[str]

    @classmethod
    def from_message(cls, message: results_pb2.Receipt) -> Self:
        return cls(
            message.observations[:],
            message.settled[:],
            message.skipped_rows[:],
            message.ignored_columns[:],
            message.notes[:],
        )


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

    @classmethod
    def from_message(cls, message: results_pb2.Stage, receipt: Receipt | None = None) -> Self:
        return cls(
            [to_point(point) for point in message.points],
            message.done,
            message.waiting,
            message.reason,
            [to_point(point) for point in message.later],
            _optional(message, "utility"),
            message.notes[:],
            receipt,
            message.proved if message.HasField("proved") else None,
            _optional(message, "gap"),
            _optional(message, "cost"),
            [point.sensor for point in message.points if point.sensor],
        )


@dataclass(frozen=True)
class PointRecord:
    """A point that was handed out, as it was planned, and what has become of it."""

    id: int
    # `pending`, `measured`, `withdrawn`, `failed`, `unreachable` or `voided`.
    state: str
    inputs: dict[str, float]
    covariates: dict[str, float]
    sensor: int | None

    @classmethod
    def from_message(cls, message: results_pb2.Point) -> Self:
        state = results_pb2.PointState.Name(message.state).removeprefix("POINT_STATE_").lower()
        inputs, covariates = _numbers(message.inputs), _numbers(message.covariates)
        return cls(message.id, state, inputs, covariates, message.sensor or None)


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
class Summary:
    """The posterior of one quantity."""

    mean: float
    sd: float
    q025: float
    median: float
    q975: float


def _statistics(message: results_pb2.Summary) -> tuple[float, float, float, float, float]:
    return message.mean, message.sd, message.q025, message.median, message.q975


@dataclass(frozen=True)
class Prediction(Summary):
    """The noise-free value at one place, and the 95% interval of a new reading there."""

    reading_q025: float | None
    reading_q975: float | None

    @classmethod
    def from_message(cls, message: results_pb2.Prediction) -> Self:
        low, high = _optional(message, "reading_q025"), _optional(message, "reading_q975")
        return cls(*_statistics(message.value), low, high)


@dataclass(frozen=True)
class Diagnostics:
    """How far the posterior can be trusted."""

    method: str
    reliable: bool
    effective_draws: float
    r_hat: float | None
    log_evidence: float | None
    notes: list[str]
    # Of a field: its representation, the terms of its expansion, and the variance left out.
    basis: str | None = None
    rank: int | None = None
    truncation_error: float | None = None

    @classmethod
    def from_message(cls, message: results_pb2.Diagnostics) -> Self:
        return cls(
            message.method,
            message.reliable,
            message.effective_draws,
            _optional(message, "r_hat"),
            _optional(message, "log_evidence"),
            message.notes[:],
            message.basis or None,
            message.rank if message.HasField("rank") else None,
            _optional(message, "truncation_error"),
        )


@dataclass(frozen=True)
class Posterior:
    """What has been learned about the parameters and the quantities defined from them."""

    parameters: dict[str, Summary]
    diagnostics: Diagnostics
    observation_count: int

    @classmethod
    def from_message(cls, message: results_pb2.Posterior) -> Self:
        return cls(
            {summary.name: Summary(*_statistics(summary)) for summary in message.parameters},
            Diagnostics.from_message(message.diagnostics),
            message.observation_count,
        )


@dataclass(frozen=True)
class Map:
    """A field's noise-free value at many places, by the column."""

    inputs: dict[str, list[float]]
    mean: list[float]
    sd: list[float]
    diagnostics: Diagnostics

    @classmethod
    def from_message(cls, message: results_pb2.Map) -> Self:
        inputs = {column.name: column.values[:] for column in message.inputs}
        diagnostics = Diagnostics.from_message(message.diagnostics)
        return cls(inputs, message.mean[:], message.sd[:], diagnostics)


@dataclass(frozen=True)
class Removal:
    """A sensor that could go, once those before it in the list have gone."""

    site: Point
    # The utility that goes with it, and that of the sensors that remain.
    loss: float
    utility: float

    @classmethod
    def from_message(cls, message: results_pb2.Removal) -> Self:
        return cls(_numbers(message.inputs), message.loss, message.utility)


@dataclass(frozen=True)
class Event:
    """One thing that happened to an experiment."""

    revision: int
    time: datetime
    kind: str
    description: str

    @classmethod
    def from_message(cls, message: results_pb2.Event) -> Self:
        time = message.time.ToDatetime(UTC)
        return cls(message.revision, time, message.kind, message.description)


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

    @classmethod
    def from_message(cls, message: results_pb2.Experiment) -> Self:
        design = message.spec.design
        return cls(
            message.revision,
            message.observation_count,
            message.pending_count,
            message.budget_spent,
            design.budget if design.HasField("budget") else None,
            {i.name: (_optional(i, "min"), _optional(i, "max")) for i in message.narrowed},
            message.spec,
            _optional(message, "cost_spent"),
        )

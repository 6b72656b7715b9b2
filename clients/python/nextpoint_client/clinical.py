"""What the client returns of subjects, doses and deadlines."""

from dataclasses import dataclass
from typing import Self

from nextpoint_client.results import Point, numbers_of, optional, to_point
from nextpoint_client.v1 import results_pb2, spec_pb2


@dataclass(frozen=True)
class Subject:
    """Where one subject stands."""

    name: str
    # The earliest recorded value of each that has one.
    covariates: dict[str, float]
    observation_count: int
    pending_count: int
    budget_spent: int
    start: str | None

    @classmethod
    def from_message(cls, message: results_pb2.Subject) -> Self:
        counts = message.observation_count, message.pending_count, message.budget_spent
        return cls(message.name, numbers_of(message.covariates), *counts, message.start or None)


@dataclass(frozen=True)
class Dose:
    """A dose that the model counts as given. Text is a formula of the plan."""

    subject: str | None
    # What a told dose calls it.
    name: str
    time: float
    date: str | None
    amount: float | str
    into: str
    duration: float | str
    # The interval of the doses that led to a steady state.
    steady_every: float | None
    # The record that told or last amended it; None if it is as planned.
    record: int | None

    @classmethod
    def from_message(cls, message: results_pb2.DoseInUse) -> Self:
        return cls(
            message.subject or None,
            message.name,
            message.time,
            message.date or None,
            _value(message.amount),
            message.into,
            _value(message.duration),
            message.steady_every or None,
            message.record or None,
        )


def _value(cell: spec_pb2.Cell) -> float | str:
    return cell.text or cell.number


@dataclass(frozen=True)
class Record:
    """Something told of a subject that is not a reading."""

    id: int
    subject: str | None
    # `dose`, `history`, `covariates` or `start`.
    kind: str
    description: str
    voided: bool
    reason: str

    @classmethod
    def from_message(cls, message: results_pb2.Record) -> Self:
        said = message.kind, message.description
        return cls(message.id, message.subject or None, *said, message.voided, message.reason)


@dataclass(frozen=True)
class Outlook:
    """The best plan that is complete by one deadline."""

    deadline: float
    date: str | None
    points: list[Point]
    # None if no point fits. The efficiency is against the plan with no deadline.
    utility: float | None
    efficiency: float | None
    notes: list[str]

    @classmethod
    def from_message(cls, message: results_pb2.Outlook) -> Self:
        points = [to_point(point) for point in message.points]
        worth = optional(message, "utility"), optional(message, "efficiency")
        return cls(message.deadline, message.date or None, points, *worth, list(message.notes))

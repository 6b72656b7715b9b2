"""What the client returns of the posterior."""

from dataclasses import dataclass
from typing import Self

from nextpoint_client import display
from nextpoint_client.results import Point, numbers_of, optional
from nextpoint_client.v1 import results_pb2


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
    # That the noise-free value lies in the range that was asked about.
    probability: float | None = None

    @classmethod
    def from_message(cls, message: results_pb2.Prediction) -> Self:
        low, high = optional(message, "reading_q025"), optional(message, "reading_q975")
        return cls(*_statistics(message.value), low, high, optional(message, "probability"))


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
    # The share of the draws for which the differential equations could not be solved.
    failed_share: float | None = None

    @classmethod
    def from_message(cls, message: results_pb2.Diagnostics) -> Self:
        return cls(
            message.method,
            message.reliable,
            message.effective_draws,
            optional(message, "r_hat"),
            optional(message, "log_evidence"),
            message.notes[:],
            message.basis or None,
            message.rank if message.HasField("rank") else None,
            optional(message, "truncation_error"),
            optional(message, "failed_share"),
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

    def _repr_html_(self) -> str:
        return display.posterior_html(self)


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
        return cls(numbers_of(message.inputs), message.loss, message.utility)

"""One experiment on a server: ask, measure, tell."""

import warnings
from collections.abc import Iterable, Mapping
from datetime import UTC
from typing import Any

from nextpoint_client.arguments import (
    PointOrId,
    Rows,
    ask_options,
    map_request,
    point_ids,
    removals_request,
    request_id_or_new,
    row_messages,
)
from nextpoint_client.results import (
    Event,
    Map,
    Observation,
    Point,
    PointRecord,
    Posterior,
    Prediction,
    Receipt,
    Removal,
    Stage,
    Status,
    to_point,
)
from nextpoint_client.tables import to_row
from nextpoint_client.transport import Transport
from nextpoint_client.v1 import results_pb2, service_pb2, spec_pb2
from nextpoint_client.values import as_number, as_text, as_whole


class UnreliablePosteriorWarning(UserWarning):
    """The sampler's own checks failed, so the summaries may be wrong."""


class Experiment:
    """A handle from `Client.create`, `get` or `list`. All state is on the server.

    A method that changes the experiment takes a `request_id`. Sending one id again returns the
    first reply and changes nothing; by default each call makes its own.
    """

    def __init__(self, transport: Transport, message: results_pb2.Experiment) -> None:
        self._transport = transport
        self.id = message.id
        self.name = message.name
        self.create_time = message.create_time.ToDatetime(UTC)

    def __repr__(self) -> str:
        return f"Experiment(id={self.id!r}, name={self.name!r})"

    def ask(
        self,
        count: int | None = None,
        now: float | None = None,
        covariates: Mapping[str, float] | None = None,
        *,
        request_id: str | None = None,
    ) -> Stage:
        """Hands out `count` new points (the spec's `batch` by default), none before `now`."""
        options = ask_options(count, now, covariates)
        reply = self._change(service_pb2.AskRequest, request_id, options=options)
        return Stage.from_message(reply.stage)

    def tell(self, rows: Rows, *, request_id: str | None = None) -> Receipt:
        """Stores readings, from mappings or a table file: all of them, or none."""
        reply = self._change(service_pb2.TellRequest, request_id, rows=row_messages(rows))
        return Receipt.from_message(reply.receipt)

    def step(
        self,
        rows: Rows = (),
        count: int | None = None,
        now: float | None = None,
        covariates: Mapping[str, float] | None = None,
        *,
        request_id: str | None = None,
    ) -> Stage:
        """Tells and then asks, in one round trip."""
        told, options = row_messages(rows), ask_options(count, now, covariates)
        reply = self._change(service_pb2.StepRequest, request_id, rows=told, options=options)
        return Stage.from_message(reply.stage, Receipt.from_message(reply.receipt))

    def withdraw(
        self,
        points: PointOrId | Iterable[PointOrId],
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> None:
        """Gives up pending points that are no longer wanted."""
        self._release(points, results_pb2.POINT_STATE_WITHDRAWN, reason, request_id)

    def fail(
        self,
        points: PointOrId | Iterable[PointOrId],
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> None:
        """Gives up pending points whose measurement failed. They may be suggested again."""
        self._release(points, results_pb2.POINT_STATE_FAILED, reason, request_id)

    def mark_unreachable(
        self,
        points: PointOrId | Iterable[PointOrId],
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> None:
        """Gives up pending points whose places must never be suggested again."""
        self._release(points, results_pb2.POINT_STATE_UNREACHABLE, reason, request_id)

    def void(
        self, observation: int | Observation, reason: str, *, request_id: str | None = None
    ) -> None:
        """Stops an observation from counting. The history keeps it."""
        self._change(
            service_pb2.VoidObservationRequest,
            request_id,
            observation=_observation_id(observation),
            reason=as_text(reason, "reason"),
        )

    def correct(
        self,
        observation: int | Observation,
        changes: Mapping[str, Any],
        reason: str,
        *,
        request_id: str | None = None,
    ) -> Receipt:
        """Replaces an observation with a new one, in which these cells have changed."""
        reply = self._change(
            service_pb2.CorrectObservationRequest,
            request_id,
            observation=_observation_id(observation),
            row=to_row(changes, "changes"),
            reason=as_text(reason, "reason"),
        )
        return Receipt.from_message(reply.receipt)

    def narrow(
        self,
        input: str,
        min: float | None = None,
        max: float | None = None,
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> list[str]:
        """Sets an input's range for new points. The notes name pending points outside it."""
        reply = self._change(
            service_pb2.NarrowInputRequest,
            request_id,
            input=as_text(input, "input"),
            range=spec_pb2.Window(
                min=None if min is None else as_number(min, "min"),
                max=None if max is None else as_number(max, "max"),
            ),
            reason=as_text(reason, "reason"),
        )
        return list(reply.notes)

    def status(self) -> Status:
        """The counts, the budget and the spec."""
        return Status.from_message(self._call(service_pb2.GetExperimentRequest).experiment)

    def pending(self) -> list[Point]:
        """The points that await a result, as `ask` returned them."""
        reply = self._call(service_pb2.ListPointsRequest, pending_only=True)
        return [to_point(point) for point in reply.points]

    def points(self) -> list[PointRecord]:
        """Every point that was handed out, and what has become of it."""
        reply = self._call(service_pb2.ListPointsRequest)
        return [PointRecord.from_message(point) for point in reply.points]

    def observations(self, *, include_voided: bool = False) -> list[Observation]:
        """The readings that count in the posterior, in the order in which they were told."""
        reply = self._call(service_pb2.ListObservationsRequest, include_voided=bool(include_voided))
        return [Observation.from_message(observation) for observation in reply.observations]

    def history(self) -> list[Event]:
        """All that has happened, oldest first."""
        reply = self._call(service_pb2.ListEventsRequest)
        return [Event.from_message(event) for event in reply.events]

    def posterior(self) -> Posterior:
        """What has been learned. Warns if the sampler's checks failed."""
        posterior = self._call(service_pb2.GetPosteriorRequest).posterior
        _warn_if_unreliable(posterior.diagnostics)
        return Posterior.from_message(posterior)

    def predict(
        self, rows: Rows, response: str | None = None, *, original_scale: bool = False
    ) -> list[Prediction]:
        """Predicts a response (the first by default) or a defined quantity at each row.

        A field's is on its transformed scale, unless `original_scale` is set.
        """
        reply = self._call(
            service_pb2.PredictRequest,
            rows=row_messages(rows),
            response="" if response is None else as_text(response, "response"),
            original_scale=bool(original_scale),
        )
        _warn_if_unreliable(reply.diagnostics)
        return [Prediction.from_message(prediction) for prediction in reply.predictions]

    def map(
        self,
        grid: int | None = None,
        at: Mapping[str, float] | None = None,
        *,
        original_scale: bool = False,
    ) -> Map:
        """A field's mean and sd at its candidates, or at `grid` values along each input.

        `at` holds some inputs at one value, and sets covariates.
        """
        request = map_request(grid, at, original_scale)
        request.experiment_id = self.id
        message = self._transport.call(request).map
        _warn_if_unreliable(message.diagnostics)
        return Map.from_message(message)

    def removals(self, count: int = 1, sensors: Rows | None = None) -> list[Removal]:
        """Which `count` sensors could go at least loss. It changes nothing.

        The network is `sensors`, or else every site that is existing, measured or pending.
        """
        request = removals_request(count, sensors)
        request.experiment_id = self.id
        return [Removal.from_message(each) for each in self._transport.call(request).removals]

    def _call(self, request_type: Any, **fields: object) -> Any:
        return self._transport.call(request_type(experiment_id=self.id, **fields))

    def _change(self, request_type: Any, request_id: str | None, **fields: object) -> Any:
        return self._call(request_type, request_id=request_id_or_new(request_id), **fields)

    def _release(
        self,
        points: PointOrId | Iterable[PointOrId],
        state: results_pb2.PointState.ValueType,
        reason: str,
        request_id: str | None,
    ) -> None:
        self._change(
            service_pb2.ReleasePointsRequest,
            request_id,
            points=point_ids(points),
            state=state,
            reason=as_text(reason, "reason"),
        )


def _observation_id(observation: int | Observation) -> int:
    if isinstance(observation, Observation):
        return observation.id
    return as_whole(observation, "An observation's id")


def _warn_if_unreliable(diagnostics: results_pb2.Diagnostics) -> None:
    if not diagnostics.reliable:
        message = " ".join(["The posterior may be wrong.", *diagnostics.notes])
        warnings.warn(message, UnreliablePosteriorWarning, stacklevel=3)

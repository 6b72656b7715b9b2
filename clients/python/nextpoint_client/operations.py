"""The calls that follow slow work and changes."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from nextpoint_client.arguments import Subjects, Time, ask_options, request_id_or_new
from nextpoint_client.errors import Cancelled, Error, InvalidInput
from nextpoint_client.results import Event, Receipt, Stage
from nextpoint_client.transport import Transport
from nextpoint_client.v1 import operations_pb2 as api
from nextpoint_client.values import as_text, as_whole
from nextpoint_client.views import ExperimentView


@dataclass(frozen=True)
class OperationStatus:
    """Where a slow ask or step stands."""

    id: str
    # `running`, `interrupted`, `done`, `failed` or `cancelled`.
    state: str
    start_time: datetime
    # While it runs: what it is doing, the fraction of that finished, and on which Dask worker.
    doing: str
    progress: float | None
    worker: str
    error: str

    @classmethod
    def from_message(cls, message: api.Operation) -> Self:
        return cls(
            message.id,
            api.OperationState.Name(message.state).removeprefix("OPERATION_STATE_").lower(),
            message.start_time.ToDatetime(UTC),
            message.doing,
            message.progress if message.HasField("progress") else None,
            message.worker,
            message.error,
        )


class Operation:
    """A handle from `Experiment.start_ask` or `operation`. Its `id` finds it from anywhere."""

    def __init__(self, transport: Transport, experiment_id: str, id: str) -> None:
        self._transport = transport
        self._names: dict[str, Any] = {"experiment_id": experiment_id, "operation_id": id}
        self.id = id

    def __repr__(self) -> str:
        return f"Operation(id={self.id!r})"

    def status(self) -> OperationStatus:
        return OperationStatus.from_message(self._call(api.GetOperationRequest))

    def watch(self) -> Generator[OperationStatus, None, None]:
        """Its status now and at each change, until it is not running. It changes nothing."""
        with closing(self._transport.stream(api.WatchOperationRequest(**self._names))) as replies:
            yield from (OperationStatus.from_message(reply.operation) for reply in replies)

    def result(self, progress: Callable[[OperationStatus], object] | None = None) -> Stage:
        """Waits for the points, and starts the work again if its server has stopped.

        Raises what a plain `ask` would have, or `Cancelled`.
        """
        while True:
            with closing(self.watch()) as statuses:
                for status in statuses:
                    if progress and status.state == "running":
                        progress(status)
            message = self._call(api.GetOperationRequest)
            if message.state == api.OPERATION_STATE_INTERRUPTED:
                self._call(api.ResumeOperationRequest)
            elif message.state != api.OPERATION_STATE_RUNNING:
                return _stage_of(message)

    def cancel(self) -> bool:
        """True if it is stopped and nothing was stored; False if it had ended already."""
        return self._call(api.CancelOperationRequest).state == api.OPERATION_STATE_CANCELLED

    def _call(self, request_type: Any) -> api.Operation:
        return self._transport.call(request_type(**self._names)).operation


class OperationCalls(ExperimentView):
    def start_ask(
        self,
        count: int | None = None,
        now: Time | None = None,
        covariates: Mapping[str, float] | None = None,
        *,
        subject: Subjects | None = None,
        new_cohort: bool = False,
        deadline: Time | None = None,
        window: float | None = None,
        request_id: str | None = None,
    ) -> Operation:
        """As `ask`, but returns at once."""
        options = ask_options(count, now, covariates, subject, new_cohort, deadline, window)
        name = request_id_or_new(request_id)
        reply = self._call(api.StartAskRequest, request_id=name, options=options)
        return self.operation(reply.operation.id)

    def operation(self, id: str) -> Operation:
        """One that was started, or a slow `ask` or `step`, by its request id."""
        return Operation(self._transport, self.id, as_text(id, "The operation's id"))

    def operations(self) -> list[OperationStatus]:
        """The latest 100, oldest first."""
        reply = self._call(api.ListOperationsRequest)
        return [OperationStatus.from_message(message) for message in reply.operations]

    def watch(self, after: int | None = None) -> Generator[Event, None, None]:
        """Every event after that revision (by default, from now on), in order, as it happens.

        It waits for ever, and carries on through a restart. Close it, or leave the loop, to stop.
        """
        revision = self.status().revision if after is None else as_whole(after, "after")
        if revision < 0:
            raise InvalidInput(f"after: expected a revision, 0 or more, got {revision}.")
        return self._events(
            api.WatchExperimentRequest(experiment_id=self.id, after_revision=revision)
        )

    def _events(self, request: api.WatchExperimentRequest) -> Generator[Event, None, None]:
        with closing(self._transport.stream(request)) as replies:
            for reply in replies:
                request.after_revision = reply.revision
                yield from map(Event.from_message, reply.events)


def _stage_of(message: api.Operation) -> Stage:
    if message.state == api.OPERATION_STATE_CANCELLED:
        raise Cancelled(f"The operation {message.id} was cancelled, and nothing was stored.")
    if message.state == api.OPERATION_STATE_FAILED:
        kinds = {kind.code: kind for kind in Error.__subclasses__()}
        raise kinds.get(message.error_code, Error)(message.error)
    receipt = Receipt.from_message(message.receipt) if message.HasField("receipt") else None
    return Stage.from_message(message.stage, receipt)

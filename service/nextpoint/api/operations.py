"""The methods that follow slow work and changes."""

from collections.abc import Iterator
from contextlib import closing

from nextpoint.api.messages import event_messages, seed_of, timestamp
from nextpoint.experiments.keeper import Keeper
from nextpoint.experiments.lookout import Lookout
from nextpoint.experiments.operations import Operations
from nextpoint.store.operations import DONE, LIVE, Key, StoredOperation
from nextpoint_client.errors import NotFound
from nextpoint_client.v1 import operations_pb2 as api
from nextpoint_client.v1.service_pb2 import AskRequest, AskResponse, StepResponse

_CHANGES_AT_ONCE = 20


class OperationHandlers:
    def __init__(self, keeper: Keeper, operations: Operations, lookout: Lookout) -> None:
        self._keeper, self._operations, self._lookout = keeper, operations, lookout

    def StartAsk(self, request: api.StartAskRequest) -> api.StartAskResponse:
        # The two messages have the same fields, so that either counts as a retry of the other.
        started = self._operations.start(AskRequest.FromString(request.SerializeToString()))
        return api.StartAskResponse(operation=_message(started))

    def GetOperation(self, request: api.GetOperationRequest) -> api.GetOperationResponse:
        found = self._operations.get(Key(request.experiment_id, request.operation_id))
        return api.GetOperationResponse(operation=_message(found))

    def ListOperations(self, request: api.ListOperationsRequest) -> api.ListOperationsResponse:
        found = self._operations.latest(request.experiment_id)
        return api.ListOperationsResponse(
            operations=[_message(operation._replace(reply=b"")) for operation in found]
        )

    def ResumeOperation(self, request: api.ResumeOperationRequest) -> api.ResumeOperationResponse:
        found = self._operations.resume(Key(request.experiment_id, request.operation_id))
        return api.ResumeOperationResponse(operation=_message(found))

    def CancelOperation(self, request: api.CancelOperationRequest) -> api.CancelOperationResponse:
        found = self._operations.cancel(Key(request.experiment_id, request.operation_id))
        return api.CancelOperationResponse(operation=_message(found))

    def WatchOperation(
        self, request: api.WatchOperationRequest
    ) -> Iterator[api.WatchOperationResponse | None]:
        self._operations.get(key := Key(request.experiment_id, request.operation_id))
        with closing(self._lookout.follow(key.experiment_id)) as moments:
            for is_due in moments:
                if not is_due:
                    yield None
                    continue
                operation = _message(self._operations.get(key))
                yield api.WatchOperationResponse(operation=operation)
                if operation.state != api.OPERATION_STATE_RUNNING:
                    return

    def WatchExperiment(
        self, request: api.WatchExperimentRequest
    ) -> Iterator[api.WatchExperimentResponse | None]:
        store, stored = self._keeper.store, self._keeper.stored(request.experiment_id)
        seed, latest = seed_of(stored), store.head(stored)[0]
        revision = request.after_revision if request.HasField("after_revision") else latest
        if revision > latest:
            raise NotFound(f"there is no revision {revision}; the latest is {latest}")
        with closing(self._lookout.follow(stored.id)) as moments:
            for is_due in moments:
                if not is_due:
                    yield None
                while is_due:
                    links = store.links(stored.id, revision, _CHANGES_AT_ONCE)
                    revision = links[-1].revision if links else revision
                    yield api.WatchExperimentResponse(
                        revision=revision,
                        events=[event for link in links for event in event_messages(link, seed)],
                        operations=map(_message, self._operations.rows.running([stored.id])),
                    )
                    if self._keeper.stored(stored.id).state == "purged" and not links:
                        return
                    is_due = len(links) == _CHANGES_AT_ONCE


def _message(operation: StoredOperation) -> api.Operation:
    is_live, state = operation.state in LIVE, operation.state
    if is_live:
        state = "interrupted" if operation.is_interrupted else "running"
    message = api.Operation(
        id=operation.id,
        state=api.OperationState.Value(f"OPERATION_STATE_{state.upper()}"),
        start_time=timestamp(operation.created),
        error_code=operation.error_code,
        error=operation.error,
    )
    if state == "running":
        message.doing, message.worker = operation.doing, operation.worker
        if operation.progress is not None:
            message.progress = operation.progress
    elif state == DONE and operation.reply and operation.kind == AskRequest.DESCRIPTOR.name:
        message.stage.CopyFrom(AskResponse.FromString(operation.reply).stage)
    elif state == DONE and operation.reply:
        reply = StepResponse.FromString(operation.reply)
        message.stage.CopyFrom(reply.stage)
        message.receipt.CopyFrom(reply.receipt)
    return message

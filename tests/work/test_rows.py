"""The races between a cancellation, a commit and a crash, on each database."""

import time
from contextlib import closing

import pytest

from nextpoint.api.service import Service
from nextpoint.experiments.signing import digest_of
from nextpoint.store import operations as rows
from nextpoint.store.operations import Key, OperationStore, StoredOperation
from nextpoint_client.spec_file import load_spec
from nextpoint_client.v1 import operations_pb2 as api
from nextpoint_client.v1.service_pb2 import AskRequest
from tests.databases import wait_until
from tests.work.cases import plot


@pytest.fixture
def service(database_url):
    with closing(Service(database_url)) as started:
        yield started


def test_what_a_dead_server_leaves(service):
    store, name = OperationStore(service.engine), service.keeper.create(load_spec(plot()), "")

    def left(request_id, state, age=60):
        ask = AskRequest(experiment_id=name, request_id=request_id)
        content = "AskRequest", ask.SerializeToString(), digest_of(ask)
        assert store.add(StoredOperation(name, request_id, *content, 0, time.time() - age, state))
        return ask

    def call(kind, operation_id):
        return service.handlers[kind](kind(experiment_id=name, operation_id=operation_id)).operation

    # It died between its commit and saying so.
    stage = service.handlers[AskRequest](left("committed", rows.STORING)).stage
    for kind in (api.CancelOperationRequest, api.ResumeOperationRequest):
        operation = call(kind, "committed")
        assert (operation.state, operation.stage) == (api.OPERATION_STATE_DONE, stage)

    left("unwanted", rows.STORING)
    for kind in (api.CancelOperationRequest, api.ResumeOperationRequest):
        assert call(kind, "unwanted").state == api.OPERATION_STATE_CANCELLED
    assert store.get(Key(name, "unwanted")).request == b""

    left("wanted", rows.RUNNING)
    assert call(api.GetOperationRequest, "wanted").state == api.OPERATION_STATE_INTERRUPTED
    call(api.ResumeOperationRequest, "wanted")
    assert not store.take_over(Key(name, "wanted"))
    wait_until(lambda: call(api.GetOperationRequest, "wanted").stage.points, "its points")
    assert store.revisions([name, "other"]) == {name: 2}

    # Once a live server is committing, it is too late to cancel; before that, too late to commit.
    left("late", rows.STORING, age=-600)
    left("early", rows.RUNNING, age=-600)
    late, early = Key(name, "late"), Key(name, "early")
    assert (store.cancel(late), store.cancel(early)) == (False, True)
    assert not store.update(early, state=rows.STORING)
    assert [operation.id for operation in store.running([name])] == ["late"]
    assert store.renew({late, early}) == {late}
    assert len(store.latest(name)) == 5

    # Old ones make way for new.
    left("old", rows.DONE, age=8 * 86400)
    left("new", rows.DONE)
    assert store.get(Key(name, "old")) is None

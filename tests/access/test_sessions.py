"""The stream that carries quick calls: when the client uses it, and how it ends."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

import grpc
import pytest

from nextpoint.api import sessions
from nextpoint.api.grpc_routes import GrpcRoutes
from nextpoint_client import (
    InvalidInput,
    LimitExceeded,
    NotFound,
    Unauthenticated,
    connect,
    session,
)
from nextpoint_client.route import Route
from nextpoint_client.services import CONVERSE, METHODS
from nextpoint_client.v1.access_pb2 import GetCallerRequest
from nextpoint_client.v1.operations_pb2 import WatchExperimentRequest
from nextpoint_client.v1.service_pb2 import ListExperimentsRequest
from nextpoint_client.v1.session_pb2 import ConverseRequest
from tests.databases import wait_until
from tests.loop import line

WHO = ConverseRequest(method=METHODS[GetCallerRequest].path).SerializeToString()


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """However loaded the machine is, nothing is idle unless a test says so."""
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 3600)
    monkeypatch.setattr(session, "IDLE_SECONDS", 3600)
    monkeypatch.setattr("nextpoint_client.transport.IDLE_SECONDS", 3600)


@pytest.fixture
def opened(monkeypatch):
    """The name of each gRPC call that a server has been sent."""
    names, service = [], GrpcRoutes.service

    def noting(routes, details):
        names.append(details.method.rpartition("/")[2])
        return service(routes, details)

    monkeypatch.setattr(GrpcRoutes, "service", noting)
    return names


@contextmanager
def in_session(server, **credentials):
    with connect(server.address, retry_seconds=0, **credentials) as client:
        for _ in range(5):
            client.list()
        assert idle(server)
        yield client


@contextmanager
def bare_stream(server):
    with Route(server.address, "").open_channel() as channel:
        requests = SimpleQueue()
        yield requests, channel.stream_stream(CONVERSE.path)(iter(requests.get, None), 300)
        requests.put(None)


def idle(server):
    return len(server._idle_sessions._since)


def test_quick_calls_share_a_stream_and_each_is_counted(lab, opened):
    server = lab.serve()
    with in_session(server) as client:
        experiment = client.create(line())
        first = experiment.tell([{"x": 1, "y": 2}], request_id="a")
        assert experiment.tell([{"x": 1, "y": 2}], request_id="a") == first
        assert len(experiment.observations()) == 1
    assert opened == ["ListExperiments"] * 4 + ["Converse"]
    metrics = server._gate.metrics.text().decode()
    assert 'nextpoint_calls_total{code="OK",method="Tell",protocol="grpc"} 2.0' in metrics
    wait_until(lambda: not idle(server), "the stream to end with its client")


def test_a_refusal_is_the_calls_own_and_the_next_call_works(lab, opened):
    with in_session(lab.serve()) as client:
        with pytest.raises(NotFound, match="no experiment 'abc'"):
            client.get("abc")
        assert "GetExperiment" not in opened
        assert client.list() == []


def test_a_revoked_token_is_refused_in_an_open_stream(lab):
    token = lab.grant("read")
    with in_session(lab.serve(), token=token) as client:
        lab.tokens.revoke(token)
        with pytest.raises(Unauthenticated, match="revoked"):
            client.list()


def test_a_stranger_holds_no_stream(lab):
    lab.grant("read")
    with bare_stream(lab.serve()) as (_, replies):
        assert replies.code() is grpc.StatusCode.UNAUTHENTICATED


def test_the_rate_counts_each_call_in_a_stream(lab, opened):
    server = lab.serve(rate=2)
    server._gate.rate._clock = lambda: 0.0
    with in_session(server) as client:
        for _ in range(5):
            client.list()
        with pytest.raises(LimitExceeded, match="too many requests"):
            client.list()
    assert opened[-1] == "Converse"


@pytest.mark.parametrize("path", ["", CONVERSE.path, METHODS[WatchExperimentRequest].path])
def test_only_plain_methods_are_carried(lab, path):
    with bare_stream(lab.serve()) as (requests, replies):
        requests.put(ConverseRequest(method=path).SerializeToString())
        assert replies.code() is grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("side", [sessions, session], ids=["server", "client"])
def test_either_side_ends_an_idle_stream_and_no_call_fails(lab, monkeypatch, side):
    with in_session(server := lab.serve()) as client:
        monkeypatch.setattr(side, "IDLE_SECONDS", 0.001)
        for _ in range(200):
            assert client.list() == []
        wait_until(lambda: not idle(server), "the stream to end")
        assert client.list() == []


def test_a_server_with_too_many_streams_answers_plainly(lab, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_IDLE", 1)
    with in_session(server := lab.serve()), connect(server.address, retry_seconds=0) as other:
        for _ in range(12):
            assert other.list() == []
            assert idle(server) == 1


def test_a_server_without_such_streams_is_not_asked_at_every_call(lab, opened):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nextpoint.api.grpc_routes.CONVERSE", CONVERSE._replace(path="/absent"))
        server = lab.serve()
    with connect(server.address, retry_seconds=0) as client:
        for _ in range(30):
            assert client.list() == []
    assert (opened.count("Converse"), opened.count("ListExperiments")) == (1, 30)


def test_stopping_ends_an_idle_stream_and_lets_a_call_finish(lab, monkeypatch):
    monkeypatch.setattr("nextpoint.api.server._GRACE_SECONDS", 3600)
    server, began, may_end = lab.serve(), threading.Event(), threading.Event()
    with bare_stream(server) as (requests, replies), in_session(server) as client:
        requests.put(WHO)
        next(replies)
        listing = server._gate.handlers[ListExperimentsRequest]
        server._gate.handlers[ListExperimentsRequest] = lambda request: (
            began.set() or (may_end.wait(300) and listing(request))
        )
        with ThreadPoolExecutor(2) as threads:
            call = threads.submit(client.list)
            assert began.wait(300)
            stopping = threads.submit(server.stop)
            assert replies.code() is grpc.StatusCode.CANCELLED
            may_end.set()
            assert call.result() == []
            stopping.result(300)


def test_threads_that_share_a_client_get_their_own_replies(lab):
    with in_session(lab.serve()) as client:
        names = [client.create(line()).id for _ in range(8)] * 50
        with ThreadPoolExecutor(8) as threads:
            assert [found.id for found in threads.map(client.get, names)] == names


def test_the_reply_to_an_interrupted_call_goes_to_no_other(lab, monkeypatch):
    with in_session(lab.serve()) as client:
        one, other = (client.create(line()).id for _ in range(2))

        def interrupt(_):
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(session, "next", interrupt, raising=False)
            with pytest.raises(KeyboardInterrupt):
                client.get(one)
        assert client.get(other).id == other


def test_a_client_that_is_closed_refuses_and_one_that_is_not_lets_its_program_end(lab):
    with in_session(server := lab.serve()) as client:
        client.close()
        with pytest.raises(InvalidInput, match="closed"):
            client.list()
    program = f"from nextpoint_client import *; c = connect('{server.address}')" + "; c.list()" * 9
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert (ended.returncode, ended.stderr) == (0, b"")

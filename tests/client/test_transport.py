"""Retries and statuses, against a scripted gRPC server on loopback."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import nextpoint_client
from nextpoint_client import (
    Error,
    InvalidInput,
    Unavailable,
    UnreliablePosteriorWarning,
    connect,
)
from nextpoint_client.v1 import service_pb2


class ScriptedServer(grpc.GenericRpcHandler):
    """Answers each call with the next status or message of `script`, then with empty replies."""

    def __init__(self):
        self.script = []
        self.requests = []
        self.address = ""

    def service(self, handler_call_details):
        return grpc.unary_unary_rpc_method_handler(self._answer)

    def _answer(self, request, context):
        self.requests.append(request)
        step = self.script.pop(0) if self.script else service_pb2.TellResponse()
        if isinstance(step, grpc.StatusCode):
            context.abort(step, "as scripted")
        return step.SerializeToString()


@pytest.fixture
def scripted():
    handler = ScriptedServer()
    options = [("grpc.max_receive_message_length", -1)]
    server = grpc.server(ThreadPoolExecutor(1), handlers=[handler], options=options)
    handler.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield handler
    server.stop(None).wait()


@pytest.fixture
def experiment(scripted):
    with connect(scripted.address) as client:
        handle = client.get("e")
        scripted.requests.clear()
        yield handle


@pytest.fixture
def closed_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_a_retry_is_the_same_request_and_the_next_call_is_not(scripted, experiment):
    scripted.script = [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED]
    experiment.tell([{"x": 1, "y": 2}])
    experiment.tell([{"x": 1, "y": 2}], request_id="")
    *attempts, following = scripted.requests
    assert attempts == [attempts[0]] * 3
    ids = {service_pb2.TellRequest.FromString(sent).request_id for sent in (attempts[0], following)}
    assert len(ids - {""}) == 2


@pytest.mark.parametrize(
    "name", ["Error", "InvalidInput", "Infeasible", "NotFound", "Conflict", "LimitExceeded"]
)
def test_a_refusal_has_its_own_type_and_is_not_retried(scripted, experiment, name):
    kind = getattr(nextpoint_client, name)
    scripted.script = [grpc.StatusCode[kind.code]]
    with pytest.raises(Error, match=r"^as scripted$") as refusal:
        experiment.ask()
    assert (type(refusal.value), len(scripted.requests)) == (kind, 1)


def test_giving_up_names_the_id_to_send_again(scripted):
    with connect(scripted.address, retry_seconds=0) as client:
        experiment = client.get("e")
        scripted.script = [grpc.StatusCode.UNAVAILABLE]
        with pytest.raises(Unavailable, match="request id stage-7"):
            experiment.ask(request_id="stage-7")


def test_a_wrong_address_says_how_to_start_a_server(closed_address):
    with connect(closed_address) as client, pytest.raises(Unavailable, match="nextpoint serve"):
        client.list()


@pytest.mark.parametrize("address", ["", "50051", "localhost", "http://localhost:1", "a:99999", 5])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InvalidInput, match="address"):
        connect(address)


def test_a_closed_client_refuses(scripted):
    with connect(scripted.address) as client:
        client.list()
    with pytest.raises(InvalidInput, match="closed"):
        client.list()


def test_messages_may_pass_the_default_limit_of_grpc(scripted, experiment):
    text = "x" * (5 << 20)
    scripted.script = [service_pb2.TellResponse(receipt={"notes": [text]})]
    assert experiment.tell([{"note": text}]).notes == [text]


def test_loopback_ignores_a_proxy_in_the_environment(scripted, closed_address):
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["http_proxy"] = f"http://{closed_address}"
    program = f"import nextpoint_client; nextpoint_client.connect('{scripted.address}').list()"
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=60)
    assert len(scripted.requests) == 1


def test_an_unreliable_posterior_warns(scripted, experiment):
    diagnostics = {"reliable": False, "notes": ["The chains disagree."]}
    scripted.script = [
        service_pb2.GetPosteriorResponse(posterior={"diagnostics": diagnostics}),
        service_pb2.PredictResponse(diagnostics=diagnostics),
    ]
    with pytest.warns(UnreliablePosteriorWarning, match="The chains disagree"):
        experiment.posterior()
    with pytest.warns(UnreliablePosteriorWarning, match="The chains disagree"):
        experiment.predict([{"x": 1}])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.ask(-1), "count"),
        (lambda e: e.ask(2.5), "count"),
        (lambda e: e.ask(True), "count"),
        (lambda e: e.ask(2**40), "count"),
        (lambda e: e.ask(now="noon"), "now"),
        (lambda e: e.ask(covariates=[1]), "covariates"),
        (lambda e: e.ask(covariates={"w": None}), "covariates.w"),
        (lambda e: e.ask(request_id=7), "request_id"),
        (lambda e: e.tell(None), "rows"),
        (lambda e: e.step([[1, 2]]), "Row 1"),
        (lambda e: e.withdraw("1"), "point's id"),
        (lambda e: e.fail([{"x": 1}]), "point's id"),
        (lambda e: e.void(-1, "typo"), "observation's id"),
        (lambda e: e.void(1, None), "reason"),
        (lambda e: e.correct(1, 4.1, "typo"), "changes"),
        (lambda e: e.narrow("x", min="low"), "min"),
        (lambda e: e.predict([{"x": 1}], response=1), "response"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_is_sent(scripted, experiment, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(experiment)
    assert not scripted.requests

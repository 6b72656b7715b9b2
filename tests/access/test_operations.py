"""Limits, metrics, logs, readiness and stopping."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from nextpoint.api import quotas, readiness
from nextpoint.api.access import AccessHandlers
from nextpoint.api.logs import JsonLines
from nextpoint.api.server import start_server
from nextpoint_client import LimitExceeded, connect
from nextpoint_client.route import Route
from nextpoint_client.services import MAX_MESSAGE_BYTES
from nextpoint_client.v1 import service_pb2
from nextpoint_client.v1.access_pb2 import GetCallerRequest, GetCallerResponse
from nextpoint_client.v1.operations_pb2 import WatchExperimentRequest
from tests.access.wire import PATIENCE, Wire, outcome
from tests.databases import Postgres, wait_until
from tests.loop import decay

WHO = GetCallerRequest()


def metric(wire, name, token=None, **labels):
    families = text_string_to_metric_families(wire.fetch("/metrics", token=token)[1].decode())
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_the_bucket_allows_a_burst_and_then_the_rate():
    now = 0.0
    rate = quotas.Rate(8, lambda: now)

    def allowed(key):
        return sum(rate.allows(key) for _ in range(100))

    assert (allowed("a"), allowed("a"), allowed("b")) == (40, 0, 40)
    now += 0.5
    assert allowed("a") == 4
    now += 1000
    assert allowed("a") == 40


def test_a_token_has_one_rate_over_both_protocols_and_slows_no_other(lab):
    greedy, modest = lab.grant("read"), lab.grant("read")
    server = lab.serve(rate=1)
    server._gate.rate._clock = lambda: 0.0
    wire = Wire(server)
    found = [outcome(protocol(WHO, greedy)) for protocol in (wire.grpc, wire.http) * 4]
    assert found == ["OK"] * 5 + ["RESOURCE_EXHAUSTED"] * 3
    assert outcome(wire.grpc(WHO, modest)) == "OK"
    client = connect(server.address, token=greedy)
    with client, pytest.raises(LimitExceeded, match="the limit is 1 a second"):
        client.list()


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_a_stream_holds_a_place_until_its_client_leaves(shared, protocol, monkeypatch):
    monkeypatch.setattr(quotas, "MOST_OPEN_CALLS", 1)
    token, send = shared.grant("read"), getattr(shared.wire, protocol)
    with closing(send(WatchExperimentRequest(experiment_id=shared.experiment.id), token)) as stream:
        assert next(stream).revision == 2
        assert outcome(send(WHO, token)) == "RESOURCE_EXHAUSTED"
    wait_until(lambda: outcome(send(WHO, token)) == "OK", "the server to notice")
    wait_until(
        lambda: metric(shared.wire, "nextpoint_open_calls", token) == 0, "the server to notice"
    )


def test_a_large_message_is_refused_by_the_client_and_by_the_server(lab):
    server = lab.serve()
    with connect(server.address) as client, pytest.raises(LimitExceeded, match="limit is 64 MiB"):
        client.get("x" * MAX_MESSAGE_BYTES)
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        send = channel.unary_unary("/nextpoint.v1.ExperimentService/Tell")
        with pytest.raises(grpc.RpcError) as refusal:
            send(bytes(MAX_MESSAGE_BYTES + 1))
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_long_refusal_in_any_script_arrives(shared):
    request = service_pb2.GetExperimentRequest(experiment_id="𝜃" * 5000)
    assert outcome(shared.wire.grpc(request, shared.holders["read"])) == "NOT_FOUND"


def test_metrics_count_each_call_and_need_a_token(lab):
    token = lab.grant("read", project="secret-project")
    wire = Wire(lab.serve())
    for protocol, who in [(wire.grpc, token), (wire.grpc, None), *[(wire.http, token)] * 2]:
        list(protocol(WHO, who))
    assert wire.fetch("/metrics")[0] == 401
    assert [
        metric(
            wire, "nextpoint_calls_total", token, method="GetCaller", protocol=protocol, code=code
        )
        for protocol in ("grpc", "http")
        for code in ("OK", "UNAUTHENTICATED")
    ] == [1, 1, 2, 0]
    assert metric(wire, "nextpoint_call_seconds_count", token) == 3
    assert metric(wire, "nextpoint_ready", token) == 1
    assert b"secret-project" not in wire.fetch("/metrics", token=token)[1]


def test_a_failure_says_where_it_arose_and_quotes_nothing(lab, monkeypatch, caplog):
    def fail(*_):
        reading = "8.675309"
        logging.getLogger("library").warning(f"odd value {reading}")
        try:
            float(f"{reading} mg")
        except ValueError as error:
            raise KeyError(reading) from error

    monkeypatch.setattr(AccessHandlers, "GetCaller", fail)
    wire = Wire(lab.serve())
    assert outcome(wire.grpc(WHO)) == "INTERNAL"
    headers = {"Content-Type": "application/json"}
    status, reply = wire.fetch(
        "/nextpoint.v1.AccessService/GetCaller", "POST", body="{}", headers=headers
    )
    log = [JsonLines().format(record) for record in caplog.records]
    assert status == 500
    assert "8.675309" not in f"{reply} {log}"
    failures = [line for line in map(json.loads, log) if line["message"] == "failed"]
    assert [line["protocol"] for line in failures] == ["grpc", "http"]
    outer, cause = failures[0]["exceptions"]
    assert (outer["type"], cause["type"]) == ("builtins.KeyError", "builtins.ValueError")
    assert outer["frames"][-1].endswith(" in fail")


def probes(wire):
    with Route(wire.address).open_channel() as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    is_serving = reply.status == health_pb2.HealthCheckResponse.SERVING
    return is_serving, wire.fetch("/readyz")[0], wire.fetch("/healthz")[0]


@pytest.mark.usefixtures("postgres")
def test_readiness_follows_the_database_and_its_absence_opens_nothing(new_lab):
    with Postgres() as own, new_lab(own.new_database()) as lab:
        token = lab.grant("read")
        wire = Wire(lab.serve())
        assert probes(wire) == (True, 200, 200)
        own.stop()
        wait_until(lambda: probes(wire) == (False, 503, 200), "the server to notice")
        assert outcome(wire.grpc(WHO, token)) == "UNAVAILABLE"
        assert outcome(wire.grpc(WHO)) == "UNAUTHENTICATED"
        own.start()
        wait_until(lambda: probes(wire) == (True, 200, 200), "the server to notice")
        wait_until(lambda: outcome(wire.http(WHO, token)) == "OK", "the server to notice")


def test_a_database_that_hangs_is_not_ready(monkeypatch):
    monkeypatch.setattr(readiness, "_PROBE_EVERY_SECONDS", 0.01)
    monkeypatch.setattr(readiness, "_PATIENCE_SECONDS", 0.01)
    answer, stopping = threading.Event(), threading.Event()
    state = readiness.Readiness(lambda: answer.wait(PATIENCE), stopping)
    state.start()
    wait_until(lambda: not state.is_ready, "the server to notice")
    answer.set()
    wait_until(lambda: state.is_ready, "the server to notice")
    stopping.set()
    assert not state.is_ready


def test_a_stop_finishes_the_calls_and_ends_the_streams(lab, monkeypatch):
    entered, finish = threading.Barrier(3), threading.Event()

    def slow(*_):
        entered.wait(PATIENCE)
        finish.wait(PATIENCE)
        return GetCallerResponse(name="finished")

    monkeypatch.setattr(AccessHandlers, "GetCaller", slow)
    monkeypatch.setattr("nextpoint.api.server._GRACE_SECONDS", PATIENCE)
    server = start_server(0, lab.url)
    wire = Wire(server)
    with connect(server.address) as client, ThreadPoolExecutor(3) as pool:
        watch = WatchExperimentRequest(experiment_id=client.create(decay(budget=6)).id)
        streams = [wire.grpc(watch), wire.http(watch)]
        assert [next(stream).revision for stream in streams] == [0, 0]
        calls = [pool.submit(next, protocol(WHO)) for protocol in (wire.grpc, wire.http)]
        entered.wait(PATIENCE)
        stopped = pool.submit(server.stop)
        assert [list(stream)[-1] for stream in streams] == ["UNAVAILABLE"] * 2
        assert not stopped.done()
        finish.set()
        assert [call.result().name for call in calls] == ["finished"] * 2
        stopped.result()

"""Durability, concurrency and the protocol, against real server processes."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from nextpoint.api.server import start_server
from nextpoint_client import Conflict, NotFound, Unavailable, connect
from nextpoint_client.v1 import service_pb2
from tests.loop import assert_moments, decay, example, line, line_posterior
from tests.servers import ServerProcess

SERVICE = service_pb2.DESCRIPTOR.services_by_name["ExperimentService"]


def test_what_was_acknowledged_survives_a_kill(tmp_path):
    def begin(client):
        experiment = client.create(decay(budget=6, batch=2))
        first, _ = experiment.ask().points
        return experiment, experiment.step([{**first, "y": 9.7}], request_id="last")

    with ServerProcess(tmp_path / "lab.db") as server, connect(server.address) as client:
        twin, _ = begin(client)
        expected = twin.pending(), twin.observations(), twin.posterior(), twin.ask()
        experiment, stage = begin(client)
        server.kill()
    with ServerProcess(tmp_path / "lab.db") as server, connect(server.address) as client:
        again = client.get(experiment.id)
        assert again.step([{"t": 0.0, "point": 1, "y": 9.7}], request_id="last") == stage
        assert (again.pending(), again.observations(), again.posterior(), again.ask()) == expected
        assert len(expected[0]) == 3


def test_a_snapshot_changes_no_answer_even_when_it_is_damaged(tmp_path):
    path, rng = tmp_path / "lab.db", np.random.default_rng(0)
    with ServerProcess(path) as server, connect(server.address) as client:
        experiment = client.create(line(noise=1e-3))
        experiment.tell([{"x": x, "y": rng.normal(x, 1e-3)} for x in rng.uniform(0, 10, 40_000)])
        experiment.tell([{"x": 1, "y": 1}])
        expected = experiment.posterior()
    for arrays in ("arrays", "substr(arrays, 1, 999)"):
        with closing(sqlite3.connect(path)) as database, database:
            assert database.execute(f"UPDATE snapshots SET arrays = {arrays}").rowcount == 1
        with ServerProcess(path) as server, connect(server.address) as client:
            assert client.get(experiment.id).posterior() == expected


def tell_fifty_each(addresses, experiment_id):
    def tell(worker):
        with connect(addresses[worker % len(addresses)]) as own:
            experiment = own.get(experiment_id)
            for row in range(50):
                experiment.tell([{"x": worker, "y": row / 50}])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(tell, range(8)))


def assert_all_told(experiment):
    rows = sorted((o.row["x"], o.row["y"]) for o in experiment.observations())
    assert rows == [(worker, row / 50) for worker in range(8) for row in range(50)]
    mean, covariance = line_posterior(*zip(*rows, strict=True))
    assert_moments(experiment.posterior().parameters["a"], mean[0], covariance[0, 0] ** 0.5)


def test_eight_clients_tell_at_once(client, server_address):
    experiment = client.create(line())
    tell_fifty_each([server_address], experiment.id)
    assert_all_told(experiment)


def test_two_servers_on_one_database_keep_one_order(tmp_path):
    with (
        ServerProcess(tmp_path / "lab.db") as first,
        ServerProcess(tmp_path / "lab.db") as second,
        connect(first.address) as one,
        connect(second.address) as other,
    ):
        experiment = one.create(line())
        tell_fifty_each([first.address, second.address], experiment.id)
        assert_all_told(experiment)
        assert other.get(experiment.id).posterior() == experiment.posterior()


def test_eight_asks_at_once_are_aware_of_each_other(client):
    experiment = client.create(line({"min": 0, "max": 10, "min_gap": 0.5}))
    with ThreadPoolExecutor(8) as pool:
        points = [stage.points[0] for stage in pool.map(lambda _: experiment.ask(), range(8))]
    assert sorted(point["point"] for point in points) == list(range(1, 9))
    assert np.diff(sorted(point["x"] for point in points)).min() >= 0.5


def test_a_request_id_counts_once(client):
    experiment = client.create(line(), request_id="study-1")
    assert client.create(line(), request_id="study-1").id == experiment.id
    with ThreadPoolExecutor(4) as pool:
        stages = list(pool.map(lambda _: experiment.ask(request_id="a"), range(4)))
    assert stages == stages[:1] * 4
    row = {**stages[0].points[0], "y": 1}
    assert experiment.tell([row], request_id="b") == experiment.tell([row], request_id="b")
    for other_content in (
        lambda: client.create(line(noise=2), request_id="study-1"),
        lambda: experiment.tell([{"x": 1, "y": 2}], request_id="b"),
        lambda: experiment.step(request_id="a"),
    ):
        with pytest.raises(Conflict, match="used before, with other content"):
            other_content()
    assert (len(experiment.points()), len(experiment.observations())) == (1, 1)


def test_an_unknown_experiment(client):
    with pytest.raises(NotFound, match="no experiment"):
        client.get("x' OR '1'='1")


@pytest.fixture
def channel(server_address):
    with grpc.insecure_channel(server_address, [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


def test_health_and_reflection(channel):
    for name in ("", SERVICE.full_name):
        reply = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=name)
        )
        assert reply.status == health_pb2.HealthCheckResponse.SERVING
    database = ProtoReflectionDescriptorDatabase(channel)
    assert SERVICE.full_name in database.get_services()
    assert database.FindFileContainingSymbol(SERVICE.full_name).name == "nextpoint/v1/service.proto"


def test_a_client_in_another_language_may_send_text_but_no_path(channel, tmp_path):
    create = channel.unary_unary(
        f"/{SERVICE.full_name}/CreateExperiment",
        service_pb2.CreateExperimentRequest.SerializeToString,
        service_pb2.CreateExperimentResponse.FromString,
    )
    text = Path(example("pk-staged")).read_text()
    assert create(service_pb2.CreateExperimentRequest(text=text)).experiment.name == "pk-staged"
    (table := tmp_path / "times.csv").write_text("t\n1\n2\n")
    with pytest.raises(grpc.RpcError, match="candidates") as refusal:
        create(service_pb2.CreateExperimentRequest(text=f"{text}\ncandidates: {table}\n"))
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_port_is_never_shared(server_address, tmp_path):
    with pytest.raises(Unavailable, match="is another server running"):
        start_server(int(server_address.rpartition(":")[2]), f"sqlite:///{tmp_path}/other.db")

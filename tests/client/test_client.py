"""Every method of the client, against a real server."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextpoint_client import Conflict, InvalidInput, NotFound, connect
from tests.servers import ServerProcess

LINE = {
    "name": "line",
    "inputs": {"x": {"min": 0, "max": 1}},
    "covariates": {"noise": 2},
    "parameters": {"theta": "normal(0, 1)"},
    "define": {"twice": "2 * theta * x"},
    "responses": {"y": "normal(theta * x, noise)"},
    "design": {"budget": 4},
}


@pytest.fixture
def experiment(client):
    return client.create(LINE)


def test_the_loop_runs_to_its_budget(client, experiment):
    while not (stage := experiment.ask()).done:
        assert experiment.pending() == stage.points
        experiment.tell([{**point, "y": 2} for point in stage.points])
    assert "budget" in stage.reason

    reopened = client.get(experiment.id)
    assert [(e.name, e.id) for e in client.list()].count(("line", experiment.id)) == 1
    assert [(o.point, o["x"], o["y"]) for o in reopened.observations()] == [
        (point, 1, 2) for point in (1, 2, 3, 4)
    ]
    # Four readings of 2 with variance 4 give theta a mean of 1 and a variance of 1/2.
    theta = reopened.posterior().parameters["theta"]
    assert (theta.mean, theta.sd) == pytest.approx((1, 0.5**0.5), abs=0.08)
    (half,) = reopened.predict([{"x": 0.5}])
    assert (half.mean, half.sd) == pytest.approx((0.5, 0.5**1.5), abs=0.04)
    assert half.reading_q025 < half.q025 < half.median < half.q975 < half.reading_q975
    (twice,) = reopened.predict({"x": 1}, response="twice")
    assert (twice.mean, twice.reading_q025) == (pytest.approx(2, abs=0.16), None)


def test_step_tells_and_asks(experiment):
    (first,) = experiment.step().points
    stage = experiment.step([{**first, "y": 1}], count=2, covariates={"noise": 3})
    assert stage.receipt.settled == [1]
    assert [point["point"] for point in stage.points] == [2, 3]
    assert [record.covariates for record in experiment.points()] == [{}, {"noise": 3}, {"noise": 3}]


def test_a_file_is_told_by_its_path(experiment, tmp_path):
    path = tmp_path / "readings.csv"
    path.write_text("Run of Monday\nX;Y;operator\n0,5;<0,5;a\n1;NA;b\n", encoding="utf-16")
    receipt = experiment.tell(path)
    assert (receipt.skipped_rows, receipt.ignored_columns) == ([4], ["operator"])
    (observation,) = experiment.observations()
    assert (observation["x"], observation["y"], observation.point) == (0.5, "<0.5", None)


def test_points_are_released_in_three_ways(experiment):
    points = experiment.ask(4).points
    experiment.withdraw(points[0])
    experiment.fail(2, "spilled")
    experiment.mark_unreachable(points[2:3])
    states = [record.state for record in experiment.points()]
    assert states == ["withdrawn", "failed", "unreachable", "pending"]
    status = experiment.status()
    assert (status.pending_count, status.budget_spent, status.budget) == (1, 1, 4)


def test_voiding_correcting_and_narrowing(experiment):
    experiment.tell([{"x": 1, "y": 0.4}, {"x": 1, "y": 3}])
    first, second = experiment.observations()
    experiment.void(first, "wrong tube")
    (replacement,) = experiment.correct(second.id, {"y": 0.3}, "typo").observations
    experiment.narrow("x", max=0.5)

    kept = [(o.id, o["y"], o.corrects) for o in experiment.observations()]
    assert kept == [(replacement, 0.3, second.id)]
    reasons = [o.reason for o in experiment.observations(include_voided=True) if o.voided]
    assert reasons == ["wrong tube", "typo"]
    assert experiment.ask().points == [{"x": 0.5, "point": 1}]
    kinds = [event.kind for event in experiment.history()]
    assert kinds[-4:] == ["voided", "corrected", "narrowed", "asked"]


def test_a_given_request_id_counts_once(experiment):
    first = experiment.ask(request_id="stage-1")
    assert experiment.ask(request_id="stage-1") == first
    with pytest.raises(Conflict):
        experiment.ask(2, request_id="stage-1")
    assert experiment.pending() == first.points


def test_refusals(client, experiment):
    with pytest.raises(NotFound):
        client.get("absent")
    with pytest.raises(InvalidInput, match="thetta"):
        client.create(LINE | {"responses": {"y": "normal(thetta, 1)"}})
    with pytest.raises(InvalidInput, match=r"(?i)row 2"):
        experiment.tell([{"x": 1, "y": 1}, {"x": 1, "y": float("nan")}])
    assert experiment.observations() == []


def test_threads_share_a_client(experiment):
    values = [index / 40 for index in range(40)]
    with ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(lambda y: experiment.tell({"x": 1, "y": y}), values))
    stored = {observation.id: observation["y"] for observation in experiment.observations()}
    assert [stored[receipt.observations[0]] for receipt in receipts] == values


def test_a_call_rides_out_a_restart(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    database = tmp_path / "restart.db"
    with ThreadPoolExecutor(1) as pool, connect(f"127.0.0.1:{port}") as client:
        with ServerProcess(database, port=port) as server:
            experiment = client.create(LINE)
            server.kill()
        telling = pool.submit(experiment.tell, {"x": 1, "y": 2})
        with ServerProcess(database, port=port):
            assert telling.result(timeout=120).observations == [1]
            assert len(experiment.observations()) == 1

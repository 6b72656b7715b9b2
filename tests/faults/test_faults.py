"""Short forms of `make faults`, and two servers on one experiment."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.checks import check_experiment, check_one_order
from tests.faults.disks import run_full_disk
from tests.faults.forked import Server
from tests.faults.kills import run_kills
from tests.faults.load import SPEC, Call


@pytest.fixture
def cluster(request, database_url):
    return None if database_url.startswith("sqlite") else request.getfixturevalue("postgres")


def test_kills_under_load_lose_nothing_and_double_nothing(database_url, cluster):
    counts = run_kills(database_url, 4, postgres=cluster, crashes=int(bool(cluster)))
    assert (counts["kills"], counts["crashes"]) == (4, int(bool(cluster)))
    assert counts["cut_short"] > 0
    assert counts["rows"] > 0


def test_a_full_disk_is_an_error_and_the_store_stays_whole(database_url, cluster):
    refusal, stored = run_full_disk(database_url, cluster)
    assert "the database failed" in refusal
    assert stored > 0


def test_two_servers_on_one_postgresql_show_every_client_one_order(postgres):
    def work(number):
        """Writes through one server, and at once looks through the other."""
        here, there = handles[number % 2], handles[1 - number % 2]
        calls, points = [], []
        for turn in range(12):
            rows = [{**point, "z": number + turn / 100} for point in points]
            started, stage = time.time(), here.step(rows)
            points = stage.points
            calls.append(Call(started, time.time(), rows, stage.receipt.observations, points, None))
            seen.append(there.history())
            assert points[0] in there.pending()
        return calls

    url, seen = postgres.new_database(), []
    with Server(url, 60) as one, Server(url, 60) as other, ThreadPoolExecutor(6) as pool:
        experiment = one.client.create(SPEC)
        handles = experiment, other.client.get(experiment.id)
        calls = [call for own in pool.map(work, range(6)) for call in own]
        for handle in handles:
            check_experiment(handle, calls)
        final = experiment.history()
        assert len({len(history) for history in seen}) > 10
        assert all(history == final[: len(history)] for history in seen)
        assert handles[0].predict({"x": 0.5}) == handles[1].predict({"x": 0.5})


def test_the_check_of_order_fails_when_it_should():
    early, late = Call(0, 1, [], [], [], None), Call(2, 3, [], [], [], None)
    check_one_order([early, late], [1, 2])
    with pytest.raises(AssertionError, match="order"):
        check_one_order([early, late], [2, 1])
    with pytest.raises(AssertionError, match="not one call's"):
        check_one_order([early, late], [1, 3])

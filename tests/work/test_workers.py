"""A server with real Dask processes, which are killed."""

import pytest

from nextpoint.experiments.cluster import check_scheduler, connect_cluster
from nextpoint_client import connect
from nextpoint_client.errors import Cancelled, InvalidInput
from tests.databases import wait_until
from tests.servers import ServerProcess
from tests.work.cases import Cluster, endless, plot, searching, slow

SECRET = 0.731942


def on_a_worker(operation):
    return wait_until(lambda: searching(operation).worker, "a worker to take it")


def test_designs_survive_the_death_of_a_worker_and_of_the_scheduler(client, tmp_path):
    def loop(own):
        (experiment := own.create(slow())).tell({"x": 0.5, "y": 0.5, "z": SECRET})
        return experiment

    log = tmp_path / "server.log"

    def times_linked():
        return log.read_text().count("The Dask cluster has workers")

    with Cluster(tmp_path) as cluster, log.open("w") as errors:
        cluster.start_scheduler()
        workers = [cluster.start_worker() for _ in range(2)]
        arguments = "--scheduler", cluster.address, "--log-level", "info"
        server = ServerProcess(tmp_path / "lab.db", arguments=arguments, stderr=errors)
        with server, connect(server.address) as own:
            wait_until(lambda: all(map(cluster.has_joined, workers)) and times_linked(), "Dask")
            there, here, stages = loop(own), loop(client), []

            # Short steps send nothing.
            quick = own.create(plot())
            quick.step([{**point, "z": 0} for point in quick.ask().points])
            with connect_cluster(cluster.address) as dask:
                assert not dask.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

            home = on_a_worker(operation := there.start_ask())
            assert operation.cancel()

            operation = there.start_ask()
            assert on_a_worker(operation) == home
            cluster.workers[home].kill()
            (other,) = set(workers) - {home}
            wait_until(lambda: searching(operation).worker == other, "the other worker")
            stages.append(operation.result())

            # A cancelled job leaves the only worker free for the next.
            on_a_worker(operation := own.create(endless()).start_ask())
            assert operation.cancel()
            with pytest.raises(Cancelled):
                operation.result()

            operation = there.start_ask()
            assert on_a_worker(operation) == other
            cluster.scheduler.kill()
            stages.append(operation.result())

            linked = times_linked()
            cluster.start_scheduler()
            fresh = cluster.start_worker()
            wait_until(lambda: times_linked() > linked, "the server to find the new scheduler")
            operation = own.create(endless()).start_ask()
            assert on_a_worker(operation) == fresh
            assert operation.cancel()

            assert stages == [here.ask() for _ in stages]
            assert there.pending() == here.pending()
            assert len(there.pending()) == 10
    assert str(SECRET) not in cluster.log.read_text() + log.read_text()


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("tcp://192.0.2.1:9", "must start with tls://"),
        ("lab.invalid:9", "must start with tls://"),
        ("ws://127.0.0.1:9", "must be tcp://HOST:PORT"),
        ("127.0.0.1", "must be tcp://HOST:PORT"),
        ("tcp://[::1", "must be tcp://HOST:PORT"),
    ],
)
def test_an_address_is_refused_before_anything_is_sent(address, cause):
    with pytest.raises(InvalidInput, match=cause):
        check_scheduler(address)

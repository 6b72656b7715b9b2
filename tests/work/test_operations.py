"""Slow asks and streams, across two servers on one database."""

import json
import signal
import subprocess
import sys
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from itertools import islice

import pytest

from nextpoint.experiments.turns import MAX_QUEUED_EACH, MAX_STREAMS
from nextpoint_client import connect
from nextpoint_client.errors import Cancelled, Conflict, Infeasible, LimitExceeded, NotFound
from nextpoint_client.v1.operations_pb2 import WatchExperimentRequest
from tests.databases import wait_until
from tests.servers import ServerProcess
from tests.work.cases import endless, plot, searching, slow

ROW = {"x": 0.5, "y": 0.5, "z": 1}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return tmp_path_factory.mktemp("replicas") / "lab.db"


@pytest.fixture(scope="module")
def servers(database):
    with ServerProcess(database) as first, ServerProcess(database) as second:
        yield first, second


@pytest.fixture
def clients(servers):
    with connect(servers[0].address) as first, connect(servers[1].address) as second:
        yield first, second


def first_operation(experiment):
    return experiment.operation(wait_until(experiment.operations, "an operation")[0].id)


def test_an_ask_is_picked_up_after_its_server_is_killed(database, clients):
    with ServerProcess(database) as doomed, connect(doomed.address) as own:
        experiment = own.create(slow())
        searching(started := experiment.start_ask())
        doomed.kill()
    experiment = clients[1].get(experiment.id)
    operation, seen = experiment.operation(started.id), []
    assert [*operation.watch()][-1].state == "interrupted"
    assert not experiment.pending()
    stage = operation.result(seen.append)
    shares = [status.progress for status in seen if status.progress is not None]
    assert shares == sorted(shares)
    assert 0 <= shares[0] < shares[-1] <= 1
    assert stage == clients[0].create(slow()).ask()
    # However it is asked for again, it counts once.
    assert experiment.ask(request_id=started.id) == stage
    assert experiment.start_ask(request_id=started.id).result() == stage
    assert not operation.cancel()
    assert experiment.pending() == stage.points
    with pytest.raises(Conflict, match="other content"):
        experiment.start_ask(2, request_id=started.id)


def test_a_plain_step_is_watched_and_cancelled_from_another_server(clients):
    experiment = clients[0].create(endless())
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(experiment.step, ROW)
        searching(operation := first_operation(clients[1].get(experiment.id)))
        assert operation.cancel()
        assert isinstance(call.exception(), Cancelled)
    assert (operation.status().state, experiment.status().revision) == ("cancelled", 0)
    assert experiment.tell(ROW).observations == [1]


def test_a_refusal_is_the_operations_result(clients):
    experiment = clients[0].create(plot())
    with pytest.raises(Infeasible) as plain:
        experiment.ask(401)
    with pytest.raises(Infeasible) as started:
        experiment.start_ask(401).result()
    assert str(started.value) == str(plain.value)
    with pytest.raises(NotFound):
        experiment.operation("never").status()
    experiment.ask()
    assert [status.state for status in experiment.operations()] == ["failed"]


def test_a_stream_has_every_change_once_whichever_server_made_it(clients):
    first = clients[0].create(plot())
    second = clients[1].get(first.id)
    first.ask()
    with closing(first.watch()) as events:
        for number in range(25):
            (first, second)[number % 2].tell(ROW)
        live = [*islice(events, 25)]
        second.ask()
        live.append(next(events))
    assert [event.revision for event in live] == [*range(2, 28)]
    assert [*islice(second.watch(after=0), 27)][1:] == live == first.history()[-26:]
    with pytest.raises(NotFound, match="the latest is 27"):
        next(first.watch(after=28))


@pytest.mark.study
def test_a_full_queue_and_every_stream_leave_other_experiments_served(clients):
    own = clients[0]
    busy, quick = own.create(endless()), own.create(plot())
    request = WatchExperimentRequest(experiment_id=quick.id)
    with ThreadPoolExecutor(MAX_QUEUED_EACH + 1) as threads, ExitStack() as streams:
        for _ in range(MAX_STREAMS):
            next(streams.enter_context(closing(own._transport.stream(request))))
        with pytest.raises(LimitExceeded, match="streams"):
            next(own._transport.stream(request))
        searching(operation := busy.start_ask())
        streams.callback(operation.cancel)
        # Each is refused as soon as it is served, so that the queue drains quickly.
        calls = [threads.submit(busy.void, 1, "none") for _ in range(MAX_QUEUED_EACH + 1)]
        (refused,) = wait(calls, return_when=FIRST_COMPLETED).done
        assert isinstance(refused.exception(), LimitExceeded)
        assert len(quick.step(ROW).points) == 1
        assert sum(call.done() for call in calls) == 1
    assert {type(call.exception()) for call in calls} == {LimitExceeded, NotFound}


def test_the_commands(servers, clients):
    def start(*arguments):
        command = [sys.executable, "-m", "nextpoint", *arguments, "--server", servers[1].address]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def document(*arguments):
        return json.loads(start(*arguments, "--json").communicate()[0])

    experiment = clients[0].create(plot())
    name = document("ask", experiment.id, "--no-wait")["operation"]
    assert document("wait", experiment.id, name)["points"] == experiment.pending()
    assert document("operations", experiment.id)["operations"][0]["state"] == "done"
    with start("watch", experiment.id, "--after", "0", "--json") as watching:
        assert json.loads(watching.stdout.readline())["kind"] == "asked"
        watching.terminate()

    experiment = clients[0].create(endless())
    with start("ask", experiment.id) as asking:
        assert any(line.startswith("Searching") for line in asking.stderr)
        asking.send_signal(signal.SIGINT)
        assert "Cancelled" in asking.communicate()[1]
    name = experiment.start_ask().id
    assert document("cancel", experiment.id, name) == {"cancelled": name}
    assert [status.state for status in experiment.operations()] == ["cancelled"] * 2

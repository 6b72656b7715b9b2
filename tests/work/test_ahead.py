"""Work that the server does unasked changes no answer, and gives way."""

import threading
import time

import pytest

from nextpoint.embedded import embed
from nextpoint.experiments import ahead, keeper, shelf, stages
from nextpoint_client import Conflict
from tests.databases import wait_until
from tests.loop import line
from tests.work.cases import endless, plot

ROWS = [{"x": 1, "y": 2}, {"x": 7, "y": 3}]


def keeper_of(client):
    return client._transport._service.keeper


def job_of(client, experiment):
    return keeper_of(client).loaded(experiment.id).forecast.job


def finished(client, experiment):
    job = wait_until(lambda: job_of(client, experiment), "work ahead")
    assert job.finished.wait(120)
    return job


@pytest.fixture
def planners(monkeypatch):
    """The thread of each stage that was designed."""
    names, plan = [], stages.plan

    def counted(*arguments):
        names.append(threading.current_thread().name)
        return plan(*arguments)

    monkeypatch.setattr(stages, "plan", counted)
    monkeypatch.setattr(ahead, "_WORTH_SECONDS", 0)
    return names


def test_a_stage_designed_ahead_is_the_same_and_is_not_stored(tmp_path, planners, monkeypatch):
    def study(client, wait):
        experiment, found = client.create(line()), []
        # It foresees the first and the third, which is like the second.
        for revision, count in enumerate([None, 2, 2]):
            wait(client, experiment)
            assert (experiment.status().revision, experiment.pending()) == (2 * revision, [])
            found.append(stage := experiment.ask(count))
            experiment.tell([{**point, "y": 1} for point in stage.points])
        return found, experiment.posterior()

    with embed(tmp_path / "ahead.db") as client:
        foreseen = study(client, finished)
    assert planners.count("MainThread") == 1
    planners.clear()
    monkeypatch.setattr(ahead.Forecast, "is_due", lambda *_: False)
    with embed(tmp_path / "plain.db") as client:
        assert study(client, lambda *_: None) == foreseen
    assert planners == ["MainThread"] * 3


def test_an_ask_joins_the_work_and_can_cancel_it(tmp_path, planners):
    with embed(tmp_path / "lab.db") as client:
        experiment = client.create(endless())
        job = job_of(client, experiment)
        wait_until(lambda: job.progress[0] == "Searching", "the search")
        operation = experiment.start_ask()
        wait_until(lambda: operation.status().doing == "Searching", "its progress")
        assert operation.cancel()
        assert job.finished.wait(60)
        assert (planners, experiment.pending()) == (["ahead"], [])


def test_a_change_or_the_end_of_the_server_stops_it(tmp_path):
    with embed(tmp_path / "lab.db") as client:
        experiment, jobs = client.create(endless()), []
        for _ in range(2):
            jobs.append(job_of(client, experiment))
            wait_until(lambda: jobs[-1].progress[0] == "Searching", "the search")
            experiment.tell([{"x": 0, "y": 0, "z": 1}])
            assert jobs[-1].finished.wait(60)
        # Its owner only ever tells, it seems.
        assert not job_of(client, experiment)
        jobs.append(job_of(client, client.create(endless())))
        wait_until(lambda: jobs[-1].has_begun, "the search")
    assert [(job.finished.is_set(), job.draft.events) for job in jobs] == [(True, [])] * 3


def test_it_waits_for_requests_and_gives_up_before_its_time_limit_would_tell(tmp_path):
    spec = endless()
    spec["design"]["time_limit"] = 20
    with embed(tmp_path / "lab.db") as client:
        with keeper_of(client)._traffic:
            job = job_of(client, client.create(spec))
            time.sleep(0.1)
            assert not job.has_begun
        wait_until(lambda: job.has_begun, "the search")
        with keeper_of(client)._traffic:
            assert job.finished.wait(120)
        assert job.outcome is None
        assert job.paused > 1


def test_a_change_through_another_server_outdates_it(tmp_path):
    with embed(tmp_path / "lab.db") as one, embed(tmp_path / "lab.db") as other:
        experiment = one.create(plot())
        finished(one, experiment)
        first, second = other.get(experiment.id).ask(), experiment.ask()
        assert [stage.points[0]["point"] for stage in (first, second)] == [1, 2]
        assert first.points[0]["x"] != second.points[0]["x"]


def test_a_new_server_loads_what_was_in_use(database_url, planners, monkeypatch):
    monkeypatch.setattr(shelf, "_SNAPSHOT_SECONDS", 0)
    monkeypatch.setattr(keeper, "_WARMED", 1)
    with embed(database_url) as client:
        used, older = client.create(line()), client.create(line())
        older.tell(ROWS)
        used.tell(ROWS)
        client.create(line()).archive()
    with embed(database_url) as client:
        keeper_of(client).warm()
        loaded = wait_until(lambda: keeper_of(client).shelf.get(used.id), "its loading")
        finished(client, used)
        assert loaded.state.belief, "it comes from the snapshot that was saved at the end"
        assert not keeper_of(client).shelf.get(older.id)
        planners.clear()
        stage = client.get(used.id).ask()
        assert not planners
        assert stage == client.get(older.id).ask()


@pytest.fixture
def brisk(tmp_path, monkeypatch):
    """One experiment on two servers. The first has just made a change, and reads before none."""
    monkeypatch.setattr(keeper, "_BRISK_SECONDS", 1e9)
    with embed(tmp_path / "lab.db") as one, embed(tmp_path / "lab.db") as other:
        here = one.create(plot(budget=1))
        stage = here.ask(request_id="first")
        assert keeper_of(one).loaded(here.id).is_brisk
        yield here, other.get(here.id), stage


def test_a_quick_loop_does_not_read_before_it_writes(brisk, monkeypatch):
    here, there, _ = brisk
    with monkeypatch.context() as patch:
        patch.delattr(keeper.Store, "news")
        here.tell([{"point": 1, "z": 1}])
    assert len(there.observations()) == 1


def test_a_retry_gets_its_first_reply_though_it_would_now_store_nothing(brisk):
    here, _, stage = brisk
    assert here.ask(request_id="first") == stage


@pytest.mark.parametrize("row", [{"point": 1, "z": 1}, {"x": 0.5, "y": 0.5, "z": 1}])
def test_a_retry_counts_once_whether_it_would_now_be_refused_or_stored(brisk, row):
    here, _, _ = brisk
    assert here.tell([row], request_id="it") == here.tell([row], request_id="it")
    assert len(here.observations()) == 1


def test_a_stale_server_does_not_say_to_wait(brisk):
    here, there, _ = brisk
    there.withdraw(1)
    assert here.ask().points


def test_a_stale_server_does_not_refuse_what_is_right(brisk):
    here, there, _ = brisk
    there.tell([{"point": 1, "z": 1}])
    here.void(1, "wrong vial")
    assert not there.observations()


def test_a_stale_server_does_not_store_what_is_wrong(brisk):
    here, there, _ = brisk
    there.archive()
    with pytest.raises(Conflict, match="archived"):
        here.tell([{"point": 1, "z": 1}])

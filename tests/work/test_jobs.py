"""Work gives the same reply, events and posterior whether or not it is sent away."""

import pytest
from distributed import Client, LocalCluster

from nextpoint.experiments import executor, jobs
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.executor import Executor
from nextpoint.history.state import History
from nextpoint_client import InvalidInput
from nextpoint_client.tables import to_rows
from nextpoint_client.v1.service_pb2 import AskOptions, TellRequest
from tests.databases import wait_until
from tests.loop import line, problem_of
from tests.pk.loop_cases import cohort, patient
from tests.work.cases import plot


@pytest.fixture(scope="module")
def dask():
    """Its worker is a thread, which shares the compiled code of other tests."""
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=1, processes=False, scheduler_kwargs={"dashboard": False}, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def away(dask, monkeypatch):
    """Finds all work slow."""
    monkeypatch.setattr(executor, "SLOW_SECONDS", -1)
    found = Executor(dask.scheduler.address)
    wait_until(lambda: found._workers.available, "the cluster")
    yield found
    found.close()


def step(rows):
    request = TellRequest(rows=to_rows(rows))
    return lambda draft: (draft.tell(request.rows), draft.ask(AskOptions()), draft.posterior())


LEARNED = plot(batch=2) | {"field": {"response": "z"}}
SITES = [{"x": n / 7, "y": n * 3 % 7 / 7, "z": n % 3} for n in range(6)]
LEVELS = [{"TIME": 1, "DV": 9}, {"TIME": 14, "DV": 11, "WT": 75}]


@pytest.mark.parametrize(
    ("spec", "rows"),
    [
        (line(), [{"x": 1, "y": 2}, {"x": 9, "y": "<3"}]),
        (plot(batch=2), SITES),
        (LEARNED, SITES),
        pytest.param(patient(spread=0.3), LEVELS, marks=pytest.mark.study),
        pytest.param(cohort(), [r | {"subject": "a"} for r in LEVELS], marks=pytest.mark.study),
    ],
    ids=["formula", "field", "learned field", "doses", "cohort"],
)
def test_a_worker_gives_the_same_answers(away, caplog, spec, rows):
    here, there = (Draft(History(problem_of(spec))) for _ in range(2))
    for part in (rows[: len(rows) // 2], rows[len(rows) // 2 :], []):
        assert away.run("id", there, step(part)) == step(part)(here)
        assert there.events == here.events
    assert there.posterior() == here.posterior()
    assert there.ask(AskOptions()) == here.ask(AskOptions())
    assert not [record for record in caplog.records if record.name.startswith("nextpoint")]


def test_a_refusal_comes_back_as_it_is(away):
    draft = Draft(History(problem_of(plot())))
    with pytest.raises(InvalidInput, match="no value for the input y"):
        away.run("id", draft, step([{"x": 0, "y": None, "z": 1}]))
    assert not draft.events


def test_a_worker_of_another_release_is_not_used(away, monkeypatch, caplog):
    monkeypatch.setattr(jobs, "RELEASE", "0.0")
    here, there = (Draft(History(problem_of(plot()))) for _ in range(2))
    assert away.run("id", there, step(SITES)) == step(SITES)(here)
    assert "so the server computes it" in caplog.text


def test_a_function_with_other_effects_stays_here(away):
    seen, draft = [], Draft(History(problem_of(plot())))
    away.run("id", draft, seen.append)
    away.run("id", draft, lambda own: seen.append(own))
    assert seen == [draft, draft]

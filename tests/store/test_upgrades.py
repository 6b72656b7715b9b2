"""A database that each earlier schema left behind is upgraded, and work goes on in it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from nextpoint.embedded import embed
from nextpoint.store.copying import restore
from nextpoint.store.database import open_database, revisions
from nextpoint_client import Unavailable
from tests.databases import contents, execute
from tests.loop import assert_moments, line, line_posterior

SAVED = Path(__file__).parent / "saved"


def load(revision, url, folder):
    path = url.removeprefix("sqlite:///") if url.startswith("sqlite") else folder / "saved.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript((SAVED / f"{revision}.sql").read_text())
    if not url.startswith("sqlite"):
        restore(path, url)
    assert contents(url)["alembic_version"] == [(revision,)]


@pytest.mark.parametrize("revision", revisions())
def test_work_resumes_in_a_saved_database(revision, database_url, tmp_path):
    load(revision, database_url, tmp_path)
    with embed(database_url) as client:
        experiment, cohort = client.list()
        assert all(each.verify() for each in client.list(include_archived=True))
        states = [point.state for point in experiment.points()]
        assert states == ["measured", "measured", "failed", "pending"]
        assert experiment.status().narrowed == {"x": (0, 9)}
        # Retries from before the upgrade still count once.
        spec = line() | {"name": "line", "seed": 7}
        assert client.create(spec, request_id="first").id == experiment.id
        points = experiment.ask(count=4, request_id="ask").points
        assert [point["point"] for point in points] == [1, 2, 3, 4]

        stage = experiment.step([{**points[3], "y": 1.5}])
        assert [point["point"] for point in stage.points] == [5]
        x = [points[0]["x"], 0.25, 4, points[3]["x"]]
        mean, covariance = line_posterior(x, [5.5, 1.25, 2.9, 1.5])
        assert_moments(experiment.posterior().parameters["b"], mean[1], covariance[1, 1] ** 0.5)

        assert cohort.purge_subject("Ann-1", "consent withdrawn").points == [1]
        assert [point["subject"] for point in cohort.pending()] == ["Bo-2"]
        assert experiment.verify()
        assert cohort.verify()
    assert "Ann-1" not in repr(contents(database_url))


def test_an_upgrade_that_fails_leaves_the_old_database_whole(database_url, tmp_path):
    load("0001", database_url, tmp_path)
    execute(database_url, "CREATE TABLE operations (in_the_way INTEGER)")
    before = contents(database_url)
    with pytest.raises(Unavailable, match="already exists"):
        open_database(database_url)
    assert contents(database_url) == before


def test_a_server_of_the_old_schema_cannot_write_outside_the_chain(database_url, tmp_path):
    load("0001", database_url, tmp_path)
    open_database(database_url).dispose()
    columns = "experiment_id, revision, created, events, request_digest, reply"
    values = "id, 99, 0, '[]', request_digest, request_digest"
    with pytest.raises(sa.exc.IntegrityError):
        execute(database_url, f"INSERT INTO changes ({columns}) SELECT {values} FROM experiments")

import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nextpoint.store.database import open_database
from nextpoint.store.store import Change, Store, StoredExperiment
from nextpoint.store.tables import metadata
from nextpoint_client.errors import InvalidInput, Unavailable


@pytest.fixture
def engine(tmp_path):
    opened = open_database(f"sqlite:///{tmp_path}/lab.db")
    yield opened
    opened.dispose()


def test_the_migrations_make_the_schema_that_the_code_uses(engine):
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_commits_are_flushed_and_the_files_private(engine, tmp_path):
    with engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
    assert {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}


def test_only_one_writer_gets_each_revision_and_each_request_id(engine):
    store = Store(engine)
    assert store.add_experiment(StoredExperiment("e", "", "{}", 0.0, None, b""))
    first, second, third = (
        Change("e", revision, 0.0, [], request, b"", b"")
        for revision, request in ((1, "a"), (2, None), (3, None))
    )
    assert all(map(store.append, (first, second, third)))
    assert not store.append(third._replace(request_id="b"))
    assert not store.append(first._replace(revision=4))
    assert store.news("e", after=1, request_id="a") == ([second, third], first)
    assert store.listing() == [("e", "", 0.0, 3)]


def test_a_newer_database_is_refused_untouched(engine, tmp_path):
    def contents():
        with closing(sqlite3.connect(tmp_path / "lab.db")) as database:
            return list(database.iterdump())

    with engine.connect() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = contents()
    with pytest.raises(InvalidInput, match="newer nextpoint"):
        open_database(str(engine.url))
    assert contents() == before


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///:memory:", "lab.db", "nosuch://x"])
def test_a_url_that_would_lose_data_or_cannot_work_is_refused(url):
    with pytest.raises(InvalidInput, match=r"sqlite:///name\.db"):
        open_database(url)


def test_a_file_that_is_no_database(tmp_path):
    (path := tmp_path / "notes.txt").write_text("a page of notes\n" * 100)
    with pytest.raises(Unavailable, match="not a database"):
        open_database(f"sqlite:///{path}")
    assert path.read_text() == "a page of notes\n" * 100

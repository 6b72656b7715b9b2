"""What the store promises, on SQLite and on PostgreSQL alike."""

import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from nextpoint.history.chain import Link
from nextpoint.store import retiring
from nextpoint.store.database import open_database, revisions
from nextpoint.store.store import Answer, Store, StoredExperiment
from nextpoint.store.tables import metadata
from nextpoint_client.errors import InvalidInput, Unavailable
from tests.databases import contents, execute, wait_until


@pytest.fixture
def store(database_url):
    opened = Store(open_database(database_url))
    yield opened
    opened.close()


def experiment(key="e", project="lab", request=None, created=0.0):
    return StoredExperiment(key, project, "", "{}", created, "", "", "", "", "", request, b"")


def link(revision, *events):
    return Link(revision, 1798761600.1234567, "Zoë", "1.0", [*events], "hash")


def test_the_migrations_make_the_schema_that_the_code_uses(store):
    with store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []


def test_the_revisions_are_those_that_alembic_finds():
    scripts = ScriptDirectory(str(files("nextpoint_migrations"))).walk_revisions()
    assert revisions() == [script.revision for script in scripts][::-1]


def test_only_one_writer_gets_each_revision_and_each_request_id(store):
    assert store.add_experiment(experiment())
    first = Answer("a", b"digest", b"\0reply")
    assert store.append("e", link(1), first)
    assert all(store.append("e", link(revision), Answer()) for revision in (2, 3))
    assert not store.append("e", link(3), Answer("b"))
    assert not store.append("e", link(4), first)
    assert not store.append("nobody", link(1), Answer())
    assert store.news("e", after=1, request_id="a") == ([link(2), link(3)], first)
    assert store.links("e", after=1, most=1) == [link(2)]
    assert store.head(experiment()) == (3, "hash")


def test_of_many_writers_at_once_one_wins(store):
    store.add_experiment(experiment())
    with ThreadPoolExecutor(16) as pool:
        won = [*pool.map(lambda n: store.append("e", link(n // 16 + 1), Answer()), range(160))]
    assert [sum(won[start : start + 16]) for start in range(0, 160, 16)] == [1] * 10


def test_events_come_back_to_the_last_digit_and_in_their_order(store):
    store.add_experiment(experiment())
    event = {"z": 0.1 + 0.2, "a": -0.0, "tiny": 5e-324, "whole": 1e22, "text": "\0'\"🧪"}
    store.append("e", link(1, event), Answer())
    assert repr(store.links("e", 0, 1)) == repr([link(1, event)])


def test_an_experiment_and_its_changes_are_added_whole_or_not_at_all(store):
    assert not store.add_experiment(experiment(), [link(1), link(1)])
    assert store.experiment(id="e") is None
    assert store.add_experiment(experiment(), [link(1), link(2)])
    assert [entry.revision for entry in store.listing("lab", 9)] == [2]


def test_request_ids_and_lists_belong_to_a_project(store):
    assert store.add_experiment(experiment("a", "lab", "first"))
    assert store.add_experiment(experiment("b", "ward", "first"))
    assert not store.add_experiment(experiment("c", "lab", "first"))
    assert store.experiment(project="ward", request_id="first").id == "b"
    assert [entry.id for entry in store.listing("ward", 9)] == ["b"]


def test_a_list_goes_on_where_it_left_off_even_among_equal_times(store):
    for key, created in zip("dbac", (1.5, 2.5, 2.5, 2.5), strict=True):
        store.add_experiment(experiment(key, created=created))
    assert [entry.id for entry in store.listing("lab", 9, (2.5, "a"))] == ["b", "c"]
    assert [entry.id for entry in store.listing("lab", 9, (2.5, "b"), False, True)] == ["a", "d"]


def test_a_snapshot_from_before_a_purge_is_never_saved_after_it(store):
    store.add_experiment(before := experiment())
    for arrays in (b"first", b"second"):
        store.save_snapshot(before, "1.0", arrays)
    assert (store.snapshot("e", "1.0"), store.snapshot("e", "2.0")) == (b"second", None)
    assert retiring.purge(store.engine, before, link(1, {"whole": False}), Answer(), dict)
    store.save_snapshot(before, "1.0", b"late")
    assert store.snapshot("e", "1.0") is None
    store.save_snapshot(store.experiment(id="e"), "1.0", b"refitted")
    assert store.snapshot("e", "1.0") == b"refitted"


def test_a_purge_that_loses_its_revision_changes_nothing(store, database_url):
    store.add_experiment(experiment(), [link(1, {"kind": "told"})])
    before = contents(database_url)
    assert not retiring.purge(store.engine, experiment(), link(1, {"whole": True}), Answer(), dict)
    assert contents(database_url) == before


def test_starts_at_the_same_moment_migrate_once(database_url):
    together, created = threading.Barrier(6), []

    def start(_):
        together.wait()
        open_database(database_url).dispose()

    def note(_connection, _cursor, statement, *_):
        created.extend(statement for _ in range("CREATE TABLE tokens" in statement))

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(start, range(6)))
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert len(created) == 1
    assert contents(database_url)["alembic_version"] == [(revisions()[-1],)]


def test_a_newer_database_is_refused_untouched(store, database_url):
    store.add_experiment(experiment())
    store.check()
    execute(database_url, "UPDATE alembic_version SET version_num = '9999'")
    before = contents(database_url)
    with pytest.raises(InvalidInput, match="newer nextpoint"):
        open_database(database_url)
    assert contents(database_url) == before
    with pytest.raises(Unavailable, match="newer nextpoint"):
        store.check()


def test_another_programs_database_is_refused_untouched(database_url, tmp_path):
    execute(database_url, "CREATE TABLE invoices (total INTEGER)")
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InvalidInput, match="another program"):
        open_database(database_url)
    assert contents(database_url) == {"invoices": []}
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_sqlite_flushes_each_commit_and_keeps_its_files_private(tmp_path):
    engine = open_database(f"sqlite:///{tmp_path}/lab.db")
    with engine.connect() as connection:
        names = "synchronous", "journal_mode", "foreign_keys"
        assert [connection.exec_driver_sql(f"PRAGMA {n}").scalar() for n in names] == [2, "wal", 1]
        assert {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}
    engine.dispose()


def test_postgresql_flushes_each_commit_whatever_its_default(postgres):
    url = postgres.new_database()
    execute(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    engine = open_database(url)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
    engine.dispose()


def test_the_store_works_again_once_postgresql_is_back(postgres):
    store = Store(open_database(postgres.new_database()))
    store.add_experiment(experiment())
    postgres.stop(crash=True)
    try:
        for _ in range(2):
            with pytest.raises(Unavailable, match="the database failed"):
                store.append("e", link(1), Answer())
    finally:
        postgres.start()
    assert wait_until(lambda: store.append("e", link(1), Answer()), "the store")
    store.close()


def test_a_kept_connection_is_replaced_once_another_has_found_postgresql_restarted(postgres):
    store = Store(open_database(postgres.new_database()))
    store.add_experiment(experiment())
    store.check()
    postgres.stop(crash=True)
    postgres.start()
    with pytest.raises(Unavailable, match="the database failed"):
        store.check()
    assert store.append("e", link(1), Answer())
    store.close()


def test_closing_leaves_no_connection_open(tmp_path):
    store = Store(open_database(f"sqlite:///{tmp_path}/lab.db"))
    assert store.add_experiment(experiment())
    store.close()
    # SQLite removes its log with the last connection.
    assert [path.name for path in tmp_path.iterdir()] == ["lab.db"]


def test_an_encoding_that_would_lose_text_is_refused(postgres):
    with pytest.raises(InvalidInput, match="UTF8"):
        open_database(postgres.new_database("ENCODING LATIN1 TEMPLATE template0"))


def test_a_refusal_never_repeats_the_password(postgres):
    for url in (
        f"postgresql://lab:s3cret@127.0.0.1:{postgres.port}/x",
        "postgresql://a:s3cret@b:c",
    ):
        with pytest.raises((InvalidInput, Unavailable)) as refusal:
            open_database(url)
        assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///:memory:", "lab.db", "nosuch://x"])
def test_a_url_that_would_lose_data_or_cannot_work_is_refused(url):
    with pytest.raises(InvalidInput, match=r"sqlite:///name\.db"):
        open_database(url)


def test_a_file_that_is_no_database(tmp_path):
    (path := tmp_path / "notes.txt").write_text("a page of notes\n" * 100)
    with pytest.raises(Unavailable, match="not a database"):
        open_database(f"sqlite:///{path}")
    assert path.read_text() == "a page of notes\n" * 100

"""Backups of either kind of database, restored into either kind."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextpoint.embedded import embed
from nextpoint.store.copying import back_up, restore
from nextpoint_client import InvalidInput
from tests.databases import contents, wait_until
from tests.faults.load import SPEC


def test_a_backup_made_during_writes_has_one_moment(database_url, tmp_path):
    """Each round makes a new experiment and then tells the first, so a torn copy would have
    rounds in one table that it lacks in the other."""
    stop, rounds = threading.Event(), []

    def write(client):
        while not stop.is_set():
            client.create(SPEC).archive()
            rounds.append(first.tell({"x": 0.5, "z": len(rounds)}))

    with embed(database_url) as client, ThreadPoolExecutor(1) as pool:
        first = client.create(SPEC)
        writing = pool.submit(write, client)
        try:
            wait_until(lambda: len(rounds) > 2 or writing.done(), "some writes")
            acknowledged = len(rounds)
            count = back_up(database_url, path := tmp_path / "backup.db")
        finally:
            stop.set()
        writing.result()
        history = first.history()
    assert path.stat().st_mode & 0o077 == 0
    with embed(path) as client:
        copies = client.list(include_archived=True)
        assert len(copies) == count
        assert all(copy.verify() for copy in copies)
        told = copies[0].history()
        assert told == history[: len(told)]
        assert acknowledged <= len(told) <= count - 1 <= len(told) + 1


def test_a_restored_database_is_the_same_and_goes_on(database_url, tmp_path):
    with embed(tmp_path / "laptop.db") as client:
        experiment = client.create(SPEC)
        stage = experiment.step({"x": 0.3, "z": 1}, request_id="step")
        back_up(f"sqlite:///{tmp_path}/laptop.db", tmp_path / "backup.db")
        before, expected = contents(f"sqlite:///{tmp_path}/laptop.db"), experiment.ask()
    assert restore(tmp_path / "backup.db", database_url) == 1
    assert contents(database_url) == before | {"snapshots": []}
    with embed(database_url) as client:
        moved = client.get(experiment.id)
        assert moved.step({"x": 0.3, "z": 1}, request_id="step") == stage
        assert moved.ask() == expected
    before = contents(database_url)
    with pytest.raises(InvalidInput, match="in use already"):
        restore(tmp_path / "backup.db", database_url)
    assert contents(database_url) == before


def test_a_backup_replaces_nothing_and_leaves_nothing_behind_if_it_fails(tmp_path):
    (old := tmp_path / "monday.db").write_text("precious")
    with pytest.raises(InvalidInput, match="exists already"):
        back_up(f"sqlite:///{tmp_path}/lab.db", old)
    with pytest.raises(InvalidInput, match="there is no database"):
        back_up(f"sqlite:///{tmp_path}/misspelt.db", tmp_path / "tuesday.db")
    assert [*tmp_path.iterdir()] == [old]
    assert old.read_text() == "precious"

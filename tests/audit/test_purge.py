"""Withdrawn consent: the data go from everywhere, the fact stays, and the chain holds."""

import gc
import hashlib
import struct
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextpoint.embedded import embed
from nextpoint.store import retiring
from nextpoint_client import Conflict, InvalidInput, NotFound, Unavailable
from tests.audit.cases import ANNS, TRIAL, calling_as, treat_ann, treat_bo
from tests.databases import contents, raw_connection, wait_until
from tests.faults.load import SPEC

pytestmark = pytest.mark.filterwarnings("ignore::nextpoint_client.UnreliablePosteriorWarning")


def traces(blob, words=ANNS):
    """As text, or as the doubles in a stored reply."""
    doubles = {word: struct.pack("<d", float(word)) for word in words if word[0].isdigit()}
    return {w for w in words if w.encode() in blob or doubles.get(w, w.encode()) in blob}


def in_rows(url):
    cells = (cell for rows in contents(url).values() for row in rows for cell in row)
    return b" ".join(cell if isinstance(cell, bytes) else repr(cell).encode() for cell in cells)


def in_files(url, request):
    """For PostgreSQL, after what the manual says to do, and apart from its log."""
    if url.startswith("sqlite"):
        paths = request.getfixturevalue("tmp_path").glob("lab.db*")
    else:
        with raw_connection(url) as connection:
            connection.exec_driver_sql("VACUUM (FULL, ANALYZE)")
            connection.exec_driver_sql("CHECKPOINT")
            query = "SELECT oid FROM pg_database WHERE datname = current_database()"
            folder = str(connection.exec_driver_sql(query).scalar())
        paths = (request.getfixturevalue("postgres").data / "base" / folder).iterdir()
    return b" ".join(path.read_bytes() for path in paths)


def keeper_of(client):
    return client._transport._service.keeper


def test_a_subject_goes_and_the_rest_is_as_if_she_had_never_come(database_url, request):
    with embed(database_url) as client, embed(database_url) as replica:
        experiment, twin = client.create(TRIAL), client.create(TRIAL)
        treat_ann(experiment)
        for each in (experiment, twin):
            treat_bo(each)
        experiment.tell({"subject": "Ann-Q", "TIME": 3, "DV": 7.40625})
        assert experiment.posterior() != twin.posterior()
        there, noted = replica.get(experiment.id), experiment.verify().head
        cached = weakref.ref(keeper_of(replica).current(experiment.id)[1].history)
        keeper = keeper_of(client)
        keeper.store.save_snapshot(keeper.stored(experiment.id), "any", b"drawn from Ann-Q")
        assert traces(in_rows(database_url)) == {*ANNS}

        with calling_as("monitor", "default"):
            went = experiment.purge_subject("Ann-Q", "consent withdrawn", request_id="purge")

        assert (went.points, went.observations, went.records) == ([1, 2], [1, 4], [1, 2])
        assert traces(in_rows(database_url)) == traces(experiment.export()) == set()
        assert traces(in_files(database_url, request)) == set()
        # With no call to tell it so.
        wait_until(lambda: (gc.collect(), cached())[1] is None, "the replica to forget")
        for handle in (experiment, there):
            assert handle.verify(noted)
            assert [subject.name for subject in handle.subjects()] == ["Bo"]
            assert handle.posterior() == twin.posterior()
        assert experiment.posterior(revision=4).observation_count == 0
        fact = there.history()[-1]
        assert (fact.kind, fact.actor) == ("purged", "monitor")
        assert (
            fact.description == "a subject: points 2, observations 2, records 2 (consent withdrawn)"
        )
        assert traces(repr(there.history()).encode()) == set()

        # Nothing brings her back, and no id is used again.
        assert experiment.purge_subject("Ann-Q", "consent withdrawn", request_id="purge") == went
        with pytest.raises(Conflict, match="went in a purge"):
            there.tell({"subject": "Ann-Q", "WT": 61.0625}, request_id="Ann-Q weighed")
        with pytest.raises(NotFound, match="no point 1"):
            there.tell({"point": 1, "subject": "Ann-Q", "DV": 1})
        with pytest.raises(Conflict, match="other content"):
            experiment.purge_subject("Bo", "consent withdrawn", request_id="purge")
        assert [point["point"] for point in there.ask(subject="Cy").points] == [3, 4]
        assert there.tell({"subject": "Cy", "WT": 70}).records == [3]
        assert client.import_(experiment.export()).pending() == there.pending()


def test_purges_among_writers_on_two_servers_miss_nothing(database_url):
    def enrol(number):
        handle, names = handles[number % 2], [f"Ann-{number}-{turn}" for turn in range(4)]
        for name in names:
            handle.tell([{"subject": name, "WT": 61.0625}, {"subject": f"Bo-{name[4:]}", "WT": 80}])
            handles[1 - number % 2].purge_subject(name, "consent withdrawn")

    with embed(database_url) as one, embed(database_url) as other, ThreadPoolExecutor(3) as pool:
        experiment = one.create(TRIAL)
        handles = experiment, other.get(experiment.id)
        list(pool.map(enrol, range(3)))
        assert all(handle.verify() and len(handle.subjects()) == 12 for handle in handles)
    assert traces(in_rows(database_url), ["Ann-", "61.0625"]) == set()


def test_no_digest_is_left_to_guess_from(tmp_path):
    url = f"sqlite:///{tmp_path}/lab.db"
    with embed(url) as client:
        experiment = client.create(TRIAL)
        experiment.tell({"subject": "Ann-Q", "WT": 61.0625})
        before = contents(url)["changes"][0]
        salt = next(cell for cell in before if isinstance(cell, list))[0]["records"][0]["$salt"]
        (digest,) = (cell for cell in before if isinstance(cell, bytes) and len(cell) == 32)
        experiment.purge_subject("Ann-Q", "consent withdrawn")
        left = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    for secret in (salt.encode(), digest, hashlib.sha256(b"Ann-Q").hexdigest().encode()):
        assert secret not in left


def test_a_serial_number_stays_on_record_and_is_never_given_again(tmp_path):
    with embed(tmp_path / "lab.db") as client:
        experiment = client.create(TRIAL)
        assert {point["subject"] for point in experiment.ask().points} == {"1"}
        experiment.archive()
        experiment.purge_subject(1, "consent withdrawn")
        assert experiment.history()[-1].description.startswith("subject 1: points 2")
        experiment.reopen()
        assert {point["subject"] for point in experiment.ask().points} == {"2"}
        for again in (
            lambda: experiment.ask(subject=1),
            lambda: experiment.tell({"WT": 1}, subject=1),
        ):
            with pytest.raises(Conflict, match="subject 1 was purged"):
                again()
        assert client.import_(experiment.export()).history() == experiment.history()


def test_a_whole_experiment_goes_and_its_outline_stays(database_url, request):
    words = "Quinn", "0.71875", "3.90625", "smudged"
    with embed(database_url) as client, embed(database_url) as replica:
        other = client.create(SPEC)
        spec = SPEC | {"name": "Quinn", "field": SPEC["field"] | {"sd": 0.71875}}
        experiment = client.create(spec, request_id="Quinn")
        experiment.tell([{"x": 0.5, "z": 3.90625}] * 300)
        experiment.void(1, "smudged")
        there, before = replica.get(experiment.id), experiment.history()
        assert traces(in_rows(database_url), words) == {*words}
        for _ in range(2):
            experiment.purge(reason="consent withdrawn")
        assert traces(in_rows(database_url) + in_files(database_url, request), words) == set()
        for call in (there.ask, there.observations, there.posterior, there.archive):
            with pytest.raises(NotFound, match="was purged"):
                call()
        *outline, fact = replica.get(experiment.id).history()
        assert [(e.time, e.kind, e.hash) for e in outline] == [
            (e.time, e.kind, e.hash) for e in before
        ]
        assert fact.description == "the experiment (consent withdrawn)"
        assert (there.status().state, bool(there.verify(before[0].hash))) == ("purged", True)
        assert [each.id for each in client.list()] == [other.id]
        with pytest.raises(InvalidInput, match="nothing to import"):
            client.import_(there.export())
        assert other.ask().points


def test_a_purge_that_a_crash_cut_short_is_finished_by_the_next_server(tmp_path, monkeypatch):
    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    with raw_connection(url := f"sqlite:///{tmp_path}/lab.db") as keeps_the_log:
        with monkeypatch.context() as patch, embed(url) as client:
            patch.setattr(retiring, "scrub", lambda *_: None)
            keeps_the_log.exec_driver_sql("SELECT * FROM changes").all()
            client.create(SPEC | {"name": "Quinn"}).purge(reason="consent withdrawn")
        assert b"Quinn" in on_disk()
        with embed(url):
            wait_until(lambda: b"Quinn" not in on_disk(), "the files to be scrubbed")


def test_a_purge_is_not_acknowledged_while_a_reader_keeps_its_traces(tmp_path, monkeypatch):
    monkeypatch.setattr(retiring, "PATIENT_SECONDS", 0.1)
    with embed(url := f"sqlite:///{tmp_path}/lab.db") as client, raw_connection(url) as backup:
        experiment = client.create(SPEC | {"name": "Quinn"})
        backup.exec_driver_sql("BEGIN")
        backup.exec_driver_sql("SELECT * FROM experiments").all()
        with pytest.raises(Unavailable, match="the purge is stored, but"):
            experiment.purge(reason="consent withdrawn")
        assert client.create(SPEC).ask().points
        monkeypatch.undo()
        backup.exec_driver_sql("COMMIT")
        experiment.purge(reason="consent withdrawn")
        assert not any(b"Quinn" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_purge_needs_a_reason_and_a_subject_who_is_there(tmp_path):
    with embed(tmp_path / "lab.db") as client:
        experiment = client.create(TRIAL)
        experiment.tell({"subject": "Ann", "WT": 60})
        for call, error, message in (
            (lambda: experiment.purge_subject("Ann", " "), InvalidInput, "give a reason"),
            (lambda: experiment.purge(reason=""), InvalidInput, "give a reason"),
            (lambda: experiment.purge_subject("Anne", "why"), NotFound, "did you mean 'Ann'"),
            (lambda: experiment.purge_subject(" ", "why"), InvalidInput, "subject"),
            (lambda: client.create(SPEC).purge_subject("Ann", "why"), InvalidInput, "whole"),
        ):
            with pytest.raises(error, match=message):
                call()
        assert experiment.status().revision == 1

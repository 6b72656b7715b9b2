"""Who did what, the chain, past posteriors, archives, projects and pages."""

import hashlib
import json
from importlib.metadata import version

import pytest

from nextpoint.api import pages
from nextpoint.embedded import embed
from nextpoint.history.chain import sealed_event, sealed_part
from nextpoint_client import Conflict, InvalidInput, NotFound
from nextpoint_client import pages as client_pages
from nextpoint_client.services import METHODS
from nextpoint_client.v1 import service_pb2
from tests.audit.cases import TRIAL, calling_as, forged, lines_of
from tests.databases import execute
from tests.faults.load import SPEC
from tests.loop import assert_moments, line, line_posterior
from tests.pk.loop_cases import patient


@pytest.fixture
def lab(tmp_path):
    with embed(tmp_path / "lab.db") as client:
        yield client


def test_each_event_says_who_when_and_why_and_a_stage_its_release_and_seed(lab):
    with calling_as("Dana", "default"):
        experiment = lab.create(SPEC | {"seed": 2**63})
    with calling_as("spectrometer", "default"):
        experiment.step({"x": 0.5, "z": 1})
    experiment.void(1, "lamp off")
    told, asked, voided = events = experiment.history()
    assert experiment.status().creator == "Dana"
    assert [event.actor for event in events] == ["spectrometer", "spectrometer", "local"]
    assert experiment.create_time <= told.time == asked.time <= voided.time
    assert "lamp off" in voided.description
    assert (told.seed, asked.seed) == (None, 2**63)
    assert asked.version.startswith(f"nextpoint {version('nextpoint')}, jax {version('jax')}")
    assert voided.hash == experiment.verify().head


def test_the_hashes_are_those_that_the_manual_describes(lab):
    def digest(value):
        text = json.dumps(value, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def sealed(value, kept):
        if isinstance(value, list):
            return [sealed(item, kept) for item in value]
        if not isinstance(value, dict) or "$salt" not in value:
            return value
        inner = {key: sealed(item, ("id", "point")) for key, item in value.items()}
        return {key: value[key] for key in kept if key in value} | {"$seal": digest(inner)}

    experiment, previous = lab.create(TRIAL), ""
    experiment.tell([{"subject": "Zoë", "WT": 1e-7}, {"subject": "Bo", "WT": 80}])
    experiment.void_record(2, "wrong scales")
    experiment.purge_subject("Bo", "consent withdrawn")
    for entry in lines_of(experiment.export())[1:-1]:
        about = [entry[key] for key in ("revision", "time", "actor", "version")]
        previous = digest([previous, *about, sealed(entry["events"], ["kind"])])
        assert previous == entry["hash"]
    assert previous == experiment.verify().head


TAMPERINGS = {
    "UPDATE changes SET events = {edited} WHERE revision = 2": "revision 2 does not match",
    "UPDATE changes SET actor = 'Dana' WHERE revision = 1": "revision 1 does not match",
    "UPDATE changes SET created = created - 0.001 WHERE revision = 3": "revision 3 does not match",
    "UPDATE changes SET version = '' WHERE revision = 2": "revision 2 does not match",
    "UPDATE changes SET events = '[7]' WHERE revision = 2": "revision 2 does not match",
    "DELETE FROM changes WHERE revision = 2": "revision 2 is missing",
    "DELETE FROM changes WHERE revision = 3": "cut short or rewritten",
    "UPDATE experiments SET spec = replace(spec, 'matern32', 'matern52')": "revision 0 does not",
    "UPDATE experiments SET spec = 'torn'": "is not JSON",
    "UPDATE experiments SET name = 'other'": "its name or its state",
    "UPDATE experiments SET state = 'archived'": "its name or its state",
}


def test_whatever_is_changed_behind_the_servers_back_is_found(database_url):
    edited = "replace(CAST(events AS TEXT), '2.25', '2.26')"
    edited = edited if database_url.startswith("sqlite") else f"CAST({edited} AS json)"
    with embed(database_url) as client:
        for statement, fault in TAMPERINGS.items():
            experiment = client.create(SPEC)
            for z in (1.25, 2.25, 3.25):
                experiment.tell({"x": 0.5, "z": z})
            assert (noted := experiment.verify())
            own = " AND experiment_id = :id" if "changes" in statement else " WHERE id = :id"
            assert execute(database_url, statement.format(edited=edited) + own, id=experiment.id)
            assert fault in experiment.verify(noted.head[:16]).fault, statement
        with pytest.raises(InvalidInput, match="16 digits"):
            experiment.verify("ab")


def test_a_deletion_dressed_as_a_purge_is_found(lab):
    experiment = lab.create(TRIAL)
    experiment.tell([{"subject": "Ann", "WT": 60}, {"subject": "Bo", "WT": 80}])
    whole = lines_of(experiment.export())[2]["events"][0]
    experiment.purge_subject("Ann", "consent withdrawn")

    def take_bo(revisions):
        revisions[1][0]["records"][1] = sealed_part(whole["records"][1])

    def take_the_event(revisions):
        revisions[1][0] = sealed_event(whole)

    def put_ann_back(revisions):
        revisions[1][0] = whole

    for change in (take_bo, take_the_event, put_ann_back):
        content = forged(experiment.export(), change)
        assert lines_of(content)[-1] == {"end": experiment.verify().head}
        with pytest.raises(InvalidInput, match=r"revision 1 has (lost data|data that were purged)"):
            lab.import_(content)


def test_any_past_posterior_is_the_one_that_was_seen_then(client):
    experiment = client.create(line())
    seen = [experiment.posterior()]
    for change in (
        lambda: experiment.step([{"x": 1, "y": 2}, {"x": 4, "y": 5}]),
        lambda: experiment.tell({"x": 9, "y": 19}),
        lambda: experiment.correct(3, {"y": 9.1}, "mistyped"),
        lambda: experiment.void(1, "wrong vial"),
    ):
        change()
        seen.append(experiment.posterior())
    assert [experiment.posterior(revision=n) for n in range(5)] == seen
    mean, covariance = line_posterior([1, 4, 9], [2, 5, 19])
    assert_moments(seen[2].parameters["b"], mean[1], covariance[1, 1] ** 0.5)
    assert experiment.posterior() == seen[-1]
    with pytest.raises(NotFound, match="the latest is 4"):
        experiment.posterior(revision=5)


def test_an_archived_experiment_is_read_but_neither_changed_nor_listed(database_url):
    with embed(database_url) as client, embed(database_url) as replica:
        experiment = client.create(SPEC)
        stage, there = experiment.ask(request_id="before"), replica.get(experiment.id)
        for _ in range(2):
            experiment.archive("study closed")
        with pytest.raises(Conflict, match="archived"):
            there.tell({"x": 0.5, "z": 1})
        assert there.ask(request_id="before") == stage
        assert (there.pending(), there.status().state) == (stage.points, "archived")
        assert (replica.list(), len(replica.list(include_archived=True))) == ([], 1)
        assert client.import_(there.export()).status().state == "archived"
        there.reopen()
        assert experiment.tell({"x": 0.5, "z": 1}).observations == [1]
        assert [event.kind for event in there.history()] == [
            "asked",
            "archived",
            "reopened",
            "told",
        ]
        assert there.verify()


@pytest.mark.parametrize("is_cached", [True, False])
def test_another_projects_experiment_does_not_exist(lab, is_cached):
    experiment = lab.create(SPEC, request_id="study")
    service, tried = lab._transport._service, 0
    if not is_cached:
        service.keeper.shelf.forget(experiment.id)
    with calling_as("visitor", "ward"):
        for request_type, method in METHODS.items():
            if "experiment_id" in request_type.DESCRIPTOR.fields_by_name:
                handle, request = service.handlers[request_type], request_type()
                request.experiment_id, tried = experiment.id, tried + 1
                with pytest.raises(NotFound, match=f"^there is no experiment '{experiment.id}'$"):
                    next(handle(request)) if method.is_stream else handle(request)
        own = lab.create(SPEC | {"name": "own"}, request_id="study")
        assert [each.id for each in lab.list(include_archived=True)] == [own.id]
    assert tried > 25
    assert bool(service.keeper.shelf.get(experiment.id)) == is_cached


def test_text_that_postgresql_cannot_hold_is_refused_or_kept_whole(database_url):
    with embed(database_url) as client:
        with pytest.raises(InvalidInput, match="null character"):
            client.create(SPEC | {"name": "a\0b"})
        with pytest.raises(NotFound):
            client.get("a\0b")
        experiment = client.create(SPEC | {"name": "'; -- 🧪"})
        experiment.fail(experiment.ask().points, "a\0b")
        assert "a\0b" in experiment.history()[-1].description
        assert (client.list()[0].name, experiment.verify().fault) == ("'; -- 🧪", "")


def test_the_client_joins_the_pages_of_every_list(lab, monkeypatch, tmp_path):
    def everything():
        experiment.write_nonmem(path := tmp_path / f"{len([*tmp_path.iterdir()])}.csv")
        lists = "points", "pending", "observations", "doses", "records", "history", "export"
        ids = [each.id for each in lab.list()]
        return [ids, path.read_text(), *(getattr(experiment, name)() for name in lists)]

    experiment = lab.create(patient(design={"budget": 5}))
    for time in range(1, 7):
        experiment.tell({"TIME": time, "DV": 9}, doses=[{"time": 50 + time, "amount": 1}])
        lab.create(SPEC)
    experiment.void(3, "clotted")
    experiment.ask(count=5)
    expected = everything()
    assert min(map(len, expected)) >= 5
    for size in (1, 2, 5):
        monkeypatch.setattr(client_pages, "_PAGE_SIZE", size)
        assert everything() == expected
    monkeypatch.setattr(pages, "_PAGE_BYTES", 1)
    assert everything() == expected


def test_the_pages_of_a_list_show_one_revision(lab):
    experiment = lab.create(SPEC)
    experiment.tell([{"x": 0.5, "z": z} for z in range(1003)])
    request = service_pb2.ListObservationsRequest(experiment_id=experiment.id)
    first = lab._transport.call(request)
    experiment.void(1, "lamp off")
    request.page_token = first.next_page_token
    second = lab._transport.call(request)
    assert (len(first.observations), second.next_page_token) == (pages.USUAL_PAGE, "")
    assert [each.id for each in second.observations] == [1001, 1002, 1003]
    for request.page_token in ("x", "1:-1", "1:" + "9" * 99):
        with pytest.raises(InvalidInput, match="page_token"):
            lab._transport.call(request)

"""Export and import."""

import gzip
import json
import math

import pytest

from nextpoint.embedded import embed
from nextpoint_client import InvalidInput, LimitExceeded
from nextpoint_client.export_files import MAX_EXPORT_BYTES
from tests.audit.cases import calling_as, forged, lines_of, setting
from tests.faults.load import SPEC
from tests.loop import decay, single


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with embed(tmp_path_factory.mktemp("lab") / "lab.db") as client:
        yield client


def everything(experiment):
    return (
        experiment.history(),
        experiment.points(),
        experiment.observations(include_voided=True),
        experiment.records(include_voided=True),
        experiment.doses(),
        experiment.posterior(),
    )


@pytest.fixture(scope="module")
def study(lab):
    experiment = lab.create(decay(budget=8, batch=3) | {"name": "decay", "seed": 5})
    first, second, third = experiment.ask().points
    experiment.tell([{**first, "y": 9.7}, {"t": 3, "y": "<9"}, {"t": 240, "y": 6}])
    experiment.correct(3, {"t": 2.4}, "mistyped")
    experiment.fail(second, "clotted")
    experiment.void(2, "wrong vial")
    experiment.narrow("t", max=20)
    assert experiment.pending() == [third]
    return experiment


def test_an_empty_database_gets_the_same_history_and_the_same_next_stage(
    client, study, database_url, tmp_path
):
    original = client.import_(study.export())
    original.export(path := tmp_path / "study.jsonl")
    assert path.stat().st_mode & 0o077 == 0
    with embed(database_url) as empty:
        with calling_as("Dana", "default"):
            copy = empty.import_(path, request_id="once")
            assert empty.import_(path, request_id="once").id == copy.id
        assert (copy.id, copy.name) == (original.id, "decay")
        assert copy.export() == path.read_bytes()
        assert everything(copy) == everything(original) == everything(study)
        assert (stage := copy.ask()) == original.ask()
        assert len(stage.points) == 3
        assert copy.verify(study.verify().head).origin.startswith("imported by Dana")
        assert empty.import_(path).id != copy.id
    with pytest.raises(InvalidInput, match="File exists"):
        original.export(path)


@pytest.mark.parametrize(
    "resave",
    [
        gzip.compress,
        lambda content: content.decode().encode("utf-16"),
        lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n\r\n"),
        lambda content: "\n".join(
            json.dumps(x, sort_keys=True) for x in lines_of(content)
        ).encode(),
    ],
)
def test_a_file_that_was_saved_again_is_the_same(lab, study, resave):
    assert lab.import_(resave(study.export())).history() == study.history()


def without_line(number):
    return lambda content: b"".join(
        line for n, line in enumerate(content.splitlines(True), 1) if n != number
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"t,y\n1,2\n", "not a file that `nextpoint export` wrote"),
        (lambda _: b"", "not a file"),
        (lambda c: c.replace(b'version":1', b'version":2', 1), "only version 1"),
        (lambda c: c[:-200], "line 8: it is not a whole line"),
        (lambda c: gzip.compress(c)[:-20], "damaged or cut short"),
        (without_line(9), "no last line"),
        (without_line(8), "some are missing"),
        (without_line(4), "revision 2 is missing"),
        (lambda c: c + c, "line 10: it comes after"),
        (lambda c: c.replace(b":9.7", b":9.8"), "revision 2 does not match its hash"),
        (lambda c: c.replace(b":9.7", b":NaN"), "revision 2 does not match its hash"),
        (lambda c: c.replace(b'{"y":9.7', b'{"y":1,"y":9.7'), "a key twice"),
        (lambda c: c.replace(b"+00:00", b"", 1), "line 2: time"),
        (lambda c: c.replace(b'"events":[', b'"events":' + b"[" * 99999, 1), "line 2"),
    ],
)
def test_a_damaged_file_is_refused(lab, study, damage, message):
    before = len(lab.list())
    with pytest.raises(InvalidInput, match=message):
        lab.import_(damage(study.export()))
    assert len(lab.list()) == before


READING = 2, 0, "readings", 0


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ((0, 0, "spec", "\ud800"), 1, "not valid Unicode"),
        ((0, 0, "spec", "seed"), "-1", "spec"),
        ((0, 0, "spec", "responses", 0, "name"), "t", "already used in inputs"),
        ((1, 0, "points", 0, "inputs", "t"), 99.0, "point 1: t is out of its range"),
        ((1, 0, "points", 1, "id"), 1, "numbered in turn from 1"),
        ((1, 0, "points", 0, "sensor"), 1, "no such sensor"),
        ((1, 0, "cohort"), [["1"]], "its cohort"),
        ((*READING, "responses", "y"), "9.7", "expected a finite number"),
        ((*READING, "responses", "y"), 10**400, "expected a finite number"),
        ((*READING, "responses"), {}, "no column for the response"),
        ((*READING, "responses", "z"), 1.0, "`tell` would not store it"),
        ((*READING, "relations", "y"), "~", "not a number"),
        ((*READING, "inputs"), {}, "inputs are not those of the model"),
        ((*READING, "point"), 9, "there is no point 9"),
        ((*READING, "subject"), "Ann", "`tell` would not store it"),
        ((*READING, "colour"), "red", "'colour' is unknown"),
        ((2, 0, "readings", 1, "point"), 1, "settles point 1 already"),
        ((2, 0, "$salt"), "", "no salt"),
        ((2, 0, "kind"), "guessed", "kind: expected one of"),
        ((3, 0, "reason"), "", "give a reason"),
        ((3, 0, "reason"), "\ud800", "not valid Unicode"),
        ((4, 0, "points"), [1], "point 1 is measured"),
        ((5, 0, "observation"), 3, "voided or corrected already"),
        ((6, 0, "max"), 99.0, "must stay within"),
    ],
)
def test_sound_hashes_excuse_nothing_that_a_request_would_be_refused_for(
    lab, study, path, value, message
):
    with pytest.raises(InvalidInput, match=message):
        lab.import_(forged(study.export(), setting(path, value)))


def test_a_reading_that_the_model_calls_impossible_is_refused(lab):
    spec = single("lognormal(0, 1)", "poisson(theta * x)", inputs={"x": {"min": 0, "max": 1}})
    (experiment := lab.create(spec)).tell({"x": 1, "y": 2})
    change = setting((1, 0, "readings", 0, "responses", "y"), -1.0)
    with pytest.raises(InvalidInput, match="calls y = -1 impossible"):
        lab.import_(forged(experiment.export(), change))


def test_a_small_file_that_unpacks_past_the_limit_is_refused(lab):
    piece = gzip.compress(b" " * 2**20)
    with pytest.raises(LimitExceeded, match="128 MiB"):
        lab.import_(piece * math.ceil(MAX_EXPORT_BYTES / 2**20 + 1))


def test_a_field_with_no_changes_travels(lab):
    experiment = lab.create(SPEC)
    assert lab.import_(experiment.export()).ask() == experiment.ask()

"""Each limit in docs/limits.md, just passed, on a server whose memory and time are capped."""

import gzip
import re
import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from nextpoint.experiments.draft import Draft
from nextpoint.experiments.stages import outlooks
from nextpoint.history.asking import read_ask
from nextpoint.history.ledger import Ledger
from nextpoint_client import connect
from nextpoint_client.errors import LimitExceeded
from nextpoint_client.spec_file import load_spec
from nextpoint_client.v1 import service_pb2 as api
from nextpoint_client.v1.records_pb2 import ImportExperimentRequest
from nextpoint_client.v1.spec_pb2 import Cell, Numbers, Row
from nextpoint_client.v1.views_pb2 import GetDrawsRequest, ReadTableRequest, Upload
from tests.loop import decay, line
from tests.pk.loop_cases import LONDON, Chart, cohort, patient
from tests.servers import ServerProcess
from tests.work.cases import plot, slow
from tests.work.large_files import far_corner, padded_workbook

MOST_CPU_SECONDS = 5
MOST_NEW_BYTES = 1 << 30
PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
ROW = {"x": 0, "y": 0, "z": 0}
DOSE = {"time": 1, "amount": 1, "into": "central"}


@contextmanager
def capped_server(folder, *arguments):
    """Runs a call that must be refused, and returns the refusal's words."""
    server = ServerProcess(folder / "lab.db", arguments=arguments)
    with server, connect(server.address, retry_seconds=0) as client:
        client.create(plot())
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + MOST_NEW_BYTES,) * 2)

        def refusal(call):
            before = sum(process.cpu_times()[:2])
            with pytest.raises(LimitExceeded) as refused:
                call(client)
            assert sum(process.cpu_times()[:2]) - before < MOST_CPU_SECONDS
            return str(refused.value)

        yield refusal
        assert client.create(plot()).status().revision == 0


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with capped_server(tmp_path_factory.mktemp("capped")) as refusal:
        yield refusal


def named(count, value):
    return {f"n{index}": value for index in range(count)}


def creating(spec, **keys):
    return lambda client: client.create(spec | keys)


def growing(spec, grow):
    """A message that no file of the allowed size could give."""

    def call(client):
        grow(message := load_spec(spec))
        client.create(message)

    return call


def on(spec, call):
    return lambda client: call(client.create(spec))


def text(content):
    return lambda client: client._transport.call(api.CreateExperimentRequest(text=content))


def field(**keys):
    return creating(plot(), field=plot()["field"] | keys)


def ring(spec):
    spec.region.add().rings.append(Numbers(values=range(400_002)))


def many_candidates(spec):
    for name in "xy":
        spec.candidate_columns.add(name=name, values=[0.0] * 1_000_001)


def bomb(client):
    content = gzip.compress(b" " * (129 << 20), compresslevel=1)
    client._transport.call(ImportExperimentRequest(content=content))


def uploading(make):
    return lambda c: c._transport.call(ReadTableRequest(file=Upload(name="a", content=make())))


def huge_candidates():
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(1 << 31)
        load_spec(plot() | {"candidates": file.name})


def aliases():
    return "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


SERVED = {
    "text": ("1 MiB", text("#" * (2**20 + 1))),
    "nesting": ("20 levels", text("a: " + "[" * 22)),
    "aliases": ("50,000", text(aliases())),
    "length": ("10,000", creating(line(), define={"d": "1" * 10_001})),
    "depth": ("150", creating(line(), define={"d": "(" * 151 + "x" + ")" * 151})),
    "depth of definitions": (
        "150",
        creating(line(), define={"n0": "x"} | {f"n{n + 1}": f"n{n} + 1" for n in range(80)}),
    ),
    "terms": ("5,000", creating(line(), define=named(500, f"max({'x,' * 4990}x)"))),
    "inputs": ("20", creating(line(), inputs=named(21, {"min": 0, "max": 1}))),
    "covariates": ("100", creating(line(), covariates=named(101, 0))),
    "parameters": ("100", creating(line(), parameters=named(101, "normal(0, 1)"))),
    "definitions": ("500", creating(line(), define=named(501, "x"))),
    "responses": ("20", creating(line(), responses=named(21, "normal(a, 1)"))),
    "states": ("20", creating(decay(), odes=named(21, {"rate": "-k"}))),
    "exposures": (
        "20",
        creating(
            patient(), define={"c": "central"} | {f"e{n}": f"auc(c, {n}, 30)" for n in range(21)}
        ),
    ),
    "individual": ("20", creating(cohort(), individual=named(21, "normal(typical, 1)"))),
    "grid": ("1,000,000", creating(line({"min": 0, "max": 1, "grid": 1_000_001}))),
    "step": ("1,000,000", creating(line({"min": 0, "max": 1, "step": 1e-200}))),
    "candidates": ("1,000,000", growing(plot(), many_candidates)),
    "table": ("100,000", growing(plot(), lambda s: s.candidates.extend([Row()] * 100_001))),
    "existing": ("2,000", creating(plot(), existing=[{"x": 0, "y": 0}] * 2001)),
    "corners": ("200,000", growing(plot(), ring)),
    "over": ("4,096", creating(line(criterion="mean_variance", over=[{"x": 0}] * 4097))),
    "regressors": ("100", field(trend=[f"x^{n}" for n in range(101)])),
    "rank": ("2,048", field(rank=2049)),
    "matrix": (
        "4,096",
        growing(
            {"inputs": {"site": {}}, "field": {"response": "z"}},
            lambda spec: spec.field.covariance.extend([Numbers()] * 4097),
        ),
    ),
    "batch": ("1,000", creating(line(batch=1001))),
    "budget": ("1,000", creating(decay(budget=1001))),
    "subjects": ("1,000", creating(cohort(subjects=1001))),
    "groups": ("20", creating(cohort(groups=[1] * 21))),
    "planned doses": ("1,000", creating(patient(), doses=[DOSE | {"every": 1, "count": 1001}])),
    "calendar": ("3,660", creating(patient(LONDON | {"max": 24 * 3661, "hours": "08:00-17:00"}))),
    "hours": ("50", creating(patient(LONDON | {"hours": ["08:00-17:00"] * 51}))),
    "name": ("200", creating(plot(), name="n" * 201)),
    "time limit": ("3,600", creating(plot(time_limit=3601))),
    "count": ("1,000", on(plot(), lambda e: e.ask(1001))),
    "rows": ("100,000", on(plot(), lambda e: e.tell([ROW] * 100_001))),
    "predictions": ("10,000", on(plot(), lambda e: e.predict([ROW] * 10_001))),
    "map": ("1,000,000", on(plot(), lambda e: e.map(1001))),
    "sensors": ("1,000", on(plot(), lambda e: e.removals(sensors=[{"x": 0, "y": 0}] * 1001))),
    "draws": ("100,000", on(plot(), lambda e: e._call(GetDrawsRequest, count=100_001))),
    "exact": (
        "12,000",
        on(
            plot() | {"field": plot()["field"] | {"basis": "exact"}},
            lambda e: e.tell([ROW | {"x": n / 12_000} for n in range(12_001)]),
        ),
    ),
    "request id": ("200", on(plot(), lambda e: e.start_ask(request_id="r" * 201))),
    "reason": ("2,000", on(plot(), lambda e: e.narrow("x", 0, 1, "r" * 2001))),
    "import": ("128 MiB", bomb),
    "file": ("32 MiB", uploading(lambda: b"1\n" * (2**24 + 1))),
    "sheet": ("10,000,000", uploading(far_corner)),
    "workbook": ("256 MiB", uploading(lambda: padded_workbook(256))),
    "map's numbers": (
        "8,000,000",
        on(plot() | {"inputs": named(19, {"min": 0, "max": 1})}, lambda e: e.map(2)),
    ),
    "drawn numbers": (
        "7,000,000",
        on(
            line() | {"define": {f"n{n}": f"a + {n}" for n in range(500)}},
            lambda e: e._call(GetDrawsRequest, count=100_000),
        ),
    ),
}


def states(figure, refusal):
    return re.search(rf"(?<![\d,]){figure}(?![\d,]\d)", refusal)


@pytest.mark.parametrize(("figure", "call"), SERVED.values(), ids=SERVED)
def test_past_a_limit_comes_a_quick_refusal(capped, figure, call):
    assert states(figure, capped(call))
    assert states(figure, PAGE)


def test_searches_and_updates_are_held_to_the_compute_limit(tmp_path):
    search, made = slow(100_000), []
    del search["design"]["time_limit"]
    rows = [{"x": n % 97 / 97, "y": n % 89 / 89, "z": n % 7} for n in range(11_000)]

    def update(client):
        made.append(client.create(plot() | {"field": {"response": "z", "basis": "exact"}}))
        made[0].tell(rows)

    with capped_server(tmp_path, "--compute-limit", 1) as refusal:
        assert "compute for 1 s" in refusal(on(search, lambda e: e.ask()))
        assert "compute for 1 s" in refusal(update)
        assert made[0].status().revision == 0


def telling(spec, rows=(), doses=()):
    return lambda: Chart(spec).tell(rows, doses)


def asking(spec, **options):
    return lambda: read_ask(Chart(spec).history, api.AskOptions(**options))


def fitting(spec, rows):
    def call():
        (chart := Chart(spec)).tell(rows)
        Draft(chart.history).situation()

    return call


LEVELS = [{"subject": f"s{n}", "TIME": 1, "DV": 1} for n in range(2001)]
WEIGHTS = [{"TIME": n / 100, "DV": 1, "WT": 60 + n % 2} for n in range(1003)]
# A server compiles such a model before it answers, so these are tried without one.
UNSERVED = {
    "told doses": ("1,000", telling(patient(), doses=[DOSE] * 1001)),
    "ADDL": ("1,000", telling(patient(), "ID,TIME,AMT,II,ADDL\n1,0,1,1,1e15")),
    "changes": ("1,000", fitting(patient(), WEIGHTS)),
    "named subjects": ("1,000", asking(cohort(), subjects=[f"s{n}" for n in range(1001)])),
    "stage": ("20,000", asking(cohort(subjects=1000), count=21)),
    "deadlines": (
        "32",
        lambda: outlooks(
            Draft(Chart(decay(budget=2)).history), api.AskOptions(), [Cell(number=9)] * 33
        ),
    ),
    "records": ("100,000", lambda: Ledger(Chart(patient()).history).add({"id": 100_001})),
    "file of candidates": ("128 MiB", huge_candidates),
    "subjects read": ("2,000", fitting(cohort(), LEVELS)),
}


@pytest.mark.parametrize(("figure", "call"), UNSERVED.values(), ids=UNSERVED)
def test_past_a_subjects_limit_comes_a_quick_refusal(figure, call):
    process = psutil.Process()
    usual, before = resource.getrlimit(resource.RLIMIT_DATA), time.thread_time()
    resource.setrlimit(
        resource.RLIMIT_DATA, (process.memory_info().data + MOST_NEW_BYTES, usual[1])
    )
    try:
        with pytest.raises(LimitExceeded) as refused:
            call()
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, usual)
    assert time.thread_time() - before < MOST_CPU_SECONDS
    assert states(figure, str(refused.value))
    assert states(figure, PAGE)

"""What is timed, as each interface does it. Every way fails if it gets less than it asked for."""

import json
from collections.abc import Callable
from typing import NamedTuple

from nextpoint_client.tables import read_rows
from nextpoint_client.v1.views_pb2 import GetDrawsRequest, ReadTableRequest, Upload


class Action(NamedTuple):
    # Takes a client, the scene and a file to write; returns how many it got. For gRPC and HTTP.
    call: Callable | None = None
    # The arguments, and the number that it got, from its output and the file that it wrote.
    command: str = ""
    printed: Callable = lambda output, out: None
    # Takes the page and the scene, and waits for the outcome to show.
    page: Callable | None = None
    # Where the page is before the clock starts.
    start: str = "#/{id}"
    ending: str = ""

    @property
    def interfaces(self):
        offered = {"grpc": self.call, "http": self.call, "cli": self.command, "page": self.page}
        return [name for name, way in offered.items() if way]


def _listed(key):
    return lambda output, out: len(json.loads(output)[key])


def _lines(output, out):
    return len(output.splitlines()) - 1


def _rows_written(output, out):
    return len(read_rows(out))


def _press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def _shows(page, selector, text=""):
    """Looks at every frame, where playwright's own waits would back off to half a second."""
    found = (
        "([s, text]) => [...document.querySelectorAll(s)].some(e => e.textContent.includes(text))"
    )
    page.wait_for_function(found, arg=[selector, text])


def settled(page):
    _shows(page, "main:has(.panel):not(:has(.panel[aria-busy=true])), .create")
    assert not page.locator(".error:visible").count()


def _ask_on_page(page, scene):
    _press(page, "Ask for points")
    _shows(page, ".measure .notice", f"{scene.count:,} new point")


def _upload(page, scene):
    page.get_by_label("Results file").set_input_files(scene.file)
    _shows(page, "dialog h2", " row")


def _tell_on_page(page, scene):
    _upload(page, scene)
    _press(page, "Tell these results")
    _shows(page, ".measure .notice", f"Stored {scene.count:,} result")


def _type_result(page, scene):
    """Until the plots have it too."""
    revision = int(page.locator(".plots").get_attribute("data-revision"))
    page.get_by_label("y of point 1").fill("5")
    page.keyboard.press("Enter")
    _shows(page, f".plots[data-revision='{revision + 1}']")


def _open(tab):
    def visit(page, scene):
        page.goto(f"{page.url.partition('#')[0]}?#/{scene.id}/{tab}")
        _shows(page, ".facts", f"{scene.count} result")
        settled(page)

    return visit


def _save_report(page, scene):
    with page.expect_download() as download:
        _press(page, "Save report")
    assert _results_in(download.value.path()) == scene.count


def _results_in(report):
    return int(report.read_text().partition(" result")[0].rpartition(" ")[2])


def _create_on_page(page, scene):
    page.get_by_label("Files").set_input_files([scene.file, scene.named])
    _shows(page, ".facts", "0 results")


def _report(client, scene, out):
    client.get(scene.id).write_report(out)
    return _results_in(out)


def _plots(client, scene, out):
    assert all(plot.title for plot in client.get(scene.id).plots(["fit", "utility", "progress"]))


def _write_table(client, scene, out):
    client.get(scene.id).write_table("observations", out)


def _read(client, scene, out):
    upload = Upload(name=scene.file.name, content=scene.file.read_bytes())
    return len(client._transport.call(ReadTableRequest(file=upload)).rows)


def _draws(client, scene, out):
    reply = client._transport.call(GetDrawsRequest(experiment_id=scene.id, count=scene.count))
    return len(reply.posterior[0].values)


def _map(client, scene, out):
    return len(client.get(scene.id).map(round(scene.count**0.5)).mean)


def _create(client, scene, out):
    assert client.create(scene.file).id


def _table(ending):
    return Action(_write_table, "table {id} observations {out}", _rows_written, ending=ending)


ASK = Action(
    lambda client, scene, out: len(client.get(scene.id).ask().points),
    "ask {id} --json",
    _listed("points"),
    _ask_on_page,
)
TELL = Action(
    lambda client, scene, out: len(client.get(scene.id).tell(scene.file).observations),
    "tell {id} {file} --json",
    _listed("observations"),
    _tell_on_page,
)
POSTERIOR = Action(
    lambda client, scene, out: client.get(scene.id).posterior().observation_count,
    "show {id} --json",
    lambda output, out: json.loads(output)["observation_count"],
    _open("estimates"),
    start="#/new",
)
PREDICT = Action(
    lambda client, scene, out: len(client.get(scene.id).predict(scene.file)),
    "predict {id} {file}",
    lambda output, out: sum(line[:9].strip()[:1].isdigit() for line in output.splitlines()),
)
MAP = Action(_map, "map {id} --grid {side} --out {out}", _rows_written, ending=".csv")
PLOTS = Action(_plots, "show {id}", page=_open("overview"), start="#/new")
SUBJECTS = Action(page=_open("subjects"), start="#/new")
ENTRY = Action(page=_type_result)
REPORT = Action(
    _report,
    "report {id} --out {out}",
    lambda output, out: _results_in(out),
    _save_report,
    start="#/{id}/model",
    ending=".html",
)
DRAWS = Action(_draws)
OBSERVATIONS = Action(
    lambda client, scene, out: len(client.get(scene.id).observations()),
    "observations {id}",
    _lines,
    _open("results"),
    start="#/new",
)
HISTORY = Action(
    lambda client, scene, out: sum(e.kind == "told" for e in client.get(scene.id).history()),
    "history {id}",
    lambda output, out: output.count(" told "),
    _open("history"),
    start="#/new",
)
WRITE_CSV, WRITE_WORKBOOK = _table(".csv"), _table(".xlsx")
WRITE_NONMEM = Action(
    lambda client, scene, out: client.get(scene.id).write_nonmem(out),
    "nonmem {id} {out}",
    ending=".csv",
)
EXPORT = Action(
    lambda client, scene, out: client.get(scene.id).export().count(b'"told"'),
    "export {id}",
    lambda output, out: output.count('"told"'),
)
IMPORT = Action(
    lambda client, scene, out: client.import_(scene.file).status().observation_count,
    "import {file}",
)
READ = Action(_read, page=_upload)
CREATE = Action(_create, "create {file}", page=_create_on_page, start="#/new")
SIMULATE = Action(
    command="simulate {file} --runs {count} --json",
    printed=lambda output, out: json.loads(output)["runs"],
)

"""The page and the report in real Chromium, against real servers."""

import json
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from nextpoint.store.database import open_database
from nextpoint.store.tokens import Tokens
from nextpoint_client import connect
from tests.conftest import give_up
from tests.databases import free_port
from tests.page.browser import (
    TABLET,
    chromium,
    figure,
    launched,
    open_tab,
    press,
    settle,
    tab_to,
    visiting,
)
from tests.page.cases import cohort, concentration
from tests.servers import ServerProcess

MARKUP = "</title><img src=x onerror=\"document.title='hit'\"><b>&amp;</b>"
POND = """
name: pond
inputs: {x: {unit: m}, y: {unit: m}}
candidates: sites.csv
field: {response: depth, kernel: matern52, length: 30, sd: 2, noise_sd: 0.1}
design: {batch: 3, criterion: mean_variance}
"""


# Playwright keeps an event loop running, which tests in other modules must not find.
@pytest.fixture(scope="module")
def browser():
    if not chromium():
        give_up("Chromium is not on PATH")
    with launched("--host-resolver-rules=MAP rebound.test 127.0.0.1") as running:
        yield running


def upload(name, text):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": text.encode()}


def opened(page, instrument):
    expect(page.locator(".status")).to_have_text("Live")
    return instrument.get(page.url.split("/")[4])


def test_a_pk_study_by_keyboard(browser, page_server, instrument, tmp_path):
    with visiting(browser, page_server.page) as page:
        expect(page.get_by_role("heading", name="Experiments")).to_be_focused()
        tab_to(page, "New experiment")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Experiment file")).to_have_value(re.compile("name: pk-staged"))
        tab_to(page, "Create")
        page.keyboard.press("Enter")
        experiment, facts = opened(page, instrument), page.locator(".facts")
        tab_to(page, "Ask for points")
        page.keyboard.press("Enter")
        expect(page.get_by_label("conc of point 1")).to_be_focused()
        first, second, third = experiment.pending()
        expect(figure(page, "Why point 1 is there").locator(".next polygon title")).to_be_attached()

        # A result told over gRPC appears, and leaves what is being typed as it is.
        page.keyboard.type("99")
        experiment.tell([{**third, "conc": concentration(third["t"])}])
        expect(facts).to_contain_text("1 result · 2 pending")
        dots = figure(page, "conc against t").locator(".observed circle title")
        expect(dots).to_have_count(1)
        expect(page.get_by_label("conc of point 3")).to_have_count(0)
        expect(page.get_by_label("conc of point 1")).to_be_focused()

        # A refusal keeps it too.
        page.keyboard.press("ArrowDown")
        page.keyboard.type("seven")
        page.keyboard.press("Enter")
        expect(page.locator(".measure .error")).to_contain_text("seven")
        page.get_by_label("conc of point 2").fill("<20")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Stored 2 results.")).to_be_visible()
        expect(page.get_by_text("surprising")).to_be_visible()
        told = {each.point: (each["t"], each["conc"]) for each in experiment.observations()}
        assert told[1] == (first["t"], 99)
        assert told[2] == (second["t"], "<20.0")

        open_tab(page, "Results")
        tab_to(page, "Void observation 2")
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_be_visible()
        page.keyboard.type("a slip of the finger")
        page.keyboard.press("Enter")
        expect(page.locator("tr.voided")).to_contain_text("void: a slip of the finger")
        assert [each.point for each in experiment.observations()] == [3, 2]

        open_tab(page, "Overview")
        for results in range(5, 15, 3):
            press(page, "Ask for points")
            expect(facts).to_contain_text("3 pending")
            lines = [f"{p['t']};{concentration(p['t']):.4f}" for p in experiment.pending()]
            text = "\ufeffAssay run\n\nT;Conc\n" + "\n".join(lines).replace(".", ",")
            page.get_by_label("Results file").set_input_files(upload("assay.csv", text))
            press(page, "Tell these results")
            expect(facts).to_contain_text(f"{results} results · 0 pending")
        press(page, "Ask for points")
        expect(facts).to_contain_text("1 pending")
        (last,) = experiment.pending()
        page.get_by_label("conc of point 16").fill(str(concentration(last["t"])))
        press(page, "Tell results")
        expect(facts).to_contain_text("15 results")
        press(page, "Ask for points")
        expect(page.get_by_text("The experiment is done")).to_be_visible()
        expect(dots).to_have_count(14)
        expect(figure(page, "Uncertainty").locator(".line1 circle")).to_have_count(9)
        figure(page, "conc against t").locator("svg").hover()
        expect(figure(page, "conc against t").locator("output")).to_contain_text("median")

        open_tab(page, "Estimates")
        shown = page.locator(".estimates tr", has_text="ke").locator("td").nth(1).inner_text()
        assert float(shown) == pytest.approx(experiment.posterior().parameters["ke"].mean, 1e-3)
        expect(figure(page, "ke").locator(".line.prior, .line.posterior")).to_have_count(2)
        with page.expect_download() as saving:
            press(page, "Save report")
        saving.value.save_as(tmp_path / "report.html")
    with visiting(browser, (tmp_path / "report.html").as_uri()) as report:
        expect(report.locator("svg")).to_have_count(5)
        expect(report.locator("#history")).to_contain_text("a slip of the finger")
        expect(report.locator("#model")).to_contain_text("lognormal(log(20), sqrt(0.05))")
        expect(report.locator("#diagnostics")).to_contain_text("effective draws")


def test_a_field_study_on_a_tablet(browser, page_server, instrument):
    sites = "x,y\n" + "".join(f"{x},{y}\n" for x in range(0, 100, 10) for y in range(0, 80, 10))
    with visiting(browser, f"{page_server.page}#/new", TABLET) as page:
        page.get_by_label("Files").set_input_files(upload("pond.yaml", POND))
        expect(page.locator(".error")).to_contain_text("choose the file sites.csv too")
        files = [upload("sites.csv", sites), upload("pond.yaml", POND)]
        page.get_by_label("Files").set_input_files(files)
        experiment, facts = opened(page, instrument), page.locator(".facts")

        def tap(name):
            page.get_by_role("button", name=name, exact=True).tap()

        tap("Ask for points")
        page.get_by_label("depth of point 1").fill("3.5")
        page.get_by_label("x of point 1").fill("41.5")
        tap("Skip point 2")
        page.get_by_role("combobox").select_option("POINT_STATE_UNREACHABLE")
        tap("Skip")
        expect(facts).to_contain_text("2 pending")
        tap("Add a result")
        for name, value in ("x", "5"), ("y", "5"), ("depth", "-1"):
            page.get_by_label(f"{name} of the extra result").fill(value)
        tap("Tell results")
        expect(facts).to_contain_text("2 results · 1 pending")
        assert [each["x"] for each in experiment.observations()] == [41.5, 5]
        assert [each.state for each in experiment.points()] == [
            "measured",
            "unreachable",
            "pending",
        ]
        expect(figure(page, "Why point 3 is there").locator(".cells").first).to_be_visible()

        page.get_by_label("depth of point 3").fill("2.1")
        experiment.tell([{**experiment.pending()[0], "depth": 2}])
        expect(page.locator(".entry")).to_contain_text("no longer pending")
        expect(page.get_by_label("depth of point 3")).to_have_value("2.1")
        for title in "depth: mean", "depth: standard deviation":
            expect(figure(page, title).locator(".site circle title")).to_have_count(3)
            expect(figure(page, title).locator(".cells").first).to_be_visible()
        figure(page, "depth: mean").locator(".site circle:has(title)").first.tap()
        expect(figure(page, "depth: mean").locator("output")).to_contain_text("observation 1")
        assert page.evaluate("document.documentElement.scrollWidth") <= TABLET["viewport"]["width"]
        assert page.get_by_role("button", name="Ask for points").bounding_box()["height"] >= 44

        page.get_by_role("link", name="nextpoint").tap()
        page.get_by_role("link", name="pond").first.tap()
        expect(facts).to_contain_text(experiment.id)


def test_markup_stays_text(browser, page_server, instrument, tmp_path):
    subject = "<i>&lt;</i><script>"
    experiment = instrument.create(cohort(name=MARKUP, unit="<b>h</b>\x01"))
    experiment.tell([{"subject": name, "x": 1, "y": 1} for name in (subject, subject, "plain")])
    experiment.void(1, MARKUP)

    def assert_text(page, *texts):
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        assert not page.locator("main").locator("img, b, i, script").count()

    with visiting(browser, page_server.page) as page:
        assert_text(page, MARKUP)
        page.get_by_role("link", name=MARKUP).click()
        settle(page)
        assert_text(page, MARKUP, "x (<b>h</b>")
        assert page.title() == f"{MARKUP} · nextpoint"
        open_tab(page, "Subjects")
        expect(figure(page, f"Subject {subject}").locator(".observed circle")).to_have_count(1)
        assert_text(page, subject)
        for tab, text in ("Results", f"void: {MARKUP}"), ("Model", MARKUP), ("History", subject):
            open_tab(page, tab)
            assert_text(page, text)

    command = ["report", experiment.id, "--server", page_server.address, "--json"]
    said = subprocess.check_output([sys.executable, "-m", "nextpoint", *command], cwd=tmp_path)
    with visiting(browser, (tmp_path / json.loads(said)["path"]).as_uri()) as report:
        assert_text(report, f"void: {MARKUP}", f"Subject {subject}", "x (<b>h</b>")
        assert report.title() == MARKUP
        assert not report.locator("script, link, img, [src], [href]:not([href^='#'])").count()


def test_another_site_can_neither_read_nor_write(browser, page_server, instrument, tmp_path):
    experiment = instrument.create(
        {"name": "secret", "inputs": {"x": {"min": 0, "max": 1}}, "field": {"response": "z"}}
    )
    body = json.dumps({"experimentId": experiment.id})
    ask = f"{page_server.page}nextpoint.v1.ExperimentService/Ask"
    send = """([url, body, mode]) => fetch(url, {
        method: "POST", body, mode, headers: {"Content-Type": "application/json"},
    }).then((reply) => reply.status, () => "blocked")"""
    (tmp_path / "index.html").write_text(f'<iframe src="{page_server.page}"></iframe>')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, browser.new_context() as context:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            page = context.new_page()
            page.goto(f"http://127.0.0.1:{site.server_port}/")
            assert not page.frames[1].locator(".brand").count()
            assert page.evaluate(send, [ask, body, "cors"]) == "blocked"
            page.evaluate(send, [ask, body, "no-cors"])
            with page.expect_navigation() as posted:
                page.evaluate(
                    """(action) => document.body.appendChild(Object.assign(
                        document.createElement("form"), {action, method: "post"})).submit()""",
                    ask,
                )
            assert posted.value.status == 403
        finally:
            site.shutdown()
        # A site whose own name now leads to the server.
        assert page.goto(page_server.page.replace("127.0.0.1", "rebound.test")).status == 403
        assert not experiment.pending()
        # The very same request works from the page itself.
        page.goto(page_server.page)
        assert page.evaluate(send, [ask, body, "cors"]) == 200
        assert experiment.pending()


def test_tokens_and_a_restart(browser, tmp_path):
    url, arguments = f"sqlite:///{tmp_path}/locked.db", ["--http-port", free_port()]
    engine = open_database(url)
    reader, manager = (Tokens(engine).create(r, "lab", r, None)[0] for r in ("read", "manage"))
    engine.dispose()
    spec = {"name": "locked", "inputs": {"x": {"min": 0, "max": 1}}, "field": {"response": "z"}}
    with ServerProcess(url, arguments=arguments) as server, visiting(browser, server.page) as page:
        with connect(server.address, token=manager) as client:
            (experiment := client.create(spec)).ask()
        page.get_by_label("Token").fill("guess")
        press(page, "Sign in")
        expect(page.get_by_role("dialog")).to_contain_text("not known")
        page.get_by_label("Token").fill(reader)
        press(page, "Sign in")
        expect(page.get_by_role("link", name="locked")).to_be_visible()
        assert not page.get_by_role("link", name="New experiment").count()
        page.get_by_role("link", name="locked").click()
        page.reload()
        expect(page.locator("section.pending tbody tr")).to_have_count(1)
        assert not page.get_by_role("button", name="Ask for points").count()
        assert reader not in page.url + page.evaluate(
            "document.cookie + JSON.stringify(localStorage)"
        )

        server.kill()
        expect(page.locator(".status")).to_contain_text("away")
        with ServerProcess(url, arguments=arguments) as again:
            with connect(again.address, token=manager) as client:
                client.get(experiment.id).tell([{"x": 0.5, "z": 1}])
            expect(page.locator(".facts")).to_contain_text("1 result")
            press(page, "Sign out")
            expect(page.get_by_label("Token")).to_be_visible()

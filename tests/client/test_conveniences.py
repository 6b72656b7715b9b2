"""What the Python client offers around the loop: run, asyncio, tables, notebooks, no server."""

import asyncio
import math

import arviz
import pandas
import pytest

import nextpoint_client
from nextpoint.embedded import embed
from nextpoint_client import InvalidInput, aio
from nextpoint_client.tables import read_rows
from tests.client.test_tables import plain

LINE = {
    "name": "<b>line</b>",
    "inputs": {"x": {"min": 0, "max": 1}},
    "covariates": {"noise": 2},
    "parameters": {"theta": "normal(0, 1)"},
    "responses": {"y": "normal(theta * x, noise)"},
    "design": {"budget": 4, "batch": 2},
}


def check_four_readings_of_three(posterior):
    """At x = 1, the precision is 1 + 4/4 and the mean is (4 * 3/4) / 2."""
    theta = posterior.parameters["theta"]
    error = 4 * math.sqrt(0.5 / posterior.diagnostics.effective_draws)
    assert (theta.mean, theta.sd) == pytest.approx((1.5, math.sqrt(0.5)), abs=error)


def test_run_tells_each_reading_at_once_and_resumes(client):
    experiment, seen = client.create(LINE), []

    def failing(point):
        if point["point"] == 2:
            raise OSError("the lamp has gone")
        return 3

    with pytest.raises(OSError, match="lamp"):
        experiment.run(failing)
    assert [o.point for o in experiment.observations()] == [1]
    assert experiment.run(lambda point: seen.append(point["point"]) or {"y": 3}).done
    assert seen == [2, 3, 4]
    check_four_readings_of_three(experiment.posterior())


def test_run_stops_with_nothing_pending_and_keeps_a_refused_reading(client):
    experiment = client.create(LINE)
    assert len(experiment.run(lambda _: 3, stages=1).points) == 2
    assert (len(experiment.observations()), experiment.pending()) == (2, [])
    with pytest.raises(InvalidInput, match=r"(?s)not a number.*tell again.*OVER 9"):
        experiment.run(lambda _: "OVER 9")
    assert experiment.run(lambda _: 3, resume=False).waiting


def test_asyncio_has_every_call():
    for name in ("Client", "Experiment", "Operation"):
        public = {call for call in dir(getattr(nextpoint_client, name)) if call[0] != "_"}
        assert public <= set(dir(getattr(aio, name)))


def test_asyncio_runs_and_watches_at_once(server_address):
    async def measure(point):
        await asyncio.sleep(0)
        return 3

    async def first_event(experiment):
        async for event in experiment.watch(0):
            return event
        return None

    async def main():
        async with aio.connect(server_address) as client:
            experiment = await client.create(LINE)
            event, last = await asyncio.gather(first_event(experiment), experiment.run(measure))
            assert (event.revision, last.done) == (1, True)
            return await experiment.posterior()

    check_four_readings_of_three(asyncio.run(main()))


def test_embedded_keeps_what_it_was_told(tmp_path):
    with embed(tmp_path / "lab.db") as client:
        (experiment := client.create(LINE)).run(lambda _: 3)
    with pytest.raises(InvalidInput, match="closed"):
        experiment.pending()
    with embed(tmp_path / "lab.db") as client:
        check_four_readings_of_three(client.get(experiment.id).posterior())


def test_tables_draws_and_displays(client, tmp_path):
    experiment = client.create(LINE)
    receipt = experiment.tell(pandas.DataFrame({"x": [1] * 5, "y": [3, 3, math.nan, 3, 3]}))
    assert receipt.skipped_rows == [3]
    assert experiment.to_pandas()[["x", "y"]].values.tolist() == [[1, 3]] * 4

    summary = arviz.summary(experiment.to_arviz(), kind="stats").loc["theta"]
    assert [*map(float, summary[["mean", "sd"]])] == pytest.approx([1.5, 0.707], abs=0.1)
    experiment.write_table("posterior", tmp_path / "posterior.xlsx")
    (row,) = plain(read_rows(tmp_path / "posterior.xlsx"))
    assert row["mean"] == pytest.approx(experiment.posterior().parameters["theta"].mean)
    for name in ("draws", "history", "points", "doses"):
        experiment.write_table(name, tmp_path / f"{name}.csv")
    assert len(read_rows(tmp_path / "draws.csv")) == 2000

    assert "Measure next" in experiment.ask()._repr_html_()
    shown = experiment._repr_html_()
    assert "&lt;b&gt;line" in shown
    assert "<td>theta</td>" in shown

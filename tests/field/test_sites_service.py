"""Fields through real servers and commands."""

import csv
import itertools
import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nextpoint_client import connect
from tests.cli.conftest import CommandLine
from tests.field.sites import covariance, field, kriged, rows, square
from tests.loop import example
from tests.servers import ServerProcess


def test_eight_clients_tell_and_ask_at_once(client, server_address):
    experiment = client.create(field(square(grid=30), length=0.05))
    sites = np.random.default_rng(0).random((8, 50, 2))

    def together(work):
        def run(number):
            with connect(server_address) as own:
                return work(own.get(experiment.id), number)

        with ThreadPoolExecutor(8) as threads:
            return list(threads.map(run, range(8)))

    together(lambda own, n: [own.tell({**row, "z": 0}) for row in rows(sites[n])])
    assert len({(row["x"], row["y"]) for row in experiment.observations()}) == 400
    stages = sorted(together(lambda own, n: own.ask()), key=lambda s: s.points[0]["point"])
    known, grid = sites.reshape(-1, 2), list(itertools.product(np.linspace(0, 1, 30), repeat=2))
    for stage in stages:
        # Each is the most uncertain place, given the readings and all the points before it.
        chosen = stage.points[0]["x"], stage.points[0]["y"]
        across = covariance([chosen, *grid], known, 0.05)
        noisy = covariance(known, known, 0.05) + 0.01 * np.eye(len(known))
        variances = 1.01 - (np.linalg.solve(noisy, across.T).T * across).sum(axis=1)
        assert [variances[0], math.exp(stage.utility)] == pytest.approx([variances.max()] * 2)
        known = np.vstack([known, chosen])
    assert len(np.unique(known[400:], axis=0)) == 8


def test_a_killed_server_knows_where_the_sensors_are_and_what_was_spent(tmp_path, client):
    def two_stages(experiment):
        first = experiment.ask()
        return experiment.step([{**point, "moisture": point["y"] / 9} for point in first.points])

    with ServerProcess(tmp_path / "e.db") as server, connect(server.address) as own:
        second = two_stages(experiment := own.create(example("rover")))
        server.kill()
    with ServerProcess(tmp_path / "e.db") as server, connect(server.address) as own:
        third = (reopened := own.get(experiment.id)).ask()
        spent = reopened.status().cost_spent
        assert spent == pytest.approx(sum(1 + p.inputs["x"] / 400 for p in reopened.points()))
    two_stages(unbroken := client.create(example("rover")))
    assert third == unbroken.ask()
    assert third.sensors == [1, 2]
    for before, after in zip(second.points, third.points, strict=True):
        assert math.dist(*((p["x"], p["y"]) for p in (before, after))) <= 60


def test_predictions_and_maps_on_both_scales(client):
    spec, sites, logs = field(square(grid=3)), [(0.2, 0.1), (0.9, 0.6)], [1.0, -0.5]
    spec["field"]["transform"] = "log"
    experiment = client.create(spec)
    experiment.tell({**row, "z": math.exp(z)} for row, z in zip(rows(sites), logs, strict=True))
    found, original = experiment.map(), experiment.map(original_scale=True)
    places = list(zip(*found.inputs.values(), strict=True))
    mean, sd = kriged(places, sites, logs)
    np.testing.assert_allclose((found.mean, found.sd), (mean, sd))
    np.testing.assert_allclose(original.mean, np.exp(mean + sd**2 / 2))
    predictions = experiment.predict(rows(places), original_scale=True)
    np.testing.assert_allclose([each.median for each in predictions], np.exp(mean))
    highs = np.exp(mean + 1.959964 * np.hypot(sd, 0.1))
    np.testing.assert_allclose([each.reading_q975 for each in predictions], highs, rtol=1e-6)
    assert experiment.predict([]) == []


def test_a_campaign_from_the_command_line(tmp_path, server_address):
    cli = CommandLine(tmp_path)
    cli.environment["NEXTPOINT_SERVER"] = server_address
    spec = field(square(grid=6, unit=r"$\m_{$"), batch=3) | {"name": "<b>$1 & $2_^</b>"}
    (tmp_path / "plot.json").write_text(json.dumps(spec))
    name = cli.text("create", "plot.json").strip()
    assert "must end in" in cli.refusal("ask", name, "--out", "sites.txt")
    points = cli.json("ask", name, "--out", "sites.csv")["points"]
    assert [point["point"] for point in points] == [1, 2, 3]
    header, *lines = (tmp_path / "sites.csv").read_text().splitlines()
    filled = [f"{line}{z}" for z, line in enumerate(lines)]
    (tmp_path / "sites.csv").write_text("\n".join([header, *filled]))
    assert cli.json("tell", name, "sites.csv")["settled"] == [1, 2, 3]

    cli.text("map", name, "--out", "map.csv", "--out", "map.svg", "--out", "map.png")
    with (tmp_path / "map.csv").open() as file:
        table = np.array(list(csv.reader(file))[1:], float)
    expected = kriged(table[:, :2], [(p["x"], p["y"]) for p in points], [0, 1, 2])
    np.testing.assert_allclose(table[:, 2:].T, expected, atol=1e-9)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "&lt;b&gt;$1 &amp; $2_^" in (tmp_path / "map.svg").read_text()

    (tmp_path / "net.csv").write_text("x,y\n0,0\n0.5,0.5\n0.5,0.52\n")
    (removal,) = cli.json("removals", name, "--sensors", "net.csv")["removals"]
    assert removal["site"]["x"] == 0.5
    offline = cli.json("map", "plot.json", "--data", "sites.csv")
    np.testing.assert_allclose((offline["mean"], offline["sd"]), expected, atol=1e-9)

"""A field's posterior through a real server."""

import resource
import sys

import numpy as np
import pytest

from nextpoint_client import connect
from nextpoint_client.errors import InvalidInput
from tests.field.model_cases import UNIT, condition, correlation, waves
from tests.servers import ServerProcess
from tests.studies.checks import sizes

KNOWN = {"kernel": "matern52", "length": 0.3, "sd": 1, "noise_sd": 0.1}


def spec(inputs=None, **keys):
    return {"inputs": inputs or {"x": UNIT, "y": UNIT}, "field": {"response": "z", **keys}}


def greatest_gigabytes():
    """The most that any process of this test run has held; Linux counts in kB, macOS in bytes."""
    unit = 1e9 if sys.platform == "darwin" else 1e6
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / unit


def rows(points, values=None):
    table = points if values is None else np.column_stack([points, values])
    return [dict(zip("xyz", row, strict=False)) for row in table.tolist()]


def mean_and_sd(experiment, points):
    return np.array([(p.mean, p.sd) for p in experiment.predict(rows(points))]).T


def test_readings_with_their_own_noise_one_of_them_voided(client):
    rng = np.random.default_rng(0)
    points, errors = rng.random((25, 2)), rng.uniform(0.05, 0.5, 20)
    values = waves("matern52", points[:20], 0.3, rng)
    experiment = client.create(
        spec(**KNOWN | {"noise_sd": "error"}) | {"covariates": {"error": 0.1}}
    )
    told = [row | {"error": e} for row, e in zip(rows(points[:20], values), errors, strict=True)]
    experiment.tell(told[:12])
    typo = experiment.tell([{"x": 0.5, "y": 0.5, "z": 410}])
    assert "Observation 13 was surprising" in typo.notes[0]
    experiment.tell(told[12:])
    experiment.void(13, "mistyped")

    prior = correlation("matern52", points, points, 0.3)
    mean, spread = condition(prior, np.zeros(25), errors**2, values)
    expected = [mean, np.sqrt(spread.diagonal())]
    np.testing.assert_allclose(mean_and_sd(experiment, points[20:]), expected, atol=1e-8)
    diagnostics = experiment.posterior().diagnostics
    assert (diagnostics.method, diagnostics.basis) == ("conjugate", "exact")
    assert not diagnostics.notes


def test_a_noise_free_repeat_at_large_coordinates(client):
    inputs = {name: {"min": 330_000, "max": 331_000} for name in "xy"}
    experiment = client.create(spec(inputs, length=300, sd=1, noise_sd=0, trend=[1, "x", "y"]))
    site = np.full((2, 2), 330_123.456)
    experiment.tell(rows(site, [2.5, 2.5]))
    np.testing.assert_allclose(mean_and_sd(experiment, site[:1]), [[2.5], [0]], atol=2e-5)
    (point,) = experiment.ask().points
    # A plane is least known at the two corners across the diagonal that the reading is on.
    assert sorted([point["x"], point["y"]]) == [330_000, 331_000]


@pytest.mark.parametrize(
    ("keys", "row", "message"),
    [
        ({"transform": "log"}, {"z": 0}, "row 2: .*z = 0"),
        ({}, {"z": 1e200}, "row 2: "),
        ({"trend": ["sqrt(x)"]}, {"x": -1}, r"sqrt\(x\) is not a finite number at x = -1"),
    ],
)
def test_an_impossible_reading_stores_nothing_of_its_batch(client, keys, row, message):
    experiment, good = client.create(spec(**KNOWN | keys)), {"x": 0.5, "y": 0.5, "z": 1}
    with pytest.raises(InvalidInput, match=message):
        experiment.tell([good, good | row])
    assert experiment.posterior().observation_count == 0


def test_a_stop_rule_works_beside_a_surprising_reading(client):
    design = {"stop": {"sd": {"trend[1]": 0.9}}}
    experiment = client.create(spec(**KNOWN, trend=[1], trend_sd=1) | {"design": design})
    assert not experiment.ask().done
    experiment.tell([{"x": 0.5, "y": 0.5, "z": 410}])
    assert experiment.ask().done


def test_learned_scales_survive_a_restart(tmp_path):
    rng = np.random.default_rng(1)
    points = rng.random((45, 2))
    told = rows(points[:40], 50 + 5 * waves("matern32", points[:40], 0.3, rng))
    with ServerProcess(tmp_path / "experiments.db") as server, connect(server.address) as client:
        experiment = client.create(spec())
        experiment.tell(told[:25])
        experiment.tell(told[25:])
        before, posterior = mean_and_sd(experiment, points[40:]), experiment.posterior()
    assert posterior.diagnostics.method == "mcmc"
    assert "kernel: matern32" in posterior.diagnostics.notes[0]
    with ServerProcess(tmp_path / "experiments.db") as server, connect(server.address) as client:
        np.testing.assert_array_equal(mean_and_sd(client.get(experiment.id), points[40:]), before)


@pytest.mark.parametrize("count", sizes(4000, 100_000))
def test_many_readings_of_a_smooth_field(tmp_path, count):
    rng = np.random.default_rng(2)
    points = rng.random((count + 500, 2))
    truth = waves("squared_exponential", points, 0.3, rng)
    told = rows(points[:count], truth[:count] + 0.1 * rng.standard_normal(count))
    with ServerProcess(tmp_path / "experiments.db") as server, connect(server.address) as client:
        experiment = client.create(spec(**KNOWN | {"kernel": "squared_exponential"}))
        for start in range(0, count, count // 4):
            experiment.tell(told[start : start + count // 4])
        mean, sd = mean_and_sd(experiment, points[count:])
        diagnostics, stage = experiment.posterior().diagnostics, experiment.ask(5)
    gigabytes = greatest_gigabytes()
    print(f"{count:,} readings: rank {diagnostics.rank}, {gigabytes:.2f} GB")
    assert (diagnostics.basis, diagnostics.reliable, len(stage.points)) == ("nystrom", True, 5)
    # The errors at 500 places are worth about 40 independent ones.
    assert np.std((mean - truth[count:]) / sd) == pytest.approx(1, abs=0.35)
    assert gigabytes < 4


def test_a_hundred_sites_among_a_million(tmp_path):
    axis = {"min": 0, "max": 1, "grid": 1000}
    field = {"response": "z", "kernel": "matern52", "length": 0.2, "sd": 1, "noise_sd": 0.1}
    with ServerProcess(tmp_path / "experiments.db") as server, connect(server.address) as client:
        stage = client.create({"inputs": {"x": axis, "y": axis}, "field": field}).ask(100)
    sites = np.array([[point["x"], point["y"]] for point in stage.points])
    distances = 5**0.5 * np.linalg.norm(sites[:, None] - sites, axis=2) / 0.2
    covariance = (1 + distances + distances**2 / 3) * np.exp(-distances) + 0.01 * np.eye(100)
    assert np.linalg.slogdet(covariance).logabsdet >= -169.9
    assert greatest_gigabytes() < 4

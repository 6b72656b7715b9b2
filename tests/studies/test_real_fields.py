"""On real data, the sites that the server chooses predict the others better than random ones."""

import numpy as np
import pytest
import threadpoolctl
from scipy import stats

from tests.studies.checks import sizes
from tests.studies.harness import column, read_table, run_to_end
from tests.studies.ozone import fit_climate

PAST_DAYS, STATIONS, CORES = 60, 20, 40
# Seeds, and random choices to compare them with.
FULL_SIZE = 20, 200


def root_mean_square(errors) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def inside(predictions, readings) -> list[bool]:
    pairs = zip(predictions, readings, strict=True)
    return [each.reading_q025 <= reading <= each.reading_q975 for each, reading in pairs]


def percentile(error: float, random_errors) -> float:
    """The share of random choices that did better."""
    return 100 * float(np.mean(np.less(random_errors, error)))


def meuse_spec(sites: list[dict], seed: int) -> dict:
    return {
        "seed": seed,
        "inputs": {name: {"unit": "m", "min_gap": 100} for name in "xy"},
        "candidates": sites,
        "field": {
            "response": "zinc",
            "transform": "log",
            "kernel": "matern32",
            "length": "lognormal(log(300), 0.7)",
            "sd": "lognormal(log(0.4), 0.7)",
            "noise_sd": "lognormal(log(0.25), 0.7)",
            "trend": [1, "sqrt(dist)"],
            "trend_sd": 10,
        },
        "design": {"criterion": "mean_variance", "batch": CORES // 4, "budget": CORES},
    }


@pytest.mark.parametrize("size", sizes(quick=(1, 12), full=FULL_SIZE))
def test_forty_cores_map_the_zinc_beside_the_meuse(client, shared_data, report, size):
    seeds, random_choices = size
    table = read_table(shared_data("spatial/meuse.csv"))
    sites = [{name: float(row[name]) for name in ("x", "y", "dist")} for row in table]
    zinc = column(table, "zinc").astype(float)
    numbers = {(site["x"], site["y"]): number for number, site in enumerate(sites)}

    def check_the_rest(experiment, chosen) -> tuple[float, float]:
        rest = np.setdiff1d(np.arange(len(sites)), chosen)
        assert len(rest) == len(sites) - CORES
        predictions, truths = experiment.predict([sites[i] for i in rest]), np.log(zinc[rest])
        error = root_mean_square([each.mean for each in predictions] - truths)
        return error, np.mean(inside(predictions, truths))

    def designed(seed: int) -> tuple[float, float]:
        experiment = client.create(meuse_spec(sites, seed))
        rows = run_to_end(experiment, lambda _, at: {"zinc": zinc[numbers[at["x"], at["y"]]]})
        return check_the_rest(experiment, [numbers[row["x"], row["y"]] for row in rows])

    def random(seed: int) -> tuple[float, float]:
        chosen = np.random.default_rng(seed).choice(len(sites), CORES, replace=False)
        experiment = client.create(meuse_spec(sites, seed))
        experiment.tell([sites[i] | {"zinc": zinc[i]} for i in chosen])
        return check_the_rest(experiment, chosen)

    errors, shares = np.array([designed(seed) for seed in range(seeds)]).T
    random_errors = [random(seed)[0] for seed in range(random_choices)]
    report(
        f"Meuse, {seeds} seeds: the error in log zinc is {errors.mean():.3f} ({errors.min():.3f} to"
        f" {errors.max():.3f}), at percentile {percentile(errors.mean(), random_errors):.0f} of"
        f" {random_choices} random choices, whose median is {np.median(random_errors):.3f};"
        f" {shares.mean():.1%} are inside their intervals"
    )
    # The median of a few random choices is itself uncertain, by 1.25 standard errors of a mean.
    allowance = 0 if size == FULL_SIZE else 2 * 1.25 * stats.sem(random_errors)
    assert errors.mean() < np.median(random_errors) + allowance
    assert shares.mean() >= 0.88


@pytest.mark.parametrize("random_choices", sizes(quick=100, full=2000))
@threadpoolctl.threadpool_limits.wrap(1)
def test_twenty_stations_predict_the_ozone_network(client, shared_data, report, random_choices):
    levels = np.genfromtxt(shared_data("spatial/ozone2_daily.csv"), delimiter=",")
    stations = np.loadtxt(shared_data("spatial/ozone2_sites.csv"), delimiter=",", skiprows=1)
    assert np.array_equal(levels[0, 1:], stations[:, 0])
    past, future = np.split(levels[1:, 1:], [PAST_DAYS])
    known = np.isfinite(past).sum(axis=0) >= PAST_DAYS / 2
    climate, future = fit_climate(past[:, known], *stations[known, 1:].T), future[:, known]
    spec = {
        "field": {
            "response": "anomaly",
            "covariance": climate.covariance.tolist(),
            "noise_sd": float(np.sqrt(climate.noise_variance)),
        },
        "design": {"criterion": "mean_variance", "batch": STATIONS},
    }

    def split(day: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reporting = np.flatnonzero(np.isfinite(day))
        return np.intersect1d(reporting, chosen), np.setdiff1d(reporting, chosen)

    chosen = column(client.create(spec).ask().points, "site").astype(int)
    assert len(set(chosen)) == STATIONS
    errors, hits = [], []
    for day in future:
        (read, rest), anomalies = split(day, chosen), day - climate.means
        experiment = client.create(spec)
        experiment.tell([{"site": int(site), "anomaly": anomalies[site]} for site in read])
        predictions = experiment.predict([{"site": int(site)} for site in rest])
        means = np.array([each.mean for each in predictions])
        # So the random choices, which are too many to send, are judged by the same predictor.
        assert means == pytest.approx(
            (climate.predict(day, read)[0] - climate.means)[rest], abs=1e-6
        )
        errors += list(means - anomalies[rest])
        hits += inside(predictions, anomalies[rest])

    def random(seed: int) -> float:
        chosen, errors = (
            np.random.default_rng(seed).choice(known.sum(), STATIONS, replace=False),
            [],
        )
        for day in future:
            read, rest = split(day, chosen)
            errors += list((climate.predict(day, read)[0] - day)[rest])
        return root_mean_square(errors)

    error, random_errors = (
        root_mean_square(errors),
        [random(seed) for seed in range(random_choices)],
    )
    report(
        f"Ozone, {known.sum()} stations: the error is {error:.2f} ppb, at percentile"
        f" {percentile(error, random_errors):.1f} of {random_choices} random choices, whose median"
        f" is {np.median(random_errors):.2f}; {np.mean(hits):.1%} of {len(hits)} are inside their"
        " intervals"
    )
    assert error < np.median(random_errors)
    assert 0.92 <= np.mean(hits) <= 0.97

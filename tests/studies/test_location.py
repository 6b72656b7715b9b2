"""Finding two hidden sources with the defaults, judged by the sequential contrastive bound."""

import time

import numpy as np
import pytest
from scipy import stats

from tests.oracles import location
from tests.studies.checks import critical_z, probability_z, sizes
from tests.studies.harness import example

TARGETS = {15: 11.7, 30: 13.0}
FULL_SIZE = 256
# Of one run's bound at each of those steps, rounded up: a few runs cannot estimate it.
SPREADS = {15: 2.0, 30: 0.5}


def search(experiment, truth, rng):
    """The points, the signals, and the seconds of each step, which is one round trip."""
    points, signals, seconds, stage = [], [], [], experiment.ask()
    while not stage.done:
        (point,) = stage.points
        points.append((point["x"], point["y"]))
        signals.append(np.exp(rng.normal(location.log_signal(*points[-1], truth), location.NOISE)))
        started = time.perf_counter()
        stage = experiment.step([{**point, "signal": signals[-1]}])
        seconds.append(time.perf_counter() - started)
    return points, signals, seconds


@pytest.mark.parametrize("count", sizes(quick=4, full=FULL_SIZE))
def test_the_bound_reaches_its_targets(client, report, count):
    runs = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        truth = rng.standard_normal(4)
        runs.append((truth, *search(client.create(example("location", seed)), truth, rng), rng))
    bounds = np.array([location.contrastive_bounds(*run[:3], run[-1]) for run in runs])
    for steps, target in TARGETS.items():
        mean, error = bounds[:, steps - 1].mean(), stats.sem(bounds[:, steps - 1])
        report(f"location, {count} runs: {mean:.3f} ± {error:.3f} nats after {steps} steps")
        assert mean >= target - (0 if count == FULL_SIZE else 3 * SPREADS[steps] / count**0.5)


@pytest.mark.parametrize("count", sizes(quick=1, full=40))
def test_the_two_ways_to_label_the_sources_stay_equally_likely(client, count):
    for seed in range(count):
        spec, rng = example("location", seed), np.random.default_rng(seed)
        spec["define"]["in_order"] = "where(x1 < x2, 1, 0)"
        search(experiment := client.create(spec), rng.standard_normal(4), rng)
        posterior = experiment.posterior()
        share, draws = posterior.parameters["in_order"].mean, posterior.diagnostics.effective_draws
        assert draws >= 2000
        assert probability_z(share, 0.5, draws) < critical_z(count)

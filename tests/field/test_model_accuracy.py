"""Default settings against the exact Gaussian process, and intervals against simulated truths."""

import itertools

import numpy as np
import pytest
from scipy import linalg

from nextpoint.posterior.field.predict import moments, predict
from tests.field.model_cases import KERNELS, correlation, make_field, simulate, told
from tests.studies.checks import critical_z, sizes

QUICK = (0.03, 0.3, 2), (10, 600), (0.01, 0.5)
FULL = (0.02, 0.05, 0.2, 0.5, 1, 3), (10, 100, 600, 2000), (0.001, 0.03, 0.3, 1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("size", sizes(QUICK, FULL))
def test_default_predictions_match_the_exact_process(kernel, size):
    rng, (lengths, counts, noises) = np.random.default_rng(0), size
    worst, expansions = np.zeros(2), 0
    for length, count, clustered in itertools.product(lengths, counts, (False, True)):
        settings = rng.random((count, 2))
        if clustered:
            settings = rng.choice(settings[:8], count) + 0.04 * rng.standard_normal((count, 2))
        probes = np.vstack([rng.uniform(-0.1, 1.1, (300, 2)), settings[:50]])
        within, cross = (correlation(kernel, settings, p, length) for p in (settings, probes))
        truth = simulate(kernel, settings, length, rng)
        for noise_sd in noises:
            values = truth + noise_sd * rng.standard_normal(count)
            gain = linalg.solve(within + noise_sd**2 * np.eye(count), cross, assume_a="pos")
            exact_sd = np.sqrt(1 - (gain * cross).sum(axis=0))
            field = make_field({"kernel": kernel, "length": length, "sd": 1, "noise_sd": noise_sd})
            belief = told(field, settings, values)
            mean, sd = moments(belief, probes)
            errors = np.abs([mean - values @ gain, sd - exact_sd]) / exact_sd
            worst = np.maximum(worst, errors.max(axis=1))
            expansions += bool(belief.fitted(0).rank)
    print(f"{kernel}: mean {worst[0]:.4f} sd, sd {worst[1]:.2%}; {expansions} expansions")
    assert worst.max() < 0.05
    assert expansions or kernel in ("matern12", "matern32")


def known(rng):
    return {"kernel": "matern52", "length": 0.2, "sd": 1, "noise_sd": 0.1}, 0.2, 1, 0.1


def unknown_variance(rng):
    sd = np.sqrt(2 / rng.gamma(2))
    return known(rng)[0] | {"variance_scale": "inverse_gamma(2, 2)"}, 0.2, sd, 0.1 * sd


def learned(rng):
    medians = {"length": 0.2, "sd": 1, "noise_sd": 0.1}
    keys = {name: f"lognormal(log({median}), 0.7)" for name, median in medians.items()}
    return keys | {"kernel": "matern52"}, *rng.lognormal(np.log([*medians.values()]), 0.7)


def coverage(rng, keys, kernel, length, sd, noise_sd, count, level=0.0):
    """The shares of noise-free values and of new readings that are inside their 95% intervals."""
    points = rng.random((count + 100, 2))
    truth = level + sd * simulate(kernel, points, length, rng)
    values = truth + noise_sd * rng.standard_normal(len(points))
    found = predict(told(make_field(keys), points[:count], values[:count]), points[count:])
    return [
        np.mean((found.q025 < truth[count:]) & (truth[count:] < found.q975)),
        np.mean((found.reading_q025 < values[count:]) & (values[count:] < found.reading_q975)),
    ]


@pytest.mark.parametrize(("draw", "count"), [(known, 20), (unknown_variance, 5), (learned, 15)])
@pytest.mark.parametrize("fields", sizes(40, 400))
def test_intervals_are_calibrated_on_fields_drawn_from_the_prior(draw, count, fields):
    rng, shares = np.random.default_rng(1), []
    for _ in range(fields):
        keys, *scales = draw(rng)
        shares.append(coverage(rng, keys, keys["kernel"], *scales, count))
    # Points of one field err together, so each field counts once.
    mean, error = np.mean(shares, axis=0), np.std(shares, axis=0, ddof=1) / np.sqrt(fields)
    print(f"{draw.__name__}: {mean.round(3)} ± {error.round(3)}")
    assert (np.abs(mean - 0.95) < critical_z(6) * error).all()


@pytest.mark.parametrize("fields", sizes(12, 160))
def test_default_priors_give_usable_intervals_for_fields_of_any_kind(fields):
    """No prior is exactly calibrated for truths that it did not draw, so the band is wider."""
    rng, shares = np.random.default_rng(2), []
    for _, kernel in zip(range(fields), itertools.cycle(KERNELS)):
        length, sd, ratio = np.exp(rng.uniform(np.log([0.05, 1e-3, 0.02]), np.log([1, 1e3, 0.7])))
        level = 100 * sd * rng.standard_normal()
        shares.append(coverage(rng, {}, kernel, length, sd, ratio * sd, 40, level))
    print("default priors:", np.mean(shares, axis=0).round(3))
    assert np.mean(shares, axis=0) == pytest.approx(0.95, abs=0.05)

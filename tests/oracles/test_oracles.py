"""The oracles against published values, closed forms and brute force."""

import numpy as np
import numpyro
import pytest
from numpyro import distributions
from scipy import stats

from tests.oracles import pk, pk_posterior, resonance
from tests.oracles.long_run import long_run
from tests.oracles.marginal import cell_centres, grid_posterior

BEST_FISHER_PLAN = np.repeat([0.87, 3.81, 14.28], 5)
OVERSTALL_AND_WOODS_2017 = [
    *(0.1845, 0.4385, 0.6922, 0.9422, 1.2161, 4.5134, 4.7644, 5.015),
    *(5.8898, 12.7695, 20.5661, 22.0668, 23.2476, 23.4982, 23.9494),
]


def test_expected_log_det_of_the_best_known_plan():
    assert pk.expected_log_det(BEST_FISHER_PLAN) == pytest.approx(22.661, abs=0.001)


@pytest.mark.parametrize(
    ("times", "noise", "expected", "rounding"),
    [
        pytest.param(pk.BEST_FIXED_PLAN, pk.STAGED_NOISE, 4.520, 0.0005, id="best"),
        pytest.param(OVERSTALL_AND_WOODS_2017, pk.STAGED_NOISE, 4.485, 0.0005, id="published"),
        pytest.param(1.6 * np.arange(1, 16), pk.STAGED_NOISE, 3.80, 0.005, id="even"),
        pytest.param(BEST_FISHER_PLAN, pk.FISHER_NOISE, 7.556, 0.0005, id="additive-noise"),
    ],
)
def test_information_gain_of_known_plans(times, noise, expected, rounding):
    gain = pk_posterior.information_gain(times, noise)
    assert gain.standard_error < 0.001
    assert gain.value == pytest.approx(expected, abs=0.002 + rounding)


def test_pk_covariance_agrees_with_a_grid():
    patient = pk.draw_patient(np.random.default_rng(0))
    readings = patient.readings(pk.BEST_FIXED_PLAN)
    offsets = np.meshgrid(*[np.linspace(-0.7, 0.7, 57)] * 3)
    grid = patient.log_parameters + np.stack(offsets, axis=-1).reshape(-1, 3)
    logs = pk_posterior.log_joint(pk.BEST_FIXED_PLAN, readings, grid, pk.STAGED_NOISE)
    covariance = np.cov(grid.T, aweights=np.exp(logs - logs.max()), ddof=0)
    assert pk_posterior.log_det_covariance(pk.BEST_FIXED_PLAN, readings) == pytest.approx(
        np.linalg.slogdet(covariance).logabsdet, abs=0.005
    )


def test_resonance_posterior_agrees_with_weighted_prior_draws():
    rng = np.random.default_rng(0)
    draws = resonance.draw_truths(400_000, rng)
    posterior, log_weights = resonance.Posterior(1), 0
    for x in np.linspace(2.4, 3.6, 7):
        counts = resonance.signal(x, 3.05, -1500, 50400) + rng.normal(0, resonance.NOISE)
        posterior.observe(np.array([x]), np.array([counts]))
        log_weights += stats.norm.logpdf(counts, resonance.signal(x, *draws), resonance.NOISE)

    def variance(values):
        return float(np.cov(values, aweights=np.exp(log_weights - log_weights.max())))

    assert posterior.centre_sd()[0] ** 2 == pytest.approx(variance(draws.centre), rel=0.02)
    expected = [variance(resonance.signal(x, *draws)) for x in resonance.SETTINGS[::20]]
    assert posterior.prediction_variance()[0, ::20] == pytest.approx(expected, rel=0.04)


def test_grid_posterior_agrees_with_a_closed_form():
    marginals = grid_posterior(
        lambda a, b: stats.norm.logpdf(a, 1, 0.6) + stats.norm.logpdf(b, a, 0.8),
        {"a": cell_centres(-4, 6, 300), "b": cell_centres(-6, 8, 1000)},
    )
    assert (marginals["a"].mean, marginals["a"].sd) == pytest.approx((1, 0.6))
    assert marginals["b"].quantile(0.975) == pytest.approx(1 + 1.96, abs=0.001)
    assert marginals["b"].probability_below(0) == pytest.approx(stats.norm.cdf(-1), abs=0.0001)


def test_a_grid_reaches_the_ends_of_its_range():
    flat = grid_posterior(lambda a: 0 * a, {"a": cell_centres(0, 1, 10)})["a"]
    assert (flat.probability_below(0.98), flat.quantile(0.01)) == pytest.approx((0.98, 0.01))


def test_long_run_agrees_with_a_closed_form():
    def model(count):
        rate = numpyro.sample("rate", distributions.Gamma(2, 1))
        numpyro.sample("count", distributions.Poisson(rate), obs=count)

    rate = long_run(model, (7,), {"rate": 1.0}, draws=5000)["rate"]
    exact = stats.gamma(9, scale=1 / 2)
    assert rate.mean == pytest.approx(exact.mean(), abs=4 * exact.std() / rate.effective_draws**0.5)

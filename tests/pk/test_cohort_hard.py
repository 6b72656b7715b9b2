"""Cohorts whose posteriors hide a part of themselves from a sampler."""

import numpy as np
import pytest
from numpyro import diagnostics
from scipy import signal, special

from nextpoint.posterior.cohort import mixing
from tests.loop import Loop
from tests.oracles.marginal import cell_centres, grid_posterior
from tests.oracles.population import oral
from tests.pk.test_cohort_posterior import (
    WIDE,
    assert_agrees,
    levels,
    levels_density,
    simulated,
    told,
)

KINDS, SUBJECTS, EACH = range(5), 32, 3
AXES = {
    "mu": cell_centres(-1, 1, 100),
    "tau": cell_centres(0, 2, 400),
    "sigma": cell_centres(0.6, 1.7, 100),
}


def with_spread(between, seed):
    """Readings whose subjects' means have exactly this sd, and a noise of exactly 1."""
    rng = np.random.default_rng(seed)
    noise, means = rng.normal(size=(SUBJECTS, EACH)), rng.normal(size=(SUBJECTS, 1))
    noise -= noise.mean(axis=1, keepdims=True)
    noise /= noise.var(axis=1, ddof=1).mean() ** 0.5
    return noise + between * (means - means.mean()) / means.std()


def shares_near_zero(seed):
    """Five unrelated levels, each with an sd whose posterior has a shelf that reaches to zero.

    Gives the probability of the lowest 1% of each, and its sd over the exact one.
    """
    priors = {"mu": "normal(0, 3)", "tau": "halfnormal(2)", "sigma": "halfnormal(1)"}
    loop = Loop(
        {
            "seed": seed,
            "parameters": {f"{n}{k}": prior for k in KINDS for n, prior in priors.items()},
            "individual": {f"level{k}": f"normal(mu{k}, tau{k})" for k in KINDS},
            "responses": {f"y{k}": f"normal(level{k}, sigma{k})" for k in KINDS},
        }
    )
    readings = [with_spread(0.85, k) for k in KINDS]
    loop.tell(
        *(
            {"subject": f"s{i}"} | {f"y{k}": readings[k][i, j] for k in KINDS}
            for i, j in np.ndindex(SUBJECTS, EACH)
        )
    )
    assert loop.diagnostics.reliable
    exact = grid_posterior(levels_density(readings[0]), AXES)["tau"]
    taus = loop.draft.situation().population.theta[1::3]
    return (taus < exact.quantile(0.01)).mean(axis=1), taus.std(axis=1) / exact.sd


def test_an_sd_that_may_be_zero_matches_quadrature():
    readings = with_spread(0.85, 0)
    assert_agrees(told(levels(), readings.tolist()), grid_posterior(levels_density(readings), AXES))


@pytest.mark.study
def test_many_sds_that_may_be_zero_go_there_as_often_as_they_should():
    shares, sds = np.hstack([shares_near_zero(seed) for seed in range(10)])
    print(f"The lowest 1% gets {shares.mean():.2%}; sds within {np.abs(sds - 1).max():.1%}")
    # Each sd has 800 effective draws or more.
    assert abs(shares.mean() - 0.01) < 3 * np.sqrt(0.01 / 800 / len(shares))
    assert np.abs(sds - 1).max() < 0.1


def flip_flop(seed):
    """Swapping ka and ke changes no curve, so only the priors weigh the two modes.

    Gives the probability that was found for ka > ke, and the one that the priors imply.
    """
    centres, own = {"ka": 1, "ke": 0.3, "CL": 1}, {"ka": 1.5, "ke": 0.1, "CL": 3}
    curve = "300 * ka * ke / CL / (ka - ke) * (exp(-ke * t) - exp(-ka * t))"
    loop = Loop(
        {
            "seed": seed,
            "inputs": {"t": {"min": 0, "max": 24}},
            "parameters": {f"tv{n}": f"lognormal(log({m}), 1.5)" for n, m in centres.items()}
            | dict.fromkeys(["omegaka", "omegake", "omegaCL", "sigma"], "halfnormal(0.5)"),
            "individual": {n: f"lognormal(log(tv{n}), omega{n})" for n in centres},
            "responses": {"y": f"lognormal(log({curve}), sigma)"},
        }
    )
    rng, times = np.random.default_rng(0), np.array([0.5, 1, 2, 4, 8, 12, 24])
    subjects = list(own.values()) * rng.lognormal(0, 0.3, (SUBJECTS, 3))
    loop.tell(
        *(
            {"subject": f"s{i}", "t": t, "y": y * rng.lognormal(0, 0.1)}
            for i, (ka, ke, clearance) in enumerate(subjects)
            for t, y in zip(times, oral(times, clearance, clearance / ke, ka, 300), strict=True)
        )
    )
    draws = loop.draft.situation().population
    log_ratios = np.log(draws.theta[0] / draws.theta[1])
    odds = np.abs(log_ratios) * np.log(centres["ka"] / centres["ke"]) / 1.5**2
    return draws.weights @ (log_ratios > 0), draws.weights @ special.expit(odds)


@pytest.mark.parametrize("seeds", [2, pytest.param(20, marks=pytest.mark.study)])
def test_absorption_and_elimination_are_found_in_each_others_places(seeds):
    found, implied = np.transpose([flip_flop(seed) for seed in range(seeds)])
    print(f"From {found.min():.3f} to {found.max():.3f}, for {implied.mean():.3f}")
    assert found == pytest.approx(implied, abs=0.04)


def test_many_subjects_with_two_readings_each():
    readings = simulated(200, 2, 0.7, 1)
    axes = AXES | {"mu": cell_centres(0.4, 1.6, 100)}
    assert_agrees(told(levels(), readings), grid_posterior(levels_density(readings), axes))


@pytest.mark.study
def test_the_mean_of_three_subjects_reaches_its_heavy_tails():
    readings = simulated(3, 3, 1, 0.7)
    exact, missed = grid_posterior(levels_density(readings), WIDE)["mu"], []
    for seed in range(60):
        found = told(levels(seed=seed), readings).summary("mu")
        missed.append(1 + exact.probability_below(found.q025) - exact.probability_below(found.q975))
    print(f"The 95% interval leaves out {np.mean(missed):.1%}")
    assert np.mean(missed) == pytest.approx(0.05, abs=0.007)


def test_the_diagnostics_are_numpyros():
    rng = np.random.default_rng(0)
    draws = signal.lfilter([1], [1, -0.6], rng.normal(size=(3, 8, 64))) + rng.normal(0, 0.2, (8, 1))
    theirs = draws.transpose(1, 2, 0)
    assert mixing.effective_draws(draws) == pytest.approx(diagnostics.effective_sample_size(theirs))
    assert mixing.r_hat(draws) == pytest.approx(diagnostics.gelman_rubin(theirs))

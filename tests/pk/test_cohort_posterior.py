"""A cohort's posterior against quadrature, in models whose subjects integrate out exactly."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from tests.loop import Loop
from tests.oracles.marginal import cell_centres, grid_posterior
from tests.studies.checks import (
    assert_within_monte_carlo_error,
    summary_z,
    uniformity_p_values,
)


def posterior_of(loop, subject=""):
    posterior = loop.draft.posterior(subject)
    parameters = {summary.name: summary for summary in posterior.parameters}
    return SimpleNamespace(parameters=parameters, diagnostics=posterior.diagnostics)


def assert_agrees(loop, reference, subject=""):
    assert_within_monte_carlo_error(summary_z(posterior_of(loop, subject), reference), "", print)


def levels(**changes):
    """Each subject has a level of its own, which is read with noise."""
    return {
        "parameters": {"mu": "normal(0, 3)", "tau": "halfnormal(2)", "sigma": "halfnormal(1)"},
        "individual": {"level": "normal(mu, tau)"},
        "responses": {"y": "normal(level, sigma)"},
    } | changes


def told(spec, readings):
    loop = Loop(spec)
    loop.tell(*({"subject": f"s{i}", "y": y} for i, row in enumerate(readings) for y in row))
    return loop


def levels_density(readings):
    def log_density(mu, tau, sigma):
        total = -(mu**2) / 18 - tau**2 / 8 - sigma**2 / 2
        for row in readings:
            count, variance = len(row), tau**2 + sigma**2 / len(row)
            within = -(count - 1) * np.log(sigma) - count * np.var(row) / (2 * sigma**2)
            total = total + within - np.log(variance) / 2 - (np.mean(row) - mu) ** 2 / variance / 2
        return total

    return log_density


def simulated(subjects, each, tau, sigma, mu=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(rng.normal(mu, tau, (subjects, 1)), sigma, (subjects, each)).tolist()


WIDE = {
    "mu": cell_centres(-5, 7, 200),
    "tau": cell_centres(0, 7, 280),
    "sigma": cell_centres(0, 3, 120),
}


@pytest.mark.parametrize(
    ("readings", "axes"),
    [
        pytest.param(
            simulated(8, 2, 0.05, 1), WIDE | {"mu": cell_centres(-2, 4, 200)}, id="funnel"
        ),
        pytest.param(simulated(3, 3, 1, 0.7), WIDE, id="three subjects"),
        pytest.param(
            simulated(10, 30, 1, 0.001, mu=-14),
            WIDE | {"mu": cell_centres(-17, -8, 200), "sigma": cell_centres(7e-4, 13e-4, 80)},
            id="precise, and far from the prior",
        ),
    ],
)
def test_the_population_matches_quadrature(readings, axes):
    assert_agrees(told(levels(), readings), grid_posterior(levels_density(readings), axes))


def test_random_effects_written_as_in_nonmem_give_the_same_posterior():
    readings = simulated(12, 6, 1, 0.3)
    spec = levels(individual={"eta": "normal(0, tau)"}, responses={"y": "normal(mu + eta, sigma)"})
    axes = WIDE | {"sigma": cell_centres(0.1, 0.6, 100)}
    assert_agrees(told(spec, readings), grid_posterior(levels_density(readings), axes))


def test_a_subject_borrows_from_the_others_and_a_new_one_starts_from_them():
    readings = [[3.5], *simulated(9, 3, 0.6, 0.8)]
    loop = told(levels(), readings)
    mu, tau, sigma = np.meshgrid(*WIDE.values(), indexing="ij", sparse=True)
    weights = special.softmax(levels_density(readings)(mu, tau, sigma))
    pull = tau**2 / (tau**2 + sigma**2)
    own = posterior_of(loop, "s0").parameters["level"]
    new = loop.predict([{}], "level")[0].value
    draws = loop.diagnostics.effective_draws
    for found, means, variances in (
        (own, mu + pull * (3.5 - mu), pull * sigma**2),
        (new, mu, tau**2),
    ):
        mean = np.sum(weights * means)
        sd = np.sqrt(np.sum(weights * (variances + (means - mean) ** 2)))
        assert abs(found.mean - mean) < 4 * sd / np.sqrt(draws)
        assert abs(found.sd - sd) < 4 * sd / np.sqrt(draws)


def test_censored_values_count_as_censored():
    values = np.ravel(simulated(30, 1, 1, 0.5, mu=0.3))
    low, high = values < 0, values > 1.5
    cells = np.where(low, "<0", np.where(high, ">1.5", values.astype(str)))

    def log_density(mu, tau, sigma):
        spread = np.hypot(tau, sigma)
        exact = sum(stats.norm.logpdf(y, mu, spread) for y in values[~low & ~high])
        tails = low.sum() * special.log_ndtr(-mu / spread)
        tails = tails + high.sum() * special.log_ndtr((mu - 1.5) / spread)
        return exact + tails - mu**2 / 18 - tau**2 / 8 - sigma**2 / 2

    axes = {name: cell_centres(0, 3.5, 100) for name in WIDE} | {"mu": cell_centres(-2, 2, 80)}
    assert_agrees(told(levels(), cells[:, None].tolist()), grid_posterior(log_density, axes))


def test_correlated_effects_and_a_covariate():
    spec = {
        "inputs": {"x": {"min": -1, "max": 1}},
        "covariates": {"age": 0},
        "parameters": {"rho": "uniform(-1, 1)", "gain": "normal(0, 1)"},
        "individual": {"a": "normal(gain * age, 1)", "b": "normal(0, 2)"},
        "correlations": [{"between": ["a", "b"], "value": "rho"}],
        "responses": {"y": "normal(a + b * x, 0.5)"},
    }
    rng, loop = np.random.default_rng(1), Loop(spec)
    ages = rng.normal(size=15)
    a, b = rng.multivariate_normal([0, 0], [[1, 1.4], [1.4, 4]], 15).T
    readings = rng.normal((a + 0.5 * ages)[:, None] + np.outer(b, [-1, 1]), 0.5)
    loop.tell(
        *(
            {"subject": f"s{i}", "age": ages[i], "x": x, "y": readings[i, j]}
            for j, x in enumerate((-1, 1))
            for i in range(15)
        )
    )

    def log_density(rho, gain):
        # Half the sum of a subject's readings estimates a, and half the difference b.
        first, second, cross, total = 1 + 1 / 8, 4 + 1 / 8, 2 * rho, -(gain**2) / 2
        determinant = first * second - cross**2
        for age, (left, right) in zip(ages, readings, strict=True):
            u, v = (left + right) / 2 - gain * age, (right - left) / 2
            squares = (second * u**2 - 2 * cross * u * v + first * v**2) / determinant
            total = total - (squares + np.log(determinant)) / 2
        return total

    axes = {"rho": cell_centres(-1, 1, 400), "gain": cell_centres(-2, 3, 300)}
    assert_agrees(loop, grid_posterior(log_density, axes))


def test_an_individual_distribution_that_is_not_normal():
    spec = {
        "parameters": {"shape": "lognormal(1, 0.5)", "rate": "lognormal(0, 0.5)"},
        "individual": {"mean": "gamma(shape, rate)"},
        "responses": {"y": "poisson(mean)"},
    }
    counts = [0, 2, 7, 3, 1, 12, 4, 4]

    def log_density(shape, rate):
        prior = stats.lognorm.logpdf(shape, 0.5, scale=np.e) + stats.lognorm.logpdf(rate, 0.5)
        return prior + sum(stats.nbinom.logpmf(y, shape, rate / (1 + rate)) for y in counts)

    axes = {"shape": cell_centres(0, 15, 400), "rate": cell_centres(0, 4, 400)}
    assert_agrees(told(spec, [[y] for y in counts]), grid_posterior(log_density, axes))


def test_classes_of_subjects():
    spec = {
        "parameters": {"share": "uniform(0, 1)", "low": "normal(0, 1)"},
        "individual": {"u": "uniform(0, 1)"},
        "responses": {"y": "normal(where(u < share, low, 3), 0.7)"},
    }
    values = [0.2, -0.5, 3.1, 2.4, 1.6, 3.8, 2.9, 0.9, 3.3, 2.2]

    def log_density(share, low):
        densities = (
            share * stats.norm.pdf(y, low, 0.7) + (1 - share) * stats.norm.pdf(y, 3, 0.7)
            for y in values
        )
        return sum(map(np.log, densities)) - low**2 / 2

    axes = {"share": cell_centres(0, 1, 200), "low": cell_centres(-4, 4, 300)}
    assert_agrees(told(spec, [[y] for y in values]), grid_posterior(log_density, axes))


@pytest.mark.parametrize(("centre", "modes"), [(0.2, 2), (2.0, 1)])
def test_modes_that_fit_alike_are_weighed_by_the_prior(centre, modes):
    spec = {
        "parameters": {"mu": f"normal({centre}, 1)"},
        "individual": {"level": "normal(mu, 0.1)"},
        "responses": {"y": "normal(level^2, 0.2)"},
    }
    loop = told(spec, np.square(simulated(10, 3, 0.1, 0.05, mu=2)).tolist())
    found = posterior_of(loop).parameters["mu"]
    size = np.sqrt(found.mean**2 + found.sd**2)
    share = (1 + found.mean / size) / 2
    assert share == pytest.approx(special.expit(2 * centre * size), abs=0.04)
    assert any("separate modes" in note for note in loop.diagnostics.notes) == (modes > 1)


@pytest.mark.study
def test_the_truth_is_as_likely_anywhere_in_its_posterior():
    """Simulation-based calibration, on a model in which nothing integrates out."""
    spec = {
        "inputs": {"t": {"min": 0, "max": 12}},
        "parameters": {
            "tvk": "lognormal(log(0.3), 0.5)",
            "tvc": "lognormal(log(10), 0.5)",
            "omega": "halfnormal(0.4)",
            "rho": "uniform(-0.9, 0.9)",
            "sigma": "lognormal(log(0.5), 0.5)",
        },
        "individual": {"k": "lognormal(log(tvk), omega)", "c": "lognormal(log(tvc), 0.3)"},
        "correlations": [{"between": ["k", "c"], "value": "rho"}],
        "responses": {"y": "normal(c * exp(-k * t), sigma)"},
    }
    rng, ranks = np.random.default_rng(0), []
    for _ in range(100):
        tvk, tvc, sigma = np.array([0.3, 10, 0.5]) * rng.lognormal(0, 0.5, 3)
        omega, rho = abs(rng.normal(0, 0.4)), rng.uniform(-0.9, 0.9)
        scores = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 6)
        own, loop = [tvk, tvc] * np.exp([omega, 0.3] * scores), Loop(spec)
        loop.tell(
            *(
                {"subject": f"s{i}", "t": t, "y": rng.normal(c * np.exp(-k * t), sigma)}
                for i, (k, c) in enumerate(own)
                for t in rng.uniform(0, 8, 1 + i % 4)
            )
        )
        assert loop.diagnostics.reliable
        particles = loop.draft.situation().particles_of(0)
        truth = np.array([tvk, tvc, omega, rho, sigma, *own[0]])
        ranks.append((particles.theta < truth[:, None]) @ particles.weights)
    p_values = [p for column in np.transpose(ranks) for p in uniformity_p_values(column).values()]
    print(f"The least of {len(p_values)} p-values is {min(p_values):.3f}")
    assert min(p_values) > 0.001 / len(p_values)

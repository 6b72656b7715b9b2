"""Quadrature, exact sums and the approximations of later posteriors, against brute force."""

import numpy as np
import pytest
from scipy import special, stats

from nextpoint.arrays import quietly
from nextpoint.criteria.exact import GIVEN_UP, Summed
from nextpoint.criteria.foreseen import Simulated, even_draws
from nextpoint.model.backends import NUMPY
from nextpoint.model.families import FAMILIES
from nextpoint.model.laws import Distribution
from nextpoint.posterior.foreseen.approximations import Foresight
from nextpoint.posterior.foreseen.clouds import spreads
from tests.criteria.cases import changed, column, objective_of, worth_of
from tests.loop import Loop, line, line_posterior, single
from tests.oracles import death

APPROXIMATIONS = "importance", "metropolis", "laplace", "mixture"


@pytest.mark.parametrize(
    ("family", "arguments", "reference"),
    [
        ("normal", (2, 3), stats.norm(2, 3).logpdf),
        ("binomial", (5, 0.3), stats.binom(5, 0.3).logpmf),
        ("binomial", (5, 1.0), stats.binom(5, 1.0).logpmf),
        ("poisson", (2.5,), stats.poisson(2.5).logpmf),
        ("gamma", (2, 4), stats.gamma(2, scale=0.25).logpdf),
    ],
)
def test_densities_are_those_of_scipy(family, arguments, reference):
    law, y = Distribution(NUMPY, FAMILIES[family], arguments, None, None), np.arange(-1.0, 8)
    assert np.exp(quietly(law.log_density)(y)) == pytest.approx(np.exp(reference(y)))


@pytest.mark.parametrize("expectation", ["quasi_monte_carlo", "gauss", "adaptive"])
def test_each_expectation_is_within_its_stated_error(expectation):
    settings = {"expectation": expectation}
    loop = Loop(changed("death", criterion="fisher_trace", criterion_settings=settings))
    worth = worth_of(loop, column(1.6))
    assert worth.utility == pytest.approx(death.fisher_trace([1.6]), abs=4 * worth.error + 1e-8)
    assert worth.error < (0.01 if expectation == "quasi_monte_carlo" else 1e-5)


@pytest.mark.parametrize("expectation", ["gauss", "adaptive"])
def test_quadrature_follows_a_posterior_with_two_modes(expectation):
    design = {"criterion": "fisher_trace", "criterion_settings": {"expectation": expectation}}
    loop = Loop(two_signs(**design))
    loop.tell({"x": 1, "y": 2})
    grid = np.linspace(-4, 4, 8001)
    weights = special.softmax(stats.norm.logpdf(grid, 0.3) + stats.norm.logpdf(2, grid**2, 0.2))
    expected = weights @ (2 * grid / 0.2) ** 2 * (1 + 0.5**2)
    assert worth_of(loop, column(0.5)).utility == pytest.approx(expected, 1e-4)


def two_signs(**design):
    inputs = {"x": {"min": 0, "max": 1}}
    return single("normal(0.3, 1)", "normal(x * theta^2, 0.2)", inputs=inputs, design=design)


def test_exact_sums_count_a_reading_and_a_pending_point():
    loop = Loop(changed("death", budget=3, batch=1))
    loop.tell({"t": 0.5, "alive": 33})
    pending = loop.points()[0, 0]
    prior = death.PRIOR * stats.binom.pmf(33, 50, np.exp(-0.5 * death.RATES))
    state = {"alive": 33, "start": 0.5, "prior": prior / prior.sum()}
    objective = objective_of(loop, 1)
    assert isinstance(objective, Summed)
    assert objective.baseline == pytest.approx(death.posterior_precision([pending], **state), 1e-4)
    expected = death.posterior_precision([pending, 4], **state)
    assert objective.value(column(4)) == pytest.approx(expected, 1e-4)


def test_exact_sums_over_unbounded_counts_give_the_conjugate_variance():
    design = {"criterion": "a_optimal", "criterion_settings": {"expectation": "exact"}, "batch": 2}
    loop = Loop(single("gamma(3, 1)", "poisson(theta)", design=design))
    # The posterior is gamma(3 + the total, 3), and the expected total is 6.
    assert worth_of(loop, np.zeros((2, 0))).utility == pytest.approx(-9 / 3**2, 1e-4)
    assert loop.ask().utility == pytest.approx(-1, 1e-3)
    stage = Loop(single("gamma(3, 0.001)", "poisson(theta)", design=design)).ask()
    assert GIVEN_UP in stage.notes


def clouds_of(spec, method, design, truths=8):
    situation, rng = Loop(spec).draft.situation(), np.random.default_rng(0)
    drawn = even_draws(situation.particles, truths, rng)
    levels = rng.random((situation.sequel.levels_needed(len(design)), truths))
    results = situation.sequel.simulate(design[None], drawn.theta, levels).of(0)
    foresight = Foresight(situation.density, even_draws(situation.particles, 256, rng), 0)
    clouds = quietly(getattr(foresight, method))(results, drawn.positions)
    means = (clouds.theta * clouds.weights).sum(axis=2).T
    return results.values[:, 0].T, means, spreads(clouds.theta, clouds, diagonal=False)


@pytest.mark.parametrize("method", APPROXIMATIONS)
def test_each_approximation_finds_a_conjugate_posterior_far_narrower_than_the_prior(method):
    x = [1, 2, 9]
    readings, means, covariances = clouds_of(line(noise=0.01), method, column(*x))
    # The samplers have 250 effective draws or so, and the normals are exact.
    slack = 1e-4 if method in ("laplace", "mixture") else 4 / 250**0.5
    for y, mean, covariance in zip(readings, means, covariances, strict=True):
        true_mean, true_covariance = line_posterior(x, y, 0.01)
        white = np.linalg.inv(np.linalg.cholesky(true_covariance))
        assert white @ (mean - true_mean) == pytest.approx(0, abs=slack)
        assert white @ covariance @ white.T == pytest.approx(np.eye(2), abs=1.5 * slack)


@pytest.mark.parametrize("method", APPROXIMATIONS)
def test_all_but_laplace_see_both_signs(method):
    readings, _, variances = clouds_of(two_signs(), method, column(1), truths=16)
    grid, apart = np.linspace(-5, 5, 4001), readings[:, 0] > 1
    log_weights = stats.norm.logpdf(grid, 0.3) + stats.norm.logpdf(readings, grid**2, 0.2)
    weights = special.softmax(log_weights[apart], axis=1)
    ratios = variances[apart, 0, 0] / (weights @ grid**2 - (weights @ grid) ** 2)
    assert apart.sum() >= 4
    assert np.median(ratios) == pytest.approx(0 if method == "laplace" else 1, abs=0.1)


@pytest.mark.parametrize("method", APPROXIMATIONS)
def test_each_approximation_values_two_counts_within_its_error(method):
    objective = objective_of(changed("death", criterion_settings={"posterior": method}), 2)
    design, true = column(1, 2.6), death.posterior_precision([1, 2.6])
    assert isinstance(objective, Simulated)
    assert objective.value(design) == pytest.approx(true, abs=3 * objective.error(design))
    samples = objective.samples(design[None], 64, np.random.default_rng(1))[0]
    assert samples.mean() == pytest.approx(true, abs=3 * samples.std() / 8)
    assert samples.min() > 0


def test_censoring_counts_in_the_full_form():
    design = {"criterion": "a_optimal", "criterion_settings": {"posterior": "importance"}}
    loop = Loop(single("normal(0, 1)", "normal(theta, 1)", lloq={"y": 0}, design=design))
    # Half of the results are "<0", after which the variance is 1 − 1/π. The others leave a half.
    expected, worth = -(1 - 1 / np.pi + 0.5) / 2, worth_of(loop, np.zeros((1, 0)))
    assert worth.utility == pytest.approx(expected, abs=4 * worth.error + 0.002)
    assert loop.ask().utility == pytest.approx(expected, abs=0.02)


def test_a_jump_that_derivatives_miss_is_bisected():
    inputs, design = {"x": {"min": 0, "max": 10, "grid": 21}}, {"criterion": "a_optimal"}
    spec = single("uniform(2, 8)", "normal(where(x > theta, 1, 0), 0.1)", inputs=inputs)
    stage = Loop(spec | {"design": design}).ask()
    assert stage.points[0].inputs[0].value == 5
    assert stage.utility == pytest.approx(-(3**2) / 12, 0.02)


def network(seed):
    return changed("death", seed, criterion_settings={"posterior": "network"})


def test_the_network_leads_to_within_half_a_percent_of_the_best_two_counts():
    stage = Loop(network(0)).ask()
    true = death.posterior_precision([point.inputs[0].value for point in stage.points])
    assert true > 0.995 * 142.250
    assert stage.utility == pytest.approx(true, abs=4 * stage.utility_error)


@pytest.mark.study
@pytest.mark.parametrize(
    ("method", "seeds"), [("network", 20), *((method, 4) for method in APPROXIMATIONS)]
)
def test_each_approximation_leads_near_the_best_two_counts_whatever_the_seed(method, seeds):
    specs = (
        changed("death", seed, criterion_settings={"posterior": method}) for seed in range(seeds)
    )
    losses = [1 - death.posterior_precision(Loop(spec).points()[:, 0]) / 142.250 for spec in specs]
    print(f"{method}: median loss {np.median(losses):.3%}, worst {max(losses):.3%}")
    assert max(losses) < 0.005


@pytest.mark.parametrize("method", ["metropolis", "network"])
def test_a_time_limit_leaves_an_allowed_design(method):
    stage = Loop(changed("death", time_limit=1e-3, criterion_settings={"posterior": method})).ask()
    assert any("time limit" in note for note in stage.notes)
    assert [0 <= point.inputs[0].value <= 10 for point in stage.points] == [True, True]
    assert np.isfinite(stage.utility)

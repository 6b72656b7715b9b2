"""Every family against SciPy, written with SciPy's own parameters."""

import numpy as np
import pytest
from scipy import integrate, stats

from nextpoint.arrays import quietly
from nextpoint.model.backends import NUMPY
from nextpoint.model.families import FAMILIES
from nextpoint.model.jax_backend import JAX
from nextpoint.model.laws import Distribution
from tests.loop import problem_of

ORACLES = {
    "normal": ((1.0, 2.0), lambda m, s: stats.norm(m, s)),
    "lognormal": ((0.5, 0.7), lambda m, s: stats.lognorm(s, scale=np.exp(m))),
    "uniform": ((1.0, 4.0), lambda a, b: stats.uniform(a, b - a)),
    "loguniform": ((0.1, 30.0), lambda a, b: stats.loguniform(a, b)),
    "halfnormal": ((2.0,), lambda s: stats.halfnorm(0, s)),
    "cauchy": ((1.0, 2.0), lambda m, s: stats.cauchy(m, s)),
    "halfcauchy": ((2.0,), lambda s: stats.halfcauchy(0, s)),
    "exponential": ((0.5,), lambda r: stats.expon(0, 1 / r)),
    "gamma": ((2.5, 1.5), lambda a, r: stats.gamma(a, 0, 1 / r)),
    "inverse_gamma": ((3.0, 2.0), lambda a, s: stats.invgamma(a, 0, s)),
    "beta": ((2.0, 3.5), lambda a, b: stats.beta(a, b)),
    "student_t": ((4.0, 1.0, 2.0), lambda n, m, s: stats.t(n, m, s)),
    "bernoulli": ((0.3,), lambda p: stats.bernoulli(p)),
    "binomial": ((20.0, 0.3), lambda n, p: stats.binom(n, p)),
    "poisson": ((6.5,), lambda r: stats.poisson(r)),
    "negative_binomial": ((6.5, 2.0), lambda m, k: stats.nbinom(k, k / (k + m))),
}
LEVELS = np.array([0.001, 0.1, 0.45, 0.8, 0.999])


def log_density(oracle, y):
    return oracle.logpmf(y) if hasattr(oracle.dist, "pmf") else oracle.logpdf(y)


def test_every_family_has_an_oracle():
    assert ORACLES.keys() == FAMILIES.keys()


@pytest.mark.parametrize("truncate", [False, True], ids=["plain", "truncated"])
@pytest.mark.parametrize("name", ORACLES)
@quietly
def test_density_tails_and_quantiles(name, truncate):
    arguments, make = ORACLES[name]
    oracle, family = make(*arguments), FAMILIES[name]
    low, high = oracle.ppf([0.2, 0.9]) if truncate else (None, None)
    start, end = (oracle.cdf(low - family.discrete), oracle.cdf(high)) if truncate else (0, 1)
    arguments = tuple(map(np.float64, arguments))
    ours, traced = (Distribution(b, family, arguments, low, high) for b in (NUMPY, JAX))

    y = oracle.ppf(start + LEVELS * (end - start))
    np.testing.assert_allclose(ours.quantile(LEVELS), y, rtol=1e-7)
    expected = log_density(oracle, y) - np.log(end - start)
    for distribution in (ours, traced):
        np.testing.assert_allclose(distribution.log_density(y), expected, rtol=1e-7, atol=1e-9)
    y = np.append(y, [-1e6, 1e6])
    below = np.clip((oracle.cdf(y) - start) / (end - start), 0, 1)
    for distribution in (ours, traced):
        np.testing.assert_allclose(np.exp(distribution.log_tails(y)), [below, 1 - below], atol=1e-8)
    if truncate:
        assert np.all(traced.log_density(np.array([low - 1, high + 1])) == -np.inf)


@pytest.mark.parametrize("truncate", [False, True], ids=["plain", "truncated"])
@pytest.mark.parametrize("name", ORACLES)
def test_a_models_prior_and_likelihood(name, truncate):
    arguments, make = ORACLES[name]
    oracle, discrete = make(*arguments), FAMILIES[name].discrete
    low, high = oracle.ppf([0.2, 0.9]) if truncate else (-np.inf, np.inf)
    start, end = oracle.cdf([low - discrete, high])

    def law(*arguments):
        return f"truncated({name}({', '.join(map(str, arguments))}), {low}, {high})"

    priors = {"last": f"uniform({arguments[-1] * 0.99}, {arguments[-1] * 1.01})"}
    priors["x"] = law(*arguments)
    model = problem_of(
        {"parameters": priors, "responses": {"y": law(*arguments[:-1], "last")}}
    ).model
    y = oracle.ppf(start + LEVELS * (end - start))
    density = log_density(oracle, y) - np.log(end - start)

    positions = model.prior_draws(model.defaults, np.array([[0.5] * 5, LEVELS]))[1]
    theta, log_prior = model.constrain(model.defaults, positions)
    np.testing.assert_allclose(theta[1], y, rtol=1e-7)
    if not discrete:
        stretch = model.jacobians(model.defaults, positions, theta, ())[0][:, 1, 1]
        np.testing.assert_allclose(log_prior, np.log(stretch / 4) + density, rtol=1e-7)

    below = (oracle.cdf(y) - start) / (end - start)
    for kind, expected in enumerate([np.exp(density), below, 1 - below], 1):
        found = [model.log_likelihood(theta[:, :1], np.array([[each, kind]]))[0] for each in y]
        np.testing.assert_allclose(np.exp(found), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("name", ["normal", "lognormal", "uniform", "cauchy", "student_t"])
@quietly
def test_a_location_that_is_not_finite_explains_nothing(name):
    family, arguments = FAMILIES[name], np.array(ORACLES[name][0])
    for index in np.flatnonzero(np.array([*family.arguments.values()]) == "finite"):
        for value in (np.nan, np.inf, -np.inf):
            changed = np.where(np.arange(len(arguments)) == index, value, arguments)
            distribution = Distribution(NUMPY, family, tuple(changed), None, None)
            assert distribution.log_density(np.float64(2)) == -np.inf


@quietly
def test_truncation_far_in_a_tail():
    ours = Distribution(NUMPY, FAMILIES["normal"], (0.0, 1.0), 12.0, None)
    np.testing.assert_allclose(ours.quantile(LEVELS), stats.truncnorm(12, np.inf).ppf(LEVELS))


def oracle_information(make, arguments, free, low, high):
    """E[score scoreᵀ] by adaptive quadrature or a plain sum, with numerical scores."""
    oracle = make(*arguments)
    discrete = hasattr(oracle.dist, "pmf")

    def log_p(values, y):
        moved = make(*values)
        return log_density(moved, y) - np.log(moved.cdf(high) - moved.cdf(low - discrete))

    def integrand(y):
        steps = 1e-5 * np.eye(len(arguments))[free] * arguments
        score = np.array(
            [(log_p(arguments + s, y) - log_p(arguments - s, y)) / (2 * s.sum()) for s in steps]
        )
        return score[:, None] * score

    if discrete:
        y = np.arange(max(low, 0), min(high, oracle.ppf(1 - 1e-13)) + 1)
        return integrand(y) @ np.exp(log_p(arguments, y))
    start, end = oracle.cdf([low, high])
    # Over the quantile level, where the integrand needs no weights and no infinite range.
    levels = start + (end - start) * stats.norm.cdf(z := np.linspace(-6.5, 6.5, 1001))
    return integrate.simpson(integrand(oracle.ppf(levels)) * stats.norm.pdf(z), x=z)


REGULAR = [(name, ORACLES[name][0], -np.inf, np.inf) for name in ORACLES if "uniform" not in name]
HARD = [
    ("normal", (1.0, 2.0), 0.0, np.inf),
    ("gamma", (2.5, 1.5), 0.5, 3.0),
    ("gamma", (0.3, 1.5), -np.inf, np.inf),
    ("poisson", (1.5,), 1.0, np.inf),
    ("binomial", (2000.0, 0.3), 590.0, 2000.0),
    ("negative_binomial", (3000.0, 0.7), -np.inf, np.inf),
    ("student_t", (0.8, 1.0, 2.0), -np.inf, np.inf),
    ("student_t", (60.0, 1.0, 2.0), -np.inf, np.inf),
    ("beta", (400.0, 30.0), -np.inf, np.inf),
]


@pytest.mark.parametrize(("name", "arguments", "low", "high"), REGULAR + HARD)
def test_fisher_information(name, arguments, low, high):
    free = [1] if name == "binomial" else list(range(len(arguments)))
    check_information(name, arguments, free, low, high)


@pytest.mark.parametrize(
    ("name", "free"), [("negative_binomial", [0]), ("student_t", [1, 2]), ("gamma", [1])]
)
def test_fisher_information_about_some_arguments(name, free):
    check_information(name, ORACLES[name][0], free, -np.inf, np.inf)


def check_information(name, arguments, free, low, high):
    texts = [f"p{i}" if i in free else repr(value) for i, value in enumerate(arguments)]
    response = f"{name}({', '.join(texts)})"
    spec = {
        "parameters": {f"p{i}": f"uniform({arguments[i] / 2}, {arguments[i]})" for i in free},
        "responses": {"y": f"truncated({response}, {low}, {high})"},
    }
    theta = np.array(arguments)[free, None]
    factor = problem_of(spec).model.factors(theta, np.zeros((0, 1, 1)))[0, :, :, 0]
    expected = oracle_information(ORACLES[name][1], np.array(arguments), free, low, high)
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    np.testing.assert_allclose(factor @ factor.T / scale, expected / scale, atol=2e-3)

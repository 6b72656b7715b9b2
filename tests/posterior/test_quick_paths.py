"""What makes a live step quick, against the slow and obvious way."""

import jax
import numpy as np
import pytest
from scipy import special, stats

from nextpoint.arrays import quietly
from nextpoint.criteria import binned
from nextpoint.model.data import Data
from nextpoint.model.jax_backend import JAX_IN_BULK
from nextpoint.posterior.mixture import Mixture, exponents, fit_mixture, log_peaks
from nextpoint.posterior.particles import systematic
from nextpoint.posterior.proposal import Proposal, standard_normals
from nextpoint.posterior.repeats import folded
from nextpoint.posterior.surprise import is_ordinary, surprising_rows
from tests.loop import Loop, problem_of, single


def test_the_series_logarithm_is_numpys():
    rng = np.random.default_rng(0)
    values = np.r_[10 ** rng.uniform(-307, 308, 5000), 1 + rng.normal(0, 1e-9, 99), 2**-0.5, 2**0.5]
    values = np.r_[values, 1, 0, -0.0, -1, np.inf, -np.inf, np.nan]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(jax.jit(JAX_IN_BULK.log)(values), np.log(values), rtol=1e-15)


@pytest.mark.parametrize("error", [1e-6, 2e-3])
@pytest.mark.parametrize("width", [1, 1e-2, 1e-4, 1e-7])
def test_a_mixtures_density_keeps_its_digits_however_narrow_its_modes(width, error):
    rng = np.random.default_rng(1)
    roots = width * (np.tril(rng.normal(0, 0.3, (12, 3, 3)), -1) + np.eye(3))
    mixture = Mixture(rng.dirichlet(np.ones(12)), 100 + rng.standard_normal((12, 3)), roots)
    points = mixture.draw(rng.standard_normal((3, 500)), 0.5)
    parts = [
        np.log(weight / root.diagonal().prod())
        + stats.norm.logpdf(np.linalg.solve(root, points - mean[:, None])).sum(axis=0)
        for weight, mean, root in zip(*mixture, strict=True)
    ]
    exact = special.logsumexp(parts, axis=0)
    np.testing.assert_allclose(mixture.log_density(points), exact, atol=5e-6, rtol=0)
    centred = mixture._replace(means=mixture.means - 100)
    quick = exponents(centred, error)(points - 100) + log_peaks(mixture)[:, None]
    np.testing.assert_allclose(special.logsumexp(quick, axis=0), exact, atol=5 * error, rtol=0)


def test_a_fit_finds_narrow_modes_that_are_far_apart():
    rng = np.random.default_rng(2)
    points = 1e-4 * rng.standard_normal((2, 2000)) + np.where(np.arange(2000) < 500, 1.0, -1.0)
    fitted = fit_mixture(points, np.full(2000, 1 / 2000), 6, rng)
    assert fitted.weights @ (fitted.means[:, 0] > 0) == pytest.approx(0.25, abs=0.01)
    assert np.linalg.norm(fitted.roots, axis=2) == pytest.approx(1e-4, rel=0.6)


def test_the_histograms_gain_is_that_of_quadrature():
    inputs = {"x": {"min": 0, "max": 3}}
    loop = Loop(single("uniform(0, 6)", "normal(sin(theta * x), 0.2)", inputs=inputs))
    pool, rng = np.array([[0.0], [0.1], [0.4], [1.0], [3.0]]), np.random.default_rng(0)
    objective = binned.objective(loop.draft.situation(), pool, 1, rng)
    thetas, readings = np.linspace(0, 6, 2001)[:, None], np.arange(-2.5, 2.5, 0.02)
    for point in pool:
        density = stats.norm.pdf(readings, np.sin(thetas * point), 0.2).mean(axis=0)
        exact = 0.02 * special.entr(density).sum() - stats.norm(0, 0.2).entropy()
        allowed = 3 * objective.error(point[None]) + 0.005
        assert abs(objective.value(point[None]) - exact) < allowed < 0.1


@pytest.mark.parametrize("count", [7, 600, 5000])
def test_systematic_picks_are_those_of_a_search(count):
    weights = np.random.default_rng(3).dirichlet(np.full(1000, 0.2)) * (np.arange(1000) % 9 > 0)
    levels = (np.arange(count) + np.random.default_rng(4).random()) / count
    expected = np.searchsorted(np.cumsum(weights) / weights.sum(), levels)
    np.testing.assert_array_equal(systematic(weights, count, np.random.default_rng(4)), expected)


def test_the_quick_normals_are_normal_and_independent():
    first, second = standard_normals(2, 100_000, rng=np.random.default_rng(5))
    for values in (first, second, (first + second) / 2**0.5, np.r_[first, second]):
        assert stats.kstest(values, "norm").pvalue > 1e-3


@pytest.mark.parametrize("components", [1, 2, 6])
def test_each_walker_draws_from_the_density_that_its_proposal_states(components):
    """Then a known density over the proposal's has a mean of 1, wherever the walker stands."""
    rng = np.random.default_rng(6)
    centres = np.array([[-4.0, 5.0], [1e3, 1e3 + 2]])
    positions = centres[:, (rng.random(512) < 0.3) * 1] + rng.standard_normal((2, 512))
    proposal = Proposal(positions, components, rng)
    draws = np.array([proposal.draw(rng) for _ in range(400)])
    known = [stats.norm.pdf(draws, centre[:, None], 1.1).prod(axis=1) for centre in centres.T]
    ratios = (known[0] + known[1]) / 2 / np.exp([proposal.log_density(each) for each in draws])
    for walkers in (slice(None), slice(16), slice(-16, None), slice(0, None, 12)):
        means = ratios[:, walkers].mean(axis=1)
        assert abs(means.mean() - 1) < 4 * stats.sem(means) < 0.25


@quietly
def test_folded_rows_have_the_same_likelihood():
    responses = {"y": "normal(a * x, b)", "z": "lognormal(a + x, b)", "n": "poisson(b + x)"}
    responses["cut"] = "truncated(normal(a, b), -1, 9)"
    priors = {"a": "normal(0, 1)", "b": "lognormal(0, 0.3)"}
    spec = {"inputs": {"x": {"min": 0, "max": 2}}, "parameters": priors, "responses": responses}
    model, rng = problem_of(spec).model, np.random.default_rng(7)
    values = [rng.normal(3, 1, 900), rng.lognormal(size=900), *rng.integers(2, size=(2, 900))]
    kinds = rng.choice(4, (4, 900), p=[0.02, 0.96, 0.01, 0.01])
    rows = np.column_stack([rng.integers(3, size=900), *values, *kinds]).astype(float)
    theta = np.array([rng.normal(size=50), rng.lognormal(0, 0.3, 50)])
    fewer, weights = folded(model.structure, rows)
    assert len(fewer) < 200
    whole = model.log_likelihood(theta, rows)
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(model.log_likelihood(theta, fewer, None, weights), whole, rtol=1e-11)


@pytest.mark.parametrize(
    ("response", "readings"),
    [
        ("normal(theta, 0.01)", np.linspace(-1, 5, 61)),
        ("normal(theta, 300 * theta)", np.linspace(0, 4000, 61)),
        ("lognormal(theta, 0.5)", np.geomspace(0.01, 1000, 61)),
        ("poisson(9 * theta)", np.arange(61.0)),
    ],
)
@quietly
def test_a_reading_that_its_evidence_clears_is_no_surprise(response, readings):
    loop = Loop(single("uniform(1, 2)", response))
    before, model = loop.draft.situation().particles, loop.draft.history.problem.model
    data = Data(model, np.zeros(0), np.c_[readings, np.ones(61)], (61,))
    cleared, surprising = np.zeros((2, 61), bool)
    for row in range(61):
        evidence = special.logsumexp(data.log_likelihood(before.theta, [row]), b=before.weights)
        cleared[row] = is_ordinary(before, data, row, evidence)
        surprising[row] = len(surprising_rows(before, data, row, row + 1, np.random.default_rng(0)))
    assert not (cleared & surprising).any()
    assert min(cleared.sum(), surprising.sum()) > 5
    assert cleared.sum() > 0.7 * (~surprising).sum()

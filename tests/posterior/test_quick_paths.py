"""What makes a live step quick, against the slow and obvious way."""

import jax
import numpy as np
import pytest
from scipy import special, stats

from nextpoint.criteria import binned
from nextpoint.model.backends import JAX_IN_BULK
from nextpoint.posterior.mixture import Mixture, fit_mixture
from tests.loop import Loop, single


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
    np.testing.assert_allclose(mixture.prepared(error)(points), exact, atol=5 * error, rtol=0)


def test_a_fit_finds_narrow_modes_that_are_far_apart():
    rng = np.random.default_rng(2)
    points = 1e-4 * rng.standard_normal((2, 2000)) + np.where(np.arange(2000) < 500, 1.0, -1.0)
    fitted = fit_mixture(points, np.full(2000, 1 / 2000), 2, rng)
    assert sorted(fitted.weights) == pytest.approx([0.25, 0.75], abs=0.01)
    assert np.linalg.norm(fitted.roots, axis=2) == pytest.approx(1e-4, rel=0.3)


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

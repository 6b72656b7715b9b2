"""The quick ways that fields take, against the slow and obvious ones."""

import numpy as np
import pytest
from scipy import optimize, special

from nextpoint.posterior.field.predict import Blend, Standard
from nextpoint.quasi_newton import ascent
from nextpoint.space.ruler import Globe, Ruler
from tests.field.test_criteria_searches import SQUARE, UNIT, square
from tests.loop import Loop


@pytest.mark.parametrize("seed", range(4))
def test_the_ascent_ends_where_scipys_does_with_some_bounds_met(seed):
    rng = np.random.default_rng(seed)
    rows, wanted, edge = rng.standard_normal((40, 25)), 3 * rng.standard_normal(40), np.ones(25) / 2

    def slope(point):
        misses = wanted - rows @ point
        return -np.hypot(1, misses).sum(), misses / np.hypot(1, misses) @ rows

    points, values = zip(*ascent(slope, 0 * edge, -edge, edge, 300), strict=True)
    best = optimize.minimize(lambda x: -slope(x)[0], 0 * edge, bounds=optimize.Bounds(-edge, edge))
    assert (np.diff(values) >= 0).all()
    assert np.abs(points).max() == 0.5
    assert values[-1] == pytest.approx(-best.fun, abs=1e-5)


def test_a_mixtures_quantiles_have_their_levels_however_unlike_its_parts():
    rng = np.random.default_rng(0)
    locations = rng.standard_normal((32, 200)) * np.geomspace(1e-9, 1e3, 200)
    scales, weights = np.exp(3 * rng.standard_normal((32, 200))), rng.dirichlet(np.ones(32))
    blend = Blend(Standard(special.ndtr, special.ndtri, 0.0, 1.0), weights, locations, scales)
    for level in (0.025, 0.5, 0.975):
        below = weights @ special.ndtr((blend.quantile(level) - locations) / scales)
        np.testing.assert_allclose(below, level, atol=1e-7)


@pytest.mark.parametrize(
    "ruler", [Ruler(np.full(2, 0.03), None), Ruler(np.full(2, 3e3), Globe(0, 1))]
)
def test_every_way_to_compare_points_agrees(ruler):
    points, others = np.random.default_rng(1).random((2, 600, 2))
    far = ~ruler.close(points, others).any(axis=1)
    assert 0 < far.mean() < 1
    np.testing.assert_array_equal(ruler.far_from(others)(points), far)
    np.testing.assert_array_equal(ruler.far_from(others)(points[:50]), far[:50])
    among = ruler.among(points)
    np.testing.assert_array_equal([among(i) for i in range(50)], ruler.close(points[:50], points))


@pytest.mark.parametrize("criterion", ["entropy", "mean_variance"])
def test_sites_that_glide_do_as_well_as_by_exchange(criterion):
    axis, field = UNIT | {"grid": 33}, SQUARE | {"kernel": "matern32", "length": 0.3}
    glided, exchanged = (
        Loop(square(axis, field, criterion=criterion, batch=23, search=search)).ask().utility
        for search in ("auto", "exchange")
    )
    assert glided >= exchanged

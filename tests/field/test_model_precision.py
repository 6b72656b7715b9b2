"""Places on the Earth, coinciding readings, and numbers far from one."""

import numpy as np
import pytest

from nextpoint.posterior.field.predict import moments
from nextpoint.posterior.update import Unexplained
from tests.field.model_cases import KERNELS, make_field, simulate, told

GLOBE = {
    "lon": {"min": -180, "max": 180, "longitude": True},
    "lat": {"min": -90, "max": 90, "latitude": True},
}


def prior_covariance(field, points):
    ((_, process),) = told(field, points[:0], []).processes()
    view = process.at(points)
    return view.between(view)


def test_lengths_on_the_earth_are_in_metres():
    field = make_field({"kernel": "matern12", "length": 1000, "sd": 1, "noise_sd": 0}, GLOBE)
    points = np.array([[10, 60], [10, 60.01], [10.01, 60], [179.995, 60], [-179.995, 60]])
    metres = -1000 * np.log(prior_covariance(field, points))
    # On the WGS 84 ellipsoid; a sphere gives 1,112 and 556.
    assert [metres[0, 1], metres[0, 2], metres[3, 4]] == pytest.approx([1114.1, 558, 558], abs=0.1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("length", [5e5, 2e7])
def test_the_covariance_stays_positive_definite_on_the_globe(kernel, length):
    field = make_field({"kernel": kernel, "length": length, "sd": 1, "noise_sd": 0}, GLOBE)
    points = np.vstack([field.domain.points[:200], [[0, 90], [70, 90], [-180, 0], [180, 0]]])
    assert np.linalg.eigvalsh(prior_covariance(field, points))[0] > -1e-12


def test_time_has_its_own_length_beside_longitude_and_latitude():
    inputs = {"lon": GLOBE["lon"], "t": {"min": 0, "max": 9}, "lat": GLOBE["lat"]}
    field = make_field({"kernel": "matern12", "length": [558, 2], "sd": 1, "noise_sd": 0}, inputs)
    covariance = prior_covariance(field, np.array([[10, 0, 60], [10.01, 2, 60]]))
    assert covariance[0, 1] == pytest.approx(np.exp(-np.sqrt(2)), rel=1e-3)


@pytest.mark.parametrize("noise_sd", [0, 1e-9, 1e-4])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("second", [1.0, 1.5])
def test_two_readings_at_one_site_act_as_their_mean(kernel, noise_sd, second):
    inputs = {name: {"min": 330_000, "max": 331_000} for name in "xy"}
    field = make_field({"kernel": kernel, "length": 300, "sd": 1, "noise_sd": noise_sd}, inputs)
    sites = 330_000 + np.array([[500.0, 500], [200, 700], [500, 500], [650, 400]])
    belief = told(field, sites[:3], [1.0, -0.3, second], ends=[2, 3])
    once = told(field, sites[:2], [(1 + second) / 2, -0.3])
    np.testing.assert_allclose(moments(belief, sites), moments(once, sites), atol=5e-5)
    assert belief.surprises == ((2,) if second != 1 else ())


def test_a_noise_free_contradiction_does_not_inflate_a_learned_sd():
    rng = np.random.default_rng(0)
    settings = rng.random((30, 2))
    values = simulate("matern32", settings, 0.3, rng)
    field = make_field({"noise_sd": 0})
    belief = told(field, np.vstack([settings, settings[:1]]), [*values, values[0] + 0.01])
    assert belief.learned.draws[:, -2] @ belief.learned.weights < 3
    assert 30 in belief.surprises


def test_dense_noise_free_readings_of_a_smooth_field_are_interpolated():
    rng = np.random.default_rng(1)
    field = make_field({"kernel": "squared_exponential", "length": 0.5, "sd": 1, "noise_sd": 0})
    points = rng.random((1100, 2))
    truth = np.sin(3 * points[:, 0]) * points[:, 1]
    mean, sd = moments(told(field, points[:1000], truth[:1000]), points[1000:])
    assert np.abs(mean - truth[1000:]).max() < 1e-5
    assert sd.max() < 1e-4


@pytest.mark.parametrize("trend", [[1], [1, "x", "y"], [1, "x", "y", "x^2", "x * y"]], ids=str)
def test_the_origin_of_the_coordinates_does_not_matter(trend):
    rng = np.random.default_rng(2)
    points, values = 1000 * rng.random((60, 2)), rng.standard_normal(40)
    keys, maps = {"length": 200, "sd": 1, "noise_sd": 0.01, "trend": trend}, []
    for origin in (0, 330_000):
        field = make_field(keys, {name: {"min": origin, "max": origin + 1000} for name in "xy"})
        maps.append(moments(told(field, origin + points[:40], values), origin + points[40:]))
    np.testing.assert_allclose(*maps, atol=1e-8)


@pytest.mark.parametrize(("level", "unit"), [(101_325, 1), (0, 1e-9), (3e12, 1e10)])
def test_the_units_of_the_response_do_not_matter(level, unit):
    rng = np.random.default_rng(3)
    points, field = rng.random((80, 2)), make_field({})
    values = simulate("matern32", points[:40], 0.3, rng) + 0.1 * rng.standard_normal(40)
    mean, sd = moments(told(field, points[:40], values), points[40:])
    other_mean, other_sd = moments(told(field, points[:40], level + unit * values), points[40:])
    # What is left is Monte Carlo error.
    assert np.abs(((other_mean - level) / unit - mean) / sd).max() < 0.1
    np.testing.assert_allclose(other_sd / unit, sd, rtol=0.1)


def test_a_trend_sd_of_zero_fixes_the_level():
    keys = {"length": 0.2, "sd": 1, "noise_sd": 0.1}
    settings, values = np.array([[0.1, 0.2], [0.3, 0.3]]), np.array([0.5, -1.0])
    field = make_field(keys | {"trend": [1], "trend_mean": 1e5, "trend_sd": 0})
    mean, sd = moments(told(field, settings, 1e5 + values), settings + 0.1)
    expected = moments(told(make_field(keys), settings, values), settings + 0.1)
    np.testing.assert_allclose([mean - 1e5, sd], expected, atol=1e-8)


def test_a_covariate_that_has_never_varied_leaves_the_map_alone():
    keys = {"length": 0.2, "sd": 1, "noise_sd": 0.1, "trend": [1, "depth"]}
    settings = np.array([[0.1, 0.2, 5], [0.3, 0.3, 5]])
    belief = told(make_field(keys, covariates={"depth": 5}), settings, [0.5, -1.0])
    plain = told(make_field(keys | {"trend": [1]}), settings[:, :2], [0.5, -1.0])
    np.testing.assert_allclose(
        moments(belief, settings), moments(plain, settings[:, :2]), atol=1e-9
    )
    assert 3 < moments(belief, np.array([[0.1, 0.2, 10]]))[1][0] < 100


def test_a_log_field_calls_zero_impossible():
    with pytest.raises(Unexplained) as raised:
        told(make_field({"transform": "log"}), np.eye(2), [1.0, 0.0])
    assert raised.value.row == 1


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_reading_very_far_away_says_nothing(kernel):
    field = make_field({"kernel": kernel, "length": 0.2, "sd": 1, "noise_sd": 0.1})
    belief = told(field, np.array([[1e30, 0.5]]), [5.0])
    np.testing.assert_allclose(moments(belief, np.full((1, 2), 0.5)), [[0], [1]], atol=1e-12)

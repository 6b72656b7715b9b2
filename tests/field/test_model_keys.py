"""The keys under `field`: what is refused, and what is chosen when they are left out."""

import re

import numpy as np
import pytest

from nextpoint.engine.field_summary import diagnose, quantities
from nextpoint.posterior.field.predict import moments
from nextpoint_client.errors import InvalidInput, LimitExceeded
from tests.field.model_cases import UNIT, make_field, matrix_field, told


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"response": "x"}, "field.response.x: that name is already used in inputs"),
        ({"response": "point"}, "reserved"),
        ({"kernel": "matern_52"}, "did you mean 'matern52'?"),
        ({"length": 0}, "field.length: must be more than zero"),
        ({"length": [1, 2, 3]}, "field.length: give one for all inputs or one for each of the 2"),
        ({"length": [1, -2]}, "field.length[y]: must be more than zero"),
        ({"length": "1 + x"}, "field.length: it cannot depend on x"),
        ({"sd": "inf"}, "field.sd: must be a finite number"),
        ({"sd": "poisson(3)"}, "field.sd: its prior must be continuous"),
        ({"sd": "uniform(-2, -1)"}, "field.sd: its prior leaves no probability"),
        ({"sd": "lognormal(0, -1)"}, "field.sd: its sd of log must be positive"),
        ({"sd": "2 * lognormal(0, 1)"}, "field.sd: lognormal is a distribution"),
        ({"noise_sd": -1}, "field.noise_sd: must be zero or more"),
        ({"noise_sd": "x - 0.5"}, "field.noise_sd: it must be zero or more, and is -"),
        ({"noise_sd": "lognormal(x, 1)"}, "field.noise_sd: it cannot depend on x"),
        ({"noise_sd": "0.1 * z"}, "field.noise_sd: the response z"),
        ({"trend": ["depth"]}, "field.trend: 'depth' is not defined"),
        ({"trend": ["log(x - 0.5)"]}, "field.trend: log(x - 0.5) is not a finite number at x ="),
        ({"trend": ["x", "x"]}, "field.trend: x is there twice"),
        ({"trend": ["previous(x, 0)"]}, "field.trend: a field cannot use previous()"),
        ({"sd": 1, "trend_mean": 3}, "field.trend_mean: it needs a trend"),
        ({"trend": [1, "x"], "trend_sd": [1, 2, 3]}, "field.trend_sd: give one for all"),
        ({"trend": [1], "trend_sd": -1}, "field.trend_sd: must be zero or more"),
        ({"transform": "sqrt"}, "field.transform: 'sqrt' is unknown"),
        ({"variance_scale": "gamma(1, 1)"}, "field.variance_scale: write inverse_gamma"),
        ({"variance_scale": "inverse_gamma(0, 1)"}, "its shape must be positive"),
        ({"basis": "harr"}, "did you mean 'haar'?"),
        ({"basis": "exact", "rank": 5}, "field.rank: the exact basis has no rank"),
        ({"rank": 0}, "field.rank: must be 1 or more"),
        ({"rank": 5000}, "field.rank: it may be 2,048 at most"),
    ],
)
def test_bad_keys_are_refused_by_name(keys, message):
    with pytest.raises((InvalidInput, LimitExceeded), match=re.escape(message)):
        make_field(keys)


@pytest.mark.parametrize(
    ("matrix", "keys", "message"),
    [
        ([[1, 0, 0], [0, 1, 0]], {}, "it must be square"),
        ([[1, 0.5], [0.2, 1]], {}, "symmetric, and is not for sites 0 and 1"),
        ([[1, 2], [2, 1]], {}, "positive semidefinite"),
        ([[1, 0], [0, 0]], {}, "the variance of site 1 must be more than zero"),
        (np.eye(2), {"kernel": "matern12"}, "field.kernel: it cannot be used with a covariance"),
        (np.eye(2), {"basis": "haar"}, "field.basis: haar needs coordinates"),
    ],
)
def test_bad_matrices_are_refused(matrix, keys, message):
    with pytest.raises(InvalidInput, match=re.escape(message)):
        matrix_field(matrix, **keys)


@pytest.mark.parametrize("site", [-1, 0.5, 2])
def test_a_site_must_be_a_row_of_the_matrix(site):
    with pytest.raises(InvalidInput, match="a whole number from 0 to 1"):
        told(matrix_field(np.eye(2)), np.array([[site]]), [1.0])


def test_a_singular_matrix_printed_to_six_digits_is_usable():
    loadings = np.random.default_rng(0).standard_normal((20, 3))
    field, truth = matrix_field(np.round(loadings @ loadings.T, 6)), loadings @ [1, -1, 0.5]
    mean, sd = moments(told(field, field.domain.points[:10], truth[:10]), field.domain.points)
    np.testing.assert_allclose(mean, truth, atol=1e-3)
    assert sd.max() < 0.01


def test_definitions_serve_in_every_formula():
    keys = {"length": "reach", "sd": 1, "noise_sd": "far / 10", "trend": ["far"], "trend_sd": 1}
    field = make_field(keys, define={"reach": "0.1 * 2", "far": "sqrt(x^2 + y^2)"})
    point = np.array([[0.3, 0.4]])
    assert field.scales[0].given == pytest.approx(0.2)
    assert (field.regressors(point), field.noise_factors(point)) == pytest.approx((0.5, 0.05))


def test_inputs_in_one_unit_share_a_default_length():
    metres = UNIT | {"unit": "m"}
    field = make_field({}, {"x": metres, "y": metres, "t": UNIT})
    assert quantities(field) == ("length[x]", "length[t]", "sd", "noise_sd", "trend[1]")


def test_default_priors_are_stated_and_follow_the_region_and_the_readings():
    metres = {"min": 0, "max": 3000, "unit": "m"}
    field, sites = make_field({}, {"x": metres}), np.array([[100.0], [1500], [2900]])
    unread = diagnose(told(field, sites[:1], [410]), [1])
    assert not unread.reliable
    assert "Until two readings differ" in unread.notes[0]
    read = diagnose(told(field, sites, [410, 430, 450]), [1, 2, 3])
    assert read.reliable
    assert re.fullmatch(
        r"Chosen .*: kernel: matern32; trend: \[1\]; length: lognormal\(log\((59|60|61)0\), 1\); "
        r"sd: lognormal\(log\(20\), 1\); noise_sd: lognormal\(log\(4\), 1.5\); trend_sd: .*",
        read.notes[0],
    )

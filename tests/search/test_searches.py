"""Optima that are known in closed form."""

import numpy as np
import pytest

from tests.loop import Loop, decay, line


@pytest.mark.parametrize("search", ["auto", "exchange", "sgd"])
def test_a_decay_is_best_seen_at_zero_and_at_its_time_constant(search):
    spec = decay(
        criterion="fisher_log_det", at={"c0": 10, "k": 0.3}, batch=2, budget=2, search=search
    )
    assert Loop(spec).points()[:, 0] == pytest.approx([0, 1 / 0.3], abs=0.02)


@pytest.mark.parametrize("search", ["auto", "sgd"])
def test_fresh_draws_find_the_optimum_over_the_prior(search):
    spec = decay(criterion="fisher_log_det", batch=2, budget=2, search=search)
    assert Loop(spec).points()[:, 0] == pytest.approx([0, 1 / (0.2 * np.exp(0.02))], abs=0.05)


def test_a_quadratic_surface_gets_the_three_by_three_factorial():
    spec = {
        "inputs": {name: {"min": -1, "max": 1} for name in "xz"},
        "parameters": dict.fromkeys("abcdef", "normal(0, 1)"),
        "responses": {"y": "normal(a + b*x + c*z + d*x*z + e*x^2 + f*z^2, 1)"},
        "design": {"criterion": "fisher_log_det", "batch": 9},
    }
    x, z = Loop(spec).points().T
    regressors = np.array([x**0, x, z, x * z, x**2, z**2])
    assert np.linalg.det(regressors @ regressors.T) > 0.995 * 5184


def test_a_fine_grid_is_searched_to_its_resolution():
    spec = decay(
        {"step": 0.001}, criterion="fisher_log_det", at={"c0": 1, "k": 0.3}, batch=2, budget=2
    )
    assert Loop(spec).points()[:, 0] == pytest.approx([0, 3.333], abs=0.005)


@pytest.mark.parametrize("search", ["auto", "exchange", "sgd"])
def test_a_time_limit_still_gives_an_allowed_design(search):
    stage = Loop(
        line({"min": 0, "max": 10, "min_gap": 1}, batch=6, time_limit=1e-9, search=search)
    ).ask()
    values = [point.inputs[0].value for point in stage.points]
    assert len(values) == 6
    assert np.diff(values).min() >= 1
    assert "time limit" in stage.notes[0]


@pytest.mark.parametrize("search", ["auto", "exchange"])
def test_a_feature_six_decades_below_the_range_is_found(search):
    spec = {
        "inputs": {"dose": {"min": 0, "max": 1e6}},
        "parameters": {"half": "lognormal(0, 1)", "top": "normal(1, 0.2)"},
        "responses": {"y": "normal(top * dose / (half + dose), 0.1)"},
        "design": {"criterion": "fisher_log_det", "at": {"half": 2, "top": 1}, "search": search},
    }
    low, high = Loop(spec).points(count=2)[:, 0]
    assert low == pytest.approx(2, rel=0.02)
    assert high > 1e5


@pytest.mark.parametrize("count", [1, 2])
def test_a_peak_far_narrower_than_the_pools_spacing_is_found(count):
    spec = {
        "inputs": {"x": {"min": 0, "max": 10_000}},
        "parameters": {"centre": "normal(7321.7, 0.02)", "floor": "normal(0, 0.01)"},
        "responses": {"y": "normal(floor + exp(-(x - centre)^2 / 2), 0.01)"},
    }
    assert np.abs(Loop(spec).points(count=count) - 7321.7) == pytest.approx(1, abs=0.15)

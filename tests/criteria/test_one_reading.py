"""The regression's gain from one reading, against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

from nextpoint.arrays import quietly
from nextpoint.criteria import regression
from tests.loop import Loop, line, line_posterior


@quietly
def estimated(loop, x):
    problem, pool = loop.draft.history.problem, x[:, None]
    objective = problem.criterion.objective(
        loop.draft.situation(), pool, 1, np.random.default_rng(0)
    )
    assert isinstance(objective, regression.Regression)
    gains = objective.exchanger(pool[:0], pool).values(0)
    return gains, np.array([objective.error(point[None]) for point in pool])


@pytest.mark.parametrize("targets", [[], ["a"], ["b"], ["a", "b"]])
def test_a_line_has_its_closed_form(targets):
    loop, x, told = Loop(line(targets=targets)), np.linspace(0, 10, 11), [2, 8, 3, 5]
    for each in told:
        loop.tell({"x": each, "y": 1})
    covariance, rows = line_posterior(told, np.ones(4))[1], np.c_[np.ones(11), x]
    known = ["ab".index(name) for name in targets or "ab"]
    shared = rows @ covariance[:, known]
    explained = np.vecdot(shared @ np.linalg.inv(covariance[np.ix_(known, known)]), shared)
    exact = -0.5 * np.log1p(-explained / (1 + np.vecdot(rows @ covariance, rows)))
    gains, errors = estimated(loop, x)
    # The stated error is that of the sample, and a line is fitted on all the particles.
    assert (np.abs(gains - exact) < 1.5 * errors + 0.002).all()
    assert errors.max() < 0.12 * exact.max()


CURVES = {
    "dip": ("-1 / (1 + ((x - c) / 0.4)^2)", lambda x, c: -1 / (1 + ((x - c) / 0.4) ** 2), 1),
    "saturation": ("2 * x / (c + x)", lambda x, c: 2 * x / (c + x), 0.7),
    "beat": ("cos(c * x) * exp(-x / 3) / 3", lambda x, c: np.cos(c * x) * np.exp(-x / 3) / 3, 1),
}


@pytest.mark.parametrize("name", CURVES)
def test_the_point_chosen_for_a_target_is_near_the_best(name):
    """Given the target these are linear, so a reading is a mixture of normals along its grid."""
    text, shape, noise = CURVES[name]
    priors = {"c": "uniform(1, 9)", "size": "normal(2.5, 0.7)", "level": "normal(0, 1)"}
    x, c, rng = np.linspace(0, 10, 41), np.linspace(1, 9, 400), np.random.default_rng(1)
    spec = {"inputs": {"x": {"min": 0, "max": 10}}, "parameters": priors}
    spec["responses"] = {"y": f"normal(level + size * {text}, {noise})"}
    loop = Loop(spec | {"design": {"targets": ["c"]}})
    means, log_weights = np.tile([2.5, 0.0], (400, 1)), np.zeros(400)
    covariances = np.tile(np.diag([0.49, 1.0]), (400, 1, 1))

    def forecast(point):
        rows = np.c_[shape(point, c), np.ones(400)]
        shared = np.vecdot(covariances, rows[:, None])
        return np.vecdot(rows, means), np.vecdot(rows, shared) + noise**2, shared

    for point in rng.uniform(0, 10, 8):
        y = rng.normal(2 * shape(point, 4), noise)
        loop.tell({"x": point, "y": y})
        mean, variance, shared = forecast(point)
        log_weights += stats.norm.logpdf(y, mean, variance**0.5)
        means += shared * ((y - mean) / variance)[:, None]
        covariances -= shared[:, :, None] * shared[:, None] / variance[:, None, None]
    weights, y, exact = special.softmax(log_weights), np.arange(-15, 15, 0.2)[:, None], []
    for mean, variance, _ in map(forecast, x):
        whole = 0.2 * special.entr(stats.norm.pdf(y, mean, variance**0.5) @ weights).sum()
        exact.append(whole - weights @ np.log(2 * np.pi * np.e * variance) / 2)
    gains, errors = estimated(loop, x)
    best = gains.argmax()
    assert exact[best] > 0.9 * max(exact)
    assert abs(gains[best] - exact[best]) < 3 * errors[best]


def test_a_kept_table_changes_no_answer():
    loop, x = Loop(line(targets=["a"], noise=30)), np.linspace(0, 10, 11)
    first = estimated(loop, x)[0]
    loop.tell({"x": 9, "y": 1})
    fits = regression._fit_of.cache_info().misses
    kept = estimated(loop, x)[0]
    assert regression._fit_of.cache_info().misses == fits
    regression._fit_of.cache_clear()
    np.testing.assert_array_equal(estimated(loop, x)[0], kept)
    assert (kept != first).any()


def test_two_responses_each_count_in_full():
    spec = line() | {"responses": {"y": "normal(a, 1)", "z": "normal(b * x / 10, 1)"}}
    stage = Loop(spec).ask()
    assert stage.utility == pytest.approx(np.log(5), rel=0.02)


@pytest.mark.parametrize("search", ["auto", "sgd", "exchange", "ace", "insh"])
def test_each_search_finds_the_end_of_a_line(search):
    assert Loop(line(search=search)).points()[0, 0] == pytest.approx(10, abs=0.5)

"""The polish of `auto`, against differences of the utility and a general optimiser."""

import itertools

import numpy as np
import pytest
import scipy.optimize

from nextpoint.arrays import quietly
from nextpoint.search import newton
from nextpoint.search.differenced import Differenced
from nextpoint.space.axis import huddled
from tests.loop import Loop
from tests.search.cases import first_task

AT = {"top": 7, "half": 3, "block": 4}


def enzyme(inputs=None, **design):
    return {
        "inputs": {"s": {"min": 0, "max": 30}, "i": {"min": 0, "max": 20}} | (inputs or {}),
        "parameters": {name: f"lognormal(log({value}), 0.3)" for name, value in AT.items()},
        "responses": {"v": "normal(top * s / (half * (1 + i / block) + s), 0.1)"},
        "design": {"criterion": "d_optimal", "batch": 5, **design},
    }


@pytest.mark.parametrize(
    ("design", "wrapped"),
    [({}, False), ({"targets": ["block"]}, False), ({"criterion": "a_optimal"}, False), ({}, True)],
)
@quietly
def test_an_expansion_has_the_utilitys_slopes_and_curvature(design, wrapped):
    task = first_task(enzyme(at=AT, **design))
    objective = Differenced(task.objective, jagged=False) if wrapped else task.objective
    points, counts = np.array([[4.0, 1], [25, 2], [12, 15]]), np.array([2, 1, 2])
    found = newton._expand(task, objective, points, counts, 0.01)

    def value(step):
        return objective.value((points + (step * found.units).reshape(2, 3).T).repeat(counts, 0))

    steps = 1e-3 * np.eye(6)
    gradient = [(value(step) - value(-step)) / 2e-3 for step in steps]
    curvature = [
        (value(a - b) + value(b - a) - value(a + b) - value(-a - b)) / 4e-6
        for a, b in itertools.product(steps, steps)
    ]
    assert found.gradient == pytest.approx(gradient, abs=1e-5 * np.abs(gradient).max())
    assert found.curvature.ravel() == pytest.approx(curvature, abs=1e-3 * np.abs(curvature).max())


@pytest.mark.parametrize("gap", [0, 1e-3, 0.7, 4])
@pytest.mark.parametrize("windows", [[(0, 30)], [(0.5, 2.5), (6, 30)]])
@quietly
def test_no_small_move_within_the_constraints_betters_a_local_design(gap, windows):
    given = [{"min": low, "max": high} for low, high in windows]
    spec = enzyme({"s": {"min": 0, "max": 30, "min_gap": gap, "windows": given}}, at=AT, batch=6)
    found, objective = Loop(spec).points(), first_task(spec).objective
    own = [next(w for w in windows if w[0] <= s <= w[1]) for s in found[:, 0]]
    assert np.diff(found[:, 0]).min() >= gap - 1e-9
    best = scipy.optimize.minimize(
        lambda flat: -objective.value(flat.reshape(-1, 2)),
        found.ravel(),
        method="SLSQP",
        bounds=[limits for window in own for limits in (window, (0, 20))],
        constraints={"type": "ineq", "fun": lambda flat: np.diff(flat[::2]) - gap},
        tol=1e-10,
    )
    assert objective.value(found) > -best.fun - 1e-5


def test_huddling_is_a_weighted_isotonic_regression():
    rng = np.random.default_rng(0)
    values, weights, offsets = rng.normal(np.arange(30) / 3), rng.random(30), 0.2 * np.arange(30)
    expected = scipy.optimize.isotonic_regression(values - offsets, weights=weights)
    places, runs = huddled(values, weights, 0.2)
    assert places == pytest.approx(expected.x + offsets)
    assert np.flatnonzero(np.diff(runs)).tolist() == (expected.blocks[1:-1] - 1).tolist()


def test_a_large_grid_loses_nothing_by_being_searched_on_a_part_first():
    grid = {"s": {"min": 0, "max": 30, "grid": 61}, "i": {"min": 0, "max": 20, "grid": 41}}
    spec = enzyme(grid, at=AT, batch=6)
    objective, free = first_task(spec).objective, Loop(enzyme(at=AT, batch=6)).points()
    assert objective.value(Loop(spec).points()) >= objective.value((2 * free).round() / 2) - 1e-9

"""Sums of exponentials: areas, troughs, slopes and equal rates, against slower ways to each."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg

from nextpoint.model.dynamics.regimen import Dose, Regimen, breaks
from nextpoint.model.parser import Name
from tests.pk.dynamics_cases import model_of, oral, spec_of, states_of
from tests.pk.test_dynamics_solvers import (
    EVERYTHING,
    MATRICES,
    assert_close,
    brute_force,
    random_regimen,
)

EXPOSED = EVERYTHING | {
    "define": {
        "c": "central",
        "mixed": "central / (F * GFR) + gut + 2",
        "area": "auc(mixed, 7, 50)",
        "last_day": "auc(mixed, t - 24, t)",
        "low": "trough(mixed, 31)",
    }
}


def regimens_and_draws(model, count):
    rng = np.random.default_rng(3)
    for _ in range(count):
        regimen = random_regimen(rng)._replace(resets=(rng.uniform(0, 72),))
        theta = model.prior_draws(model.defaults, rng.random((5, 3)))[0]
        yield model.given(regimen, model.defaults), theta


def at(times):
    return np.array([[times], [np.ones(len(times))]])


def mixed(model, theta, times):
    changes = sorted(model.regimen.changes)
    gfr = np.array([1, *(c.value for c in changes)])
    gut, central = states_of(model, theta, times)[:, 0]
    return central / theta[3] / gfr[np.searchsorted([c.time for c in changes], times)] + gut + 2


def quadrature(model, theta, low, high):
    _, _, delay, fraction, duration = theta
    knots = [*breaks(model.regimen), *(change.time for change in model.regimen.changes)]
    for dose in model.regimen.doses:
        length = duration if dose.duration is None else dose.duration
        for end in (0, length, length * fraction):
            earlier = dose.steady_interval * np.arange(5)
            knots += [*(dose.time - earlier + end), *(dose.time - earlier + end + delay)]
    knots = np.unique(np.clip([*knots, *np.arange(73)], max(low, 0), high))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    times = knots[:-1, None] + np.diff(knots)[:, None] * (nodes + 1) / 2
    return np.diff(knots) @ mixed(model, theta, times.ravel()).reshape(times.shape) @ weights / 2


def test_areas_and_troughs_are_those_of_the_curve_on_random_regimens():
    for model, theta in regimens_and_draws(model_of(EXPOSED), 12):
        area, low = model.quantities(model.defaults, theta, ["area", "low"])
        days = model.scope(theta, at([10.0, 60.0]))(Name("last_day"))
        for index, own in enumerate(theta.T):
            assert area[index] == pytest.approx(quadrature(model, own, 7, 50), rel=1e-9)
            assert low[index] == pytest.approx(mixed(model, own, np.array([31.0]))[0], rel=1e-12)
            expected = [quadrature(model, own, end - 24, end) for end in (10, 60)]
            assert days[index] == pytest.approx(expected, rel=1e-9)


def test_a_late_area_keeps_its_digits():
    model = model_of(oral(define={"c": "central / V", "late": "auc(c, 50, 60)"}))
    late = model.quantities(model.defaults, np.array([[2.0], [1], [5]]), ["late"])
    assert late.item() == pytest.approx(100 * 5 / 3 * np.exp(-100) / 2, rel=1e-8, abs=0)


def differences(function, theta):
    """[draws, parameters, ...]"""
    nudges = 1e-6 * np.eye(len(theta))[..., None] * theta
    found = [(function(theta + n) - function(theta - n)).T / (2 * n.sum(axis=0)) for n in nudges]
    return np.moveaxis(np.array(found), -1, 0)


def test_slopes_are_those_of_differences_on_random_regimens():
    times = np.linspace(0.3, 71, 15)
    for model, theta in regimens_and_draws(model_of(EXPOSED), 8):
        level = states_of(model, theta, times)[1]
        slopes = differences(lambda x, model=model: states_of(model, x, times)[1], theta)
        ours = model.factors(theta, at(times))[:, :, 0] * (0.1 + 0.1 * level[:, None])
        assert_close(ours, slopes, 1e-5)

        def exposures(theta, model=model):
            return model.quantities(model.defaults, theta, ["area", "low"]).T

        ours = model.jacobians(model.defaults, np.log(theta), theta, ["area", "low"])[1]
        assert_close(ours.mT, differences(exposures, theta), 1e-5)


def test_equal_rates_give_the_limit_and_its_slopes():
    model, theta = model_of(oral(responses={"y": "normal(c, 1)"})), np.array([[2.0], [20], [0.1]])

    # Close to equal rates, c = dose ka t / V × exp(−(ka + k) t / 2), to second order.
    def limit(theta):
        clearance, volume, ka = theta
        return 1000 * ka / volume * np.exp(-(ka + clearance / volume) * 5)

    assert states_of(model, theta, [10])[1, 0] / 20 == pytest.approx(limit(theta), rel=1e-10)
    ours = model.factors(theta, np.array([[[10.0]]]))[..., 0, 0]
    assert ours == pytest.approx(differences(limit, theta), rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("name", [name for name, (_, blocks) in MATRICES.items() if blocks])
def test_sums_agree_with_the_matrix_exponential(name):
    matrix = np.array(MATRICES[name][0], float)
    size, (rows, columns) = len(matrix), np.nonzero(matrix)
    rates = {f"x{i}": "0" for i in range(size)}
    for i, j in zip(rows, columns, strict=True):
        rates[f"x{i}"] += f" {'-' if matrix[i, j] < 0 else '+'} a{i}{j} * x{j}"
    sizes = {f"a{i}{j}": abs(matrix[i, j]) for i, j in zip(rows, columns, strict=True)}
    doses = [{"time": 0, "amount": i + 1, "into": f"x{i}"} for i in range(size)]
    doses.append({"time": 0, "amount": 40, "duration": 40, "into": "x0"})
    model = model_of(spec_of(sizes, rates, doses, {"c": "x0"}))
    assert model.structure.dynamics.linear.superposed

    whole, times = np.zeros((size + 1, size + 1)), [1e-3, 0.05, 0.4, 3, 30]
    whole[:-1] = np.column_stack([matrix, np.eye(size)[0]])
    expected = [(linalg.expm(whole * time) @ [*range(1, size + 1), 1])[:-1] for time in times]
    ours = states_of(model, list(sizes.values()), times)[:, 0].T
    assert_close(ours, np.array(expected), 1e-6 if "equal" in name else 1e-9)


def test_three_rates_that_are_always_equal_are_left_to_the_march():
    rates = {"a": "-k * a", "b": "k * (a - b)", "central": "k * (b - central)"}
    assert not model_of(spec_of({"k": 1}, rates)).structure.dynamics.linear.superposed


def test_a_thousand_doses_and_samples_reach_the_steady_state():
    model, times = model_of(oral()), 6.0 * np.arange(1000) + 2
    doses = tuple(Dose(time - 2, 100, 0, 0.5) for time in times)
    ours = states_of(model.given(Regimen(doses), model.defaults), [2, 20, 1], times)[1, 0]
    steady = model.given(Regimen((doses[0]._replace(steady_interval=6),)), model.defaults)
    assert ours[50:] == pytest.approx(states_of(steady, [2, 20, 1], [2])[1].item(), rel=1e-9)


def test_each_point_has_its_own_course_where_the_amount_is_an_input():
    inputs = {"t": {"min": 0, "max": 72, "clock": True}, "dose": {"min": 1, "max": 9}}
    model = model_of(oral(inputs=inputs, doses=[{"time": 0, "amount": "dose", "into": "central"}]))
    points = np.array([[[1.0, 5, 5]], [[2.0, 3, 7]]])
    ours = model.scope(np.array([[2.0], [20], [1]]), points)(Name("central"))
    assert ours == pytest.approx(points[1] * np.exp(-0.1 * points[0]))


def test_a_linear_cohort_is_designed_and_fitted_without_jax():
    script = """
import sys
from tests.loop import Loop, example
loop = Loop(example("cohort"))
points = loop.ask().points
loop.tell(*({"subject": p.subject, "TIME": p.inputs[0].value, "DV": 3} for p in points[:10]))
assert loop.diagnostics.method == "mcmc" and "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.study
def test_the_exact_march_agrees_with_brute_force_on_random_regimens():
    model, rng = model_of(EVERYTHING), np.random.default_rng(1)
    dynamics = model.structure.dynamics
    dynamics = replace(dynamics, linear=replace(dynamics.linear, superposed=False))
    model = replace(model, structure=replace(model.structure, dynamics=dynamics))
    for _ in range(20):
        regimen, times = random_regimen(rng), rng.uniform(0, 72, 12)
        theta = model.prior_draws(model.defaults, rng.random((5, 1)))[0]
        ours = states_of(model.given(regimen, model.defaults), theta, times)[:, 0]
        assert_close(ours, brute_force(regimen, theta[:, 0], times), 1e-7)

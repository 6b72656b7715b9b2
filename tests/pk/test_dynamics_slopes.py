"""Slopes and exposures, against differences and quadrature of closed forms."""

import jax
import numpy as np
import pytest
from scipy import integrate, optimize

from nextpoint.model.dynamics.regimen import Dose, Regimen
from nextpoint.model.jax_backend import JAX
from nextpoint.model.parser import Name
from tests.pk.dynamics_cases import model_of, oral, spec_of

EXPOSURES = {
    "area": "auc(c, 5, 30)",
    "peak": "cmax(c, 12, 24)",
    "when": "tmax(c, 12, 24)",
    "least": "cmin(c, 5, 30)",
    "above": "time_above(c, 4, 0, 30)",
    "low": "trough(c, 24)",
    "so_far": "auc(c^2, 0, t)",
}
LAGGED = spec_of(
    {"k": 0.1, "ka": 1, "delay": 0.7, "D": 2},
    {"gut": "-ka * gut", "central": "ka * gut - k * central"},
    [
        {"time": 0, "amount": 100, "into": "gut", "lag": "delay", "every": 12, "count": 2},
        {"time": 24, "amount": 60, "into": "central", "duration": "D"},
    ],
    {"c": "central / 20"} | EXPOSURES,
)
POINT = np.array([0.1, 1, 0.7, 2])
STUDY = pytest.mark.study


def level(t, k, ka, delay, duration):
    since = np.maximum(t - delay - np.array([0, 12]), 0)
    swallowed = (100 * ka / (ka - k) * (np.exp(-k * since) - np.exp(-ka * since))).sum()
    infused = -np.expm1(-k * np.clip(t - 24, 0, duration)) * np.exp(-k * max(t - 24 - duration, 0))
    return (swallowed + 60 / duration / k * infused) / 20


def exposure(name, t, *theta):
    knots = [theta[2], 12 + theta[2], 24, 24 + theta[3]]

    def curve(time):
        return level(time, *theta)

    def area(function, low, high):
        return integrate.quad(function, low, high, points=knots, epsabs=1e-12, epsrel=1e-12)[0]

    def crossing(low, high):
        return optimize.brentq(lambda time: curve(time) - 4, low, high, xtol=1e-14)

    top = optimize.brentq(lambda time: curve(time + 1e-4) - curve(time - 1e-4), 13, 20, xtol=1e-14)
    return {
        "area": lambda: area(curve, 5, 30),
        "peak": lambda: curve(top),
        "when": lambda: top,
        "least": lambda: curve(12 + theta[2]),
        "above": lambda: (
            crossing(top, 24) - crossing(12, top) + crossing(26, 30) - crossing(24, 26)
        ),
        "low": lambda: curve(24),
        "so_far": lambda: area(lambda time: curve(time) ** 2, 0, t),
    }[name]()


def differences(function, point, step=1e-4):
    return np.array(
        [
            (function(*(point + nudge)) - function(*(point - nudge))) / (2 * nudge.sum())
            for nudge in step * np.diag(point)
        ]
    )


def value_and_slopes(model, name):
    """A compiled function of the time followed by the parameters."""

    def value(point):
        scope = model.structure.scope(JAX, model.constants, point[1:], point[:1], model.events)
        return (scope(Name(name)),) * 2

    return jax.jit(jax.jacfwd(value, has_aux=True))


@pytest.mark.parametrize(
    "method", [None, pytest.param("explicit", marks=STUDY), pytest.param("implicit", marks=STUDY)]
)
def test_slopes_are_right_on_both_sides_of_every_dose(method):
    ours = value_and_slopes(model_of(LAGGED, method), "c")
    for time in (0.69, 0.71, 12.69, 12.71, 23.99, 24.01, 25.99, 26.01, 60):
        slopes, value = ours(point := np.array([time, *POINT]))
        assert value == pytest.approx(level(*point), rel=1e-6)
        assert np.array(slopes) == pytest.approx(differences(level, point, 1e-6), 1e-5, 1e-7)


@pytest.mark.parametrize("method", [None, "explicit"], ids=str)
@pytest.mark.parametrize("name", EXPOSURES)
@STUDY
def test_an_exposure_has_the_slopes_of_its_closed_form(name, method):
    slopes, value = value_and_slopes(model_of(LAGGED, method), name)(
        point := np.array([25, *POINT])
    )
    assert value == pytest.approx(exposure(name, *point), rel=2e-6)
    expected = differences(lambda *point: exposure(name, *point), point)
    assert np.array(slopes) == pytest.approx(expected, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    "name", ["area", *(pytest.param(n, marks=STUDY) for n in ("peak", "above"))]
)
def test_an_exposure_is_that_of_the_closed_form(name):
    model = model_of(LAGGED)
    ours = model.quantities(model.defaults, POINT[:, None], [name])
    assert ours.item() == pytest.approx(exposure(name, 0, *POINT), rel=1e-7)


@STUDY
@pytest.mark.parametrize("method", [None, "explicit"], ids=str)
def test_slopes_at_a_steady_state(method):
    model = model_of(LAGGED, method)
    regimen = Regimen((Dose(0, 100, 0, steady_interval=12),))

    def steady(t, k, ka, delay, _):
        since = (t - delay) % 12
        slow, fast = (np.exp(-rate * since) / -np.expm1(-rate * 12) for rate in (k, ka))
        return 5 * ka / (ka - k) * (slow - fast)

    ours = value_and_slopes(model.given(regimen, model.defaults), "c")
    for time in (0.3, 5):
        slopes, value = ours(point := np.array([time, *POINT]))
        assert value == pytest.approx(steady(*point), rel=1e-6)
        assert np.array(slopes) == pytest.approx(differences(steady, point, 1e-6), 1e-5, 1e-7)


def test_equal_rates_give_the_limit_and_its_slopes():
    slopes, value = value_and_slopes(model_of(oral()), "c")(np.array([10, 2, 20, 0.1]))
    assert value == pytest.approx(1.839397, abs=5e-7)

    # Close to equal rates, c = dose ka t / V × exp(−(ka + k) t / 2), to second order.
    def limit(t, clearance, volume, ka):
        return 100 * ka * t / volume * np.exp(-(ka + clearance / volume) * t / 2)

    expected = differences(limit, np.array([10, 2, 20, 0.1]), 1e-6)
    assert np.array(slopes) == pytest.approx(expected, rel=1e-7, abs=1e-8)


@STUDY
def test_differences_of_numerical_factors_are_the_exact_slopes_beside_a_dose():
    spec = oral(doses=[{"time": 0, "amount": 100, "into": "central", "every": 12, "count": 2}])
    times, theta = np.array([[[1e-3, 5, 12, 12 + 1e-7, 30]]]), np.array([[2.0], [20], [1]])
    exact, numerical = (model_of(spec, m).slopes(theta, times) for m in (None, "explicit"))
    assert numerical == pytest.approx(exact, rel=1e-3, abs=1e-6)

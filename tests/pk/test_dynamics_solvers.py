"""The solvers, against SciPy, closed forms and each other."""

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.integrate import solve_ivp

from nextpoint.model.dynamics.exact import flow_of
from nextpoint.model.dynamics.numerical import explicit_step, implicit_step
from nextpoint.model.dynamics.regimen import Change, Dose, Regimen, after_dose
from tests.oracles.dosing import Given, course
from tests.pk.dynamics_cases import model_of, oral, spec_of, states_of
from tests.studies.checks import sizes

# Lag, fraction, an estimated duration, a covariate, a baseline and a steady state, all at once.
EVERYTHING = spec_of(
    {"k": 0.2, "ka": 1, "delay": 1, "F": 0.7, "D": 2},
    {"gut": "-ka * gut", "central": {"rate": "0.3 + ka * gut - k * GFR * central", "initial": "F"}},
    [
        {"time": 0, "amount": 100, "into": "gut", "lag": "delay", "fraction": "F"},
        {"time": 8, "amount": "50 * GFR", "into": "central", "duration": "D"},
        {"time": 9, "amount": 1, "into": "central", "every": 12, "steady_state": True},
    ],
    covariates={"GFR": 1},
)


def assert_close(actual, expected, tolerance):
    """Relative to each value, or to a thousandth of the largest for one that has decayed away."""
    scale = np.maximum(np.abs(expected), 1e-3 * np.abs(expected).max())
    worst = np.max(np.abs(actual - expected) / scale)
    assert worst < tolerance
    return worst


def random_regimen(rng):
    doses = []
    for time in rng.integers(60, size=rng.integers(1, 9)):
        duration = rng.choice([0, 0, 0.5, 7.0])
        amount, into = rng.uniform(10, 100), rng.integers(2)
        doses.append(Dose(float(time), amount, into, duration, fixed_rate=duration == 0.5))
    doses.append(Dose(rng.uniform(0, 60), None, 1, None, route=1))
    if rng.random() < 0.5:
        doses[0] = doses[0]._replace(steady_interval=rng.choice([3.0, 12.0]))
    changes = [Change(rng.uniform(0, 60), "GFR", rng.uniform(0.5, 2)) for _ in range(2)]
    return Regimen(tuple(doses), tuple(changes))


def brute_force(regimen, theta, times):
    k, ka, delay, fraction, duration = theta
    changes = sorted(regimen.changes)

    def gfr(time):
        return [1, *(change.value for change in changes if change.time <= time)][-1]

    def given(dose, earlier=0):
        share, lag = (fraction, delay) if dose.into == 0 else (1, 0)
        length = duration if dose.duration is None else dose.duration
        amount = 50 * gfr(dose.time) if dose.amount is None else dose.amount
        length *= share if dose.fixed_rate else 1
        return Given(dose.time - earlier + lag, amount * share, dose.into, length)

    def solved(doses, times, start, since):
        def rates(t, x):
            return [-ka * x[0], 0.3 + ka * x[0] - k * gfr(max(t, since)) * x[1]]

        return course(rates, [0, fraction], doses, times, start, [c.time for c in changes])

    states, first = solved(list(map(given, regimen.doses)), times, 0.0, 0.0), regimen.doses[0]
    if interval := first.steady_interval:
        count = int(22 / min(ka, k * gfr(first.time)) / interval) + 3
        doses = [given(first, interval * i) for i in range(1, count)]
        doses += [given(dose) for dose in regimen.doses if dose.time >= first.time]
        later = times >= first.time
        states[:, later] = solved(doses, times[later], first.time - count * interval, first.time)
    return states


@pytest.mark.parametrize("regimens", sizes(6, 100))
def test_the_exact_solver_agrees_with_brute_force_on_random_regimens(regimens):
    model, rng = model_of(EVERYTHING), np.random.default_rng(1)
    assert model.structure.dynamics.method == "exact"
    for _ in range(regimens):
        regimen = random_regimen(rng)
        theta = model.prior_draws(model.defaults, rng.random((5, 1)))[0]
        times = np.array([*rng.uniform(0, 72, 12), *(d.time for d in regimen.doses[:3]), 72])
        ours = states_of(model.given(regimen, model.defaults), theta, times)[:, 0]
        assert_close(ours, brute_force(regimen, theta[:, 0], times), 1e-7)


@pytest.mark.parametrize(
    ("method", "regimens"),
    [
        ("explicit", 8),
        *(pytest.param(m, 200, marks=pytest.mark.study) for m in ("explicit", "implicit")),
    ],
)
def test_the_exact_and_the_numerical_solver_agree_on_random_regimens(method, regimens):
    models, rng = [model_of(EVERYTHING), model_of(EVERYTHING, method)], np.random.default_rng(2)
    errors = []
    for _ in range(regimens):
        regimen, times = random_regimen(rng), rng.uniform(0, 72, 16)
        theta = models[0].prior_draws(models[0].defaults, rng.random((5, 256)))[0]
        exact, numerical = (states_of(m.given(regimen, m.defaults), theta, times) for m in models)
        errors.append(assert_close(numerical, exact, 1e-6))
    print(f"{method}: within {max(errors):.1e} of the exact solver on {regimens} regimens")


def test_a_lag_longer_than_the_interval_is_computed_and_one_past_the_lead_up_fails():
    model, times = model_of(EVERYTHING), np.array([0, 1, 4.5, 20, 30])
    regimen = Regimen((Dose(0, 100, 0, steady_interval=4), Dose(4, 100, 0), Dose(8, 100, 0)))
    theta = np.array([[0.2, 1, lag, 0.7, 2] for lag in (9.7, 40, -1)]).T
    ours = states_of(model.given(regimen, model.defaults), theta, times)
    assert_close(ours[:, 0], brute_force(regimen, theta[:, 0], times), 1e-7)
    assert np.isnan(ours[1, 1:]).all()


def test_a_state_that_grows_has_no_steady_state():
    model = model_of(EVERYTHING)
    model = model.given(Regimen((Dose(0, 100, 1, steady_interval=4),)), model.defaults)
    assert np.isnan(states_of(model, [-0.1, 1, 1, 0.7, 2], [1])[1]).all()


@pytest.mark.study
def test_a_long_chain_of_equal_transit_compartments_gives_a_gamma_density():
    names = [*(f"transit{i}" for i in range(7)), "central"]
    rates = {name: f"k * ({names[i - 1] if i else 0} - {name})" for i, name in enumerate(names)}
    spec = spec_of({"k": 1}, rates, [{"time": 0, "amount": 1, "into": "transit0"}])
    for method in (None, "implicit"):
        ours = states_of(model_of(spec, method), [1], times := np.array([2, 7, 20]))
        assert ours[-1, 0] == pytest.approx(stats.gamma.pdf(times, 8), rel=1e-6)


def test_a_reset_empties_the_states_and_stops_an_infusion():
    model = model_of(EVERYTHING)
    regimen = Regimen((Dose(0, 100, 1, 10), Dose(5, 20, 1)), resets=(5,))
    ours = states_of(model.given(regimen, model.defaults), [0.2, 1, 1, 0.7, 2], [5, 12])[1, 0]
    assert ours == pytest.approx([0.7, 1.5 + (20.7 - 1.5) * np.exp(-1.4)], rel=1e-10)


def test_a_sample_at_a_dose_is_the_trough_unless_it_is_marked():
    model = model_of(oral())
    # The second time is not quite 12 in floating point.
    regimen = Regimen((Dose(0, 100, 1), Dose(0.1 * 3 * 40, 100, 1)))
    times = [0, after_dose(0), 12, after_dose(12)]
    levels = states_of(model.given(regimen, model.defaults), [1, 10, 1], times)[1, 0] / 10
    assert levels == pytest.approx([0, 10, 3.0119421, 13.0119421], abs=1e-7)


def test_a_decay_keeps_its_digits_however_far_it_goes():
    ours = states_of(model_of(oral()), [2, 1, 5], [50])[1, 0]
    assert ours == pytest.approx(100 * 5 / 3 * np.exp(-100), rel=1e-9, abs=0)


MATRICES = {
    "three equal rates": ([[-1, 0, 0], [1, -1, 0], [0, 1, -1]], [(0,), (1,), (2,)]),
    "nearly equal": ([[-1, 0, 0], [1, -1 - 1e-9, 0], [0, 1, -1.001]], [(0,), (1,), (2,)]),
    "a collector and growth": ([[0.1, 0], [1, 0]], [(0,), (1,)]),
    "three compartments": ([[-3, 0.5, 0.01], [2, -0.5, 0], [0.2, 0, -0.01]], [(0, 1, 2)]),
    "stiff, with two slow rates alike": (
        [[-30, 0.01, 0.0101], [2, -0.01, 0], [0.2, 0, -0.0101]],
        [(0, 1, 2)],
    ),
    "oral, three compartments": (
        [[-1, 0, 0, 0], [1, -3, 0.5, 0.1], [0, 2, -0.5, 0], [0, 0.2, 0, -0.1]],
        [(0,), (1, 2, 3)],
    ),
    "an oscillator": ([[0, 1], [-4, -0.1]], None),
}


@pytest.mark.parametrize(("matrix", "blocks"), MATRICES.values(), ids=MATRICES)
def test_the_exponential_agrees_with_scipy(matrix, blocks):
    size = len(matrix)
    states, inflow = np.arange(1.0, size + 1), np.eye(size)[0]
    flow, whole = flow_of(np.array(matrix, float), blocks), np.zeros((size + 1, size + 1))
    whole[:-1] = np.column_stack([matrix, inflow])
    times = np.array([0, 1e-3, 0.05, 0.4, 3, 30]) if blocks else 30.0
    expected = [(linalg.expm(whole * time) @ [*states, 1])[:-1] for time in np.ravel(times)]
    assert_close(np.array(flow(states, inflow, times)).T, np.array(expected), 1e-9)


@pytest.mark.parametrize(
    ("rate", "method", "closed_form"),
    [
        ("-k * (central - 2 * other) / 3 + 1", "exact", True),
        ("-flow + other", "exact", True),
        ("-k * other", "exact", False),
        ("-k * central * other", "explicit", False),
        ("-k * central + sin(t)", "explicit", False),
        ("-k * central / (1 + central)", "explicit", False),
        ("-1e4 * k * central^2", "implicit", False),
    ],
)
def test_the_solver_is_chosen_from_the_equations(rate, method, closed_form):
    rates = {"central": rate, "other": {"rate": "k * central - other", "initial": 1}}
    spec = spec_of({"k": 1}, rates, define={"c": "central", "flow": "k * c"})
    dynamics = model_of(spec).structure.dynamics
    assert dynamics.method == method
    assert bool(dynamics.linear and dynamics.linear.blocks) == closed_form


@pytest.mark.study
def test_rates_that_are_powers_of_ten_apart_stay_exact():
    rates = {"central": "-k * central + 0.01 * b", "b": "2 * central - 0.02 * b", "d": "b - d / 90"}
    model = model_of(
        spec_of({"k": 1e5}, rates, [{"time": 0, "amount": 70, "duration": 70, "into": "b"}])
    )
    whole = np.array([[-1e5, 0.01, 0, 0], [2, -0.02, 0, 1], [0, 1, -1 / 90, 0], [0, 0, 0, 0]])
    expected = linalg.expm(60 * whole)[:3, 3]
    assert states_of(model, [1e5], [60])[:, 0, 0] == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.study
def test_robertsons_stiff_kinetics():
    rates = {
        "central": {"rate": "-k * central + 1e4 * b * d", "initial": 1},
        "b": "k * central - 1e4 * b * d - 3e7 * b^2",
        "d": "3e7 * b^2",
    }
    model = model_of(
        spec_of({"k": 0.04}, rates, inputs={"t": {"min": 0, "max": 4e5, "clock": True}})
    )
    times = [0.4, 40, 4e3, 4e5]

    def slopes(_, x):
        first, second, third = 0.04 * x[0], 1e4 * x[1] * x[2], 3e7 * x[1] ** 2
        return [second - first, first - second - third, third]

    expected = course(slopes, [1, 0, 0], [], times)
    assert states_of(model, [0.04], times)[:, 0] == pytest.approx(expected, rel=2e-6, abs=0)


@pytest.mark.study
def test_a_brief_pulse_is_not_stepped_over_and_an_absurd_time_fails():
    rates = {"central": "between(t, 40, 41) - k * central"}
    ours = states_of(model_of(spec_of({"k": 0.1}, rates)), [0.1], [50, 1e12])[0, 0]
    assert ours[0] == pytest.approx(-np.expm1(-0.1) / 0.1 * np.exp(-0.9), rel=1e-5)
    assert np.isnan(ours[1])


@pytest.mark.study
def test_a_saturable_steady_state_is_reached_or_counted_as_failed():
    rates = {"central": "-Vm * central / (20 + central)", "urine": "Vm * central / (20 + central)"}
    dose = {"time": 0, "amount": 60, "into": "central", "every": 12, "steady_state": True}
    ours = states_of(model_of(spec_of({"Vm": 10}, rates, [dose])), [10, 5.6, 4.9], [0, 12])
    for draw, most in enumerate((10, 5.6)):
        doses = [Given(12.0 * i, 60, 0) for i in range(400)]
        trough = course(lambda _, x, most=most: -most * x / (20 + x), [0], doses, [4800.0]).item()
        assert ours[:, draw] == pytest.approx(
            np.array([[trough, trough], [0, 60]]), rel=2e-6, abs=1e-9
        )
    # At 4.9 an hour, less leaves than comes in.
    assert np.isnan(ours[0, 2]).all()


@pytest.mark.parametrize(("step", "order"), [(explicit_step, 5), (implicit_step, 4)])
def test_a_step_has_the_order_that_its_coefficients_should_give(step, order):
    """y' = -2 t y^2 is neither linear nor autonomous, and is solved by 1 / (1 + t^2)."""

    def error(length):
        (after,), _ = step(lambda t, y: (-2 * t * y[0] ** 2,), 0.7, (1 / 1.49,), length)
        return float(after) - 1 / (1 + (0.7 + length) ** 2)

    assert np.log2(error(0.04) / error(0.02)) == pytest.approx(order + 1, abs=0.3)


def test_a_depot_is_emptied_without_harm_to_what_follows_it():
    rates = {"gut": "-ka * gut", "central": "ka * gut - Vm * central / (50 + central)"}
    doses = [{"time": 0, "amount": 100, "into": "gut", "every": 48, "count": 2}]
    model = model_of(spec_of({"ka": 3, "Vm": 4}, rates, doses))
    gut, central = states_of(model, [3, 4], [1, 47, 49])[:, 0]

    def slopes(_, y):
        return -3 * y[0], 3 * y[0] - 4 * y[1] / (50 + y[1])

    options = {"rtol": 1e-11, "atol": 1e-12}
    first = solve_ivp(slopes, (0, 48), [100, 0], t_eval=[1, 47, 48], **options).y[1]
    second = solve_ivp(slopes, (48, 49), [100, first[-1]], **options).y[1, -1]
    assert gut == pytest.approx([100 * np.exp(-3), 0, 100 * np.exp(-3)], rel=1e-6, abs=0)
    assert central == pytest.approx([*first[:2], second], rel=1e-6)

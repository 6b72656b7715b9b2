"""One patient through the whole loop."""

import numpy as np
import pytest

from nextpoint.model.programs import Program
from nextpoint.posterior import nuts
from nextpoint_client.errors import InvalidInput, LimitExceeded
from tests.loop import Loop, assert_moments, problem_of
from tests.oracles import dosing
from tests.pk.dynamics_cases import VANCOMYCIN, oral, spec_of
from tests.studies.checks import assert_moments_agree

LEVELS = [{"TIME": 13, "DV": 12}, {"TIME": 48, "DV": 9.5}]
REFERENCE = {"CL": (2.96, 0.95), "Vc": (77, 52), "Vp": (46, 25), "auc24": (375, 128)}
STUDY = pytest.mark.study


def test_vancomycin_matches_its_reference_posterior(client):
    experiment = client.create(VANCOMYCIN)
    experiment.tell(LEVELS)
    assert_moments_agree(experiment.posterior(), REFERENCE, "vancomycin", print)
    weights, draws = dosing.posterior_weights([13, 48], [12, 9.5]), np.exp(dosing.prior_draws())
    trough = dosing.vancomycin(72.0, *draws)
    mean = weights @ trough
    assert_moments(
        experiment.predict([{"TIME": 72}])[0], mean, (weights @ (trough - mean) ** 2) ** 0.5
    )
    exact = weights @ ((1000 / draws[0] >= 400) & (1000 / draws[0] <= 600))
    ours = experiment.predict([{}], "auc24", between=(400, 600))[0].probability
    assert abs(ours - exact) < 4 * (exact * (1 - exact) / 1500) ** 0.5


def test_every_sample_comes_before_a_deadline():
    rng = np.random.default_rng(0)
    for seed in range(3):
        loop = Loop(VANCOMYCIN | {"seed": seed, "design": VANCOMYCIN["design"] | {"deadline": 24}})
        truth, times = np.exp(rng.normal(dosing.LOG_MEAN, dosing.LOG_SD)), []
        while len(points := loop.points()):
            times.append(time := points.item())
            loop.tell({"TIME": time, "DV": float(dosing.vancomycin(time, *truth))})
        assert len(times) == 4
        assert max(times) <= 24


def test_a_told_dose_compiles_nothing_and_refits_only_if_a_reading_follows_it(monkeypatch):
    loop = Loop(VANCOMYCIN)
    loop.tell(*LEVELS)
    before, compile_program = loop.draft.belief.particles, Program.compile

    def compiled(program):
        assert program._compiled, "A dose caused a compilation."
        return compile_program(program)

    monkeypatch.setattr(Program, "compile", compiled)
    loop.tell(doses=[{"time": 50 + i / 10, "amount": 1, "duration": 0} for i in range(200)])
    assert loop.draft.belief.particles is before
    loop.tell(doses=[{"time": 40, "amount": 1000, "duration": 0}])
    resumed = loop.draft.belief.particles
    assert resumed.weights @ resumed.theta[0] > 1.1 * before.weights @ before.theta[0]
    loop.draft.belief = None
    loop.tell(doses=[{"time": 90, "amount": 1, "duration": 0}])
    assert np.array_equal(loop.draft.belief.particles.log_density, resumed.log_density)


def test_a_snapshot_is_not_used_once_an_earlier_dose_has_changed():
    loop = Loop(VANCOMYCIN)
    loop.tell(*LEVELS)
    problem = loop.draft.history.problem
    snapshot, pending = problem.to_snapshot(loop.draft.belief), np.zeros((0, 3))
    for time, usable in ((60, True), (30, False)):
        loop.tell(doses=[{"time": time, "amount": 500, "duration": 0}])
        restored = problem.from_snapshot(snapshot, loop.draft.history.readings(), pending)
        assert (restored is not None) == usable


def test_a_bolus_at_the_time_of_a_sample_comes_after_it_unless_the_row_says_otherwise():
    def predicted(**mark):
        loop = Loop(VANCOMYCIN | {"doses": [{"time": 0, "amount": 1500, "into": "central"}]})
        loop.tell({"TIME": 0, "DV": 0.5, **mark})
        return loop.summary("Vc").median

    assert predicted() == pytest.approx(58.4, rel=0.05)
    assert predicted(after_dose=1) > 150


def test_proportional_error_never_asks_for_the_time_of_the_first_dose():
    inputs = {"TIME": {"values": [0, 1, 6, 24], "clock": True}}
    spec = VANCOMYCIN | {"inputs": inputs, "responses": {"DV": "normal(c, 0 + 0.2 * c)"}}
    stage = Loop(spec | {"design": {"batch": 3, "budget": 3}}).ask()
    assert np.isfinite(stage.utility)
    assert min(point.inputs[0].value for point in stage.points) > 0


@STUDY
def test_draws_that_the_solver_fails_on_are_counted_and_reported():
    # x = 1 / (1 − k t) has run away by t = 2 wherever k is above a half.
    rates = {"central": {"rate": "k * central^2", "initial": 1}}
    inputs = {"t": {"min": 0, "max": 3, "clock": True}}
    loop = Loop(spec_of({"k": "uniform(0, 0.53)"}, rates, inputs=inputs))
    loop.tell({"t": 2, "y": 2.0})
    assert loop.diagnostics.failed_share == pytest.approx(0.03 / 0.53, abs=0.002)
    assert any("could not be solved for 5." in note for note in loop.diagnostics.notes)
    assert loop.summary("k").median == pytest.approx(0.25, abs=0.02)
    assert any("could not be solved" in note for note in loop.ask().notes)


def test_a_lag_that_is_sometimes_negative_is_counted_and_reported():
    dose = {"time": 0, "amount": 10, "into": "central", "lag": "delay", "every": 2, "count": 3}
    loop = Loop(spec_of({"delay": "uniform(-0.2, 3.8)"}, {"central": "-0.1 * central"}, [dose]))
    loop.tell({"t": 5.5, "y": 16})
    assert loop.diagnostics.failed_share == pytest.approx(0.05, abs=0.002)
    assert any("could not be solved for 5.0%" in note for note in loop.diagnostics.notes)
    # Two doses have arrived: the lag may well be longer than the interval.
    assert 2 < loop.summary("delay").median < 3


@STUDY
def test_a_designed_amount_is_as_large_as_allowed_where_the_error_is_additive():
    inputs = {"t": {"min": 0, "max": 72, "clock": True}, "dose": {"min": 10, "max": 200}}
    doses = [{"time": 0, "amount": "dose", "into": "gut"}]
    loop = Loop(oral(inputs=inputs, doses=doses, response="normal(c, 0.5)", design={"budget": 3}))
    assert loop.points(count=3)[:, 1] == pytest.approx(200)
    loop.tell({"t": 5, "dose": 200, "y": 6.7}, {"t": 5, "dose": 50, "y": 1.7})
    low, high = (p.value.mean for p in loop.predict([{"t": 5, "dose": d} for d in (20, 200)]))
    assert high == pytest.approx(10 * low)
    assert high == pytest.approx(6.7, abs=0.3)


@STUDY
def test_an_exposure_serves_as_a_target_and_under_a_proposed_regimen(client):
    define = {"c": "central / V", "total": "auc(c, 0, 2000)", "fine": "between(total, 40, 60)"}
    experiment = client.create(oral(define=define, design={"targets": ["total"], "budget": 2}))
    # All of the area is the dose over the clearance.
    prior = experiment.posterior().parameters
    assert prior["total"].median == pytest.approx(100 / prior["CL"].median, rel=1e-3)
    assert prior["fine"].mean == pytest.approx(0.4998, abs=0.005)
    assert experiment.ask().points[0]["t"] > 4
    doubled = experiment.predict([{}], "total", doses=[{"time": 24, "amount": 100}])[0]
    assert doubled.mean == pytest.approx(2 * prior["total"].mean, rel=1e-3)


@STUDY
def test_nuts_agrees_with_the_reference_too():
    loop = Loop(VANCOMYCIN)
    loop.tell(*LEVELS)
    particles = nuts.refit(*loop.draft.belief[::-1], 2, np.random.default_rng(0))
    assert particles.r_hat < nuts.GOOD_R_HAT
    assert particles.theta[0].mean() == pytest.approx(2.96, abs=0.095)
    assert particles.theta[0].std() == pytest.approx(0.95, rel=0.1)


@STUDY
def test_errors_may_follow_each_other_in_a_model_with_odes():
    loop = Loop(oral(response="normal(c + 0.5 * previous(y, 0), 0.05)"))
    # The prior medians give 2.9831 at 1 h and 3.6223 at 4 h.
    loop.tell({"t": 4, "y": 3.6223 + 0.5 * 2.9831}, {"t": 1, "y": 2.9831})
    assert loop.predict([{"t": 4}], "c")[0].value.mean == pytest.approx(3.6223, abs=0.02)


DOSE = {"time": 0, "amount": 100, "into": "gut"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": {"t": {"min": 0, "max": 1}}}, "clock"),
        ({"doses": [DOSE | {"into": "gutt"}]}, "doses.1: `into`.*did you mean 'gut'"),
        ({"doses": [DOSE | {"amount": -1}]}, "doses.1.amount: must be zero or more"),
        ({"doses": [DOSE | {"time": -1}]}, "doses.1: its `time`"),
        ({"doses": [DOSE | {"count": 3}]}, "`count` needs `every`"),
        ({"doses": [DOSE | {"every": 3}]}, "`every` needs a `count`"),
        ({"doses": [DOSE | {"steady_state": True}]}, "`steady_state` needs `every`"),
        ({"doses": [DOSE | {"every": 1, "count": 10**9}]}, "1,000 at most"),
        ({"doses": [DOSE | {"lag": "central"}]}, "doses.1.lag: it cannot depend on central"),
        ({"doses": [DOSE | {"fraction": "t"}]}, "doses.1.fraction: it cannot depend on t"),
        ({"doses": [DOSE | {"amount": "auc(c, 0, 1)"}]}, r"doses.1.amount: it cannot use auc\(\)"),
        ({"define": {"c": "auc(central, 0)"}}, r"write auc\(expression, from, to\)"),
        ({"define": {"c": "cmax(central, 5, 5)"}}, "ends after it starts"),
        ({"define": {"c": "auc(c, 0, 1)"}}, "define.c: it depends on itself"),
        ({"define": {"c": "auc(cmax(gut, 0, 1), 0, 1)"}}, r"auc\(\): it cannot use cmax\(\)"),
        ({"define": {"c": "gut", "gut": "1"}}, "already used in odes"),
        ({"design": {"targets": ["c"]}}, "on no input"),
    ],
)
def test_refusals_name_the_key(change, message):
    with pytest.raises((InvalidInput, LimitExceeded), match=message):
        problem_of(oral(**change))


def test_an_exposure_needs_odes():
    spec = {"parameters": {"a": "normal(0, 1)"}, "responses": {"y": "normal(auc(a, 0, 1), 1)"}}
    with pytest.raises(InvalidInput, match="follows the states of `odes`"):
        problem_of(spec)

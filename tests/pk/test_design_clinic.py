"""Limits of quantification, windows, deadlines, and times near a dose."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

from nextpoint.criteria.information import INFORMATION
from nextpoint.criteria.matched import Matched
from nextpoint.experiments import offline
from nextpoint_client.errors import InvalidInput
from nextpoint_client.spec_file import load_spec
from nextpoint_client.v1.service_pb2 import AskOptions
from nextpoint_client.v1.spec_pb2 import Cell
from tests.loop import Loop, decay, problem_of, score, single
from tests.oracles import infusions
from tests.oracles.population import log_det, warfarin_information
from tests.pk.design_cases import times_of, vancomycin, warfarin


def censored_gain(means, sd, limit):
    """Of one normal reading whose mean has equally likely values, by quadrature."""
    nodes = limit + (np.arange(4000) + 0.5) * (width := (means.max() + 8 * sd - limit) / 4000)
    masses = np.vstack(
        [stats.norm.cdf(limit, means, sd), stats.norm.pdf(nodes[:, None], means, sd) * width]
    )
    return special.rel_entr(masses, masses.mean(axis=1, keepdims=True)).sum(axis=0).mean()


def elimination(**design):
    """With proportional error and no limit, the last time is the best."""
    return {
        "inputs": {"t": {"min": 0, "max": 24, "clock": True}},
        "parameters": {"k": "lognormal(log(0.3), 0.2)"},
        "responses": {"y": "lognormal(log(10) - k * t, 0.3)"},
        "design": {"budget": 1} | design,
    }


def elimination_gain(time, limit):
    rates = 0.3 * np.exp(0.2 * special.ndtri((np.arange(400) + 0.5) / 400))
    return censored_gain(np.log(10) - rates * time, 0.3, np.log(limit))


def test_the_gain_of_a_censored_reading_matches_quadrature():
    worth = score(elimination() | {"lloq": {"y": 0.5}}, [{"t": 11}]).worth
    assert worth.utility == pytest.approx(elimination_gain(11, 0.5), abs=4 * worth.error + 0.002)


@pytest.mark.parametrize("criterion", ["information", "fisher_log_det"])
def test_one_subjects_design_avoids_the_limit_of_quantification(criterion):
    assert Loop(elimination(criterion=criterion)).points()[0, 0] == 24
    time = Loop(elimination(criterion=criterion) | {"lloq": {"y": 0.5}}).points()[0, 0]
    best = max(elimination_gain(t, 0.5) for t in np.arange(5, 14, 0.5))
    assert elimination_gain(time, 0.5) > (0.97 if criterion == "information" else 0.9) * best


def test_a_limit_counts_where_the_posterior_has_several_modes():
    spec = single(
        "normal(0, 1)", "normal(x * theta^2 - 3 * x, 0.3)", inputs={"x": {"min": -1, "max": 2}}
    )
    assert Loop(spec).points()[0, 0] == 2
    assert Loop(spec | {"lloq": {"y": 0}}).points()[0, 0] == -1


def test_a_patients_samples_move_ahead_of_troughs_that_would_be_censored():
    plain, limited = (Loop(vancomycin() | keys).ask(count=4) for keys in ({}, {"lloq": {"DV": 20}}))
    assert times_of(limited).max() < times_of(plain).min()
    assert limited.utility < plain.utility - 0.1


def test_a_limit_on_a_count_is_refused():
    with pytest.raises(InvalidInput, match=r"lloq\.y: a poisson response cannot have one"):
        problem_of(single("lognormal(0, 1)", "poisson(theta)", lloq={"y": 2}))


@pytest.mark.parametrize("efficiency", [0.8, 0.95])
def test_any_times_within_the_windows_keep_the_efficiency(efficiency):
    stage = Loop(warfarin(subjects=1, budget=5, batch=5, window=efficiency)).ask()
    times = times_of(stage)
    ends = np.array([(point.window.min, point.window.max) for point in stage.points])
    assert (ends[:, 0] <= times).all()
    assert (times <= ends[:, 1]).all()
    assert ends.min() >= 0.25
    assert ends.max() <= 120
    assert (np.diff(ends) > 0).all()
    inside = np.random.default_rng(0).uniform(*ends.T, (100, len(times)))
    values = [log_det(warfarin_information(t)) for t in (*itertools.product(*ends), *inside)]
    worst = np.exp((min(values) - log_det(warfarin_information(times))) / 7)
    # Nor are they needlessly narrow.
    assert efficiency <= worst < efficiency + 0.3 * (1 - efficiency)


def test_windows_stay_within_the_allowed_times():
    allowed = {"windows": [{"min": 0, "max": 2}, {"min": 5, "max": 5.5}, {"min": 9, "max": 24}]}
    for step in ({}, {"step": 0.25}):
        stage = Loop(decay(allowed | step, budget=2, batch=2, window=0.5, deadline=20)).ask()
        ends = [(point.window.min, point.window.max) for point in stage.points]
        assert ends[1] == (5, 5.5)
        assert ends[0][0] == 0
        assert 0 < ends[0][1] <= 2


def boluses(second, t=None, additive=0.1, proportional=1e-4, **design):
    """Additive error favours the highest levels, and proportional error the lowest."""
    return {
        "inputs": {"t": {"min": 1, "max": 100, "clock": True, **(t or {})}},
        "parameters": {"V": "lognormal(log(10), 0.05)", "k": "lognormal(log(0.5), 0.05)"},
        "odes": {"body": {"rate": "-k * body"}},
        "doses": [{"time": time, "amount": 100, "into": "body"} for time in (0, second)],
        "responses": {"y": f"normal(body / V, {additive} + {proportional} * body / V)"},
        "design": design,
    }


@pytest.mark.parametrize("second", [12, 50 + 2 / 3])
@pytest.mark.parametrize("search", ["auto", "exchange"])
def test_a_peak_is_sampled_just_after_its_dose_and_its_window_never_reaches_back(second, search):
    stage = Loop(boluses(second, budget=2, batch=2, window=0.9, search=search)).ask()
    peak = next(point for point in stage.points if abs(point.inputs[0].value - second) < 0.5)
    assert second < peak.window.min <= peak.inputs[0].value < second + 0.01


@pytest.mark.parametrize("second", [12, 12 + 2 / 3])
def test_a_trough_is_sampled_just_before_its_dose(second):
    spec = boluses(second, {"max": 20, "min_gap": 0.1}, 1e-4, 0.1, budget=3, batch=3, targets=["k"])
    times = Loop(spec).points()[:, 0]
    assert second - 0.01 < times[-1] <= second


def test_a_window_on_a_grid_stops_at_a_dose():
    stage = Loop(vancomycin(window=0.5)).ask(count=4)
    assert min(point.window.min for point in stage.points) == 72.25


def test_every_sample_comes_before_the_deadline(client):
    rng = np.random.default_rng(1)
    for truth in infusions.patients(rng.normal(size=(3, 3))):
        experiment = client.create(vancomycin(deadline=infusions.SECOND_DOSE))
        stage, times = experiment.ask(), []
        while not stage.done:
            times.append(time := stage.points[0]["TIME"])
            level = infusions.concentrations(truth[None], [time])[0, 0]
            stage = experiment.step(
                [{**stage.points[0], "DV": rng.normal(level, infusions.noise(level))}]
            )
        assert len(times) == 4
        assert max(times) < infusions.SECOND_DOSE


def outlooks(spec, deadlines=()):
    cells = [Cell(number=deadline) for deadline in deadlines]
    return offline.outlooks(load_spec(spec), [], AskOptions(), cells)[0]


def test_waiting_for_each_later_dose_gains_more():
    found = outlooks(vancomycin())
    assert [each.deadline for each in found] == pytest.approx([24.2, 48.2, 72.2, 96])
    assert all(p.inputs[0].value <= each.deadline for each in found for p in each.points)
    assert (np.diff([each.utility for each in found]) > 0.02).all()
    assert found[-1].efficiency == 1


def test_an_outlook_that_was_cut_short_says_so():
    assert not any(each.notes for each in outlooks(vancomycin(), [24, 96]))
    for each in outlooks(vancomycin(time_limit=1e-9), [24, 96]):
        assert "time limit" in each.notes[0]
        assert max(point.inputs[0].value for point in each.points) <= each.deadline


def test_the_value_of_waiting_matches_the_dense_information():
    none, *found = outlooks(warfarin(), [0.1, 12, 48, 500])
    assert not none.points
    assert not none.HasField("utility")
    exact = [log_det(warfarin_information([p.inputs[0].value for p in o.points])) for o in found]
    assert [each.utility for each in found] == pytest.approx(exact, abs=1e-4)
    efficiencies = np.exp((np.array(exact) - exact[-1]) / 7)
    assert [each.efficiency for each in found] == pytest.approx(efficiencies, abs=1e-4)


def test_the_quick_gain_about_a_target_ranks_designs_as_their_errors_do():
    """The Laplace form prefers the first of these, which has the larger error."""
    designs = [[76, 94, 95, 96], [90.5, 94, 95, 96], infusions.TROUGHS, [21, 22, 23, 24]]
    scores = special.ndtri(stats.qmc.Sobol(7, rng=1).random(2048))
    truths, estimate, exact = infusions.patients(scores[:, :3]), infusions.Estimator(2048), []
    for times in designs:
        levels = infusions.concentrations(truths, times)
        estimates = estimate(times, levels + infusions.noise(levels) * scores[:, 3:])
        exact.append(
            np.log(0.147 / np.mean((estimates - infusions.log_exposures(truths)) ** 2)) / 2
        )
    points = [np.array([[time, 70.0, 65.0] for time in times]) for times in designs]
    situation, rng = Loop(vancomycin()).draft.situation(), np.random.default_rng(0)
    objective = INFORMATION.objective(situation, np.vstack(points), 4, rng)
    ours = [objective.value(design) for design in points]
    assert np.argsort(ours).tolist() == np.argsort(exact).tolist()
    assert ours == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("responses", [1, 2])
def test_the_quick_gain_of_an_exchange_is_that_of_the_design_it_gives(responses):
    laws = {"DV": "normal(c, 3.4 + 0.227 * c)", "tissue": "normal(peripheral / Vp, 4)"}
    loop = Loop(vancomycin() | {"responses": dict(list(laws.items())[:responses])})
    loop.ask()
    objective = Matched(loop.draft.situation(), np.random.default_rng(0))
    design, pool = (np.array([[t, 70.0, 65] for t in times]) for times in ([30, 60], [5, 50, 90]))
    exchanger = objective.exchanger(design, pool)
    exchanger.put(0, 1)
    for slot, others in enumerate(([design[1]], [pool[1]], [pool[1], design[1]])):
        values = [objective.value(np.array([*others, point])) for point in pool]
        assert exchanger.values(slot) == pytest.approx(values)

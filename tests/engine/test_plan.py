"""The clock rule, budgets and stop rules."""

import numpy as np
import pytest

from nextpoint_client.errors import InvalidInput
from tests.loop import Loop, assert_moments, decay, example, line, line_posterior, single


def times(points):
    return [point.inputs[0].value for point in points]


def test_the_whole_budget_is_planned_and_the_earliest_batch_handed_out():
    whole, stage = (Loop(example("pk-staged")).ask(count=count) for count in (15, None))
    assert times(stage.points) == times(whole.points)[:3]
    assert times(stage.later) == times(whole.points)[3:]


def test_without_a_budget_the_first_point_does_not_skip_the_early_times():
    spec = decay() | {"parameters": {"c0": "lognormal(2, 0.1)", "k": "lognormal(log(0.2), 0.3)"}}
    unclocked = spec | {"inputs": {"t": {"min": 0, "max": 24}}}
    assert Loop(unclocked).points()[0, 0] > 3
    assert Loop(spec).points()[0, 0] == 0


def test_nothing_comes_before_now_or_the_latest_time():
    loop = Loop(decay(budget=6, lead_time=0.5))
    assert loop.points(now=2)[0, 0] >= 2.5
    assert loop.points(now=0)[0, 0] >= 2.5
    loop.tell({"t": 11, "y": 1})
    assert loop.points()[0, 0] >= 11


def test_a_budget_that_no_longer_fits_is_cut_and_said_so():
    loop = Loop(decay({"min_gap": 1}, budget=6, batch=4))
    stage = loop.ask(now=22)
    assert times(stage.points) == [22, 23, 24]
    assert "Only 3 of the 6 points left in the budget" in stage.notes[0]
    assert loop.ask().waiting
    loop.tell(*({"point": point.id, "y": 0.1} for point in stage.points))
    last = loop.ask()
    assert last.done
    assert "no allowed point is left after 24" in last.reason


def test_waiting_then_done_and_extra_rows_spend_nothing():
    loop = Loop(line(budget=3, batch=2))
    loop.tell({"x": 3.3, "y": 1})
    assert [len(loop.points()), len(loop.points())] == [2, 1]
    stage = loop.ask()
    assert (stage.waiting, stage.done, len(stage.points)) == (True, False, 0)
    loop.tell(*({"point": point, "y": 1} for point in (1, 2, 3)))
    assert loop.ask().reason == "the budget of 3 points is spent"
    assert loop.ask().done


@pytest.mark.parametrize("criterion", ["information", "fisher_log_det"])
def test_pending_points_count(criterion):
    loop = Loop(line(criterion=criterion))
    assert [loop.points()[0, 0], loop.points()[0, 0]] in ([10, 0], [0, 10])


@pytest.mark.parametrize(
    ("stop", "readings"),
    # The variance after n readings is 1 / (1 + n), and the next one is worth ½ log(1 + that).
    [({"sd": {"theta": 0.54}}, 3), ({"relative_sd": {"theta": 0.054}}, 3), ({"gain": 0.126}, 3)],
)
def test_stop_rules(stop, readings):
    loop = Loop(single("normal(10, 1)", "normal(theta, 1)", design={"stop": stop}))
    while not (stage := loop.ask()).done:
        loop.tell({"point": stage.points[0].id, "y": 10})
    assert len(loop.draft.history.counted) == readings
    assert not stage.points
    assert stage.reason


def test_a_rough_estimate_of_the_gain_does_not_end_an_experiment():
    spec = {
        "inputs": {"x": {"values": [1]}},
        "parameters": {"loud": "normal(0, 1)", "theta": "normal(0, 1)"},
        "responses": {"y": "normal(20 * loud^2, 1)", "z": "normal(theta, 2)"},
    }
    for bound, done in ((0.08, False), (0.15, True)):
        design = {"targets": ["theta"], "stop": {"gain": bound}}
        assert Loop(spec | {"design": design}).ask().done == done


@pytest.mark.parametrize("criterion", ["information", "fisher_log_det"])
def test_what_the_data_cannot_tell_apart_is_named(criterion):
    spec = decay(criterion=criterion, budget=1)
    spec["parameters"]["floor"] = "normal(0, 1)"
    spec["responses"] = {"y": "normal(c0 * exp(-k * t) + floor, 0.2)"}
    loop = Loop(spec)
    stage = loop.ask(now=1)
    assert np.isfinite([*times(stage.points), stage.utility]).all()
    assert "cannot tell c0, k and floor apart" in stage.notes[0]

    spec["responses"] = {"y": "normal(c0 * k * t + floor, 0.2)"}
    loop = Loop(spec | {"design": {"criterion": criterion, "batch": 5}})
    stage = loop.ask()
    assert "cannot tell c0 and k apart" in stage.notes[0]
    loop.tell(*({"t": t, "y": 2 * t} for t in (1, 2, 3, 4)))
    assert "cannot tell c0 and k apart" in loop.diagnostics.notes[0]
    assert not Loop(decay(criterion=criterion, batch=2)).ask().notes


def test_the_same_seed_and_history_give_the_same_answers():
    def run(seed):
        loop = Loop(decay(budget=4) | {"seed": seed})
        loop.tell({"t": 1, "y": 8})
        return loop.ask(), loop.draft.posterior()

    assert run(5) == run(5) != run(6)


def test_predictions():
    loop = Loop(line() | {"define": {"double": "2 * (a + b * x)"}})
    loop.tell({"x": 1, "y": 1}, {"x": 6, "y": 4})
    mean, covariance = line_posterior([1, 6], [1, 4])
    centre, variance = mean @ [1, 12], [1, 12] @ covariance @ [1, 12]
    rows = [{"x": 12}]
    predicted = loop.predict(rows)[0]
    assert_moments(predicted.value, centre, variance**0.5)
    noisy = (variance + 1) ** 0.5
    assert predicted.reading_q975 == pytest.approx(centre + 1.96 * noisy, abs=0.28 * noisy)
    assert_moments(loop.predict(rows, "double")[0].value, 2 * centre, 2 * variance**0.5)
    with pytest.raises(InvalidInput, match="did you mean 'double'"):
        loop.predict(rows, "duble")

"""Simulated truths and their readings, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from nextpoint.simulate.truth import draw_truth
from nextpoint.simulate.worlds import true_world
from nextpoint_client import InvalidInput
from nextpoint_client.spec_file import load_spec
from tests.loop import example, line, problem_of
from tests.studies.checks import FALSE_ALARM


def truths(spec, count):
    problem = problem_of(spec)
    return [draw_truth(problem, (0, run)) for run in range(count)]


def assert_standard_normal(*samples):
    for sample in samples:
        assert stats.kstest(sample, "norm").pvalue > FALSE_ALARM / len(samples)


def test_truths_follow_the_prior_and_readings_the_likelihood():
    drawn = truths(line(noise=0.5), 300)
    a, b = np.array([[*truth.values({}).values()] for truth in drawn]).T
    y = np.array([truth.instrument()([{"x": 3}])[0]["y"] for truth in drawn])
    assert_standard_normal(a / 2, b / 2, (y - a - 3 * b) / 0.5)


def test_every_study_of_a_truth_has_the_same_noise_however_it_is_staged():
    (truth,) = truths(line(), 1)
    slope, first, second = truth.values({})["b"], truth.instrument(), truth.instrument()
    together = [row["y"] for row in first([{"x": 0}, {"x": 0}])]
    apart = [second([{"x": 1}])[0]["y"] - slope for _ in range(2)]
    assert apart == pytest.approx(together)
    assert together[0] != together[1]


def test_a_count_follows_the_one_before():
    lost, expected, variance = 0, 0, 0
    for truth in truths(example("death"), 150):
        measure, dying = truth.instrument(), 1 - np.exp(-0.25 * truth.values({})["rate"])
        first, second = (measure([{"t": t}])[0]["alive"] for t in (1, 1.25))
        assert second <= first
        lost, expected = lost + first - second, expected + first * dying
        variance += first * dying * (1 - dying)
    assert abs(lost - expected) < 3.3 * variance**0.5


def test_subjects_share_a_population_and_keep_their_own_effects():
    spec = {
        "inputs": {"t": {"min": 0, "max": 9, "clock": True}},
        "covariates": {"WT": 70},
        "parameters": {"typical": "lognormal(log(0.1), 1)"},
        "individual": {"k": "lognormal(log(typical), 0.3)", "V": "lognormal(log(WT / 7), 0.2)"},
        "correlations": [{"between": ["k", "V"], "value": 0.6}],
        "odes": {"A": {"rate": "-k * A"}},
        "doses": [{"time": 0, "amount": 100, "into": "A"}],
        "responses": {"c": "lognormal(log(A / V), 1e-6)"},
    }
    (truth,) = truths(spec, 1)
    sites = [{"subject": str(name), "WT": 35, "t": 2} for name in range(300)]
    typical, k, volume = np.array([[*truth.values(site).values()] for site in sites]).T
    first, second = np.log(k / typical) / 0.3, np.log(volume / 5) / 0.2
    assert np.ptp(typical) == 0
    assert_standard_normal(first, second, (second - 0.6 * first) / 0.8)
    levels = [row["c"] for row in truth.instrument()(sites[:5])]
    assert levels == pytest.approx((100 / volume * np.exp(-2 * k))[:5], rel=1e-4)


def test_a_field_has_its_kernel_in_whatever_order_it_is_read():
    field = {"response": "z", "kernel": "matern12", "length": 2, "sd": 3, "noise_sd": 0.5}
    field |= {"trend": ["x"], "trend_mean": 1, "trend_sd": 2, "transform": "log"}
    spec, scores = {"inputs": {"x": {"min": 0, "max": 4}}, "field": field}, []
    for truth in truths(spec, 300):
        slope, reading = truth.values({})["trend[x]"], truth.instrument()([{"x": 1}])[0]["z"]
        far, near = truth.surface([{"x": 2}, {"x": 1}]) - slope * np.array([2, 1])
        innovation = (far - np.exp(-0.5) * near) / (3 * np.sqrt(1 - np.exp(-1)))
        noise = (np.log(reading) - slope - near) / 0.5
        scores.append([(slope - 1) / 2, near / 3, innovation, noise])
    assert_standard_normal(*np.transpose(scores))


def test_another_world_may_fix_every_parameter():
    world = true_world(problem_of(line()), None, {"a": "0", "b": "-1.5"})
    assert draw_truth(world, [1]).values({}) == pytest.approx({"a": 0, "b": -1.5}, abs=1e-200)


@pytest.mark.parametrize(
    ("other", "changes", "message"),
    [
        (None, {"A": "1"}, "--truth: 'A' is not a parameter; did you mean 'a'"),
        (None, {"a": "normal(0, -1)"}, "--truth: parameters.a: its sd must be positive"),
        (None, {"a": "1 +"}, "--truth: a: "),
        (example("death"), {}, "--truth: its inputs must be those of the study: x"),
        (example("square"), {}, "either both files have a `field`"),
    ],
)
def test_a_world_that_does_not_fit_is_refused(other, changes, message):
    with pytest.raises(InvalidInput, match=message):
        true_world(problem_of(line()), other and load_spec(other), changes)

"""Counts of one cohort, each of which depends on the one before."""

import numpy as np
import pytest
from scipy import stats

from nextpoint_client.errors import InvalidInput
from tests.loop import Loop, assert_moments, grid_moments, score

RATES = np.linspace(0.2, 3, 2000)
LOG_PRIOR = stats.lognorm.logpdf(RATES, 0.3)


def death(**design):
    return {
        "inputs": {"t": {"min": 0, "max": 10, "clock": True}},
        "parameters": {"rate": "lognormal(0, 0.3)"},
        "responses": {"alive": "binomial(previous(alive, 50), exp(-rate * (t - previous(t, 0))))"},
        "design": design,
    }


def exact(*counts):
    times, alive = np.array([(0, 50), *counts]).T[:, :, None]
    steps = stats.binom.logpmf(alive[1:], alive[:-1], np.exp(-RATES * np.diff(times, axis=0)))
    return grid_moments(RATES, LOG_PRIOR + steps.sum(axis=0))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_rows_are_linked_by_the_clock(order):
    counts = [(0.5, 35), (1.5, 11), (3, 4)]
    loop = Loop(death())
    for index in order:
        loop.tell(dict(zip(("t", "alive"), counts[index], strict=True)))
    assert_moments(loop.summary("rate"), *exact(*counts))


def test_a_pending_predecessor_is_simulated():
    loop = Loop(death(budget=2, batch=2))
    first, second = loop.points()[:, 0]
    loop.tell({"point": 2, "alive": 6})
    # Summed over the first count, the chain is one binomial step.
    assert_moments(loop.summary("rate"), *exact((second, 6)), draws=800)
    loop.tell({"point": 1, "alive": 12})
    assert_moments(loop.summary("rate"), *exact((first, 12), (second, 6)))


def test_a_censored_predecessor_is_refused():
    with pytest.raises(InvalidInput, match=r"row 1: alive is censored, but previous\(alive\)"):
        Loop(death()).tell({"t": 1, "alive": "<5"})


def test_a_row_that_makes_an_earlier_one_impossible_is_refused():
    loop = Loop(death())
    loop.tell({"t": 2, "alive": 10})
    with pytest.raises(InvalidInput, match="conflict with observation 1"):
        loop.tell({"t": 1, "alive": 5})


def test_a_prediction_follows_the_last_count():
    loop = Loop(death())
    loop.tell({"t": 1, "alive": 20})
    predicted = loop.predict([{"t": 1.5}])[0].value
    log_density = LOG_PRIOR + stats.binom.logpmf(20, 50, np.exp(-RATES))
    assert_moments(predicted, *grid_moments(20 * np.exp(-0.5 * RATES), log_density))


def log_information(first, second):
    """At rate 1, where the expected number at risk in the second step is 50 exp(-first)."""
    steps = np.array(np.broadcast_arrays(first, second - first))
    return np.log(50 * (steps**2 / np.expm1(steps) * [np.ones_like(first), np.exp(-first)]).sum(0))


@pytest.mark.parametrize("search", ["auto", "sgd"])
def test_the_design_counts_on_the_expected_survivors(search):
    spec = death(criterion="fisher_log_det", at={"rate": 1}, budget=2, batch=2, search=search)
    first, second = Loop(spec).points()[:, 0]
    early, step = np.meshgrid(np.linspace(0.3, 3, 200), np.linspace(0.3, 3, 200))
    assert log_information(first, second) > log_information(early, early + step).max() - 0.002
    worth = score(spec, [{"t": 1}, {"t": 2.5}]).worth
    assert worth.utility == pytest.approx(log_information(np.float64(1), 2.5), abs=0.002)


def test_the_gain_of_two_counts():
    rates, prior = RATES[::10], np.exp(LOG_PRIOR[::10]) / np.exp(LOG_PRIOR[::10]).sum()
    first, second = np.meshgrid(range(51), range(51))
    chance = stats.binom.pmf(first[..., None], 50, np.exp(-rates))
    chance = chance * stats.binom.pmf(second[..., None], first[..., None], np.exp(-1.5 * rates))
    expected = (
        stats.entropy((chance @ prior).ravel()) - stats.entropy(chance.reshape(-1, 200)) @ prior
    )
    worth = score(death(), [{"t": 1}, {"t": 2.5}]).worth
    assert worth.utility == pytest.approx(expected, abs=4 * worth.error + 0.002)

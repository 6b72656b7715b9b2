"""With its defaults, every search finds the best two counts of a dying cohort."""

import pytest

from nextpoint.search.registry import SEARCHES
from tests.reproduce.death import INFORMATION, best_of, precision

PRECISION = precision(2)
AIDED = [
    ("gillespie_boys", {"trees": 1}),
    ("muller", {"delayed_acceptance": True}),
    ("amzal", {"schedule": "geometric"}),
    ("gillespie_boys", {"schedule": "beta"}),
]


def test_the_evaluator_has_the_known_optimum():
    times, utility = best_of(PRECISION, [1, 2.5])
    assert (*times[:, 0], utility) == pytest.approx((1.027, 2.645, 142.250), abs=2e-3)


@pytest.mark.parametrize("search", SEARCHES)
def test_each_search_is_within_half_a_percent(search):
    assert PRECISION.run(search).utility > 0.995 * 142.250


@pytest.mark.study
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("search", SEARCHES)
def test_so_it_is_for_the_information(search, seed):
    assert INFORMATION.run(search, seed).utility > 0.995 * best_of(INFORMATION, [1, 2.5])[1]


@pytest.mark.study
@pytest.mark.parametrize(("search", "settings"), AIDED)
def test_so_it_is_with_a_surrogate_or_a_schedule(search, settings):
    assert PRECISION.run(search, **settings).utility > 0.995 * 142.250


@pytest.mark.study
def test_so_is_sgd_on_the_network():
    assert precision(2, posterior="network").run("sgd").utility > 0.995 * 142.250

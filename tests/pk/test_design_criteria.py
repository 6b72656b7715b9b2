"""Every criterion and every search on a cohort: right, or refused by name."""

import numpy as np
import pytest
from scipy import stats

from nextpoint.criteria.registry import CRITERIA
from nextpoint.search.registry import SEARCHES
from nextpoint.search.task import Deadline
from nextpoint_client.errors import InvalidInput
from tests.loop import Loop, problem_of, score
from tests.oracles.population import PUBLISHED_TIMES, WARFARIN, log_det, warfarin_information
from tests.pk.design_cases import times_of, warfarin

PRIOR_PRECISION = np.diag(
    [
        1 / stats.lognorm.var(0.3 if name in ("tvCL", "tvV") else 0.5, scale=median)
        for name, median in WARFARIN.items()
    ]
)
WEIGHTS = [[4.0, 1.0], [1.0, 0.5]]
OF_COVARIANCE = {
    "d_optimal": ({}, lambda c: -log_det(c @ PRIOR_PRECISION) / 2),
    "a_optimal": ({}, lambda c: -np.trace(c)),
    "a_optimal, weighted": (
        {"targets": ["varka", "tvka"], "weights": WEIGHTS},
        lambda c: -np.trace(WEIGHTS @ c[np.ix_([5, 2], [5, 2])]),
    ),
    "e_optimal": ({}, lambda c: -np.linalg.eigvalsh(c)[-1]),
}


@pytest.mark.parametrize("name", OF_COVARIANCE)
def test_the_alphabet_values_the_populations_covariance(name):
    keys, utility = OF_COVARIANCE[name]
    spec = warfarin(criterion=name.split(",")[0], budget=4, batch=4, **keys)

    def exact(times):
        return utility(np.linalg.inv(PRIOR_PRECISION + warfarin_information(times)))

    stage, usual = Loop(spec).ask(), PUBLISHED_TIMES[1::2]
    # The prior's covariance is that of 4,096 draws.
    assert stage.utility == pytest.approx(exact(times_of(stage)), rel=0.02)
    worth = score(spec, [{"TIME": time} for time in usual]).worth
    assert worth.utility == pytest.approx(exact(usual), rel=0.02)
    rivals = np.exp(np.random.default_rng(0).uniform(np.log(0.25), np.log(120), (200, 4)))
    assert exact(times_of(stage)) > max(map(exact, rivals))


@pytest.mark.parametrize(
    "name", sorted({*CRITERIA} - {*OF_COVARIANCE, "information", "fisher_log_det"})
)
def test_the_other_criteria_are_refused(name):
    with pytest.raises(InvalidInput, match=f"design.criterion: {name} .* a_optimal"):
        problem_of(warfarin(criterion=name))


@pytest.mark.parametrize(
    ("keys", "refusal"),
    [
        ({"targets": ["CL"]}, "CL differs between subjects, and a_optimal is about the population"),
        ({"weights": np.eye(7).tolist()}, "design.weights: in a cohort they need `targets`"),
    ],
)
def test_the_alphabet_is_about_the_population_alone(keys, refusal):
    with pytest.raises(InvalidInput, match=refusal):
        problem_of(warfarin(criterion="a_optimal", **keys))


@pytest.mark.study
@pytest.mark.parametrize("search", SEARCHES)
def test_every_search_finds_a_good_schedule(search):
    times = times_of(Loop(warfarin(search=search, budget=4, batch=4)).ask())
    best = times_of(Loop(warfarin(budget=4, batch=4)).ask())
    ours, most = (log_det(warfarin_information(each)) for each in (times, best))
    print(f"{search}: {np.exp((ours - most) / 7):.1%} efficient")
    assert np.diff(times).min() >= 0.25 - 1e-9
    assert np.exp((ours - most) / 7) > 0.95


@pytest.mark.parametrize("limits", [{}, {"lloq": {"DV": 1}}])
def test_designs_are_worth_the_same_together_as_alone(limits):
    loop = Loop(warfarin(at=None, subjects=3, batch=2) | limits)
    loop.ask()
    problem, rng = loop.draft.history.problem, np.random.default_rng(0)
    knowledge, designs = (
        loop.draft.focused([loop.draft.history.course("1")]),
        rng.uniform(1, 120, (70, 3, 1)),
    )
    objective = problem.task(knowledge, problem.open_space, designs[0], Deadline(60), rng).objective
    assert objective.values(designs) == pytest.approx([objective.value(d) for d in designs])

"""Each part of the named searches, against an independent statement of it."""

import itertools

import numpy as np
import pytest
import scipy.stats

from nextpoint.search import ace, muller, schedules, sgd
from nextpoint.search.chart import Free
from nextpoint.search.emulator import emulated
from nextpoint.search.penalties import penalised, violation
from nextpoint.search.powered import Gauge, walkers_at
from nextpoint.search.registry import SEARCHES
from nextpoint.search.task import Found
from nextpoint.search.trees import narrowed
from tests.search.cases import Bump, NoisyBump, task_of


@pytest.mark.parametrize(("power", "screened"), [(1, False), (5, False), (5, True)])
def test_mullers_chains_have_the_powered_utility_as_their_density(power, screened):
    """The screen peaks in the wrong place, which must cost time and not truth."""
    task = task_of(NoisyBump(), proposal_sd=0.4)
    chart, gauge = Free(task), Gauge(task, np.array([[0.5]]), 0.0, 2.0)
    walkers = walkers_at(chart, gauge, chart.random(16), power)
    screen = (lambda codes: 0.4 * codes[:, 0, 0]) if screened else None
    chain = muller.sample(chart, gauge, walkers, power, screen)
    x = np.array([chart.designs(codes)[0][:, 0, 0] for codes in itertools.islice(chain, 50, 1250)])
    grid = chart.designs(np.linspace(0, 1, 4001)[:, None, None])[0][:, 0, 0]
    for moment in (lambda x: x, lambda x: (x - 0.5) ** 2):
        expected = np.average(moment(grid), weights=(1 + 4 * grid * (1 - grid)) ** power)
        batches = moment(x).reshape(24, -1).mean(axis=1)
        assert batches.mean() == pytest.approx(expected, abs=4 * scipy.stats.sem(batches))


def test_delayed_acceptance_spares_the_utility():
    def valued(screen):
        task = task_of(Bump(), proposal_sd=0.5)
        chart, gauge = Free(task), Gauge(task, np.array([[0.5]]), 0.0, 2.0)
        walkers = walkers_at(chart, gauge, chart.random(4), 40)
        list(itertools.islice(muller.sample(chart, gauge, walkers, 40, screen), 200))
        return task.objective.valued

    assert valued(lambda codes: np.log1p(4 * codes * (1 - codes))[:, 0, 0]) < 0.5 * valued(None)


@pytest.mark.parametrize("search", [name for name, each in SEARCHES.items() if each.uses])
def test_noisy_draws_lead_to_the_peak_of_their_mean(search):
    """The last comparison has 512 draws, whose tilt moves the peak by an sd of 0.003."""
    found = SEARCHES[search].run(task_of(NoisyBump(), points=2, exchanges=0))
    assert found.design[:, 0] == pytest.approx([0.5, 0.5], abs=0.05)


class Slope(Bump):
    stochastic = False

    def gradient(self, design, rng):
        return 4 - 8 * design


@pytest.mark.parametrize("step", ["plain", "momentum", "adam"])
def test_steps_are_those_of_optax(step):
    import optax

    import nextpoint.model.jax_backend  # noqa: F401 (for double precision)

    start, rate = np.array([[0.1], [0.7]]), 0.02
    unit = np.abs(4 - 8 * start).mean()
    rule = {
        "plain": optax.sgd(rate / unit),
        "momentum": optax.sgd(0.1 * rate / unit, momentum=0.9),
        "adam": optax.adam(rate, 0.9, 0.999),
    }[step]
    expected, state = start, rule.init(start)
    for _ in range(12):
        change, state = rule.update(8 * expected - 4, state)
        expected = expected + np.asarray(change)
    weights = {} if step == "plain" else {"momentum": 0.9, "square_momentum": 0.999}
    task = task_of(Slope(), 2, step=step, **weights)
    found = sgd.ascend(task, start, np.full((2, 1), rate), 12, decay=1)
    assert found.design == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("form", ["additive", "multiplicative"])
def test_a_penalty_has_the_slope_of_the_thesis_formula(form):
    inputs = {"x": {"min": 0, "max": 1, "min_gap": 0.2}}
    task = task_of(Slope(), 3, inputs, penalty=7, penalty_form=form)

    def broken(x):
        gaps = sum(max(0.2 - abs(a - b), 0) for a, b in itertools.combinations(x, 2))
        return np.maximum(-x, 0).sum() + np.maximum(x - 1, 0).sum() + gaps

    def total(x):
        utility = task.objective.value(x[:, None])
        return utility - 7 * broken(x) * (utility if form == "multiplicative" else 1)

    x = np.array([0.3, 0.42, 0.9])
    designs = x[None, :, None]
    expected = [(total(x + step) - total(x - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert penalised(task, designs, designs, 4 - 8 * designs).ravel() == pytest.approx(expected)
    size, slopes = violation(task.space, np.array([[-0.1], [0.05], [1.3]]))
    assert (size, *slopes.ravel()) == pytest.approx((0.1 + 0.05 + 0.3, 0, -1, 1), abs=1e-9)


@pytest.mark.parametrize("penalty", [1e-3, 20])
def test_a_penalty_guides_and_the_gap_holds_regardless(penalty):
    task = task_of(Slope(), 3, {"x": {"min": 0, "max": 1, "min_gap": 0.2}}, penalty=penalty)
    x = np.sort(SEARCHES["sgd"].run(task).design[:, 0])
    assert np.diff(x).min() >= 0.2
    assert x == pytest.approx([0.3, 0.5, 0.7], abs=0.03)


def test_the_emulator_is_a_gaussian_process_at_the_likelihoods_peak():
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    rng = np.random.default_rng(0)
    places, everywhere = (np.arange(20) + rng.random(20)) / 20, np.linspace(0, 1, 101)
    utilities = np.sin(7 * places) + 0.1 * rng.standard_normal(20)
    kernel = kernels.ConstantKernel() * kernels.RBF(0.2) + kernels.WhiteKernel(0.01)
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(places[:, None], utilities)
    expected = process.predict(everywhere[:, None])
    assert emulated(places, utilities, everywhere) == pytest.approx(expected, abs=0.06)


def test_the_acceptance_test_is_the_paired_t_posterior():
    old, new = np.random.default_rng(0).normal([[0], [0.3]], 1, (2, 12))
    expected = 1 - scipy.stats.ttest_rel(new, old, alternative="greater").pvalue
    assert ace.probability_better(old, new) == pytest.approx(expected)
    assert (ace.probability_better(old, old + 0), ace.probability_better(old[:1], 9 + old[:1])) == (
        0,
        1,
    )


def test_point_exchange_replicates_the_best_point():
    task, start = task_of(Bump(), 4), np.array([[0.1], [0.45], [0.8], [1.0]])
    found = ace.exchange_points(task, Found(start, 0.0), 100)
    assert found.design.ravel().tolist() == [0.45] * 4


def test_the_schedules_are_geometric_and_beta():
    first, second = np.array([[0.25]]), np.array([[0.8]])
    assert schedules.geometric(first, second, 5)[0] == pytest.approx([0.05, 0.1, 0.2, 0.4, 0.8])
    shapes = 0.02 * 2500**0.25, 0.02 * 2500**0.8
    levels = scipy.stats.beta.cdf(schedules.beta(first, second, 4)[0], *shapes)
    assert levels == pytest.approx([0.2, 0.4, 0.6, 0.8])


@pytest.mark.parametrize("rounds", [1, 2])
def test_each_tree_keeps_the_best_quarter(rounds):
    chart = narrowed(Free(task_of(Bump(), trees=rounds)))
    x = chart.designs(chart.random(500))[0]
    assert np.abs(x - 0.5).max() == pytest.approx(0.5 / 4**rounds, rel=0.25)
    assert chart.designs(np.array([[[0.5]], [[0.2]]]))[1].tolist() == [True, False]


def test_a_utility_that_is_nowhere_finite_still_gives_a_design():
    class Singular(Bump):
        def value(self, design):
            return -np.inf

    for search in (each for each in SEARCHES.values() if each.uses):
        task = task_of(Singular(), 2, iterations=3, trees=1, tree_designs=16)
        with np.errstate(all="ignore"):
            assert task.space.permits(search.run(task).design)

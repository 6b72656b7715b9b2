"""The short cuts of the matrix criteria, against valuing each design afresh."""

import itertools

import numpy as np
import pytest

from nextpoint.arrays import quietly
from nextpoint.criteria.assay import Assay
from nextpoint.criteria.calibration import calibration
from nextpoint.criteria.information_matrix import outer
from nextpoint.criteria.small_matrices import inverted
from nextpoint.criteria.ties import tied_responses
from nextpoint.model.chain import unlinked
from tests.loop import Loop
from tests.search.cases import first_task


def curve(response="normal(c, 0.3)", extra=None, **design):
    parameters = {"a": "lognormal(2, 0.3)", "k": "lognormal(-1, 0.3)", "b": "normal(3, 0.3)"}
    return {
        "inputs": {"x": {"min": 0, "max": 12}},
        "parameters": parameters | (extra or {}),
        "define": {"c": "a * exp(-k * x) + b"},
        "responses": {"y": response},
        "design": {"batch": 5, **design},
    }


WIDE = dict.fromkeys("uv", "normal(0, 1)") | {"s": "lognormal(-1, 0.2)"}
CASES = {
    "log det": curve(criterion="d_optimal"),
    "from singular": curve(criterion="fisher_log_det"),
    "nuisances": curve(criterion="d_optimal", targets=["k"]),
    "very precise": curve("normal(c, 1e-5)", criterion="d_optimal"),
    "rank two": curve("normal(c, s * c)", {"s": WIDE["s"]}, criterion="d_optimal"),
    "rank two, carried": curve("normal(c + u * x + v * sin(x), s)", WIDE, criterion="d_optimal"),
    "total": curve(criterion="a_optimal"),
    "total of rank two": curve("normal(c, s)", {"s": WIDE["s"]}, criterion="mean_variance"),
    "largest": curve(criterion="max_variance"),
    "widest": curve(criterion="e_optimal"),
    "trace": curve(criterion="fisher_adversarial"),
}


def with_each(objective, design, slot, pool):
    return objective.values(np.array([[*design[:slot], p, *design[slot + 1 :]] for p in pool]))


@pytest.mark.parametrize("name", CASES)
@quietly
def test_after_any_changes_an_exchanger_has_the_values_of_whole_designs(name):
    task, rng = first_task(CASES[name]), np.random.default_rng(0)
    objective, pool = task.objective, task.pool.points[12::7]
    exchanger, design = objective.exchanger(pool[:0], pool), []
    slots = [*range(5), *rng.integers(5, size=12).tolist()]
    choices = [0, 3, 12, 6, 3, *rng.integers(len(pool), size=12).tolist()]
    for slot, choice in zip(slots, choices, strict=True):
        # A singular matrix has few digits by either road.
        digits = 1e-6 if len(np.unique(design[:slot] + design[slot + 1 :])) >= 3 else 1e-3
        afresh = with_each(objective, design, slot, pool)
        assert exchanger.values(slot) == pytest.approx(afresh, digits, digits)
        exchanger.put(slot, choice)
        design[slot : slot + 1] = [pool[choice]]


@pytest.mark.parametrize("name", CASES)
@quietly
def test_screening_loses_no_exchange_that_gains(name):
    task = first_task(CASES[name])
    objective, pool = task.objective, task.pool.points[12::4]
    design, everything = pool[[0, 2, 5, 9, 24]], np.arange(len(pool))
    exchanger, value = objective.exchanger(design, pool), objective.value(design)
    (own, offered), rounding = exchanger.rates(), 1e-8 * abs(value)
    for slot in range(len(design)):
        values = with_each(objective, design, slot, pool)
        assert (values - value <= offered - own[slot] + rounding).all()
        choice, best = exchanger.best_among(slot, everything, values.max() - rounding)
        assert [best, values[choice]] == pytest.approx([values.max()] * 2)
        assert exchanger.best_among(slot, everything, values.max() + rounding) is None


@pytest.mark.parametrize(
    ("response", "tied"),
    [
        ("normal(c, 0.1 + 0.1 * c)", True),
        ("lognormal(log(c), 0.1 + 1 / c)", True),
        ("normal(c, 0.1 * a)", False),
        ("normal(c, 0.1 * (c + b))", False),
    ],
)
@quietly
def test_joined_columns_keep_the_information(response, tied):
    situation = Loop(curve(response)).draft.situation()
    model, theta = situation.model, situation.theta[:, :8]
    assert bool(tied_responses(model.structure)) == tied
    for limits in (None, np.array([[4.0, np.inf]])):
        points = unlinked(np.linspace(0, 12, 7)[:, None])
        whole, joined = (Assay(model, limits, c).factors(theta, points) for c in (False, True))
        assert joined.shape[2] == 2 - tied
        assert outer(joined) == pytest.approx(outer(whole), 1e-9)


def test_calibrated_draws_have_the_moments_of_all_the_particles():
    particles = Loop(curve()).draft.situation().particles
    chosen = particles.pick(64, np.random.default_rng(0))
    fitted = calibration(particles, chosen)
    assert (fitted.trust, fitted.weights.sum()) == pytest.approx((1, 1))
    for i, j in itertools.combinations_with_replacement(range(3), 2):
        products = particles.positions[i] * (1 + particles.positions[j])
        assert fitted.weights @ products[chosen] == pytest.approx(products.mean(), abs=1e-5)
        assert fitted.variances(products[chosen]) < 1e-8 * products.var()


def test_under_a_heavy_tail_no_calibrated_weight_is_negative():
    spec = curve() | {"parameters": curve()["parameters"] | {"b": "cauchy(0, 1)"}}
    particles = Loop(spec).draft.situation().particles
    for seed in range(8):
        weights = calibration(particles, particles.pick(64, np.random.default_rng(seed))).weights
        assert weights.min() > 0
        assert weights.sum() == pytest.approx(1)


def test_substitution_inverts_triangles():
    roots = np.tril(np.random.default_rng(0).uniform(0.5, 1, (3, 40, 5, 5)))
    assert inverted(roots) == pytest.approx(np.linalg.inv(roots))

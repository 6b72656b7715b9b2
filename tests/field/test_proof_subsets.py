"""Branch and bound, and each of its bounds, against brute force."""

import itertools

import numpy as np
import pytest

from nextpoint.search import subset_tree
from nextpoint.search.subset_bounds import RELAXATIONS, nearest_shares
from nextpoint.search.subset_rules import Rules
from nextpoint.search.subset_tree import TOLERANCE, best_subset

KINDS = ("wishart", "scaled", "smooth", "singular", "ties")
ONE = np.ones(1)


def random_matrix(kind, sites, rng):
    """The singular ones have a rank of half their size or more, and two sites that are one."""
    if kind in ("smooth", "ties"):
        places = rng.random((sites, 2)) if kind == "smooth" else np.arange(sites)[:, None] / sites
        squares = ((places[:, None] - places) ** 2).sum(axis=2)
        return np.exp(-squares / rng.uniform(0.01, 0.5)) + 10 ** rng.uniform(-6, 0) * np.eye(sites)
    factor = rng.standard_normal((sites, sites // 2 + 1 if kind == "singular" else sites + 2))
    if kind == "singular":
        factor[1] = factor[0]
    if kind == "scaled":
        factor *= 10 ** rng.uniform(-2, 2, (sites, 1))
    return factor @ factor.T * 10 ** rng.uniform(-8, 8)


def random_size(kind, sites, rng):
    return int(rng.integers(1, sites // 2 + 1 if kind == "singular" else sites + 1))


def every_subset(matrices, weights, size):
    subsets = np.array(list(itertools.combinations(range(matrices.shape[1]), size)))
    signs, values = np.linalg.slogdet(matrices[:, subsets[:, :, None], subsets[:, None]])
    return subsets, weights @ np.where(signs > 0, values, -np.inf)


def never(work):
    return False


@pytest.mark.parametrize("name", RELAXATIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_plane_lies_above_every_subset_wherever_it_is_taken(name, kind):
    rng = np.random.default_rng(1)
    for _ in range(30):
        matrix = random_matrix(kind, 9, rng)
        size = min(random_size(kind, 9, rng), 8)
        subsets, values = every_subset(matrix[None], ONE, size)
        tangent = RELAXATIONS[name].tangent(matrix, size, np.zeros((2, 9)))
        for spread in (0.1, 1, 100):
            constant, scores = tangent(nearest_shares(spread * rng.standard_normal(9), size))
            assert (constant + scores[subsets].sum(axis=1) >= values - TOLERANCE).all()


@pytest.mark.parametrize("name", [*RELAXATIONS, "lowest"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_equals_brute_force_from_the_worst_start(name, kind, monkeypatch):
    if name in RELAXATIONS:
        monkeypatch.setattr(subset_tree, "RELAXATIONS", {name: RELAXATIONS[name]})
    rng = np.random.default_rng(2)
    for _ in range(20):
        sites, draws = int(rng.integers(4, 13)), int(rng.choice([1, 1, 3]))
        matrices = np.array([random_matrix(kind, sites, rng) for _ in range(draws)])
        weights, size = rng.dirichlet(np.ones(draws)), random_size(kind, sites, rng)
        subsets, values = every_subset(matrices, weights, size)
        proof = best_subset(matrices, weights, Rules(size), subsets[values.argmin()], never)
        found = (subsets == np.sort(proof.sites)).all(axis=1)
        assert proof.bound == proof.value == pytest.approx(values.max(), abs=2 * TOLERANCE)
        assert values[found] == pytest.approx([values.max()], abs=2 * TOLERANCE)


def obeys(rules, design):
    """Whether a design, in this order, keeps the rules."""
    design = list(design)
    return (
        (rules.conflicts is None or not rules.conflicts[np.ix_(design, design)].any())
        and (rules.costs is None or rules.costs[design].sum() <= rules.funds)
        and (rules.reaches is None or rules.reaches[range(len(design)), design].all())
    )


@pytest.mark.parametrize("keys", ["conflicts", "costs", "reaches", "conflicts costs reaches"])
def test_it_equals_brute_force_under_constraints(keys):
    rng, binding = np.random.default_rng(3), 0
    for kind in KINDS * 8:
        size = int(rng.integers(2, 5))
        matrices, close = random_matrix(kind, 10, rng)[None], np.triu(rng.random((10, 10)) < 0.2, 1)
        choices = {
            "conflicts": close | close.T,
            "costs": rng.integers(0, 6, 10).astype(float),
            "reaches": rng.random((size, 10)) < 0.35,
        }
        rules = Rules(size, funds=2.0 * size, **{key: choices[key] for key in keys.split()})
        subsets, values = every_subset(matrices, ONE, size)
        orders = [
            next((order for order in itertools.permutations(subset) if obeys(rules, order)), None)
            for subset in subsets
        ]
        if not (allowed := [place for place, order in enumerate(orders) if order]):
            continue
        worst = np.array(orders[min(allowed, key=values.__getitem__)])
        proof = best_subset(matrices, ONE, rules, worst, never)
        assert obeys(rules, proof.sites)
        assert proof.bound == proof.value == pytest.approx(values[allowed].max(), abs=2 * TOLERANCE)
        binding += values[allowed].max() < values.max() - 1e-3
    assert binding >= 10


def test_copies_of_a_site_are_searched_once():
    rng, originals = np.random.default_rng(4), np.tile(np.arange(4), 5)
    for _ in range(10):
        matrices = random_matrix("scaled", 4, rng)[np.ix_(originals, originals)]
        matrices = (matrices + np.median(matrices.diagonal()) * np.eye(20))[None]
        blind, aware = (
            best_subset(matrices, ONE, Rules(5, originals=known), np.arange(5), never)
            for known in (None, originals)
        )
        assert aware.value == pytest.approx(every_subset(matrices, ONE, 5)[1].max(), abs=1e-6)
        assert aware.nodes <= blind.nodes


@pytest.mark.parametrize("most_waiting", [0, 10**6])
def test_a_search_cut_short_brackets_the_optimum(most_waiting, monkeypatch):
    monkeypatch.setattr(subset_tree, "_MOST_WAITING", most_waiting)
    matrices = random_matrix("smooth", 18, np.random.default_rng(5))[None]
    subsets, values = every_subset(matrices, ONE, 9)
    gaps = []
    for most in (-1, 100, 2000, 8000, np.inf):
        start = subsets[values.argmin()]
        proof = best_subset(matrices, ONE, Rules(9), start, lambda work, most=most: work > most)
        assert proof.value - 1e-9 <= values.max() <= proof.bound + TOLERANCE
        gaps.append(proof.bound - proof.value)
    assert gaps == sorted(gaps, reverse=True)
    assert np.inf > gaps[0] > gaps[2] > gaps[-1] == 0


def test_it_finds_each_published_optimum_of_the_network_with_no_good_start(shared_data):
    matrix = np.loadtxt(shared_data("entropy/cov63.csv"), delimiter=",")
    optima = np.loadtxt(shared_data("entropy/optima.csv"), delimiter=",", skiprows=1)
    for _, size, best in optima[optima[:, 0] == 63][::3]:
        proof = best_subset(matrix[None], ONE, Rules(int(size)), np.arange(int(size)), never)
        assert proof.bound == proof.value == pytest.approx(best, abs=1e-6)
        # Of up to 10^18 subsets: a bound that had gone slack would show here.
        assert proof.nodes < 2000

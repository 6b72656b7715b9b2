"""Proofs and published optima, through a real server."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from nextpoint_client import Error
from tests.oracles import placement
from tests.studies.checks import sizes
from tests.studies.harness import column, example, read_numbers
from tests.studies.networks import network_spec, subset_log_det

# The published values for 124 stations have three decimals.
ROUNDING = {63: 1e-6, 124: 1e-3}
PLACES = np.random.default_rng(0).random((12, 2)).round(3)


@pytest.fixture(scope="module")
def matrices(shared_data):
    return {n: np.loadtxt(shared_data(f"entropy/cov{n}.csv"), delimiter=",") for n in ROUNDING}


@pytest.fixture(scope="module")
def optima(shared_data):
    rows = read_numbers(shared_data("entropy/optima.csv"))
    return {(int(row["n"]), int(row["size"])): row["logdet"] for row in rows}


@pytest.mark.parametrize("seeds", sizes(quick=1, full=10))
def test_auto_reaches_every_published_optimum(client, matrices, optima, seeds):
    misses = {}
    for ((n, size), best), seed in itertools.product(optima.items(), range(seeds)):
        stage = client.create(network_spec(matrices[n], batch=size) | {"seed": seed}).ask()
        value = subset_log_det(matrices[n], column(stage.points, "site"))
        assert stage.utility == pytest.approx(value, abs=1e-5)
        if abs(value - best) > ROUNDING[n]:
            misses[n, size, seed] = best - value
    assert not misses


@pytest.mark.parametrize(("n", "size"), [(63, 10), (63, 20), (124, 20), (124, 110)])
def test_it_proves_the_published_optimum(client, matrices, optima, n, size):
    stage = client.create(network_spec(matrices[n], batch=size, search="branch_and_bound")).ask()
    assert (stage.proved, stage.gap) == (True, 0)
    value = subset_log_det(matrices[n], column(stage.points, "site"))
    assert value == pytest.approx(optima[n, size], abs=ROUNDING[n])


@pytest.mark.parametrize("time_limit", [1e-6, 0.5])
def test_a_time_limit_leaves_a_gap_that_covers_the_optimum(client, matrices, optima, time_limit):
    spec = network_spec(matrices[124], batch=60, search="branch_and_bound", time_limit=time_limit)
    stage = client.create(spec).ask()
    value = subset_log_det(matrices[124], column(stage.points, "site"))
    assert len(stage.points) == 60
    assert stage.proved is False
    assert optima[124, 60] < value + stage.gap < np.inf
    assert any("time limit" in note for note in stage.notes)


def scattered(gap=None, **design):
    return example("square", **{"search": "branch_and_bound", "batch": 4} | design) | {
        "inputs": {"x": {"min_gap": gap} if gap else {}, "y": {}},
        "candidates": [{"x": x, "y": y} for x, y in PLACES.tolist()],
    }


def sites_of(stage):
    return np.array([(point["x"], point["y"]) for point in stage.points])


BEST_UNCONSTRAINED = max(map(np.array, itertools.combinations(PLACES, 4)), key=placement.log_det)
STARTS = PLACES[[0, 3, 4, 8]]


def within_reach(sites):
    return (np.linalg.norm(sites - STARTS, axis=1) <= 0.35).all()


@pytest.mark.parametrize(
    ("keys", "allowed"),
    [
        ({}, lambda sites: True),
        ({"criterion": "d_optimal"}, lambda sites: True),
        ({"gap": 0.15}, lambda sites: pdist(sites[:, :1]).min() >= 0.15),
        ({"cost": "1 + y", "cost_budget": 4.9}, lambda sites: (1 + sites[:, 1]).sum() <= 4.9),
        ({"travel": 0.35, "start": [{"x": x, "y": y} for x, y in STARTS.tolist()]}, within_reach),
    ],
    ids=["free", "d_optimal", "gap", "cost", "travel"],
)
def test_it_equals_brute_force(client, keys, allowed):
    stage = client.create(scattered(**keys)).ask()
    best = max(
        placement.log_det(np.array(sites))
        for sites in itertools.combinations(PLACES, 4)
        if any(allowed(np.array(order)) for order in itertools.permutations(sites))
    )
    assert allowed(BEST_UNCONSTRAINED) == (keys.keys() <= {"criterion"})
    assert stage.proved
    assert allowed(sites_of(stage))
    assert placement.log_det(sites_of(stage)) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("read", [True, False], ids=["readings", "pending"])
def test_a_later_stage_is_the_best_given_the_first(client, read):
    experiment = client.create(scattered())
    first = experiment.ask()
    second = experiment.step([{**p, "z": 0.3} for p in first.points]) if read else experiment.ask()
    earlier = sites_of(first)
    rest = [site for site in PLACES if site.tolist() not in earlier.tolist()]
    best = max(
        placement.log_det(np.vstack([earlier, *new])) for new in itertools.combinations(rest, 4)
    )
    assert second.proved
    assert placement.log_det(np.vstack([earlier, sites_of(second)])) == pytest.approx(
        best, abs=1e-6
    )


def test_a_site_is_repeated_where_that_is_best(client):
    variances = np.diag([100.0, 0.1, 0.2])
    spec = network_spec(variances, batch=3, repeats=True, search="branch_and_bound")
    spec["field"]["noise_sd"] = 1
    stage = client.create(spec).ask()
    assert stage.proved
    assert list(column(stage.points, "site")) == [0, 0, 0]
    assert stage.utility == pytest.approx(np.log(301))


def test_a_singular_matrix_gives_sites_that_are_independent(client):
    factor = np.random.default_rng(1).standard_normal((10, 4))
    factor[1] = factor[0] = 5 * factor[0]
    matrix = factor @ factor.T
    stage = client.create(network_spec(matrix, batch=4, search="branch_and_bound")).ask()
    best = max(subset_log_det(matrix, each) for each in itertools.combinations(range(10), 4))
    assert stage.proved
    assert subset_log_det(matrix, column(stage.points, "site")) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (scattered(criterion="mean_variance"), "entropy"),
        (example("square", search="branch_and_bound"), "1,000"),
        (scattered() | {"candidates": [], "inputs": {"x": {"min": 0, "max": 1}}}, "grid"),
    ],
    ids=["criterion", "too-many", "continuous"],
)
def test_what_it_cannot_prove_is_refused_by_name(client, spec, cause):
    spec = {key: value for key, value in spec.items() if value}
    with pytest.raises(Error, match=f"branch_and_bound.*{cause}"):
        client.create(spec).ask()

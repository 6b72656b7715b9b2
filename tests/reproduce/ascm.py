"""Youssef section 7: the sequential maximum entropy design.

The report gives no numbers, so its statements are checked on a trend plus a Gaussian process.
"""

import itertools

import numpy as np

from tests.benchmarks.tables import print_table
from tests.field.sites import covariance, field, rows, square
from tests.loop import Loop
from tests.oracles.placement import grid
from tests.reproduce.running import Case

_NOISE = 0.1**2


def _spec(side, **design):
    spec = field(square(grid=side), **design)
    spec["field"] |= {"trend": [1, "x", "y"], "trend_sd": 1}
    return spec


def _prior(points, others):
    return covariance(points, others) + 1 + points @ others.T


def entropy(points):
    return float(np.linalg.slogdet(_prior(points, points) + _NOISE * np.eye(len(points))).logabsdet)


def mean_variance(points):
    places = grid(12)
    across = _prior(points, places)
    weights = np.linalg.solve(_prior(points, points) + _NOISE * np.eye(len(points)), across)
    return -float((_prior(places, places).diagonal() - (across * weights).sum(axis=0)).mean())


CASES = [
    Case("ASCM, entropy", _spec(12, batch=12), entropy, 12),
    Case("ASCM, mean variance", _spec(12, batch=12, criterion="mean_variance"), mean_variance),
]


def _staged(seed, **changes):
    """Three stages of four, told readings that the seed makes up: the sites, and the utilities."""
    spec = _spec(7, batch=4, search="branch_and_bound")
    spec["field"] |= changes
    loop, rng, sites, utilities = Loop(spec), np.random.default_rng(seed), [], []
    for _ in range(3):
        stage = loop.ask()
        points = [[each.value for each in point.inputs] for point in stage.points]
        loop.tell(*(row | {"z": 3 * rng.standard_normal()} for row in rows(points)))
        sites += points
        utilities.append(stage.utility)
    return np.array(sites), utilities


def compare():
    print("## ASCM: three stages of four sites on a 7 × 7 grid")
    sites, reported = _staged(0)
    others, unknown = _staged(1)[0], _staged(0, variance_scale="inverse_gamma(3, 2)")[0]
    table = [["Stage", "Reported", "By equation 20", "Other readings", "Unknown variance"]]
    for stage, end in enumerate((4, 8, 12)):
        gains = [
            entropy(each[:end]) - entropy(each[: end - 4]) for each in (sites, others, unknown)
        ]
        table.append([str(stage + 1), *(f"{value:.6f}" for value in (reported[stage], *gains))])
    at_once = Case("", _spec(7, batch=12), entropy).run("branch_and_bound")
    print_table(table)
    print(f"In all {entropy(sites):.4f}; all twelve at once {at_once.utility:.4f}.\n")

    print("## ASCM: five sites of a 5 × 5 grid")
    case = Case("", _spec(5, batch=5), entropy)
    best = max(entropy(np.array(each)) for each in itertools.combinations(grid(5), 5))
    found = [f"{case.run(search).utility:.6f}" for search in ("branch_and_bound", "exchange")]
    print_table([["All 53,130 designs", "Branch and bound", "Exchange"], [f"{best:.6f}", *found]])

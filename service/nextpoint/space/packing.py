"""Some allowed design, good or not: the test of whether so many points fit."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.space.pools import MAX_GRID, dense, lattice, scatter
from nextpoint.space.space import Space

_CHUNK = 256
# Sites, for the two slower ways to pack them.
_MOST_COMPARED, _MOST_SOLVED = 4096, 160


def packing(space: Space, most: int) -> Floats:
    """An allowed design of `most` points, or of as many as were found to fit.

    Sensors that travel must each have somewhere to go: see `movers`.
    """
    kept_most, kept = space.kept.get("packing", (None, None))
    if most != kept_most:
        space.kept["packing"] = most, (kept := _packing(space, most))
    return np.array(kept)


def _packing(space: Space, most: int) -> Floats:
    best = space.with_covariates(np.zeros((0, len(space.axes))))
    if space.empty:
        return best
    if len(space.origins):
        return movers(space, most)[1]
    if (line := space.line) is not None and not space.obstructed:
        values = space.axes[line].packed(float(space.separation[line]), most)
        inputs = np.tile([axis.starts[0] for axis in space.axes], (len(values), 1))
        inputs[:, line] = values
        return space.with_covariates(inputs)
    if not space.separation.any() and space.table is None and not space.obstructed:
        return space.with_covariates(np.tile([axis.starts[0] for axis in space.axes], (most, 1)))
    for points in _attempts(space, most):
        design = _first_fit(space, points, most)
        best = max(best, design[np.cumsum(space.costs(design)) <= space.funds], key=len)
        if len(best) == most:
            break
    return best


def is_exact(space: Space) -> bool:
    """Whether a greedy packing is sure to be the largest."""
    limits = np.count_nonzero(space.gaps) + (space.funds < math.inf)
    return bool(limits <= 1) and not len(space.origins)


def movers(space: Space, most: int) -> tuple[Indices, Floats]:
    """Up to `most` sensors that have somewhere to go, the earlier first, and a point for each."""
    pool = dense(space) if not space.empty else space.with_covariates(space.origins[:0])
    reaches, costs = space.reaches(pool), space.costs(pool)
    sensors = np.flatnonzero(reaches.any(axis=1))[:most]
    if not space.repeats and not space.gaps.any() and len(sensors):
        # An assignment, so that no sensor takes the only site that another can reach. Among each
        # sensor's cheapest few sites there is a best one.
        few = [np.flatnonzero(reaches[sensor]) for sensor in sensors]
        sites = np.unique(
            np.concatenate([own[np.argsort(costs[own])[: len(sensors)]] for own in few])
        )
        prices = np.nan_to_num(costs[sites], posinf=1e30)
        prices = np.where(reaches[np.ix_(sensors, sites)], prices, len(sites) * prices.max() + 1)
        rows, columns = scipy.optimize.linear_sum_assignment(prices)
        favourites = dict(zip(sensors[rows].tolist(), sites[columns].tolist(), strict=True))
    else:
        favourites = {}
    chosen: dict[int, int] = {}
    free, funds = np.ones(len(pool), bool), space.funds
    for sensor in range(len(space.origins)):
        options = np.flatnonzero(reaches[sensor] & free & (costs <= funds))
        if len(options) and len(chosen) < most:
            if (site := favourites.get(sensor, -1)) not in options:
                # Staying near leaves the most room for the others.
                origin = np.nan_to_num(space.origins[sensor, None])
                distances = space.stride.squares(origin, pool[options])[0]
                site = int(options[np.lexsort([distances, costs[options]])[0]])
            chosen[sensor], funds = site, funds - float(costs[site])
            free &= ~space.conflicts(pool[site, None], pool)[0]
    return np.array(list(chosen), int), pool[list(chosen.values())]


def cheapest(space: Space, count: int) -> float:
    """About the least that so many points can cost."""
    return float(space.costs(packing(replace(space, funds=1e300), count)).sum())


def _attempts(space: Space, most: int) -> Iterator[Floats]:
    """Points in the orders to try them in, the quickest first."""
    if space.funds == math.inf:
        yield scatter(space, 2 * most + 16) if space.table is None else space.table[: 2 * most + 16]
    points = dense(space)
    # Sweeping in order packs tightly.
    if space.gaps.any():
        points = points[np.lexsort(points[:, np.flatnonzero(space.separation)].T[::-1])]
    if space.funds < math.inf:
        yield points[np.argsort(space.costs(points), kind="stable")]
    yield points
    if space.table is None and np.count_nonzero(space.gaps) > 1 and not space.globe:
        # In a small box, square rows can beat the sweep's staggered ones.
        gaps = zip(space.axes, space.gaps.tolist(), strict=True)
        lines = [np.array(axis.packed(gap, most if gap else 1)) for axis, gap in gaps]
        if math.prod(map(len, lines)) <= MAX_GRID:
            yield lattice(space, lines)
    if not is_exact(space) and 1 < len(points) <= _MOST_COMPARED:
        conflicts = space.conflicts(points, points) | np.eye(len(points), dtype=bool)
        yield points[_loneliest_first(conflicts, most)]
        if len(points) <= _MOST_SOLVED and space.funds > 0:
            yield points[_solved(conflicts, space.costs(points), space.funds, most)]


def _loneliest_first(conflicts: Mask, most: int) -> list[int]:
    """Each time, the site that rules out the fewest others."""
    chosen: list[int] = []
    free, counts = np.ones(len(conflicts), bool), conflicts.sum(axis=1)
    while free.any() and len(chosen) < most:
        chosen.append(int(np.flatnonzero(free)[counts[free].argmin()]))
        lost = conflicts[chosen[-1]] & free
        free &= ~lost
        counts -= conflicts[lost].sum(axis=0)
    return chosen


def _solved(conflicts: Mask, costs: Floats, funds: float, most: int) -> Mask:
    """The largest set, by integer programming. Nodes limit the work, so the answer repeats."""
    # At most one site from each group in which all conflict; the groups cover every conflict.
    rows, uncovered = [], np.triu(conflicts, 1)
    while uncovered.any():
        first, second = np.unravel_index(uncovered.argmax(), uncovered.shape)
        group = conflicts[first] & conflicts[second]
        for site in np.flatnonzero(group):
            if group[site]:
                group &= conflicts[site]
        uncovered[np.ix_(group, group)] = False
        rows.append(group)
    shares = np.minimum(costs / funds, 2) if funds < math.inf else np.zeros(len(costs))
    result = scipy.optimize.milp(
        -np.ones(len(costs)),
        constraints=(np.vstack([*rows, shares, np.full(len(costs), 1 / most)]), 0, 1),
        integrality=1,
        bounds=(0, 1),
        options={"node_limit": 100},
    )
    return np.zeros(len(costs), bool) if result.x is None else result.x > 0.5


def _first_fit(space: Space, points: Floats, most: int) -> Floats:
    if not space.separation.any():
        return np.repeat(points[:1], most, axis=0)
    chosen = points[:0]
    for start in range(0, len(points), _CHUNK):
        part = points[start : start + _CHUNK]
        part = part[space.spacing.far_from(chosen)(part)]
        conflicts, free = space.conflicts(part, part), np.ones(len(part), bool)
        np.fill_diagonal(conflicts, False)
        for index in np.flatnonzero(conflicts.any(axis=1)):
            if free[index]:
                free[index:] &= ~conflicts[index, index:]
        chosen = np.vstack([chosen, part[free]])
        if len(chosen) >= most:
            break
    return chosen[:most]

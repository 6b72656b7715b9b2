"""Some allowed design, good or not: the test of whether so many points fit."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.optimize

from nextpoint.arrays import Floats, Indices
from nextpoint.space.pools import dense, make_pool
from nextpoint.space.space import Space

_CHUNK = 256


def packing(space: Space, most: int) -> Floats:
    """An allowed design of `most` points, or of as many as were found to fit.

    The count is the true capacity where one input keeps the points apart, or none has a gap.
    Sensors that travel must each have somewhere to go: see `movers`.
    """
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
            chosen[sensor], funds = site, funds - costs[site]
            free &= ~space.conflicts(pool[site, None], pool)[0]
    return np.array(list(chosen), int), pool[list(chosen.values())]


def cheapest(space: Space, count: int) -> float:
    """About the least that so many points can cost."""
    return float(space.costs(packing(replace(space, funds=1e300), count)).sum())


def _attempts(space: Space, most: int) -> Iterator[Floats]:
    """Points in the orders to try them in, the quickest first."""
    if space.funds == math.inf:
        table = space.table
        yield (
            make_pool(space, most + 16, np.random.default_rng(0)).points if table is None else table
        )
    points = dense(space)
    # Sweeping in order packs tightly.
    if space.gaps.any():
        points = points[np.lexsort(points[:, np.flatnonzero(space.separation)].T[::-1])]
    if space.funds < math.inf:
        yield points[np.argsort(space.costs(points), kind="stable")]
    yield points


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

"""Gauss–Hermite rules for the present posterior, and their refinement axis by axis."""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.posterior.density import Density
from nextpoint.posterior.mixture import fit_mixture
from nextpoint.posterior.particles import Particles, at_positions, normalised

# A product rule with three nodes on each of more axes is no better than as many Sobol points.
MOST_AXES = 7
MOST_NODES = 3**MOST_AXES * 4
# In nats: how much better several normals must fit than one.
_WORTH_A_MIXTURE = 0.05
_LEAST_WEIGHT = 1e-13


class Rule(NamedTuple):
    nodes: Particles
    # One of lower order. The difference between the two estimates the error.
    coarser: Particles


@cache
def standard_nodes(orders: tuple[int, ...]) -> tuple[Floats, Floats]:
    """[axes, nodes] and [nodes] weights, for the standard normal."""
    lines, weights = zip(*map(scipy.special.roots_hermitenorm, orders), strict=True)
    nodes = np.array(np.meshgrid(*lines, indexing="ij")).reshape(len(orders), -1)
    product = reduce(np.multiply.outer, weights).ravel() / (2 * math.pi) ** (len(orders) / 2)
    return nodes[:, product > _LEAST_WEIGHT], product[product > _LEAST_WEIGHT]


class Quadrature:
    """Before any reading, nodes are quantiles of the prior. After, they lie on normals that are
    fitted to the particles, and their weights make up the difference to the true density."""

    def __init__(self, density: Density, particles: Particles) -> None:
        self._density, self._axes = density, len(particles.positions)
        self._normals = None
        if len(density.data.rows):
            positions, weights = particles.positions, particles.weights
            rng = np.random.default_rng(0)
            one, several = (fit_mixture(positions, weights, size, rng, 12) for size in (1, 4))
            better = weights @ (several.log_density(positions) - one.log_density(positions))
            self._normals = several if better > _WORTH_A_MIXTURE else one

    def gauss(self, order: int) -> Rule:
        return self._rule([order] * self._axes)

    def adaptive(self, estimate: Callable[[Particles], float], tolerance: float, most: int) -> Rule:
        """Raises the order along the axis where that matters most, until no axis changes the
        estimate by its share of the relative tolerance, or there would be over `most` nodes."""

        @cache
        def valued(orders: tuple[int, ...]) -> float:
            return estimate(self._nodes(orders))

        orders = (3,) * self._axes
        while True:
            finer = [(*orders[:i], _finer(n), *orders[i + 1 :]) for i, n in enumerate(orders)]
            finer = [each for each in finer if math.prod(each) <= most and max(each) < 600]
            changes = np.array([abs(valued(each) - valued(orders)) for each in finer])
            if not finer:
                return self._rule(orders)
            if changes.sum() <= tolerance * abs(valued(orders)):
                # What has been tried is the rule, and what it confirmed gives the error.
                every = tuple(map(_finer, orders))
                if math.prod(every) > most:
                    every = finer[int(changes.argmax())]
                return Rule(self._nodes(every), self._nodes(orders))
            orders = finer[int(changes.argmax())]

    def _rule(self, orders: Sequence[int]) -> Rule:
        coarser = tuple(max(2 * order // 3, 1) for order in orders)
        return Rule(self._nodes(tuple(orders)), self._nodes(coarser))

    def _nodes(self, orders: tuple[int, ...]) -> Particles:
        scores, weights = standard_nodes(orders)
        data, normals = self._density.data, self._normals
        if normals is None:
            positions = data.model.prior_draws(data.covariates, scipy.special.ndtr(scores))[1]
            found = at_positions(data.model, data.covariates, positions)
            theta, log_density, log_weights = found.theta, found.log_density, np.log(weights)
        else:
            positions = np.hstack(list(normals.means[:, :, None] + normals.roots @ scores))
            theta, log_density = self._density.at(positions)
            log_weights = np.log(np.outer(normals.weights, weights).ravel())
            log_weights += log_density - normals.log_density(positions)
        kept = np.flatnonzero(normalised(log_weights)[0] > math.log(_LEAST_WEIGHT))
        return Particles(
            positions[:, kept], theta[:, kept], log_density[kept], normalised(log_weights[kept])[0]
        )


def _finer(order: int) -> int:
    return (3 * order + 1) // 2

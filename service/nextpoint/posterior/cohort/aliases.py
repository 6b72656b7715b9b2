"""Other populations whose typical subjects have the same curves as those of a known mode.

Absorption and elimination, for one, can change places. Chains that anneal together tend to end in
one such mode, so the others are sought directly, by Levenberg-Marquardt from draws of the prior.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.cohort.panel import CHAINS
from nextpoint.posterior.cohort.density import Density
from nextpoint.posterior.cohort.quadratic import finite
from nextpoint.posterior.particles import Particles

_MOST_STEPS, _MOST_VALUES = 25, 2000
# In sds of the prior.
_NUDGE, _LONGEST_STEP = 1e-4, 1.0
# A search that expects to gain less than this, in log density, has arrived.
_ARRIVED = 0.1


class Aliases(NamedTuple):
    # [population, aliases]. The parameters that move no typical curve are as in the mode.
    positions: Floats
    # What each loses to the mode in log density, beyond what subjects' own effects may make up.
    losses: Floats


def aliases_of(
    density: Density, mode: Floats, prior: Particles, rng: np.random.Generator
) -> Aliases:
    """`mode` is [population, 1]."""
    low, centre, high = np.quantile(prior.positions, [0.16, 0.5, 0.84], axis=1, keepdims=True)
    scale, exact = (high - low) / 2, density.panel.exact
    readings, responses = rng.permutation(np.argwhere(exact))[:_MOST_VALUES].T

    def typical(position: Floats) -> Floats:
        """[location and spread, values, chains]"""
        theta, _ = density.population(position)
        spread = density.spread(theta)
        places = spread.places(np.zeros((len(spread.means), len(density.panel.subjects), CHAINS)))
        return density.shapes(theta, spread, places)[:2, readings, responses]

    locations, spreads = typical(mode + np.zeros(CHAINS))[..., :1]
    lanes = np.arange(len(mode)) % CHAINS
    nudged = typical(mode + _NUDGE * scale * np.eye(CHAINS)[lanes])[0]
    free: Indices = np.flatnonzero((np.abs(nudged - locations) > 0).any(axis=0)[lanes])

    def placed(standard: Floats) -> Floats:
        position = mode + np.zeros(CHAINS)
        position[free] = centre[free] + scale[free] * standard
        return position

    def residuals(standard: Floats) -> Floats:
        misses = (typical(placed(standard))[0] - locations) / spreads
        return np.vstack([np.where(spreads > 0, misses, 0.0), standard])

    standard = ((prior.positions[:, prior.pick(CHAINS, rng)] - centre) / scale)[free]
    misses, damping = residuals(standard), np.full(CHAINS, 1e-2)
    for _ in range(_MOST_STEPS if len(free) else 0):
        units = _NUDGE * np.eye(len(free))[..., None]
        slopes = finite(np.array([residuals(standard + unit) - misses for unit in units]) / _NUDGE)
        step, expected = _damped_step(slopes, finite(misses), damping)
        # A few may never arrive, along a valley or where the model cannot be computed.
        if (expected > _ARRIVED).mean() < 0.1:
            break
        tried = residuals(standard + step)
        better = _cost(tried) < _cost(misses)
        standard, misses = standard + step * better, np.where(better, tried, misses)
        damping = np.clip(damping * np.where(better, 0.1, 10), 1e-8, 1e4)
    least = _cost(((mode - centre) / scale)[free]) + len(locations) / 4
    return Aliases(placed(standard), _cost(misses) - least)


def _damped_step(slopes: Floats, misses: Floats, damping: Floats) -> tuple[Floats, Floats]:
    """From slopes [free, values, chains]: the step, and about what it should gain."""
    jacobians = np.clip(slopes, -1e100, 1e100).transpose(2, 0, 1)
    curvature, unit = jacobians @ jacobians.swapaxes(1, 2), np.eye(len(slopes))
    gradient = jacobians @ np.clip(misses, -1e100, 1e100).T[..., None]
    step = -np.linalg.solve(curvature * (1 + damping[:, None, None] * unit) + 1e-9 * unit, gradient)
    expected = -(step * gradient).sum(axis=(1, 2)) / 2
    step = finite(step[..., 0].T)
    return step / np.maximum(1, np.abs(step).max(axis=0) / _LONGEST_STEP), expected


def _cost(misses: Floats) -> Floats:
    return np.fmin((misses**2).sum(axis=0) / 2, np.inf)

"""Quantiles, with more draws behind them where a long tail makes the particles too few."""

from collections.abc import Callable

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.data import Data
from nextpoint.posterior.particles import Particles, quantiles
from nextpoint.posterior.tempering import moved
from nextpoint.posterior.update import POORLY_MIXED

LEVELS = np.array([0.025, 0.5, 0.975])
# In sds. The particles alone give a normal's outer quantiles to about 0.05.
_TOLERATED_ERROR, _WANTED_ERROR = 0.07, 0.03
# The share of the walkers that a round renews. The last few would cost as much again.
_GOAL = 0.8
# A round costs a hundred times more where equations are solved step by step.
_MOST_ROUNDS, _MOST_NUMERICAL_ROUNDS = 64, 6
# Rounds times rows.
_WORK = 4000


def sharpened(
    particles: Particles, data: Data, quantities: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """[quantities, draws] and their weights: the particles', and as many more as are needed."""
    values, weights = [quantities(particles.theta)], [particles.weights]
    errors = [_quantile_error(row, particles) for row in values[0]]
    moves_mix = np.isnan(particles.r_hat) and particles.independence >= POORLY_MIXED
    if max(errors) > _TOLERATED_ERROR and len(data.rows) and moves_mix:
        rng, worst = np.random.default_rng(len(data.rows)), int(np.argmax(errors))
        dynamics = data.model.structure.dynamics
        most = _MOST_NUMERICAL_ROUNDS if dynamics and not dynamics.linear else _MOST_ROUNDS
        most = int(min(most, _WORK / len(data.rows)))
        wanted = particles.effective_draws * ((errors[worst] / _WANTED_ERROR) ** 2 - 1)
        low, _, high = quantiles(values[0][worst], weights[0], LEVELS)
        while wanted > 0 and len(values) <= most:
            particles = moved(particles, data, len(data.rows), rng, _GOAL)
            values.append(quantities(particles.theta))
            weights.append(particles.weights)
            # Walkers in the tails may stick where the others move, and they are what is wanted.
            before, now = (each[worst] for each in values[-2:])
            tails = [row[(row <= low) | (row >= high)] for row in (now, before)]
            stuck = np.isin(*tails).sum() / max(len(tails[0]), 1)
            wanted -= (1 - stuck) / (1 + stuck) / (weights[-1] @ weights[-1])
    return np.hstack(values), np.hstack(weights) / len(weights)


def _quantile_error(values: Floats, particles: Particles) -> float:
    """The largest Monte Carlo error among the quantiles, in sds; zero for a count or a flag."""
    if not np.isfinite(values).all() or (values % 1 == 0).all():
        return 0.0
    weights = particles.weights
    doubt = np.sqrt(LEVELS * (1 - LEVELS) / max(particles.effective_draws, 1))
    low, high = quantiles(values, weights, np.clip([LEVELS - 2 * doubt, LEVELS + 2 * doubt], 0, 1))
    sd = np.sqrt((values - values @ weights) ** 2 @ weights)
    return float((high - low).max() / 4 / (sd + 1e-300))

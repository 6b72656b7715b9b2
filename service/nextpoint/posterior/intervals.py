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
# A round costs a hundred times more where equations are solved step by step.
_MOST_ROUNDS, _MOST_NUMERICAL_ROUNDS = 48, 4
# Rounds times rows.
_WORK = 3000


def sharpened(
    particles: Particles, data: Data, quantities: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """[quantities, draws] and their weights: the particles', and as many more as are needed."""
    values, weights = [quantities(particles.theta)], [particles.weights]
    error = max(_quantile_error(row, particles) for row in values[0])
    moves_mix = np.isnan(particles.r_hat) and particles.independence >= POORLY_MIXED
    if error > _TOLERATED_ERROR and len(data.rows) and moves_mix:
        rng = np.random.default_rng(len(data.rows))
        dynamics = data.model.structure.dynamics
        most = _MOST_NUMERICAL_ROUNDS if dynamics and not dynamics.linear else _MOST_ROUNDS
        for _ in range(int(min((error / _WANTED_ERROR) ** 2, most, _WORK / len(data.rows)))):
            particles = moved(particles, data, len(data.rows), rng)
            values.append(quantities(particles.theta))
            weights.append(particles.weights)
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

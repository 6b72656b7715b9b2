"""Weights that give a few draws the mean and covariance of all the particles.

A utility varies over the draws mostly as a quadratic does, and these weights take the mean of a
quadratic without error. They are those of a regression on control variates.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.posterior.particles import Particles

_DRAWS_FOR_A_CONTROL = 4
# No weight falls below this share of an even one.
_LEAST = 0.1


class Calibration(NamedTuple):
    # [controls, draws], the first of them constant, and what takes values to their coefficients.
    controls: Floats
    fit: Floats
    # The share of the correction that is made.
    trust: float

    @property
    def weights(self) -> Floats:
        return self.trust * self.fit[0] + (1 - self.trust) / self.fit.shape[1]

    def variances(self, values: Floats) -> Floats:
        """What is left of those of [draws, ...] once the controls have done their part."""
        centred = values - values.mean(axis=0)
        left = centred - self.trust * self.controls.T @ (self.fit @ centred)
        return np.square(left).sum(axis=0) / (len(values) - len(self.controls))


def calibration(particles: Particles, chosen: Indices) -> Calibration:
    (mean, root), count = particles.moments, len(chosen)
    white = np.linalg.solve(root, particles.positions.take(chosen, 1) - mean[:, None])
    first, second, expected = _products(len(white), count // _DRAWS_FOR_A_CONTROL)
    rows = np.concatenate([np.ones((1, count)), white])
    controls = rows[first] * rows[second] - expected
    # The ridge is for draws that coincide.
    ridge = np.diag(1e-6 * count * (second > 0))
    fit = np.linalg.solve(controls @ controls.T + ridge, controls)
    shortfall = 1 - count * float(fit[0].min())
    if not np.isfinite(shortfall):
        return Calibration(controls[:1], np.full((1, count), 1 / count), 0.0)
    return Calibration(controls, fit, (1 - _LEAST) / max(shortfall, 1 - _LEAST))


@cache
def _products(size: int, most: int) -> tuple[Indices, Indices, Floats]:
    """Pairs among 1 and the coordinates, and the mean to take from each product: all the pairs, or
    all but the mixed ones, or the coordinates alone, as far as `most` allows."""
    first, second = np.triu_indices(size + 1)
    choices = first >= 0, (first == 0) | (first == second), first == 0, second == 0
    kept = next(each for each in choices if each.sum() <= most + 1)
    return first[kept], second[kept], ((first == second) & (first > 0))[kept, None] * 1.0

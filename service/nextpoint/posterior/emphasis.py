"""Keeps more particles in the tails than their probability earns, each with less weight.

A remote mode with one part in 100,000 of the probability can hold half of the variance, and evenly
weighted particles would lose it. Sampling in proportion to 1 + the squared distance from the mean
keeps a place represented for as long as it matters to an sd.
"""

from collections.abc import Callable

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.posterior.particles import Particles, moments, squared_lengths

# Without a ceiling, a posterior that has no variance would leave nothing to normalise.
_GREATEST = 1e4
# A normal has a kurtosis of 3. With distances capped, outliers need 3.5% of the variance to pass.
_HEAVY_KURTOSIS, _FURTHEST_SQUARE = 10.0, 200.0


def emphasis(positions: Floats, weights: Floats) -> Callable[[Floats], Floats]:
    """A function that gives the log of the factor by which to oversample each position."""
    mean, root = moments(positions, weights)
    whitening = np.linalg.inv(root)

    def log_emphasis(positions: Floats) -> Floats:
        white = whitening @ (positions - mean[:, None])
        return np.log1p(np.fmin(squared_lengths(white) / len(white), _GREATEST))

    return log_emphasis


def has_outliers(particles: Particles) -> bool:
    """Whether a few remote particles hold a share of some parameter's variance that matters."""
    positions, weights = particles.positions, particles.weights
    squares = positions - (positions @ weights)[:, None]
    squares *= squares
    variances = squares @ weights
    limits = _HEAVY_KURTOSIS * variances * variances
    if not (heavy := np.flatnonzero((squares * squares) @ weights > limits)).size:
        return False
    squares, ceilings = squares[heavy], _FURTHEST_SQUARE * variances[heavy, None]
    return bool(((squares * np.minimum(squares, ceilings)) @ weights > limits[heavy]).any())

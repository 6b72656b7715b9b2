"""A few draws of the scales that stand for a whole sample, since each costs a factorisation."""

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.posterior.particles import moments

# Any first few of the `EVEN` serve with even weights. The rest supply the tails that they lack.
EVEN, REPRESENTATIVES = 24, 32
# How firmly the weights keep to even ones, and to a sum of one.
_EVENNESS, _FIRMNESS = 0.3, 100.0


def thin(positions: Floats, scales: Floats, weights: Floats) -> tuple[list[int], Floats]:
    """Which draws, and weights for them that restore the sample's moments."""
    mean, root = moments(positions, weights)
    white = np.linalg.solve(root, positions - mean[:, None])
    chosen, features = _herd(white.T, weights), _features(white, scales, weights)
    system = np.vstack([features, np.full(len(weights), _FIRMNESS)])
    wanted = np.append(np.zeros(len(features)), _FIRMNESS)
    sizes = np.sqrt(np.square(features).sum(axis=0) + _EVENNESS**2)
    while True:
        even = (np.arange(len(chosen)) < EVEN) / EVEN
        shares = scipy.optimize.nnls(
            np.vstack([system[:, chosen], _EVENNESS * np.eye(len(chosen))]),
            np.concatenate([wanted, _EVENNESS * even]),
        )[0]
        if len(chosen) == REPRESENTATIVES:
            return chosen, shares / shares.sum()
        gains = (wanted - system[:, chosen] @ shares) @ system / sizes
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))


def _herd(points: Floats, weights: Floats) -> list[int]:
    """Draws chosen one by one to bring their energy distance from the whole sample down."""
    distances = scipy.spatial.distance.cdist(points, points)
    to_all, to_chosen, chosen = distances @ weights, np.zeros(len(weights)), []
    for count in range(1, EVEN + 1):
        chosen.append(int(np.argmin(to_all - to_chosen / count)))
        to_chosen += distances[chosen[-1]]
    return chosen


def _features(white: Floats, scales: Floats, weights: Floats) -> Floats:
    """Standardised: two moments of the positions, and what a predicted variance follows."""
    first, second = np.triu_indices(len(white))
    steepness = (scales[:, -2] / scales[:, :-2].T) ** 1.5
    # With few readings, most places are about a length from the nearest, where variances level off.
    shortness = np.median(scales[:, :-2], axis=0)[:, None] / scales[:, :-2].T
    levels = [scales[:, -2] ** 2 * -np.expm1(-((reach * shortness) ** 2)) for reach in (0.5, 1.5)]
    moments_of_white = white, white[first] * white[second]
    features = np.vstack([*moments_of_white, scales[:, -2:].T ** 2, steepness, *levels])
    features /= np.abs(features).max(axis=1, keepdims=True) + 1e-300
    features -= (features @ weights)[:, None]
    return features / (np.sqrt(np.square(features) @ weights)[:, None] + 1e-9)

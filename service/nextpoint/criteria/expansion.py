"""The utility of a matrix criterion to second order in the places of a design's points."""

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.information_matrix import outer, rotated
from nextpoint.criteria.log_det import Draws
from nextpoint.criteria.objective import Expansion
from nextpoint.criteria.small_matrices import cholesky, inverted

# A curvature need only be rough. It takes so many draws at most, and at least.
_MOST_DRAWS, _LEAST_DRAWS = 64, 8
# Between those, the numbers that it may hold.
_HELD = 2**15


def expansion(draws: Draws, places: Floats, counts: Indices, firsts: int) -> Expansion:
    steps, points, settings = places.shape
    flat = draws.factors(places.reshape(-1, settings))
    factors = flat.reshape(*flat.shape[:3], steps, points)
    information = draws.known + outer(factors[:, :, :, 0] * np.sqrt(counts))
    slopes = draws.measure.slopes(information)
    rates = np.einsum("sqrc,sqrc->sc", rotated(slopes, flat), flat).reshape(-1, steps, points)

    columns = 2 * factors.shape[2] * firsts * points
    some = slice(
        None, None, -(-len(flat) // min(max(_HELD // columns**2, _LEAST_DRAWS), _MOST_DRAWS))
    )
    whitener, weights = inverted(cholesky(information[some])), draws.weights[some]
    stiffness = np.where(np.arange(flat.shape[1]) < draws.nuisances, 2, draws.measure.stiffness)
    crowding = _crowding(
        slopes[some] * (weights / weights.sum())[:, None, None],
        whitener * np.sqrt(stiffness)[:, None],
        factors[some, :, :, : 1 + firsts] * np.sqrt(counts),
    )
    value = float(draws.utilities(information) @ draws.weights)
    return Expansion(value, rates * counts, draws.weights, crowding)


def _crowding(pulls: Floats, root: Floats, factors: Floats) -> Floats:
    """Σ tr(P Aᵢ V Aⱼ) over the draws, for V = rootᵀ root. A step changes a point's information by
    A = a bᵀ + b aᵀ, where b is its factor and a the change in that."""
    draws, size, rank, steps, points = factors.shape
    pairs = np.empty((draws, size, 2, rank, steps - 1, points))
    pairs[:, :, 0], pairs[:, :, 1] = (
        factors[:, :, :, 1:] - factors[:, :, :, :1],
        factors[..., :1, :],
    )
    straight, swapped = pairs.reshape(draws, size, -1), pairs[:, :, ::-1].reshape(draws, size, -1)
    white = root @ swapped
    terms = np.einsum("sij,sij->ij", straight.mT @ (pulls @ straight), white.mT @ white.copy())
    side = (steps - 1) * points
    total = terms.reshape(2 * rank, side, 2 * rank, side).sum(axis=(0, 2))
    return (total + total.T) / 2

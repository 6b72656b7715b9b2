"""How a matrix criterion changes as points that do not depend on each other move, or are added."""

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.information_matrix import outer, rotated
from nextpoint.criteria.log_det import Draws
from nextpoint.criteria.objective import Expansion
from nextpoint.criteria.small_matrices import cholesky, inverted
from nextpoint.model.chain import unlinked

# A curvature need only be rough. It takes so many draws at most, and at least.
_MOST_DRAWS, _LEAST_DRAWS = 64, 8
# Between those, the numbers that it may hold.
_HELD = 2**15
# The numbers in the factors of the places that are valued together.
_TABLED = 2**20


def gradients_of(draws: Draws, designs: Floats) -> tuple[Floats, Floats]:
    """[designs, points, inputs], and the information at which each was taken."""
    count, points, settings = designs.shape
    both = draws.assay.slopes(draws.theta, unlinked(designs.reshape(-1, settings)))
    both = np.moveaxis(both.reshape(*both.shape[:-1], count, points), -2, 0)
    gradients, informations = [], []
    for own in both:
        factors = rotated(draws.basis, own[:, 0])
        informations.append(draws.known + outer(factors))
        pulled = rotated(draws.basis.mT @ draws.pulls(informations[-1]), factors)
        gradients.append(2 * np.einsum("sprn,sdprn->nd", pulled, own[:, 1:]))
    return np.array(gradients), np.array(informations)


def sensitivities(draws: Draws, design: Floats, places: Floats) -> Floats:
    """[places]: the rate at which the utility grows as readings at each are added to the design."""
    pulls = draws.pulls(draws.information(design))
    rates, step = [], max(_TABLED // draws.basis.size, 128)
    for start in range(0, len(places), step):
        factors = draws.factors(places[start : start + step])
        rates.append(np.einsum("sqrc,sqrc->c", rotated(pulls, factors), factors))
    return np.concatenate(rates)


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

"""Linear algebra on one small matrix for each draw.

LAPACK takes them one at a time, so arithmetic on whole arrays is often several times quicker.
Factors are [draws, q, rank, pool].
"""

import itertools
from functools import cache

import numpy as np

from nextpoint.arrays import Floats


def cholesky(information: Floats) -> Floats:
    """Rounding can leave a very lopsided matrix indefinite, so its diagonal is eased."""
    return np.linalg.cholesky(information * _easing(information.shape[-1]))


@cache
def _easing(size: int) -> Floats:
    return 1 + 1e-13 * np.eye(size)


def inverted(root: Floats) -> Floats:
    """Of lower triangles, by forward substitution."""
    size = root.shape[-1]
    if root.size < min(8 * size, 32) * size**2:
        return np.linalg.inv(root)
    inverse, scales = np.zeros(root.shape), 1 / root.diagonal(0, -2, -1)
    inverse.reshape(*root.shape[:-2], -1)[..., :: size + 1] = scales
    rows = root * -scales[..., None]
    for k in range(1, size):
        np.vecmat(rows[..., k, :k], inverse[..., :k, :k], out=inverse[..., k, :k])
    return inverse


def updated_log_dets(root: Floats, white: Floats, nuisances: int) -> tuple[Floats, Floats]:
    """[draws, pool]: the log det of R (I + Z Zᵀ) Rᵀ, and of its nuisance block."""
    pivots = 2 * np.log(root.diagonal(0, 1, 2))

    def leading(size: int) -> Floats:
        return pivots[:, :size].sum(axis=1)[:, None] + log_det_of_update(grams_of(white[:, :size]))

    return leading(root.shape[1]), leading(nuisances) if nuisances else np.zeros((len(root), 1))


def grams_of(white: Floats) -> Floats:
    """ZᵀZ, as [draws, rank, rank, pool]."""
    draws, _, rank, pool = white.shape
    grams = np.empty((draws, rank, rank, pool))
    for i, j in itertools.combinations_with_replacement(range(rank), 2):
        np.einsum("sqc,sqc->sc", white[:, :, i], white[:, :, j], out=grams[:, i, j])
        if i != j:
            grams[:, j, i] = grams[:, i, j]
    return grams


def log_det_of_update(grams: Floats) -> Floats:
    """log det(I + ZᵀZ), by elimination."""
    # Rounding must not take a pivot below 1.
    pivots = np.abs(grams[:, 0, 0])
    pivots += 1
    if grams.shape[1] == 1:
        return np.log(pivots, out=pivots)
    rest = grams[:, 1:, 1:] - (grams[:, 1:, :1] / pivots[:, None, None]) * grams[:, :1, 1:]
    return np.log(pivots) + log_det_of_update(rest)


def orthonormalised(white: Floats, rows: int) -> Floats:
    """U with U Uᵀ = Z (I + YᵀY)⁻¹ Zᵀ, for Y the first rows of Z: Gram–Schmidt on I above Z."""
    if not rows:
        return white
    draws, _, rank, pool = white.shape
    if rank == 1:
        return white / np.sqrt(1 + grams_of(white[:, :rows]))
    stacked = np.empty((rank, draws, rank + white.shape[1], pool))
    stacked[:, :, :rank] = np.eye(rank)[:, None, :, None]
    stacked[:, :, rank:] = white.transpose(2, 0, 1, 3)
    counted = stacked[:, :, : rank + rows]
    for k, column in enumerate(stacked):
        column /= np.sqrt(np.einsum("sqc,sqc->sc", counted[k], counted[k]))[:, None]
        for j in range(k + 1, rank):
            stacked[j] -= column * np.einsum("sqc,sqc->sc", counted[k], counted[j])[:, None]
    return stacked[:, :, rank:].transpose(1, 2, 0, 3)

"""An information matrix M as the points of a table see it, carried from one change to the next.

Tables are [draws, q, rank, points]. A change costs q times less than starting afresh.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.information_matrix import rotated
from nextpoint.criteria.small_matrices import cholesky, grams_of, inverted, log_det_of_update

# An update that changes a determinant by more than this factor would cost too many digits.
_LARGEST_CHANGE = 1e4

Choices = Indices | slice


class Variance(NamedTuple):
    """The trace of L M⁻¹ Lᵀ, for a table of rank one."""

    # L, [draws, quantities, q]; the trace, [draws]; and |L M⁻¹ f|², [draws, points].
    loadings: Floats
    total: Floats
    falls: Floats


class Leverages(NamedTuple):
    table: Floats
    # [draws, q, q]: G, for which GᵀG is the inverse of M.
    whitener: Floats
    # [draws, rank, rank, points]: Fᵀ M⁻¹ F.
    grams: Floats
    log_det: Floats
    variance: Variance | None

    @staticmethod
    def of(information: Floats, table: Floats, loadings: Floats | None = None) -> "Leverages":
        whitener, variance = inverted(cholesky(information)), None
        log_det, white = -2 * np.log(whitener.diagonal(0, 1, 2)), rotated(whitener, table)
        if loadings is not None:
            factor = loadings @ whitener.mT
            falls = grams_of(rotated(factor, white))[:, 0, 0]
            variance = Variance(loadings, np.einsum("smq,smq->s", factor, factor), falls)
        return Leverages(table, whitener, grams_of(white), log_det.sum(axis=1), variance)

    def log_dets(self, choices: Choices) -> Floats:
        """[draws, choices], with each of those added."""
        log_dets = log_det_of_update(some_of(self.grams, choices))
        return np.add(log_dets, self.log_det[:, None], out=log_dets)

    def variances(self, choices: Choices) -> Floats:
        """Likewise."""
        assert self.variance
        falls = some_of(self.variance.falls, choices) / (1 + some_of(self.grams[:, 0, 0], choices))
        return np.subtract(self.variance.total[:, None], falls, out=falls)

    def changed(self, point: int, sign: float) -> "Leverages | None":
        """With a point added or taken away, by Potter's square-root form of Sherman and Morrison's
        formula. None where that would be inexact."""
        table, whitener, grams, log_det, variance = self
        draws, size, rank, points = table.shape
        flat = table.reshape(draws, size, -1)
        for column in range(rank):
            white = np.matvec(whitener, table[:, :, column, point])
            pivots = 1 + sign * np.vecdot(white, white)
            if not (pivots.max() if sign > 0 else 1 / max(pivots.min(), 1e-300)) < _LARGEST_CHANGE:
                return None
            # M⁻¹ loses the sign times the outer product of the pull.
            roots = np.sqrt(pivots)[:, None]
            pull = np.vecmat(white, whitener) / roots
            crossed = np.vecmat(pull, flat)
            if variance:
                loadings, total, falls = variance
                lost = np.vecdot(loaded := np.matvec(loadings, pull), loaded)
                back = np.vecmat(np.matvec(whitener, np.vecmat(loaded, loadings)), whitener)
                falls = falls + crossed * np.vecmat(lost[:, None] * pull - 2 * sign * back, flat)
                variance = Variance(loadings, total - sign * lost, falls)
            products = crossed.reshape(draws, rank, 1, points) * crossed.reshape(
                draws, 1, -1, points
            )
            grams = (np.subtract if sign > 0 else np.add)(grams, products, out=products)
            whitener = whitener - (white * (sign / (1 + roots)))[:, :, None] * pull[:, None]
            log_det = log_det + np.log(pivots)
        return Leverages(table, whitener, grams, log_det, variance)


def some_of(table: Floats, choices: Choices) -> Floats:
    return table[..., choices] if isinstance(choices, slice) else table.take(choices, -1)

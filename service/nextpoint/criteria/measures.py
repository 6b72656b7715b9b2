"""What an information matrix is worth. The Fisher and alphabet criteria differ only in this.

Matrices are in each draw's working coordinates, in which the nuisance directions come first.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.information_matrix import rotated
from nextpoint.criteria.small_matrices import (
    cholesky,
    inverted,
    orthonormalised,
    updated_log_dets,
)

# The numbers that one update may hold at once.
_HELD = 2**21


class Measure(Protocol):
    @property
    def concave(self) -> bool: ...

    @property
    def stiffness(self) -> float:
        """The second derivative along A is about −tr(P A V A), for the slopes P. V is M⁻¹ times 2
        in the nuisance directions, and times this in the others."""

    def utilities(self, information: Floats) -> Floats:
        """[..., draws] for [..., draws, q, q]."""

    def slopes(self, information: Floats) -> Floats:
        """[draws, q, q]: the derivative of each draw's utility with respect to its matrix."""

    def updated(self, root: Floats, white: Floats) -> Floats:
        """[draws, pool]: the utilities of R (I + Z Zᵀ) Rᵀ, for R of [draws, q, q] and each Z of
        [draws, q, rank, pool]."""


class LogDet(NamedTuple):
    """`scale` times the log det of the information about the targets."""

    nuisances: int
    scale: float

    @property
    def concave(self) -> bool:
        return True

    @property
    def stiffness(self) -> float:
        return 1.0

    def utilities(self, information: Floats) -> Floats:
        pivots = np.diagonal(cholesky(information), 0, -2, -1)[..., self.nuisances :]
        return 2 * self.scale * np.log(pivots).sum(axis=-1)

    def slopes(self, information: Floats) -> Floats:
        # M⁻¹ less the inverse of M's nuisance block.
        rows = inverted(cholesky(information))[:, self.nuisances :]
        return self.scale * rows.mT @ rows

    def updated(self, root: Floats, white: Floats) -> Floats:
        whole, nuisance = updated_log_dets(root, white, self.nuisances)
        return self.scale * (whole - nuisance)


class Determinant(NamedTuple):
    """The determinant of the targets' precision, in their own units."""

    log_det: LogDet
    # [draws]: the log of the targets' generalised variance under unit information.
    log_units: Floats

    @property
    def concave(self) -> bool:
        return False

    @property
    def stiffness(self) -> float:
        return 1.0

    def utilities(self, information: Floats) -> Floats:
        return np.exp(self.log_det.utilities(information) - self.log_units)

    def slopes(self, information: Floats) -> Floats:
        return self.utilities(information)[:, None, None] * self.log_det.slopes(information)

    def updated(self, root: Floats, white: Floats) -> Floats:
        return np.exp(self.log_det.updated(root, white) - self.log_units[:, None])


# Of some quantities' covariance: its trace, its largest diagonal entry or its largest eigenvalue.
Size = Literal["total", "largest", "widest"]


def size_of(size: Size, spread: Floats, squarings: int = 0) -> Floats:
    """`spread` is [..., m, m] covariances for `widest`, and else [..., m] variances. With
    `squarings`, the norm whose power is two to that number stands in for the largest."""
    if size == "total":
        return spread.sum(axis=-1)
    parts = np.linalg.eigvalsh(spread) if size == "widest" else spread
    largest = parts.max(axis=-1)
    if not squarings:
        return largest
    # Denormal numbers are slow.
    shares = np.maximum(parts / (largest[..., None] + 1e-300), 1e-300 ** (0.5**squarings))
    for _ in range(squarings):
        shares *= shares
    return largest * shares.sum(axis=-1) ** (0.5**squarings)


class Variances(NamedTuple):
    """Minus the size of some quantities' covariance."""

    size: Size
    # [draws, quantities, q]: their slopes.
    loadings: Floats
    squarings: int = 0

    @property
    def concave(self) -> bool:
        return True

    @property
    def stiffness(self) -> float:
        return 2.0

    @staticmethod
    def of(size: Size, loadings: Floats) -> "Variances":
        if loadings.shape[1] == 1:
            return Variances("total", loadings)
        # A trace and the eigenvalues are the same for any rotation of the quantities.
        return Variances(size, loadings if size == "largest" else np.linalg.qr(loadings).R)

    def utilities(self, information: Floats) -> Floats:
        return -size_of(
            self.size, self._spread(self._factor(cholesky(information))), self.squarings
        )

    def slopes(self, information: Floats) -> Floats:
        whitener = inverted(cholesky(information))
        rows = self._emphasised(whitener) @ whitener.mT @ whitener
        return rows.mT @ rows

    def tangent(self, information: Floats) -> "Variances":
        """A total variance that equals this size at these matrices, and exceeds it nowhere."""
        return Variances.of("total", self._emphasised(inverted(cholesky(information))))

    def _emphasised(self, whitener: Floats) -> Floats:
        """The loadings of that total."""
        if self.size == "total":
            return self.loadings
        loadings, parts = self.loadings, self._spread(self.loadings @ whitener.mT)
        if self.size == "widest":
            parts, axes = np.linalg.eigh(parts)
            loadings, parts = axes.mT @ loadings, np.maximum(parts, 0)
        if not self.squarings:
            return np.take_along_axis(loadings, parts.argmax(axis=1)[:, None, None], 1)
        norms = size_of("largest", parts, self.squarings)[:, None] + 1e-300
        # Denormal numbers are slow.
        shares = np.maximum(parts / norms, 1e-100 ** (0.5**self.squarings))
        return loadings * (shares ** ((2**self.squarings - 1) / 2))[:, :, None]

    def updated(self, root: Floats, white: Floats) -> Floats:
        factor = self._factor(root)
        before, parts = self._spread(factor), []
        step = max(_HELD // (before.size * white.shape[2]), 1)
        for start in range(0, white.shape[-1], step):
            some = orthonormalised(white[..., start : start + step], white.shape[1])
            explained = rotated(factor, some)
            if self.size == "widest":
                fall = np.einsum("smrc,snrc->scmn", explained, explained)
            else:
                fall = np.einsum("smrc,smrc->scm", explained, explained, order="C")
            parts.append(-size_of(self.size, before[:, None] - fall, self.squarings))
        return np.concatenate(parts, axis=1)

    def _factor(self, root: Floats) -> Floats:
        """Times its transpose, the covariance."""
        return self.loadings @ inverted(root).mT

    def _spread(self, factor: Floats) -> Floats:
        if self.size == "widest":
            return factor @ factor.mT
        return np.einsum("...q,...q->...", factor, factor)


# From the targets' expected information, [..., m, m], to the matrix G that weights its trace.
Weighting = Callable[[Floats], Floats]


class Trace(NamedTuple):
    """tr(G I) for the information I about the targets. G may answer to the mean of I."""

    weighting: Weighting
    nuisances: int
    # [draws, m, m]: takes a gradient in the last working coordinates to one in the targets.
    units: Floats
    # [draws]
    shares: Floats

    @property
    def concave(self) -> bool:
        return True

    @property
    def stiffness(self) -> float:
        return 0.0

    def matrices(self, information: Floats) -> Floats:
        factor = self._factor(cholesky(information))
        return factor @ factor.mT

    def pooled(self, matrices: Floats) -> Floats:
        return np.einsum("s,...sij->...ij", self.shares, matrices)

    def utilities(self, information: Floats) -> Floats:
        matrices = self.matrices(information)
        return np.einsum("...ij,...sij->...s", self.weighting(self.pooled(matrices)), matrices)

    def slopes(self, information: Floats) -> Floats:
        """G is the least favourable one or a constant, so its own change adds nothing."""
        factor = self._factor(root := cholesky(information))
        rows = factor @ inverted(root)[:, self.nuisances :]
        return rows.mT @ self.weighting(self.pooled(factor @ factor.mT)) @ rows

    def updated(self, root: Floats, white: Floats) -> Floats:
        factor = self._factor(root)
        added = rotated(factor, orthonormalised(white, self.nuisances)[:, self.nuisances :])
        added = (added * np.sqrt(self.shares)[:, None, None, None]).transpose(3, 1, 0, 2)
        added = added.reshape(*added.shape[:2], -1)
        pooled = self.pooled(factor @ factor.mT) + added @ added.mT
        values = np.einsum("cij,cij->c", self.weighting(pooled), pooled)
        return np.broadcast_to(values, (len(root), len(values)))

    def _factor(self, root: Floats) -> Floats:
        return self.units @ root[..., self.nuisances :, self.nuisances :]

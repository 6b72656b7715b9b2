"""The few kinds of function that every field criterion is a weighted sum of.

Each says what it costs, in numbers gone through to value a slot: `width` for each point of the
pool, and `overhead` besides.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.criteria.field import ledgers
from nextpoint.criteria.field.goal import Goal
from nextpoint.criteria.field.ledgers import TIE_BREAK, Ledger, norms
from nextpoint.criteria.field.lens import Layout, Lens
from nextpoint.criteria.field.slate import Stock
from nextpoint.posterior.field.process import Pull, column_squares

# Beyond this many rows, one eigenvalue is found sooner by products than by factorising.
_LANCZOS = 300
_NO_PULL = Pull(0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class LogDet:
    """Of the new readings' covariance, over that of their noise if `relative`."""

    lens: Lens
    relative: bool = False
    goal = None
    width = overhead = 0

    def value(self, design: Layout) -> float:
        return design.log_det - (np.log(design.noise).sum() if self.relative else 0.0)

    def slope(self, design: Layout) -> tuple[float, Floats]:
        precision = design.whitener.T @ design.whitener
        noise = -1 / design.noise if self.relative else 0.0
        return self.value(design), design.gradient(precision, _NO_PULL, noise)

    def without_each(self, design: Layout) -> Floats:
        precisions = column_squares(design.whitener)
        return self.value(design) + np.log(precisions * (design.noise if self.relative else 1))

    def ledger(self, design: Layout, stock: Stock, capacity: int) -> Ledger:
        return ledgers.LogDets(design, stock, capacity, self.relative)


@dataclass(frozen=True, eq=False)
class Variances:
    """Minus a norm of the targets' variances: their sum for `power` 1, and the largest for
    infinity. The powers of two between those are smooth stand-ins for the largest."""

    lens: Lens
    goal: Goal
    power: float = 1
    overhead = 0

    @property
    def width(self) -> int:
        return len(self.goal) * (1 if self.power == 1 else 4)

    def value(self, design: Layout) -> float:
        return self._value(design.whitener @ self.goal.cross(design))[0]

    def slope(self, design: Layout) -> tuple[float, Floats]:
        cross, pull = self.goal.sloped(design)
        value, left = self._value(explained := design.whitener @ cross)
        emphasised = kriging = np.matmul(design.whitener.T, explained, out=cross)
        if self.power != 1:
            emphasised = kriging * np.clip(left / -value, 0, 1) ** (self.power - 1)
        return value, design.gradient(-(emphasised @ kriging.T), pull(emphasised))

    def without_each(self, design: Layout) -> Floats:
        explained = design.whitener @ self.goal.cross(design)
        left = self._value(explained)[1] + np.square(_forgotten(design, explained))
        return -(left.sum(axis=1) if self.power == 1 else norms(left, self.power))

    def ledger(self, design: Layout, stock: Stock, capacity: int) -> Ledger:
        if self.power == 1:
            return ledgers.Sums(design, stock, capacity, self.goal)
        return ledgers.Norms(design, stock, capacity, self.goal, self.power)

    def _value(self, explained: Floats) -> tuple[float, Floats]:
        left = self.goal.variances - column_squares(explained)
        return -float(left.sum() if self.power == 1 else norms(left.copy(), self.power)), left


@dataclass(frozen=True, eq=False)
class Widest:
    """Minus the largest eigenvalue of the targets' covariance. That has a kink wherever two are
    equal, as they are at most optima, so the slope is that of their norm under `power`."""

    lens: Lens
    goal: Goal
    power: float

    @property
    def width(self) -> int:
        return 24 * len(self.goal)

    @property
    def overhead(self) -> int:
        return len(self.goal) ** 2 * (100 + len(self.goal) // 4)

    def value(self, design: Layout) -> float:
        explained = design.whitener @ self.goal.cross(design)
        return _widest(self.goal.covariance - explained.T @ explained)

    def slope(self, design: Layout) -> tuple[float, Floats]:
        cross, pull = self.goal.sloped(design)
        explained = design.whitener @ cross
        sizes, axes = np.linalg.eigh(self.goal.covariance - explained.T @ explained)
        norm = float(norms(sizes.copy(), self.power))
        kriging = design.whitener.T @ explained
        emphasised = kriging @ axes * np.clip(sizes / norm, 0, 1) ** (self.power - 1) @ axes.T
        return -norm, design.gradient(-(emphasised @ kriging.T), pull(emphasised))

    def without_each(self, design: Layout) -> Floats:
        explained = design.whitener @ self.goal.cross(design)
        covariance = self.goal.covariance - explained.T @ explained
        return np.array(
            [_widest(covariance + np.outer(z, z)) for z in _forgotten(design, explained)]
        )

    def ledger(self, design: Layout, stock: Stock, capacity: int) -> Ledger:
        return ledgers.Eigenvalues(design, stock, capacity, self.goal)


Term = LogDet | Variances | Widest


def largest_eigenvalue(matrix: Floats) -> float:
    if len(matrix) > _LANCZOS and matrix.any():
        start = np.random.default_rng(0).standard_normal(len(matrix))
        return float(scipy.sparse.linalg.eigsh(matrix, 1, which="LA", v0=start, tol=1e-10)[0][0])
    return float(scipy.linalg.eigvalsh(matrix, subset_by_index=[len(matrix) - 1] * 2)[0])


def _widest(covariance: Floats) -> float:
    return -(largest_eigenvalue(covariance) + TIE_BREAK * covariance.trace())


def _forgotten(design: Layout, explained: Floats) -> Floats:
    """[points, targets]: their covariance with what each reading adds to the others, whitened."""
    return (design.whitener / np.linalg.norm(design.whitener, axis=0)).T @ explained

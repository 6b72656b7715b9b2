"""The few kinds of function that every field criterion is a weighted sum of.

Each says what it costs, in numbers gone through to value a slot: `width` for each point of the
pool, and `overhead` besides.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from nextpoint.arrays import Floats
from nextpoint.criteria.field.goal import Goal
from nextpoint.criteria.field.lens import Lens, View
from nextpoint.criteria.field.slate import GoalSlate, Slate

# The trace's share in `Widest`. It decides between designs whose worst direction is the same.
_TIE_BREAK = 1e-4
_NEWTON_STEPS = 8


class Ledger(ABC):
    """One term's values for the designs that differ from a current one in a single point."""

    slate: Slate

    @abstractmethod
    def values(self, slot: int) -> Floats:
        """[pool]"""

    def put(self, slot: int, choice: int) -> None:
        self.slate.put(slot, choice)


@dataclass(frozen=True, eq=False)
class LogDet:
    """Of the new readings' covariance, over that of their noise if `relative`."""

    lens: Lens
    relative: bool = False
    width = overhead = 0

    def value(self, design: View) -> float:
        noise = np.log(design.noise).sum() if self.relative else 0.0
        return -2 * np.log(design.whitener.diagonal()).sum() - noise

    def slope(self, design: View) -> tuple[float, Floats]:
        gradient = design.pull(design.whitener.T @ design.whitener)
        if self.relative:
            gradient -= design.noise_slopes / design.noise[:, None]
        return self.value(design), gradient

    def without_each(self, design: View) -> Floats:
        precisions = np.square(design.whitener).sum(axis=0)
        return self.value(design) + np.log(precisions * (design.noise if self.relative else 1))

    def ledger(self, design: View, pool: View, capacity: int) -> Ledger:
        return _LogDets(design, pool, capacity, self.relative)


class _LogDets(Ledger):
    def __init__(self, design: View, pool: View, capacity: int, relative: bool) -> None:
        self.slate = Slate(design, pool, capacity)
        self._own, self._pool = np.zeros(capacity), np.log(pool.noise) if relative else None
        self._own[: len(design)] = np.log(design.noise) if relative else 0

    def values(self, slot: int) -> Floats:
        vacancy = self.slate.vacancy(slot)
        values = np.log(vacancy.variances) + (self.slate.log_det - vacancy.log_variance)
        if self._pool is not None:
            values -= self._pool + (self._own.sum() - self._own[slot])
        return values

    def put(self, slot: int, choice: int) -> None:
        super().put(slot, choice)
        self._own[slot] = 0 if self._pool is None else self._pool[choice]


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

    def value(self, design: View) -> float:
        return self._value(design.whitener @ self.goal.cross(design).T)[0]

    def slope(self, design: View) -> tuple[float, Floats]:
        explained = design.whitener @ self.goal.cross(design).T
        value, left = self._value(explained)
        kriging = design.whitener.T @ explained
        if self.power == 1:
            return value, _gradient(self.goal, design, kriging, kriging)
        emphasis = np.clip(left / -value, 0, 1) ** (self.power - 1)
        return value, _gradient(self.goal, design, kriging, kriging * emphasis)

    def without_each(self, design: View) -> Floats:
        explained = design.whitener @ self.goal.cross(design).T
        left = self._value(explained)[1][:, None] + np.square(_forgotten(design, explained).T)
        return -(left.sum(axis=0) if self.power == 1 else _norms(left, self.power))

    def ledger(self, design: View, pool: View, capacity: int) -> Ledger:
        slate = GoalSlate(design, pool, capacity, self.goal)
        return _Sums(slate) if self.power == 1 else _Norms(slate, self.power)

    def _value(self, explained: Floats) -> tuple[float, Floats]:
        left = self.goal.variances - np.einsum("ij,ij->j", explained, explained)
        return -float(left.sum() if self.power == 1 else _norms(left.copy(), self.power)), left


class _Sums(Ledger):
    slate: GoalSlate

    def __init__(self, slate: GoalSlate) -> None:
        self.slate = slate
        self._squares: Floats | None = None

    def values(self, slot: int) -> Floats:
        slate, vacancy = self.slate, self.slate.vacancy(slot)
        if self._squares is None:
            self._squares = np.einsum("ij,ij->j", slate.cross, slate.cross)
        squares, forgotten, lost = self._squares, slate.forgotten(slot), vacancy.lost
        if slot < slate.size:
            squares = squares + lost * (2 * forgotten @ slate.cross + forgotten @ forgotten * lost)
        return squares / vacancy.variances - (slate.left.sum() + forgotten @ forgotten)

    def put(self, slot: int, choice: int) -> None:
        super().put(slot, choice)
        self._squares = None


class _Norms(Ledger):
    slate: GoalSlate

    def __init__(self, slate: GoalSlate, power: float) -> None:
        self.slate, self._power = slate, power

    def values(self, slot: int) -> Floats:
        left, before = _learned(self.slate, slot), self.slate.left + self.slate.forgotten(slot) ** 2
        np.subtract(before[:, None], np.square(left, out=left), out=left)
        return -_norms(left, self._power)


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

    def value(self, design: View) -> float:
        explained = design.whitener @ self.goal.cross(design).T
        return _widest(self.goal.covariance - explained.T @ explained)

    def slope(self, design: View) -> tuple[float, Floats]:
        explained = design.whitener @ self.goal.cross(design).T
        sizes, axes = np.linalg.eigh(self.goal.covariance - explained.T @ explained)
        norm = float(_norms(sizes.copy(), self.power))
        kriging = design.whitener.T @ explained
        emphasised = kriging @ axes * np.clip(sizes / norm, 0, 1) ** (self.power - 1) @ axes.T
        return -norm, _gradient(self.goal, design, kriging, emphasised)

    def without_each(self, design: View) -> Floats:
        explained = design.whitener @ self.goal.cross(design).T
        covariance = self.goal.covariance - explained.T @ explained
        return np.array(
            [_widest(covariance + np.outer(z, z)) for z in _forgotten(design, explained)]
        )

    def ledger(self, design: View, pool: View, capacity: int) -> Ledger:
        return _Eigenvalues(GoalSlate(design, pool, capacity, self.goal), self.goal.covariance)


class _Eigenvalues(Ledger):
    slate: GoalSlate

    def __init__(self, slate: GoalSlate, covariance: Floats) -> None:
        self.slate, self._prior = slate, covariance

    def values(self, slot: int) -> Floats:
        explained, forgotten = self.slate.explained, self.slate.forgotten(slot)
        covariance = self._prior - explained.T @ explained + np.outer(forgotten, forgotten)
        sizes, axes = np.linalg.eigh(covariance)
        squares = np.square(axes.T @ _learned(self.slate, slot))
        trace = sizes.sum() - squares.sum(axis=0)
        return -(_largest_after(sizes, squares) + _TIE_BREAK * trace)


Term = LogDet | Variances | Widest


def largest_eigenvalue(matrix: Floats) -> float:
    return float(scipy.linalg.eigvalsh(matrix, subset_by_index=[len(matrix) - 1] * 2)[0])


def _widest(covariance: Floats) -> float:
    return -(largest_eigenvalue(covariance) + _TIE_BREAK * covariance.trace())


def _largest_after(sizes: Floats, squares: Floats) -> Floats:
    """The largest eigenvalue of diag(sizes) − z z', for each column of z². `sizes` ascend.

    It lies between the last two sizes, where the secular equation can be written as a convex,
    falling function, so that Newton's steps from the left never pass it.
    """
    if len(sizes) == 1:
        return sizes[0] - squares[0]
    floor = sizes[-2] + 1e-12 * abs(sizes[-2]) + 1e-100
    largest = np.maximum(sizes[-1] - squares[-1], floor)
    for _ in range(_NEWTON_STEPS):
        inverse = 1 / (largest - sizes[:-1, None])
        pulls = squares[:-1] * inverse
        total = 1 + pulls.sum(axis=0)
        steepness = 1 + squares[-1] * np.einsum("ij,ij->j", pulls, inverse) / total**2
        largest = np.maximum(
            largest + (sizes[-1] - largest - squares[-1] / total) / steepness, floor
        )
    return largest


def _forgotten(design: View, explained: Floats) -> Floats:
    """[points, targets]: their covariance with what each reading adds to the others, whitened."""
    return (design.whitener / np.linalg.norm(design.whitener, axis=0)).T @ explained


def _learned(slate: GoalSlate, slot: int) -> Floats:
    """[targets, pool]: their covariance with each point's whitened reading, in that slot."""
    vacancy = slate.vacancy(slot)
    learned = np.multiply.outer(slate.forgotten(slot), vacancy.lost)
    learned += slate.cross
    learned *= vacancy.variances**-0.5
    return learned


def _norms(values: Floats, power: float) -> Floats:
    """Of each column, which it overwrites. The power is a power of two, or infinite."""
    largest = np.maximum(values.max(axis=0), 1e-300)
    if power == math.inf:
        return largest
    values *= 1 / largest
    # Denormal numbers are slow.
    np.maximum(values, 1e-300 ** (1 / power), out=values)
    for _ in range(int(math.log2(power))):
        values *= values
    return largest * values.sum(axis=0) ** (1 / power)


def _gradient(goal: Goal, design: View, kriging: Floats, emphasised: Floats) -> Floats:
    """Of the variance explained, for [points, targets] kriging weights and those times the
    derivative of the loss with respect to the targets' covariance."""
    return 2 * goal.pull(design, emphasised) - design.pull(emphasised @ kriging.T)

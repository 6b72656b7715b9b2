"""What a design leaves unknown at each point of a pool, kept up by rank-one changes."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from nextpoint.arrays import Floats
from nextpoint.criteria.field.goal import Goal
from nextpoint.criteria.field.lens import View


class Vacancy(NamedTuple):
    """The design without one of its points. That takes one direction from the whitened readings."""

    slot: int
    # [slots], of unit length.
    direction: Floats
    # [pool]: the covariance with the reading in that direction, and the variance without it.
    lost: Floats
    variances: Floats
    # The log of that point's variance, given the others; zero if the slot was empty.
    log_variance: float


class Slate:
    """Holds covariances with the design's whitened readings. Every change is a rotation of those,
    so that rounding errors do not grow with the matrix's condition number."""

    def __init__(self, design: View, pool: View, capacity: int) -> None:
        self.pool, self.size = pool, len(design)
        # Rows and columns past the design's size are zero.
        self.whitener = np.zeros((capacity, capacity))
        self.rows = np.zeros((capacity, len(pool)))
        self.variances, self.log_det = pool.variances + pool.noise, 0.0
        if size := self.size:
            self.whitener[:size, :size] = design.whitener
            rows = np.matmul(design.whitener, design.between(pool), out=self.rows[:size])
            self.variances -= np.einsum("ij,ij->j", rows, rows)
            self.log_det = -2 * np.log(design.whitener.diagonal()).sum()
        self._vacancy: Vacancy | None = None

    def vacancy(self, slot: int) -> Vacancy:
        if self._vacancy and self._vacancy.slot == slot:
            return self._vacancy
        if slot == self.size:
            direction = np.zeros(len(self.whitener))
            direction[slot] = 1
            lost, precision = np.zeros(len(self.pool)), 1.0
        else:
            column = self.whitener[:, slot]
            precision = float(column @ column)
            direction = column / math.sqrt(precision)
            lost = direction @ self.rows
        variances = np.maximum(self.variances + lost * lost, self.pool.noise)
        self._vacancy = Vacancy(slot, direction, lost, variances, -math.log(precision))
        return self._vacancy

    def put(self, slot: int, choice: int) -> Floats:
        """Returns the pool's covariance with the new reading, whitened."""
        _, direction, lost, variances, log_variance = self.vacancy(slot)
        sd, used = math.sqrt(variances[choice]), self.size
        shared = self.rows[:, choice] - lost[choice] * direction
        row = self.pool.one(choice).between(self.pool)[0] - shared[:used] @ self.rows[:used]
        row /= sd
        recipe = shared @ self.whitener / -sd
        recipe[slot] = 1 / sd
        if slot == used:
            self.rows[slot], self.whitener[slot], self.size = row, recipe, used + 1
        else:
            _add_outer(self.rows, direction, row - lost)
            _add_outer(self.whitener, direction, recipe - direction @ self.whitener)
        self.variances = variances - row * row
        self.log_det += 2 * math.log(sd) - log_variance
        self._vacancy = None
        return row


class GoalSlate(Slate):
    """Also keeps the covariance of some targets with the pool, given the design."""

    def __init__(self, design: View, pool: View, capacity: int, goal: Goal) -> None:
        super().__init__(design, pool, capacity)
        # [slots, targets] and [targets, pool]
        self.explained, self.cross = np.zeros((capacity, len(goal))), goal.cross(pool)
        if size := self.size:
            self.explained[:size] = design.whitener @ goal.cross(design).T
            _add_product(self.cross, -self.explained[:size].T, self.rows[:size])
        # The targets' variances.
        self.left = goal.variances - np.einsum("ij,ij->j", self.explained, self.explained)

    def forgotten(self, slot: int) -> Floats:
        """[targets]: their covariance with the reading that the slot's vacancy takes away."""
        return self.vacancy(slot).direction @ self.explained

    def put(self, slot: int, choice: int) -> Floats:
        vacancy, forgotten = self.vacancy(slot), self.forgotten(slot)
        learned = self.cross[:, choice] + forgotten * vacancy.lost[choice]
        learned /= math.sqrt(vacancy.variances[choice])
        row = super().put(slot, choice)
        _add_product(self.cross, np.array([forgotten, -learned]).T, np.array([vacancy.lost, row]))
        _add_outer(self.explained, vacancy.direction, learned - forgotten)
        self.left += forgotten**2 - learned**2
        return row


def _add_outer(matrix: Floats, column: Floats, row: Floats) -> None:
    """In place, for a C-contiguous matrix."""
    blas.dger(1.0, row, column, a=matrix.T, overwrite_a=True)


def _add_product(matrix: Floats, left: Floats, right: Floats) -> None:
    """In place, for a C-contiguous matrix."""
    if matrix.size:
        blas.dgemm(1.0, right.T, left.T, 1.0, matrix.T, overwrite_c=True)

"""What a design leaves unknown at each point of a pool, kept up by rank-one changes."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from nextpoint.arrays import Floats
from nextpoint.criteria.field.goal import Goal
from nextpoint.criteria.field.lens import Layout, View
from nextpoint.posterior.field.process import column_squares

# Rows of the covariance are kept for a pool of up to this many points.
_SMALL_POOL = 1024


class Stock:
    """All about a pool that does not depend on the design."""

    def __init__(self, view: View, goal: Goal | None = None) -> None:
        self.view, self.noise = view, view.noise
        self.variances = view.variances + self.noise
        # [pool, targets]
        self.cross = goal.cross(view) if goal else np.empty((len(view), 0))
        self._rows: dict[int, Floats] = {}

    def row(self, index: int) -> Floats:
        if (row := self._rows.get(index)) is None:
            row = self.view.row(index)
            if len(row) <= _SMALL_POOL:
                self._rows[index] = row
        return row


class Vacancy(NamedTuple):
    """The design without one of its points. That takes one direction from the whitened readings.

    For several slots, each array has a further first axis.
    """

    # [slots], of unit length.
    direction: Floats
    # [pool]: the covariance with the reading in that direction, and the variance without it.
    lost: Floats
    variances: Floats
    # The log of that point's variance, given the others; zero if the slot was empty.
    log_variance: Floats | float


class Offer(NamedTuple):
    """Some slots of a design. Each is offered the whole pool, or its own equal part of it."""

    slots: slice
    whole: bool

    def parts(self, row: Floats) -> Floats:
        return row if self.whole else row.reshape(self.slots.stop - self.slots.start, -1)

    def products(self, vectors: Floats, matrix: Floats) -> Floats:
        """Of each slot's vector and the columns that it is offered."""
        if self.whole:
            return vectors @ matrix
        blocks = matrix.reshape(len(matrix), len(vectors), -1).transpose(1, 0, 2)
        return (vectors[:, None] @ blocks)[:, 0]


class Slate:
    """Holds covariances with the design's whitened readings. Every change is a rotation of those,
    so that rounding errors do not grow with the matrix's condition number."""

    def __init__(self, design: Layout, stock: Stock, capacity: int) -> None:
        self.stock, self.size = stock, len(design)
        # Rows and columns past the design's size are zero.
        self.whitener = np.zeros((capacity, capacity))
        self.rows = np.zeros((capacity, len(stock.noise)))
        self.variances, self.log_det = stock.variances, design.log_det
        if size := self.size:
            self.whitener[:size, :size] = design.whitener
            rows = np.matmul(design.whitener, design.between(stock.view), out=self.rows[:size])
            self.variances = stock.variances - column_squares(rows)
        self._nothing = np.zeros(len(stock.noise))
        self._last: tuple[int, Vacancy] | None = None

    def vacancy(self, slot: int) -> Vacancy:
        if self._last and self._last[0] == slot:
            return self._last[1]
        if slot == self.size:
            direction = np.zeros(len(self.whitener))
            direction[slot] = 1
            lost, precision, variances = self._nothing, 1.0, self.variances
        else:
            column = self.whitener[:, slot]
            precision = float(column.dot(column))
            direction = column / math.sqrt(precision)
            lost = direction.dot(self.rows)
            variances = self.variances + lost * lost
        variances = np.maximum(variances, self.stock.noise)
        self._last = slot, Vacancy(direction, lost, variances, -math.log(precision))
        return self._last[1]

    def vacancies(self, offer: Offer) -> Vacancy:
        columns = self.whitener[:, offer.slots]
        precisions = column_squares(columns)[:, None]
        directions = columns.T / np.sqrt(precisions)
        lost = offer.products(directions, self.rows)
        variances = lost * lost
        variances += offer.parts(self.variances)
        np.maximum(variances, offer.parts(self.stock.noise), out=variances)
        return Vacancy(directions, lost, variances, -np.log(precisions))

    def put(self, slot: int, choice: int) -> Floats:
        """Returns the pool's covariance with the new reading, whitened."""
        direction, lost, variances, log_variance = self.vacancy(slot)
        sd, used = math.sqrt(variances[choice]), self.size
        shared = self.rows[:used, choice]
        if slot < used:
            shared = shared - lost[choice] * direction[:used]
        row = self.stock.row(choice) - shared.dot(self.rows[:used])
        row /= sd
        recipe = shared.dot(self.whitener[:used])
        recipe[slot] = -1
        recipe /= -sd
        if slot == used:
            self.rows[slot], self.whitener[slot], self.size = row, recipe, used + 1
        else:
            add_outer(self.rows, direction, row - lost)
            add_outer(self.whitener, direction, recipe - direction.dot(self.whitener))
        self.variances = variances - row * row
        self.log_det += 2 * math.log(sd) - float(log_variance)
        self._last = None
        return row


def add_outer(matrix: Floats, column: Floats, row: Floats) -> None:
    """In place, for a C-contiguous matrix."""
    blas.dger(1.0, row, column, 1, 1, matrix.T, 1, 1, 1)

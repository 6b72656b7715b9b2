"""One term's values for the designs that differ from a current one in a single point."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import blas

from nextpoint.arrays import Floats
from nextpoint.criteria.field.goal import Goal
from nextpoint.criteria.field.lens import Layout
from nextpoint.criteria.field.slate import Offer, Slate, Stock, Vacancy, add_outer
from nextpoint.posterior.field.process import column_squares

# The trace's share beside the largest eigenvalue. It decides between designs whose worst direction
# is the same.
TIE_BREAK = 1e-4
_NEWTON_STEPS = 8
# A sum that subtractions have brought down to this share of its peak is made afresh.
_WORN = 1e-4


class Ledger(ABC):
    def __init__(self, design: Layout, stock: Stock, capacity: int) -> None:
        self.slate = Slate(design, stock, capacity)

    @abstractmethod
    def values(self, slot: int) -> Floats:
        """[pool]"""

    @abstractmethod
    def prospects(self, offer: Offer) -> Floats:
        """[slots, offered]: `values` for all at once, or infinity where that would save nothing."""

    @abstractmethod
    def put(self, slot: int, choice: int) -> None: ...


class LogDets(Ledger):
    def __init__(self, design: Layout, stock: Stock, capacity: int, relative: bool) -> None:
        super().__init__(design, stock, capacity)
        self._own, self._pool = np.zeros(capacity), np.log(stock.noise) if relative else None
        self._own[: len(design)] = np.log(design.noise) if relative else 0

    def values(self, slot: int) -> Floats:
        values = self._log_dets(self.slate.vacancy(slot))
        if self._pool is not None:
            values -= self._pool + (self._own.sum() - self._own[slot])
        return values

    def prospects(self, offer: Offer) -> Floats:
        values = self._log_dets(self.slate.vacancies(offer))
        if self._pool is not None:
            values -= offer.parts(self._pool) + (self._own.sum() - self._own[offer.slots, None])
        return values

    def _log_dets(self, vacancy: Vacancy) -> Floats:
        values = np.log(vacancy.variances)
        values += self.slate.log_det - vacancy.log_variance
        return values

    def put(self, slot: int, choice: int) -> None:
        self.slate.put(slot, choice)
        self._own[slot] = 0 if self._pool is None else self._pool[choice]


class _Targeted(Ledger):
    """Also keeps the covariance of some targets with the design's whitened readings."""

    def __init__(self, design: Layout, stock: Stock, capacity: int, goal: Goal) -> None:
        super().__init__(design, stock, capacity)
        # [slots, targets]
        self.explained = np.zeros((capacity, len(goal)))
        if size := len(design):
            np.matmul(design.whitener, goal.cross(design), out=self.explained[:size])
        # The targets' variances.
        self.left = goal.variances - column_squares(self.explained[:size])

    def forgotten(self, slot: int) -> Floats:
        """[targets]: their covariance with the reading that the slot's vacancy takes away."""
        size = self.slate.size
        return self.slate.vacancy(slot).direction[:size] @ self.explained[:size]

    def crosses(self, chosen: int | slice | np.ndarray) -> Floats:
        """[chosen, targets]: their covariance with some of the pool, given the design."""
        slate, size = self.slate, self.slate.size
        known = slate.rows[:size, chosen].T @ self.explained[:size]
        return np.subtract(slate.stock.cross[chosen], known, out=known)

    def learned(self, slot: int, choice: int, forgotten: Floats) -> Floats:
        """[targets]: their covariance with that point's whitened reading, in that slot."""
        vacancy = self.slate.vacancy(slot)
        learned = self.crosses(choice) + forgotten * vacancy.lost[choice]
        return learned / math.sqrt(vacancy.variances[choice])

    def exchange(self, slot: int, choice: int, forgotten: Floats, learned: Floats) -> Floats:
        if slot == self.slate.size:
            self.explained[slot] = learned
        else:
            add_outer(self.explained, self.slate.vacancy(slot).direction, learned - forgotten)
        self.left += forgotten**2 - learned**2
        return self.slate.put(slot, choice)


class Sums(_Targeted):
    """Minus the sum of the targets' variances. It needs only the sum of the squares of each point's
    covariances with them, which a change updates by one product with the stock's."""

    def __init__(self, design: Layout, stock: Stock, capacity: int, goal: Goal) -> None:
        super().__init__(design, stock, capacity, goal)
        self._squares = column_squares((self.crosses(slice(None)) if design else stock.cross).T)
        self._peaks = self._squares.copy()
        self._last: tuple[int, Floats, Floats] | None = None

    def _along(self, targets: Floats) -> Floats:
        """[pool]: the covariance with a combination of the targets, given the design."""
        slate, size = self.slate, self.slate.size
        return slate.stock.cross @ targets - self.explained[:size] @ targets @ slate.rows[:size]

    def _vacated(self, slot: int) -> tuple[Floats, Floats]:
        """What is forgotten, and the squares without that slot's point."""
        if not self._last or self._last[0] != slot:
            forgotten, squares = self.forgotten(slot), self._squares
            if slot < self.slate.size:
                lost = self.slate.vacancy(slot).lost
                squares = squares + lost * (
                    2 * self._along(forgotten) + forgotten @ forgotten * lost
                )
            self._last = slot, forgotten, squares
        return self._last[1:]

    def values(self, slot: int) -> Floats:
        forgotten, squares = self._vacated(slot)
        values = squares / self.slate.vacancy(slot).variances
        values -= self.left.sum() + forgotten @ forgotten
        return values

    def prospects(self, offer: Offer) -> Floats:
        slate, (directions, lost, variances, _) = self.slate, self.slate.vacancies(offer)
        forgotten = directions @ self.explained
        along = offer.products(forgotten, slate.stock.cross.T)
        along -= offer.products(forgotten @ self.explained.T, slate.rows)
        sizes = column_squares(forgotten.T)[:, None]
        squares = offer.parts(self._squares) + lost * (2 * along + sizes * lost)
        return squares / variances - (self.left.sum() + sizes)

    def put(self, slot: int, choice: int) -> None:
        forgotten, squares = self._vacated(slot)
        learned = self.learned(slot, choice, forgotten)
        along = self._along(learned) + learned @ forgotten * self.slate.vacancy(slot).lost
        row = self.exchange(slot, choice, forgotten, learned)
        np.maximum(self._peaks, squares, out=self._peaks)
        self._squares, self._last = squares + row * (learned @ learned * row - 2 * along), None
        if len(worn := (self._squares < _WORN * self._peaks).nonzero()[0]):
            self._squares[worn] = self._peaks[worn] = column_squares(self.crosses(worn).T)


class _Crossed(_Targeted):
    """Keeps every covariance of the targets with the pool."""

    def __init__(self, design: Layout, stock: Stock, capacity: int, goal: Goal) -> None:
        super().__init__(design, stock, capacity, goal)
        self._cross = np.ascontiguousarray(self.crosses(slice(None)))

    @abstractmethod
    def _values(self, forgotten: Floats, learned: Floats) -> Floats:
        """From [targets], and [points, targets], which it may overwrite."""

    def values(self, slot: int) -> Floats:
        _, lost, variances, _ = self.slate.vacancy(slot)
        return self._offered(self.forgotten(slot), self._cross, lost, variances)

    def prospects(self, offer: Offer) -> Floats:
        if offer.whole:
            return np.full((offer.slots.stop - offer.slots.start, len(self._cross)), np.inf)
        directions, lost, variances, _ = self.slate.vacancies(offer)
        crosses = self._cross.reshape(*lost.shape, -1)
        parts = zip(directions @ self.explained, crosses, lost, variances, strict=True)
        return np.array([self._offered(*part) for part in parts])

    def _offered(self, forgotten: Floats, cross: Floats, lost: Floats, variances: Floats) -> Floats:
        scales = variances**-0.5
        add_outer(learned := cross * scales[:, None], lost * scales, forgotten)
        return self._values(forgotten, learned)

    def put(self, slot: int, choice: int) -> None:
        lost, forgotten = self.slate.vacancy(slot).lost, self.forgotten(slot)
        learned = self.learned(slot, choice, forgotten)
        rows = np.array([lost, self.exchange(slot, choice, forgotten, learned)])
        targets = np.array([forgotten, -learned])
        blas.dgemm(1.0, targets.T, rows, 1.0, self._cross.T, overwrite_c=True)


class Norms(_Crossed):
    def __init__(
        self, design: Layout, stock: Stock, capacity: int, goal: Goal, power: float
    ) -> None:
        super().__init__(design, stock, capacity, goal)
        self._power = power

    def _values(self, forgotten: Floats, learned: Floats) -> Floats:
        np.subtract(self.left + forgotten**2, np.square(learned, out=learned), out=learned)
        return -norms(learned, self._power)


class Eigenvalues(_Crossed):
    def __init__(self, design: Layout, stock: Stock, capacity: int, goal: Goal) -> None:
        super().__init__(design, stock, capacity, goal)
        self._prior = goal.covariance

    def _values(self, forgotten: Floats, learned: Floats) -> Floats:
        covariance = self._prior - self.explained.T @ self.explained
        sizes, axes = np.linalg.eigh(covariance + np.outer(forgotten, forgotten))
        squares = np.square(axes.T @ learned.T)
        trace = sizes.sum() - squares.sum(axis=0)
        return -(_largest_after(sizes, squares) + TIE_BREAK * trace)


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


def norms(values: Floats, power: float) -> Floats:
    """Of each row, which it overwrites. The power is a power of two, or infinite."""
    largest = np.maximum(values.max(axis=-1), 1e-300)
    if power == math.inf:
        return largest
    values *= 1 / largest[..., None]
    # Denormal numbers are slow.
    values.clip(1e-300 ** (1 / power), 1.0, out=values)
    for _ in range(int(math.log2(power)) - 1):
        values *= values
    return largest * np.vecdot(values, values) ** (1 / power)

"""Exchangers for points whose information adds up: a change of one point is one of low rank.

Tables are [draws, q, rank, points], in each draw's working coordinates.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.information_matrix import outer, rotated
from nextpoint.criteria.leverages import Choices, Leverages, some_of
from nextpoint.criteria.log_det import Draws
from nextpoint.criteria.measures import LogDet, Variances
from nextpoint.criteria.small_matrices import cholesky, inverted, updated_log_dets

# Of the exchanges that a bound leaves open, so many of the likeliest are valued first.
_LIKELIEST = 4


class RankUpdates:
    """Values a whole pool for one slot with one factorisation for each draw."""

    def __init__(
        self, draws: Draws, table: Floats, pool: int, alone: Callable[[Floats], None]
    ) -> None:
        """The table has so many points of the pool, and then those of the design. `alone` is told
        each draw's utilities for the pool's points as designs of one."""
        self._draws, self._table, self._pool, self._alone = draws, table, pool, alone
        self._chosen = list(range(pool, table.shape[-1]))
        self._offset = draws.weights @ draws.offset

    def log_dets(self, slot: int) -> tuple[Floats, Floats]:
        """[draws, pool]: the log det of the whole matrix, and of its nuisance block."""
        return updated_log_dets(*self._vacated(slot, slice(self._pool)), self._draws.nuisances)

    def known_log_dets(self) -> tuple[Floats, Floats]:
        """[draws, 1]: the same two figures before any point of the design."""
        pivots = 2 * np.log(np.diagonal(cholesky(self._draws.known), 0, 1, 2))[:, :, None]
        return pivots.sum(axis=1), pivots[:, : self._draws.nuisances].sum(axis=1)

    def values(self, slot: int) -> Floats:
        utilities = self._utilities(slot, slice(self._pool))
        if not slot and len(self._chosen) <= 1:
            self._alone(utilities)
        return self._draws.weights @ utilities + self._offset

    def put(self, slot: int, choice: int) -> None:
        self._chosen[slot : slot + 1] = [choice]

    def _utilities(self, slot: int, choices: Choices) -> Floats:
        return self._draws.measure.updated(*self._vacated(slot, choices))

    def _information(self, without: int) -> Floats:
        others = self._chosen[:without] + self._chosen[without + 1 :]
        return self._draws.known + outer(self._table.take(others, -1))

    def _vacated(self, slot: int, choices: Choices) -> tuple[Floats, Floats]:
        """A root of the other points' information, and the pool's factors whitened by it."""
        root = cholesky(self._information(slot))
        return root, rotated(inverted(root), some_of(self._table, choices))


class ConcaveUpdates(RankUpdates):
    def rates(self) -> tuple[Floats, Floats]:
        rates = self._rates()
        return rates[self._chosen], rates[: self._pool]

    def best_among(self, slot: int, choices: Indices, least: float) -> tuple[int, float] | None:
        values = self._draws.weights @ self._utilities(slot, choices) + self._offset
        return _best(choices, values, least)

    def _rates(self) -> Floats:
        pulls = self._draws.pulls(self._information(len(self._chosen)))
        return np.einsum("sqrc,sqrc->c", rotated(pulls, self._table), self._table)


class LargestUpdates(ConcaveUpdates):
    """A largest variance is slow to find. It is no less than a weighted total, which rules out
    most exchanges at far less cost."""

    _total: Variances | None = None

    def put(self, slot: int, choice: int) -> None:
        self._total = None
        super().put(slot, choice)

    def best_among(self, slot: int, choices: Indices, least: float) -> tuple[int, float] | None:
        weights, measure = self._draws.weights, self._draws.measure
        root, white = self._vacated(slot, choices)
        bounds = weights @ self._tangent().updated(root, white) + self._offset
        best, order = None, np.argsort(-bounds)
        for some in (order[:_LIKELIEST], order[_LIKELIEST:]):
            if not best and len(some := some[bounds[some] > least]):
                values = weights @ measure.updated(root, white.take(some, -1)) + self._offset
                best = _best(choices[some], values, least)
        return best

    def _rates(self) -> Floats:
        pulls = self._tangent().slopes(self._information(len(self._chosen)))
        pulled = rotated(pulls * self._draws.weights[:, None, None], self._table)
        return np.einsum("sqrc,sqrc->c", pulled, self._table)

    def _tangent(self) -> Variances:
        assert isinstance(self._draws.measure, Variances)
        if not self._total:
            self._total = self._draws.measure.tangent(self._information(len(self._chosen)))
        return self._total


class CarriedUpdates(ConcaveUpdates, ABC):
    """Needs no factorisation while the matrices stay far from singular."""

    # For the design, and for the design without one slot.
    _present: list[Leverages] | None = None
    _lacking: tuple[int, list[Leverages]] | None = None

    @abstractmethod
    def _afresh(self, information: Floats) -> list[Leverages]: ...

    def put(self, slot: int, choice: int) -> None:
        self._present, self._lacking = _changed(self._without(slot), choice, 1), None
        super().put(slot, choice)

    def _without(self, slot: int) -> list[Leverages]:
        if slot == len(self._chosen):
            self._present = self._present or self._afresh(self._information(slot))
            return self._present
        if not self._lacking or self._lacking[0] != slot:
            lacking = _changed(self._without(len(self._chosen)), self._chosen[slot], -1)
            self._lacking = slot, lacking or self._afresh(self._information(slot))
        return self._lacking[1]


class LogDetUpdates(CarriedUpdates):
    def _afresh(self, information: Floats) -> list[Leverages]:
        """Of the whole matrix, and of any nuisance block."""
        sizes = filter(None, (information.shape[-1], self._draws.nuisances))
        return [Leverages.of(information[:, :n, :n], self._table[:, :n]) for n in sizes]

    def _utilities(self, slot: int, choices: Choices) -> Floats:
        return self._of_targets(*(each.log_dets(choices) for each in self._without(slot)))

    def _rates(self) -> Floats:
        traces = (np.einsum("srrc->sc", each.grams) for each in self._without(len(self._chosen)))
        return self._of_targets(*(self._draws.weights @ each for each in traces))

    def _of_targets(self, whole: Floats, nuisance: Floats | None = None) -> Floats:
        assert isinstance(self._draws.measure, LogDet)
        if nuisance is not None:
            whole -= nuisance
        return np.multiply(whole, self._draws.measure.scale, out=whole)


class TotalUpdates(CarriedUpdates):
    def _afresh(self, information: Floats) -> list[Leverages]:
        assert isinstance(self._draws.measure, Variances)
        return [Leverages.of(information, self._table, self._draws.measure.loadings)]

    def _utilities(self, slot: int, choices: Choices) -> Floats:
        return -self._without(slot)[0].variances(choices)

    def _rates(self) -> Floats:
        variance = self._without(len(self._chosen))[0].variance
        assert variance
        return self._draws.weights @ variance.falls


def _best(choices: Indices, values: Floats, least: float) -> tuple[int, float] | None:
    best = np.fmax(values, -np.inf).argmax()
    return (int(choices[best]), float(values[best])) if values[best] > least else None


def _changed(blocks: list[Leverages], point: int, sign: float) -> list[Leverages] | None:
    changed = [each for block in blocks if (each := block.changed(point, sign))]
    return changed if len(changed) == len(blocks) else None


def exchanger_of(
    draws: Draws, table: Floats, pool: int, alone: Callable[[Floats], None]
) -> RankUpdates:
    (_, size, rank, _), measure = table.shape, draws.measure
    kind = ConcaveUpdates if measure.concave else RankUpdates
    # Each column of a factor is an update of its own.
    if isinstance(measure, LogDet) and rank <= max(size // 3, 1):
        kind = LogDetUpdates
    elif isinstance(measure, Variances) and measure.size != "total":
        kind = LargestUpdates
    elif isinstance(measure, Variances) and rank == 1:
        kind = TotalUpdates
    return kind(draws, table, pool, alone)

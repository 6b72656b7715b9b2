"""Exchangers for points whose information adds up: a change of one point is one of low rank.

Tables are [draws, q, rank, points], in each draw's working coordinates.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.information_matrix import outer, rotated
from nextpoint.criteria.log_det import Draws
from nextpoint.criteria.measures import LogDet
from nextpoint.criteria.small_matrices import (
    cholesky,
    grams_of,
    inverted,
    log_det_of_update,
    updated_log_dets,
)

# An update that changes a determinant by more than this factor would cost too many digits.
_LARGEST_CHANGE = 1e4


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

    def _utilities(self, slot: int, choices: Indices | slice) -> Floats:
        return self._draws.measure.updated(*self._vacated(slot, choices))

    def _information(self, without: int) -> Floats:
        others = self._chosen[:without] + self._chosen[without + 1 :]
        return self._draws.known + outer(self._table.take(others, -1))

    def _vacated(self, slot: int, choices: Indices | slice) -> tuple[Floats, Floats]:
        """A root of the other points' information, and the pool's factors whitened by it."""
        root = cholesky(self._information(slot))
        return root, rotated(inverted(root), _some(self._table, choices))


class ConcaveUpdates(RankUpdates):
    def rates(self) -> tuple[Floats, Floats]:
        rates = self._rates()
        return rates[self._chosen], rates[: self._pool]

    def values_among(self, slot: int, choices: Indices) -> Floats:
        return self._draws.weights @ self._utilities(slot, choices) + self._offset

    def _rates(self) -> Floats:
        pulls = self._draws.pulls(self._information(len(self._chosen)))
        return np.einsum("sqrc,sqrc->c", rotated(pulls, self._table), self._table)


class Leverages(NamedTuple):
    """An information matrix M, as the points of a table see it."""

    table: Floats
    # [draws, q, q]: G, for which GᵀG is the inverse of M.
    whitener: Floats
    # [draws, rank, rank, points]: Fᵀ M⁻¹ F.
    grams: Floats
    log_det: Floats

    @staticmethod
    def of(information: Floats, table: Floats) -> "Leverages":
        whitener = inverted(cholesky(information))
        log_det = -2 * np.log(whitener.diagonal(0, 1, 2)).sum(axis=1)
        return Leverages(table, whitener, grams_of(rotated(whitener, table)), log_det)

    def log_dets(self, choices: Indices | slice) -> Floats:
        """[draws, choices], with each of those added."""
        log_dets = log_det_of_update(_some(self.grams, choices))
        return np.add(log_dets, self.log_det[:, None], out=log_dets)

    def changed(self, point: int, sign: float) -> "Leverages | None":
        """With a point added or taken away, by Potter's square-root form of Sherman and Morrison's
        formula. None where that would be inexact."""
        table, whitener, grams, log_det = self
        draws, size, rank, points = table.shape
        for column in range(rank):
            white = np.matvec(whitener, table[:, :, column, point])
            pivots = 1 + sign * np.vecdot(white, white)
            if not (pivots.max() if sign > 0 else 1 / max(pivots.min(), 1e-300)) < _LARGEST_CHANGE:
                return None
            roots = np.sqrt(pivots)[:, None]
            pull = np.vecmat(white, whitener) / roots
            crossed = np.vecmat(pull, table.reshape(draws, size, -1)).reshape(draws, rank, points)
            products = crossed[:, :, None] * crossed[:, None]
            grams = (np.subtract if sign > 0 else np.add)(grams, products, out=products)
            whitener = whitener - (white * (sign / (1 + roots)))[:, :, None] * pull[:, None]
            log_det = log_det + np.log(pivots)
        return Leverages(table, whitener, grams, log_det)


class LogDetUpdates(ConcaveUpdates):
    """Carries the leverages from one change to the next, which saves a factor of q."""

    # Of the whole matrix and of any nuisance block: for the design, and without one slot.
    _present: list[Leverages] | None = None
    _lacking: tuple[int, list[Leverages]] | None = None

    def put(self, slot: int, choice: int) -> None:
        self._present, self._lacking = _changed(self._without(slot), choice, 1), None
        super().put(slot, choice)

    def _utilities(self, slot: int, choices: Indices | slice) -> Floats:
        whole, *nuisance = (each.log_dets(choices) for each in self._without(slot))
        if nuisance:
            whole -= nuisance[0]
        return np.multiply(whole, self._scale, out=whole)

    def _rates(self) -> Floats:
        whole, *nuisance = (
            self._draws.weights @ np.einsum("srrc->sc", each.grams)
            for each in self._without(len(self._chosen))
        )
        return self._scale * (whole - nuisance[0] if nuisance else whole)

    @property
    def _scale(self) -> float:
        assert isinstance(self._draws.measure, LogDet)
        return self._draws.measure.scale

    def _without(self, slot: int) -> list[Leverages]:
        if slot == len(self._chosen):
            self._present = self._present or self._afresh(slot)
            return self._present
        if not self._lacking or self._lacking[0] != slot:
            present = self._without(len(self._chosen))
            self._lacking = slot, _changed(present, self._chosen[slot], -1) or self._afresh(slot)
        return self._lacking[1]

    def _afresh(self, without: int) -> list[Leverages]:
        information = self._information(without)
        sizes = filter(None, (information.shape[-1], self._draws.nuisances))
        return [Leverages.of(information[:, :n, :n], self._table[:, :n]) for n in sizes]


def _some(table: Floats, choices: Indices | slice) -> Floats:
    return table[..., choices] if isinstance(choices, slice) else table.take(choices, -1)


def _changed(blocks: list[Leverages], point: int, sign: float) -> list[Leverages] | None:
    changed = [each for block in blocks if (each := block.changed(point, sign))]
    return changed if len(changed) == len(blocks) else None


def exchanger_of(
    draws: Draws, table: Floats, pool: int, alone: Callable[[Floats], None]
) -> RankUpdates:
    _, size, rank, _ = table.shape
    # Each column of a factor is an update of its own.
    if isinstance(draws.measure, LogDet) and rank <= max(size // 3, 1):
        return LogDetUpdates(draws, table, pool, alone)
    return (ConcaveUpdates if draws.measure.concave else RankUpdates)(draws, table, pool, alone)

"""Designs as places in a unit cube, where a search can walk without knowing the constraints.

A *code* is [points, coordinates] in that cube. A chart turns codes into designs, and says which of
those are allowed.
"""

from abc import ABC, abstractmethod

import numpy as np
import scipy

from nextpoint.arrays import Floats, Mask
from nextpoint.search.task import Task
from nextpoint.space.pools import random_design

# The cube overhangs each range by this share, so that a walk can land exactly on a limit.
_OVERHANG = 0.04
# The sds of the default random walk, and how often it moves a single point.
_SHORTEST, _LONGEST, _SINGLY = 0.002, 0.5, 0.7
_MOST_POOLED = 4096


class Chart(ABC):
    def __init__(self, task: Task, shape: tuple[int, int]) -> None:
        self.task, self.shape, self.size = task, shape, shape[0] * shape[1]

    @abstractmethod
    def designs(self, codes: Floats) -> tuple[Floats, Mask]:
        """[codes, points, settings], and which of them are allowed."""

    @abstractmethod
    def random(self, count: int) -> Floats:
        """So many codes of allowed designs, from all over the chart."""

    def ordered(self, codes: Floats) -> Floats:
        """The same designs, with their points in one order where the order means nothing."""
        if len(self.task.space.origins) or self.shape[0] == 1:
            return codes
        return np.take_along_axis(codes, np.argsort(codes[:, :, :1], axis=1), axis=1)

    def moved(self, codes: Floats) -> Floats:
        """One step of a symmetric random walk. By default it mixes long steps with short ones,
        and one point's with the whole design's, so that it needs no tuning."""
        rng, count = self.task.rng, len(codes)
        steps = rng.standard_normal(codes.shape)
        if sd := self.task.settings.proposal_sd:
            return reflected(codes + sd * steps)
        sds = _SHORTEST * (_LONGEST / _SHORTEST) ** rng.random((count, 1, 1))
        return reflected(codes + sds * steps * self.movers(count))

    def movers(self, count: int) -> Floats:
        """[count, points, 1] of unit length: one point at random, or all of them."""
        rng, points = self.task.rng, self.shape[0]
        single = np.arange(points) == rng.integers(points, size=(count, 1))
        return np.where(rng.random((count, 1)) < _SINGLY, single, points**-0.5)[:, :, None]


def reflected(codes: Floats) -> Floats:
    return 1 - np.abs(codes % 2 - 1)


class Free(Chart):
    """Every point has coordinates of its own. Each stands for the nearest allowed place."""

    def __init__(self, task: Task) -> None:
        space, points = task.space, len(task.fallback)
        columns = len(space.axes)
        if (table := space.table) is None:
            lows = np.array([axis.starts[0] for axis in space.axes])
            highs = np.array([axis.ends[-1] for axis in space.axes])
        else:
            # Candidates that share their inputs are told apart by their covariates.
            if not columns or len(np.unique(table[:, :columns], axis=0)) < len(table):
                columns = table.shape[1]
            lows, highs = table[:, :columns].min(axis=0), table[:, :columns].max(axis=0)
            self._units = np.where(highs > lows, highs - lows, 1.0)
            self._rows = scipy.spatial.KDTree(table[:, :columns] / self._units, balanced_tree=False)
        super().__init__(task, (points, columns))
        lows, highs = np.tile(lows, (points, 1)), np.tile(highs, (points, 1))
        for slot, origin in enumerate(space.origins[:points]):
            if not np.isnan(origin).any():
                reach, own = space.stride.extents(origin), np.s_[slot, : len(origin)]
                # A sensor may cross the date line, and then be at either end of the longitudes.
                furthest = np.maximum(highs[own] - origin, origin - lows[own])
                wraps = bool(space.globe) & (furthest + reach >= 360)
                lows[own] = np.where(wraps, lows[own], np.maximum(lows[own], origin - reach))
                highs[own] = np.where(wraps, highs[own], np.minimum(highs[own], origin + reach))
        self._lows = lows - _OVERHANG * (highs - lows)
        self._widths = np.where(highs > lows, (1 + 2 * _OVERHANG) * (highs - lows), 1e-9)
        self._pool = task.pool.points
        if len(self._pool) > _MOST_POOLED:
            self._pool = self._pool[task.rng.choice(len(self._pool), _MOST_POOLED, replace=False)]

    def codes_of(self, designs: Floats) -> Floats:
        return np.clip((designs[..., : self.shape[1]] - self._lows) / self._widths, 0, 1)

    def points(self, codes: Floats, slot: int | slice = slice(None)) -> Floats:
        """On the axes or in the table, whatever else rules them out."""
        space = self.task.space
        wanted = (self._lows[slot] + codes * self._widths[slot]).reshape(-1, self.shape[1])
        if space.table is None:
            points = space.with_covariates(space.nearest(wanted))
        else:
            points = space.table[self._rows.query(wanted / self._units)[1]]
        return points.reshape(*codes.shape[:-1], -1)

    def designs(self, codes: Floats) -> tuple[Floats, Mask]:
        space, designs = self.task.space, self.points(codes)
        if not (space.obstructed or space.separation.any()):
            return designs, np.ones(len(designs), bool)
        allowed, fallback, found = np.zeros(len(designs), bool), self.task.fallback, False
        for index, design in enumerate(designs):
            # Large designs are slow to check, and once time is up one is enough.
            if found and self.task.deadline.passed():
                designs[index:] = fallback
                break
            if space.line is None:
                allowed[index] = space.permits(design)
            else:
                # On a line, points that are too close push each other apart.
                designs[index] = spread = space.projected(design, fallback)
                allowed[index] = spread is not fallback
            found |= bool(allowed[index])
        return designs, allowed

    def random(self, count: int) -> Floats:
        task = self.task
        codes = (_OVERHANG + task.rng.random((count, *self.shape))) / (1 + 2 * _OVERHANG)
        # A table's rows may be bunched, and blind draws may break a constraint.
        blind = self.designs(codes)[1] & (task.space.table is None)
        for index in np.flatnonzero(~blind):
            design = task.fallback
            if not task.deadline.passed():
                design = random_design(task.space, self._pool, design, task.rng)
            codes[index] = self.codes_of(design)
        # A design that only just fits may not survive the rounding of its code.
        return allowed_among(self, codes, count)


class NoStart(Exception):
    """A chart has found no allowed design to start from."""


def allowed_among(chart: Chart, codes: Floats, count: int) -> Floats:
    """So many of the codes that are allowed, with repeats if there are fewer."""
    if not len(codes := codes[chart.designs(codes)[1]]):
        raise NoStart
    return codes[np.arange(count) % len(codes)]

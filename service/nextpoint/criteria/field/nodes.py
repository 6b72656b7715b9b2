"""A few points that stand for many: one from each of some compact cells."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.field.field import Field
from nextpoint.model.field.kernels import Stationary
from nextpoint.posterior.field.process import Process, Sites


class Cells:
    """Halves a set of places along its widest side, again and again, as far as is asked."""

    def __init__(self, places: Floats) -> None:
        # [coordinates, places]
        self._places, self._count = np.ascontiguousarray(places.T), len(places)
        # For each depth that was asked for, an order of which each of its cells is a run.
        self._orders = {0: np.arange(len(places))}

    def central(self, count: int) -> tuple[Indices, Floats]:
        """At most `count` places, and the share of all that each stands for."""
        order, starts, sizes = self._cells(count)
        offsets = self._places.take(order, axis=1)
        offsets -= (np.add.reduceat(offsets, starts, axis=1) / sizes).repeat(sizes, axis=1)
        # Without it, the ties of a grid would all break the same way and shift the nodes.
        jitter = 1 + 1e-6 * np.random.default_rng(0).random(self._count)
        return order[_tops(-np.square(offsets).sum(0) * jitter, starts, sizes)], sizes / self._count

    def means(self, values: Floats, count: int) -> Floats:
        """Of [any, places], over each of those cells."""
        order, starts, sizes = self._cells(count)
        return np.add.reduceat(values.take(order, axis=1), starts, axis=1) / sizes

    def outermost(self, count: int) -> Indices:
        offsets = self._places - self._places.mean(axis=1, keepdims=True)
        return self.highest(np.square(offsets).sum(axis=0), count)

    def highest(self, scores: Floats, count: int) -> Indices:
        """The place of most score in each of at most `count` cells."""
        order, starts, sizes = self._cells(count)
        return order[_tops(scores[order], starts, sizes)]

    def _cells(self, count: int) -> tuple[Indices, Indices, Indices]:
        if count >= self._count:
            return self._orders[0], self._orders[0], np.ones(self._count, np.intp)
        depth = int(math.log2(count))
        reached = max(each for each in list(self._orders) if each <= depth)
        order = self._orders[reached]
        for each in range(reached, depth):
            order = self._halved(order, *self._runs(each))
        return self._orders.setdefault(depth, order), *self._runs(depth)

    def _runs(self, depth: int) -> tuple[Indices, Indices]:
        edges = np.arange(2**depth + 1) * self._count // 2**depth
        return edges[:-1], np.diff(edges)

    def _halved(self, order: Indices, starts: Indices, sizes: Indices) -> Indices:
        places = self._places.take(order, axis=1)
        lows = np.minimum.reduceat(places, starts, axis=1)
        widths = np.maximum.reduceat(places, starts, axis=1) - lows
        cells, sides = np.arange(len(starts)), widths.argmax(axis=0)
        along = places.take(sides.repeat(sizes) * self._count + self._orders[0])
        along -= lows[sides, cells].repeat(sizes)
        along /= (2 * widths[sides, cells] + 1e-300).repeat(sizes)
        return order[(cells.repeat(sizes) + along).argsort(kind="stable")]


def _tops(scores: Floats, starts: Indices, sizes: Indices) -> Indices:
    tops = np.flatnonzero(scores == np.maximum.reduceat(scores, starts).repeat(sizes))
    return tops[np.searchsorted(tops, starts)]


class Quadrature(NamedTuple):
    """A node for each cell."""

    # Of the cell's most central point.
    settings: Floats
    shares: Floats
    # The mean and the variance of its coordinates, and the mean of its regressors.
    centres: Floats
    spreads: Floats
    regressors: Floats

    def sites(self, process: Process) -> Sites:
        """A cell's mean stands for it best, unless the field is unlike itself across the cell."""
        kernel, field = process.fit.kernel, process.fit.field
        if not isinstance(kernel, Stationary) or not self.spreads.any():
            return process.at(self.settings)
        small = self.spreads @ kernel.stretches**2 < 1
        places = kernel.places(self.settings)
        places[small] = self.centres[small] * kernel.stretches
        regressors = np.where(small, self.regressors, field.regressors(self.settings))
        return Sites(process, self.settings, places, regressors)


class Expanse:
    """The points where a field matters. What is worked out of them serves every stage."""

    def __init__(self, field: Field, points: Floats) -> None:
        self._field, self.points = field, points
        # By the number of cells, which is a power of two or that of the points.
        self._quadratures: dict[int, Quadrature] = {}

    @cached_property
    def cells(self) -> Cells:
        # Cells must not depend on what is learned, so that a score is the same for every stage.
        field = self._field
        if not isinstance(field.covariance, str) or len(set(field.geometry.length_of_input)) > 1:
            return Cells(self.points[:, : len(field.spans)] / field.spans)
        return Cells(field.geometry.coordinates(self.points))

    def quadrature(self, count: int) -> Quadrature:
        """Of at most `count` nodes."""
        count = len(self.points) if count >= len(self.points) else 2 ** int(math.log2(count))
        if count not in self._quadratures:
            field, cells = self._field, self.cells
            central, shares = cells.central(count)
            coordinates = field.geometry.coordinates(self.points).T
            centres = cells.means(coordinates, count)
            spreads = cells.means(coordinates**2, count) - centres**2
            regressors = cells.means(field.regressors(self.points), count)
            self._quadratures[count] = Quadrature(
                self.points[central], shares, centres.T, spreads.T, regressors
            )
        return self._quadratures[count]

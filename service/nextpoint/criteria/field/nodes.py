"""A few points that stand for many: one from each of some compact cells."""

import math

import numpy as np

from nextpoint.arrays import Floats, Indices


class Cells:
    """Halves a set of places along its widest side, again and again, as far as is asked."""

    def __init__(self, places: Floats) -> None:
        self._places = places
        # Each cell, of any depth so far, is a run of this order.
        self._order, self._depth = np.arange(len(places)), 0
        # Without it, the ties of a grid would all break the same way and shift the nodes.
        self._jitter = np.random.default_rng(0).random(len(places))

    def central(self, count: int) -> tuple[Indices, Floats]:
        """At most `count` places, and the share of all that each stands for."""
        if count >= len(self._places):
            return np.arange(len(self._places)), np.full(len(self._places), 1 / len(self._places))
        starts, sizes = self._runs(self._deepen(count))
        places = self._places[self._order]
        centres = np.add.reduceat(places, starts) / sizes[:, None]
        squares = np.square(places - centres.repeat(sizes, axis=0)).sum(axis=1)
        return self._tops(-squares * (1 + 1e-6 * self._jitter), starts, sizes), sizes / sizes.sum()

    def outermost(self, count: int) -> Indices:
        return self.highest(np.square(self._places - self._places.mean(axis=0)).sum(axis=1), count)

    def highest(self, scores: Floats, count: int) -> Indices:
        """The place of most score in each of at most `count` cells."""
        if count >= len(self._places):
            return np.arange(len(self._places))
        runs = self._runs(self._deepen(count))
        return self._tops(scores[self._order], *runs)

    def _tops(self, scores: Floats, starts: Indices, sizes: Indices) -> Indices:
        tops = np.flatnonzero(scores == np.maximum.reduceat(scores, starts).repeat(sizes))
        return self._order[tops[np.searchsorted(tops, starts)]]

    def _runs(self, depth: int) -> tuple[Indices, Indices]:
        edges = np.arange(2**depth + 1) * len(self._places) // 2**depth
        return edges[:-1], np.diff(edges)

    def _deepen(self, count: int) -> int:
        depth = int(math.log2(count))
        while self._depth < depth:
            starts, sizes = self._runs(self._depth)
            places = self._places.take(self._order, axis=0)
            lows = np.minimum.reduceat(places, starts)
            widths = np.maximum.reduceat(places, starts) - lows
            cells, sides = np.arange(len(starts)), widths.argmax(axis=1)
            along = places[np.arange(len(places)), sides.repeat(sizes)]
            along -= lows[cells, sides].repeat(sizes)
            along /= (2 * widths[cells, sides] + 1e-300).repeat(sizes)
            self._order = self._order[(cells.repeat(sizes) + along).argsort(kind="stable")]
            self._depth += 1
        return depth

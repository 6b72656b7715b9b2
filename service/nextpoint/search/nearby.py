"""Small pools cut from a large space: an even spread, and the surroundings of a design."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.spatial

from nextpoint.arrays import Floats
from nextpoint.search.task import Task
from nextpoint.space.pools import around

# From one scale to the next, a finite pool is this much denser, and a continuous reach shorter.
_DENSER, _SHORTER = 4, 0.35
_CONTINUOUS_SCALES = 6
# The work of valuing every candidate alone is cut to this, by thinning them.
_SCREEN = 2**28

# Given some points of a design, allowed ones close to them.
Near = Callable[[Floats], Floats]


class Nearby:
    def __init__(self, task: Task, places: Callable[[Floats], Floats | None]) -> None:
        self._task, self._places, self._points = task, places, task.pool.points
        # Whether nearness means anything.
        self.metric = places(task.fallback) is not None
        self.count = 5 + 4 * min(len(task.space.axes) - 1, 6) + 4 * bool(task.pool.spacing)
        self._trees: dict[int, tuple[Floats, scipy.spatial.KDTree]] = {}
        self._shortlist: Floats | None = None

    def spread(self, most: int) -> Floats:
        if most >= len(self._points) or not self.metric:
            return self._points
        return self._every(len(self._points) / most)

    def shortlist(self, task: Task, step: int) -> Floats:
        """The candidates that are best alone, by the first guide. A spread would miss the few that
        covariates single out, and for a stage of one point this is most of the search."""
        space, size = task.space, len(task.fallback)
        singled_out = space.table is not None and space.table.shape[1] > len(space.axes)
        if self._shortlist is None and not task.pool.spacing and (singled_out or size == 1):
            points, values = self.spread(int(_SCREEN / task.objective.cost)), []
            for start in range(0, len(points), step):
                part = points[start : start + step]
                worth = task.objective.exchanger(part[:0], part).values(0)
                values.append(np.where(space.costs(part) <= space.funds, worth, -np.inf))
                if task.deadline.passed():
                    break
            self._shortlist = points[np.argsort(-np.concatenate(values))[: max(2 * size, 32)]]
        return self._points[:0] if self._shortlist is None else self._shortlist

    def scales(self, spread: int) -> list[Near]:
        """From just finer than a spread of so many points, down to the finest that matters."""
        thinning = len(self._points) / spread
        if spacing := self._task.pool.spacing:
            first = spacing * thinning ** (1 / len(self._task.space.axes))
            return [self._within(first * _SHORTER**step) for step in range(_CONTINUOUS_SCALES)]
        steps = max(math.ceil(math.log(thinning, _DENSER)), 1)
        return [self._nearest(_DENSER**step) for step in reversed(range(steps))]

    def snapped(self, design: Floats) -> Floats:
        """The nearest point of a finite pool to each."""
        return self._points[self._tree(1)[1].query(self._places(design))[1]]

    def _within(self, share: float) -> Near:
        space, rng = self._task.space, self._task.rng
        return lambda design: around(
            space, design, np.tile(share * space.spans, (len(design), 1)), self.count, rng
        )

    def _nearest(self, stride: int) -> Near:
        def near(design: Floats) -> Floats:
            points, tree = self._tree(stride)
            return points[np.unique(tree.query(self._places(design), min(self.count, tree.n))[1])]

        return near

    def _tree(self, stride: int) -> tuple[Floats, scipy.spatial.KDTree]:
        if stride not in self._trees:
            points = self._points if stride == 1 else self._every(stride)
            self._trees[stride] = (
                points,
                scipy.spatial.KDTree(self._places(points), compact_nodes=False),
            )
        return self._trees[stride]

    def _every(self, stride: float) -> Floats:
        """One point at random from each run of a tree's order, whose runs are compact."""
        order = self._tree(1)[1].indices
        count = int(len(order) / stride)
        return self._points[
            order[((np.arange(count) + self._offsets[:count]) * stride).astype(int)]
        ]

    @cached_property
    def _offsets(self) -> Floats:
        return 0.999 * self._task.rng.random(len(self._points))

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

# Given some points of a design, allowed ones close to them.
Near = Callable[[Floats], Floats]


class Nearby:
    def __init__(self, task: Task, places: Callable[[Floats], Floats | None]) -> None:
        self._task, self._places, self._points = task, places, task.pool.points
        # Whether nearness means anything.
        self.metric = places(task.fallback) is not None
        self.count = 5 + 4 * min(len(task.space.axes) - 1, 6) + 4 * bool(task.pool.spacing)
        self._trees: dict[int, tuple[Floats, scipy.spatial.KDTree]] = {}

    def spread(self, most: int) -> Floats:
        if most >= len(self._points) or not self.metric:
            return self._points
        return self._every(len(self._points) / most)

    def scales(self, spread: int) -> list[Near]:
        """From just finer than a spread of so many points, down to the finest that matters."""
        thinning = len(self._points) / spread
        if spacing := self._task.pool.spacing:
            first = spacing * thinning ** (1 / len(self._task.space.axes))
            return [self._within(first * _SHORTER**step) for step in range(_CONTINUOUS_SCALES)]
        steps = max(math.ceil(math.log(thinning, _DENSER)), 1)
        return [self._nearest(_DENSER**step) for step in reversed(range(steps))]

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

"""Small pools cut from a large space: an even spread, and the surroundings of a design."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.spatial

from nextpoint.arrays import Floats
from nextpoint.cores import on_cores
from nextpoint.criteria.guided import Guided
from nextpoint.search.task import Task
from nextpoint.space.pools import snapped

# From one scale to the next, a finite pool is this much denser, and a continuous reach shorter.
_DENSER, _SHORTER = 4, 0.35
_CONTINUOUS_SCALES = 6
# The work of valuing every candidate alone is cut to these, by thinning them.
_SCREEN, _FULL_SCREEN = 2**23, 2**28
_SHORTLIST = 16
# They are valued in parts of at least so many, and the time is looked at after so many parts.
_PART, _TURN = 512, 8

# Given some points of a design, as many allowed ones close to each, in its order.
Near = Callable[[Floats], Floats]


class Nearby:
    def __init__(self, task: Task, objective: Guided) -> None:
        self._task, self._objective, self._points = task, objective, task.pool.points
        self._places = objective.places
        # Whether nearness means anything.
        self.metric = self._places(task.fallback) is not None
        self.count = 5 + 4 * min(len(task.space.axes) - 1, 6) + 4 * bool(task.pool.spacing)
        # Scattered candidates lie unevenly about a point.
        self.count += 8 * (task.space.table is not None)
        self._trees: dict[int, tuple[Floats, scipy.spatial.KDTree]] = {}
        # Some of the points, in the tree's order, and what each is worth alone by the first guide.
        self._screened: tuple[Floats, Floats] | None = None

    def spread(self, most: int) -> Floats:
        """About so many points: the one that is best alone in each part of the space.

        Any one would do for a field that is alike everywhere, but would miss the gaps between
        readings and the few candidates that covariates single out.
        """
        if most >= len(self._points) or not self.metric:
            return self._points
        points, worth = self._screened = self._screened or self._screen(most)
        if most >= len(points):
            return points
        parts = np.arange(len(points)) * most // len(points)
        starts = np.searchsorted(parts, np.arange(most))
        tied = worth == np.maximum.reduceat(worth, starts)[parts]
        luck = np.where(tied, self._offsets[: len(points)], -1)
        best = np.flatnonzero(luck == np.maximum.reduceat(luck, starts)[parts])
        return points[np.union1d(best, np.argpartition(-worth, _SHORTLIST)[:_SHORTLIST])]

    def sample(self, most: int) -> Floats:
        """So many points from all over, the same ones every time, for a field yet unread."""
        if (step := len(self._points) / most) <= 1:
            return self._points
        shares = np.arange(most) + 0.999 * np.random.default_rng(0).random(most)
        return self._points[(shares * step).astype(int)]

    def _screen(self, step: int) -> tuple[Floats, Floats]:
        task, space = self._task, self._task.space
        singled_out = space.table is not None and space.table.shape[1] > len(space.axes)
        work = _FULL_SCREEN if singled_out or len(task.fallback) == 1 else _SCREEN
        count = max(work / task.objective.cost, step)
        points = self._every(max(len(self._points) / count, 1))
        worth = np.zeros(len(points))
        size = max(step, _PART)
        parts = [slice(start, start + size) for start in range(0, len(points), size)]
        # The first part goes alone, since it may leave work done for the others.
        for turn in range(1 - _TURN, len(parts), _TURN) if len(points) > step else ():
            if task.deadline.passed():
                break
            some = parts[max(turn, 0) : turn + _TURN]
            found = on_cores(lambda part: self._objective.alone(points[part]), some)
            worth[some[0].start : some[-1].stop] = np.concatenate(found)
        return points, np.where(
            space.costs(points) <= space.funds, np.fmax(worth, -np.inf), -np.inf
        )

    def scales(self, spread: int) -> list[Near]:
        """From just finer than a spread of so many points, down to the finest that matters."""
        thinning = len(self._points) / spread
        if spacing := self._task.pool.spacing:
            first = spacing * thinning ** (1 / len(self._task.space.axes))
            return [self._within(first * _SHORTER**step) for step in range(_CONTINUOUS_SCALES)]
        steps = max(math.ceil(math.log(thinning, _DENSER)), 1)
        return [self._nearest(_DENSER**step) for step in reversed(range(steps))]

    @cached_property
    def hints(self) -> Floats:
        """Allowed points close to those that the objective suggests."""
        hints, space = self._objective.hints(), self._task.space
        if not len(hints):
            return hints
        finite = not self._task.pool.spacing
        return self.snapped(hints) if finite else snapped(space, hints[:, : len(space.axes)])

    def snapped(self, design: Floats) -> Floats:
        """The nearest point of a finite pool to each."""
        return self._points[self._tree(1)[1].query(self._places(design))[1]]

    def _within(self, share: float) -> Near:
        space, rng = self._task.space, self._task.rng
        inputs, pairs = len(space.axes), self.count // 2

        def near(design: Floats) -> Floats:
            # A Latin hypercube and its mirror image: one of each pair goes uphill.
            strata = rng.permuted(np.tile(np.arange(pairs), (inputs, 1)), axis=1).T
            steps = (2 * (strata + rng.random(strata.shape)) / pairs - 1) * share * space.spans
            points = design.repeat(2 * pairs, axis=0)
            moved = design[:, None, :inputs] + np.concatenate([steps, -steps])
            moved = space.nearest(moved.reshape(-1, inputs))
            np.copyto(points[:, :inputs], moved, where=space.clear(moved)[:, None])
            return points

        return near

    def _nearest(self, stride: int) -> Near:
        def near(design: Floats) -> Floats:
            points, tree = self._tree(stride)
            return points[tree.query(self._places(design), min(self.count, tree.n))[1].ravel()]

        return near

    def _tree(self, stride: int) -> tuple[Floats, scipy.spatial.KDTree]:
        if stride not in self._trees:
            points = self._points if stride == 1 else self._every(stride)
            self._trees[stride] = (
                points,
                scipy.spatial.KDTree(
                    self._places(points), compact_nodes=False, balanced_tree=False
                ),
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

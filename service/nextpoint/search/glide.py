"""The search for many sites where any design has an allowed one close by.

Points move freely until the end, since a gradient does more for them than exchanges do, for less.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.guided import Guided
from nextpoint.search.climb import FEW, PUZZLE, TRIES, Climb, follows_slopes, times
from nextpoint.search.nearby import Nearby
from nextpoint.search.task import Found, Task, best_of

# With so many values of each input between two points, or scattered candidates for each point, one
# is always near where a point would like to be.
_DENSE_AXIS, _DENSE_TABLE = 4, 128
# So many for each point are enough for a start from which it can slide there.
_SAMPLED = 8
# A design with more points is too often jammed by exchanges, and too seldom bettered by chance.
_MANY = 40
_MOST_TRIES, _PATIENCE = 16, 8


def glides(task: Task, nearby: Nearby) -> bool:
    assert isinstance(task.objective, Guided)
    space = task.space
    covariates = space.table is not None and space.table.shape[1] > len(space.axes)
    hindered = space.obstructed or space.gaps.any() or covariates
    return task.objective.smooth and not hindered and follows_slopes(task, nearby) and _dense(task)


def _dense(task: Task) -> bool:
    space, size, count = task.space, len(task.fallback), len(task.pool.points)
    if space.table is not None:
        return size > FEW and count > max(_DENSE_TABLE * size, PUZZLE)
    least = _DENSE_AXIS * size ** (1 / len(space.axes))
    if any(len(a.starts) > 1 if a.continuous else len(a.starts) < least for a in space.axes):
        return False
    return size > 1 if task.pool.spacing else size > FEW and count > PUZZLE


class Glide(Climb):
    def finish(self) -> list[Floats]:
        settled = self._settled(self._designs[-1], self._valued(self._allowed))
        return [self._allowed, settled.design]

    def _pool_size(self) -> int:
        sampled = self._finite and self._objective.slides
        return max(_SAMPLED * self._size, 256) if sampled else super()._pool_size()

    def _spread(self) -> Floats:
        unread = self._objective.slides and not self._guide.known
        return self._nearby.sample(self._most) if unread else super()._spread()

    def _start(self) -> Found:
        swept = not self._objective.slides and (self._size <= _MANY or self._guide.known)
        self._allowed = self._greedy(self._first_sweeps() if swept else 0).design
        return self._relaxed(self._allowed)

    def _resume(self) -> Found:
        design = self._designs[-1]
        if not self._objective.slides:
            design = self._swept(self._valued(design), self._later_sweeps()).design
        return self._relaxed(design)

    def _persist(self, found: Found, share: float) -> Found:
        # Rounding to a finite space loses more than many tries could add.
        allowance, most = (
            (TRIES / 4, 1 + self._size // 40) if self._finite else (TRIES, _MOST_TRIES)
        )
        variations, failures = self._variations(found), 0
        for _ in range(times(allowance, self._set_up_work + 20 * self._slope_work, 1, most)):
            if failures >= min(self._size // 2, _PATIENCE) or self._task.deadline.passed():
                break
            tried, failures = self._relaxed(next(variations), found.value), failures + 1
            if tried.value > found.value + self._slight:
                variations, failures = self._variations(tried), 0
            found = best_of(found, tried)
        return found

    def _variations(self, found: Found) -> Iterator[Floats]:
        """Mostly, points that would be least missed go where one more would do most good."""
        (guide, pool), size = self._on_pool(), self._size
        if not self._objective.slides and (swept := self._swept(found, 2)).value > found.value:
            yield swept.design
        count = 1 + size // (40 if self._finite else 20)
        exchanger = guide.sharing(pool, 2 * count).exchanger(found.design, pool)
        spare = np.argsort(-guide.without_each(found.design))
        holes: list[int] = []
        for turn in itertools.count():
            for slot in range(size + len(holes), size + count * min(turn + 1, 2)):
                holes.append(int(np.fmax(exchanger.values(slot), -np.inf).argmax()))
                exchanger.put(slot, holes[-1])
            design = found.design.copy()
            design[np.roll(spare, -turn * count)[:count]] = pool[holes[turn % 2 * count :][:count]]
            yield design
            if self._objective.slides or size > _MANY or turn % 3 == 1:
                yield self._jolted(found.design, 0.3)
            else:
                yield self._swept(self._valued(self._scattered(found.design)), 2).design

"""The search for many sites on one guide: exchange, then small moves, then fresh tries.

Work is counted and never timed, so that an answer does not depend on the machine's load. Its unit
is one number that an exchanger goes through, which takes about half a nanosecond.
"""

import math
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Guide
from nextpoint.search.exchange import exchange, greedy
from nextpoint.search.guard import Guard
from nextpoint.search.nearby import Near, Nearby
from nextpoint.search.priced import haggle
from nextpoint.search.relax import relax
from nextpoint.search.task import Found, Task, best_of

# The numbers that one exchanger should hold to stay in the processor's cache, and in any case.
_HELD, _MOST_HELD = 2**18, 2**23
# Allowances of work: for a step that can be cut short, for fresh tries, for a step that another can
# stand in for, and for one that none can.
_STEP, _TRIES, _OPTIONAL, _NEEDED = 2**26, 2**29, 2**29, 2**33
_MOST_SWEEPS, _MOST_TRIES = 8, 200
# The best subset of a set this small is a combinatorial puzzle, with local optima far apart.
_PUZZLE = 512
# So few points, each at its best place of all, gain next to nothing by moving together.
_FEW = 6


class Climb:
    def __init__(self, task: Task, nearby: Nearby, gradients: bool) -> None:
        assert isinstance(task.objective, Guide)
        space, cost, overhead = task.space, task.objective.cost, task.objective.overhead
        self._nearby, self._size = nearby, (size := len(task.fallback))
        most = int(max(_HELD / cost, np.clip(_MOST_HELD / cost, 4 * size, 16 * size), 256))
        pool, self._finite = nearby.spread(task, most), not task.pool.spacing
        self._whole = self._finite and len(pool) == len(task.pool.points)
        self._puzzle = self._whole and (len(pool) <= _PUZZLE or not nearby.metric)
        self._scales = nearby.scales(len(pool)) if nearby.metric else []
        if not self._whole:
            pool = np.vstack([pool, task.fallback, nearby.hints])
        self._task, self._pool = replace(task, pool=task.pool._replace(points=pool)), pool
        # Slots are nudged in groups. Each needs its own exchanger, and goes through all its pool.
        self._group = int(max(_HELD / 2 / cost / nearby.count, size**0.75 / 4, 1))
        self._sweep_work = size * (cost * len(pool) + overhead)
        beside = min(self._group, size) * nearby.count
        self._nudge_work = size * (cost * (beside + 12 * (size + beside) / self._group) + overhead)
        self._slope_work = 30 * size * cost + 8 * overhead
        self._set_up_work = 12 * (cost * (len(pool) + 2 * size) + overhead)
        # A gradient knows nothing of travel, nor of the costs in a table.
        unbound = not len(space.origins) and (space.funds == math.inf or space.table is None)
        needed = not (self._puzzle or (self._whole and size <= _FEW))
        self._gradients = gradients and unbound and needed and nearby.metric

    def start(self) -> Found:
        if self._gradients and self._task.space.funds == math.inf:
            sweeps = _times(_STEP / 8, self._sweep_work, int(self._sweep_work < _OPTIONAL))
        else:
            sweeps = _times(_NEEDED, self._sweep_work, 1)
        return self._finish(greedy(self._task, sweeps), sweeps)

    def resume(self, designs: list[Floats]) -> Found:
        """From the best of what the rougher guides led to."""
        sweeps = _times(4 * _STEP if self._scales else _NEEDED, self._sweep_work, 0)
        return self._improve(best_of(*map(self._valued, designs)), sweeps)

    def _improve(self, found: Found, sweeps: int) -> Found:
        if sweeps:
            found = exchange(self._task, found, self._pool, range(self._size), sweeps)
        return self._finish(found, sweeps)

    def _finish(self, found: Found, sweeps: int) -> Found:
        if self._task.deadline.passed():
            return found
        if sweeps and self._task.space.funds < math.inf:
            found = haggle(self._task, found, self._pool, min(sweeps, 2))
        if self._gradients:
            return self._relaxed(found)
        return found if self._whole and sweeps > 2 else self._descend(found, self._scales)

    def persist(self, found: Found, share: float) -> Found:
        """Shakes the best design and improves it again, for as long as that pays."""
        sweeps, each = 1, self._sweep_work
        if not self._finite:
            most, patience = 16, min(self._size // 2, 8)
            each *= 1 if self._gradients else 24
        elif self._puzzle:
            # The denser the candidates are, the less their local optima differ.
            crowding = max(2 * len(self._pool) / _PUZZLE, 1) if self._scales else 1
            most, patience = int(_MOST_TRIES / crowding**3), min(8 * self._size, 100)
            sweeps, each = _MOST_SWEEPS, 3 * each
        else:
            # Only a large design has room for a fault that no small move mends.
            most = patience = self._size // 40
            each *= 4
        each += self._set_up_work
        each *= 16 if self._task.space.funds < math.inf else 1
        failures = 0
        for turn in range(_times(share * _TRIES * (1 + self._puzzle), each, 0, most)):
            if failures >= patience or self._size == 1 or self._task.deadline.passed():
                break
            tried = self._improve(self._valued(self._shaken(found.design, turn)), sweeps)
            failures = 0 if tried.value > found.value + 1e-5 * abs(found.value) else failures + 1
            found = best_of(found, tried)
        return found

    def _shaken(self, design: Floats, turn: int) -> Floats:
        space, rng, size = self._task.space, self._task.rng, self._size
        if not self._finite and turn % 4 != 3:
            inputs, moved = len(space.axes), design.copy()
            step = 0.1 * space.spans * size ** (-1 / inputs)
            moved[:, :inputs] += step * rng.standard_normal((size, inputs))
            return space.projected(moved, design)
        share = 1.0 if self._puzzle and turn % 4 == 3 else rng.uniform(0.1, 0.5)
        guard, design = Guard(space, design, self._pool), design.copy()
        for slot in rng.permutation(size)[: max(round(share * size), 2)].tolist():
            if len(options := np.flatnonzero(~guard.shut(slot))):
                design[slot] = self._pool[choice := int(options[rng.integers(len(options))])]
                guard.put(slot, choice)
        return design

    def _relaxed(self, found: Found) -> Found:
        space = self._task.space
        steps = _times(4 * _STEP, self._slope_work, 20, 200)
        design = relax(self._task, found.design, steps, 4e-3 if self._finite else 1e-4)
        if not self._finite:
            allowed = space.projected(design, found.design)
            found = best_of(found, self._valued(allowed))
            free = (allowed == design).all() and space.funds == math.inf
            return found if free else self._descend(found, self._scales)
        if self._nudge_work > _OPTIONAL and space.permits(near := self._nearby.snapped(design)):
            return best_of(found, self._valued(near))
        settled = self._nudge(Found(design, -np.inf), self._scales[-1], force=True)
        if settled and settled.value > found.value and space.permits(settled.design):
            return self._descend(settled, self._scales[-1:], least=0)
        return found if self._whole else self._descend(found, self._scales)

    def _descend(self, found: Found, scales: list[Near], least: int = 1) -> Found:
        for near in scales:
            for _ in range(_times(_STEP / 2, self._nudge_work, least, 4)):
                before, found = found.value, self._nudge(found, near) or found
                if found.value <= before:
                    break
        return found

    def _nudge(self, found: Found, near: Near, force: bool = False) -> Found | None:
        """Offers each point the places beside it. None if one was forced and could take none."""
        for first in range(0, self._size, self._group):
            slots = range(first, min(first + self._group, self._size))
            if self._task.deadline.passed():
                return None if force else found
            moved = exchange(self._task, found, near(found.design[slots]), slots, 3, force)
            if force and moved is found:
                return None
            found = moved
        return found

    def _valued(self, design: Floats) -> Found:
        return Found(design, self._task.objective.value(design))


def _times(allowance: float, work: float, least: int, most: int = _MOST_SWEEPS) -> int:
    return int(min(max(allowance // work, least), most))

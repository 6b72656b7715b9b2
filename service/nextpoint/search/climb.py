"""The search for many sites on one guide: exchange, then small moves, then fresh tries.

Work is counted and never timed, so that an answer does not depend on the machine's load. Its unit
is one number that an exchanger goes through, which takes about half a nanosecond.
"""

import math
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.search.exchange import exchange, greedy
from nextpoint.search.guard import Guard
from nextpoint.search.nearby import Near, Nearby
from nextpoint.search.priced import haggle
from nextpoint.search.relax import relax
from nextpoint.search.task import Found, Task, best_of

# The numbers that one exchanger should hold, so that they stay in the processor's cache.
_HELD = 2**18
_POOL_PER_POINT, _LEAST_POOL = 16, 256
# What it costs to look at a slot, however small the pool.
_VISIT = 60_000
# Allowances of work for the steps that can be cut short.
_SWEEPS, _NUDGES, _SCREEN, _TRIES, _HOPELESS = 2**26, 2**26, 2**28, 2**29, 2**36
_MOST_SWEEPS, _MOST_TRIES = 8, 200
# The best subset of a set this small is a combinatorial puzzle, with local optima far apart.
_PUZZLE = 512


class Climb:
    def __init__(self, task: Task, nearby: Nearby, gradients: bool) -> None:
        space, cost = task.space, task.objective.cost
        self._size = size = len(task.fallback)
        most = int(max(_HELD / cost, _POOL_PER_POINT * size, _LEAST_POOL))
        pool, self._finite = nearby.spread(most), not task.pool.spacing
        self._whole = self._finite and len(pool) == len(task.pool.points)
        self._scales = nearby.scales(len(pool)) if nearby.metric else []
        if not self._whole:
            pool = np.vstack([pool, task.fallback, *_screened(task, nearby, most)])
        self._task, self._pool = replace(task, pool=task.pool._replace(points=pool)), pool
        self._sweep_work = size * (cost * len(pool) + _VISIT)
        self._puzzle = self._whole and (len(pool) <= _PUZZLE or not nearby.metric)
        self._group = max(int(_HELD / 2 / cost / nearby.count), size // 8, 1)
        self._nudges = _times(_NUDGES, size * (cost * self._group * nearby.count + _VISIT), 1, 4)
        unbound = space.funds == math.inf and not len(space.origins)
        needed = not (self._puzzle or (self._whole and size == 1))
        self._gradients = gradients and unbound and needed and nearby.metric

    def start(self) -> Found:
        return self.improve(greedy(self._task), _SWEEPS // 8 if self._gradients else _HOPELESS // 8)

    def resume(self, designs: list[Floats]) -> Found:
        """From the best of what the rougher guides led to."""
        return self.improve(best_of(*map(self._valued, designs)), 4 * _SWEEPS, least=0)

    def improve(self, found: Found, work: float, least: int = 1) -> Found:
        sweeps = _times(work, self._sweep_work, least, _MOST_SWEEPS)
        if self._task.deadline.passed():
            return found
        if sweeps and self._task.space.funds < math.inf:
            found = haggle(self._task, found, self._pool, min(sweeps, 2))
        if sweeps:
            found = exchange(self._task, found, self._pool, range(self._size), sweeps)
        if self._gradients:
            return self._relaxed(found)
        return found if self._whole and sweeps > 2 else self._descend(found, self._scales)

    def persist(self, found: Found) -> Found:
        """Shakes the best design and improves it again, for as long as that pays."""
        if self._finite:
            # The finer a grid is, the less its local optima differ.
            most = _MOST_TRIES * min((_PUZZLE / 2 / len(self._task.pool.points)) ** 3, 1)
            most = _MOST_TRIES * self._puzzle if not self._scales else most * self._whole
            patience, each = min(8 * self._size, 100), 3 * self._sweep_work
        else:
            most, patience = 16, min(self._size // 2, 8)
            each = self._sweep_work * (1 if self._gradients else 8)
        each *= 16 if self._task.space.funds < math.inf else 1
        failures, sweeps = 0, _MOST_SWEEPS if self._finite else 1
        for turn in range(_times(_TRIES * (1 + 3 * self._puzzle), each, 0, int(most))):
            if failures >= patience or self._size == 1 or self._task.deadline.passed():
                break
            tried = self.improve(self._valued(self._shaken(found.design, turn)), 0, sweeps)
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
        share = 1.0 if self._finite and turn % 4 == 3 else rng.uniform(0.1, 0.5)
        guard, design = Guard(space, design, self._pool), design.copy()
        for slot in rng.permutation(size)[: max(round(share * size), 2)].tolist():
            if len(options := np.flatnonzero(~guard.shut(slot))):
                design[slot] = self._pool[choice := int(options[rng.integers(len(options))])]
                guard.put(slot, choice)
        return design

    def _relaxed(self, found: Found) -> Found:
        space = self._task.space
        steps = _times(4 * _SWEEPS, 30 * self._size * self._task.objective.cost, 15, 200)
        design = relax(self._task, found.design, steps, 1e-3 if self._finite else 1e-5)
        if not self._finite:
            allowed = space.projected(design, found.design)
            found = best_of(found, self._valued(allowed))
            return found if (allowed == design).all() else self._descend(found, self._scales)
        settled = self._nudge(Found(design, -np.inf), self._scales[-1], force=True)
        if settled and settled.value > found.value and space.permits(settled.design):
            return settled if self._nudges == 1 else self._descend(settled, self._scales[-1:])
        return found if self._whole else self._descend(found, self._scales)

    def _descend(self, found: Found, scales: list[Near]) -> Found:
        for near in scales:
            for _ in range(self._nudges):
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


def _screened(task: Task, nearby: Nearby, step: int) -> list[Floats]:
    """The candidates that are best alone. A spread would miss the few that covariates single out,
    and for a stage of one point this is the whole search."""
    space, size = task.space, len(task.fallback)
    singled_out = space.table is not None and space.table.shape[1] > len(space.axes)
    if task.pool.spacing or not (singled_out or size == 1):
        return []
    points, values = nearby.spread(int(_SCREEN / task.objective.cost)), []
    for start in range(0, len(points), step):
        part = points[start : start + step]
        worth = task.objective.exchanger(part[:0], part).values(0)
        values.append(np.where(space.costs(part) <= space.funds, worth, -np.inf))
        if task.deadline.passed():
            break
    return [points[np.argsort(-np.concatenate(values))[: 2 * size]]]


def _times(allowance: float, work: float, least: int, most: int) -> int:
    return int(min(max(allowance // work, least), most))

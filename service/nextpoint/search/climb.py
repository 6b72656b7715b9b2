"""The search for many sites: on each guide in turn, exchange, then small moves, then fresh tries.

Work is counted and never timed, so that an answer does not depend on the machine's load. Its unit
is one number that an exchanger goes through, which takes about half a nanosecond.
"""

import math
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.guided import Guide, Guided
from nextpoint.search.exchange import exchange, greedy
from nextpoint.search.guard import Guard
from nextpoint.search.nearby import Near, Nearby
from nextpoint.search.priced import haggle
from nextpoint.search.relax import relax
from nextpoint.search.swaps import improve
from nextpoint.search.task import Found, Task, best_of

# The numbers that one exchanger should hold to stay in the processor's cache, and in any case.
_HELD, _MOST_HELD = 2**18, 2**23
# Allowances of work: for a step that can be cut short, for fresh tries, for a step that another can
# stand in for, and for one that none can.
_STEP, TRIES, _OPTIONAL, _NEEDED = 2**26, 2**29, 2**29, 2**33
_MOST_SWEEPS, _MOST_TRIES = 8, 200
# The best subset of a set this small is a combinatorial puzzle, with local optima far apart.
PUZZLE = 512
# So few points, each at its best place of all, gain next to nothing by moving together.
FEW = 6
# Values are as good as equal within this share of what the first free moves added.
_SLIGHT = 2e-3


class Climb:
    def __init__(self, task: Task, nearby: Nearby, gradients: bool) -> None:
        assert isinstance(task.objective, Guided)
        self._task, self._objective, self._nearby = task, task.objective, nearby
        self._size, self._finite = len(task.fallback), not task.pool.spacing
        self._may_slope = gradients and follows_slopes(task, nearby)
        # Where each guide so far led.
        self._designs: list[Floats] = []
        # What the first free moves added, if the guides are smooth and so alike.
        self._gained = 0.0

    def follow(self, guide: Guide, persistent: bool) -> Floats:
        """Goes on from where the rougher guides led, if there were any."""
        self._take_up(guide)
        found = self._resume() if self._designs else self._start()
        if persistent and not self._only_refines:
            found = self._persist(found, 0.25 if self._designs else 1)
        self._designs.append(found.design)
        return found.design

    def finish(self) -> list[Floats]:
        """Designs on the axes or in the table, with the best last."""
        return self._designs

    def _take_up(self, guide: Guide) -> None:
        nearby, size, count = self._nearby, self._size, len(self._task.pool.points)
        self._task, self._guide = replace(self._task, objective=guide), guide
        self._shared: tuple[Guide, Floats] | None = None
        # The values that free moves have led to.
        self._optima: list[float] = []
        self._most = min(self._pool_size(), count) if nearby.metric else count
        self._whole = self._finite and self._most == count
        self._puzzle = self._whole and (count <= PUZZLE or not nearby.metric)
        self._scales = nearby.scales(self._most) if nearby.metric else []
        # Among many readings they do not feel each other, and a short descent finds their places.
        penned = self._finite and guide.known > 16 * size and len(self._scales) <= 2
        needless = self._puzzle or (size <= FEW and (self._whole or penned))
        self._gradients = self._may_slope and not needless
        cost, overhead = guide.cost, guide.overhead
        # Slots are nudged in groups. Each needs its own exchanger, and goes through all its pool.
        self._group = int(max(_HELD / cost / nearby.count, size**0.75 / 2, 1))
        self._sweep_work = size * (cost * self._most + overhead)
        beside = min(self._group, size) * nearby.count
        self._nudge_work = size * (cost * (beside + 12 * (size + beside) / self._group) + overhead)
        self._slope_work = 24 * size * cost + size**3 / 8 + 4 * overhead
        self._set_up_work = 12 * (cost * (self._most + 2 * size) + overhead)

    def _pool_size(self) -> int:
        cost, size = self._guide.cost, self._size
        return int(max(_HELD / cost, min(max(_MOST_HELD / cost, 4 * size), 16 * size), 256))

    def _spread(self) -> Floats:
        return self._nearby.spread(self._most)

    def _on_pool(self) -> tuple[Guide, Floats]:
        """Points from all over the space, and the guide with its work on them done once."""
        if self._shared is None:
            pool = self._spread()
            if not self._whole:
                pool = np.vstack([pool, self._task.fallback, self._nearby.hints])
            self._shared = self._guide.sharing(pool), pool
        return self._shared

    def _start(self) -> Found:
        sweeps = self._first_sweeps()
        return self._polished(self._greedy(sweeps), sweeps)

    def _resume(self) -> Found:
        sweeps = self._later_sweeps()
        best = best_of(*map(self._valued, self._designs))
        return self._polished(self._swept(best, sweeps), sweeps)

    def _first_sweeps(self) -> int:
        if self._gradients and self._task.space.funds == math.inf:
            return times(_STEP / 8, self._sweep_work, int(self._sweep_work < _OPTIONAL))
        return times(_NEEDED, self._sweep_work, 1)

    def _later_sweeps(self) -> int:
        most = 1 if self._gradients and not self._objective.smooth else _MOST_SWEEPS
        return times(4 * _STEP if self._scales else _NEEDED, self._sweep_work, 0, most)

    def _persist(self, found: Found, share: float) -> Found:
        """Shakes the best design and improves it again, for as long as that pays."""
        sweeps, each = 1, self._sweep_work
        if not self._finite:
            most, patience = 16, min(self._size // 2, 8)
            each *= 1 if self._gradients else 24
        elif self._puzzle:
            # The denser the candidates are, the less their local optima differ.
            crowding = max(2 * self._most / PUZZLE, 1) if self._scales else 1
            most, patience = int(_MOST_TRIES / crowding**3), min(8 * self._size, 100)
            sweeps, each = _MOST_SWEEPS, 3 * each
        else:
            # Only a large design has room for a fault that no small move mends.
            most = patience = self._size // 40
            each *= 4
        each += self._set_up_work
        each *= 16 if self._task.space.funds < math.inf else 1
        failures = 0
        for turn in range(times(share * TRIES * (1 + self._puzzle), each, 0, most)):
            if failures >= patience or self._size == 1 or self._task.deadline.passed():
                break
            tried = self._swept(self._valued(self._shaken(found.design, turn)), sweeps)
            tried = self._polished(tried, sweeps, found.value)
            failures = 0 if tried.value > found.value + 1e-5 * abs(found.value) else failures + 1
            found = best_of(found, tried)
        return found

    def _greedy(self, sweeps: int) -> Found:
        guide, pool = self._on_pool()
        task = replace(self._task, objective=guide, pool=self._task.pool._replace(points=pool))
        return greedy(task, sweeps)

    def _swept(self, found: Found, sweeps: int) -> Found:
        if not sweeps:
            return found
        guide, pool = self._on_pool()
        return improve(self._task, guide, found, pool, sweeps)

    def _polished(self, found: Found, sweeps: int, rival: float = -math.inf) -> Found:
        if self._task.deadline.passed():
            return found
        if sweeps and self._task.space.funds < math.inf:
            found = haggle(self._task, self._guide, found, self._on_pool()[1], min(sweeps, 2))
        if not self._gradients:
            return found if self._whole and sweeps > 2 else self._descend(found, self._scales)
        # Otherwise the free moves follow another function than the value.
        rival = rival if self._objective.smooth and self._task.space.funds == math.inf else -np.inf
        free = self._relaxed(found.design, rival)
        seen = any(abs(free.value - each) < self._slight / 2 for each in self._optima)
        self._optima.append(free.value)
        return found if seen or free.value < rival else self._settled(free.design, found)

    @property
    def _only_refines(self) -> bool:
        """Whether the guide is so like the last that free moves can find the difference."""
        return bool(self._designs) and self._gradients and self._objective.smooth

    @property
    def _slight(self) -> float:
        return _SLIGHT * self._gained

    def _shaken(self, design: Floats, turn: int) -> Floats:
        if not self._finite and turn % 4 != 3:
            return self._task.space.projected(self._jolted(design, 0.1), design)
        return self._scattered(design, wholly=self._puzzle and turn % 4 == 3)

    def _scattered(self, design: Floats, wholly: bool = False) -> Floats:
        """Some of the points go to places of the pool at random."""
        rng, size, pool = self._task.rng, self._size, self._on_pool()[1]
        share = 1.0 if wholly else rng.uniform(0.1, 0.5)
        guard, design = Guard(self._task.space, design, pool), design.copy()
        for slot in rng.permutation(size)[: max(round(share * size), 2)].tolist():
            if len(options := (~guard.shut(slot)).nonzero()[0]):
                design[slot] = pool[choice := int(options[rng.integers(len(options))])]
                guard.put(slot, choice)
        return design

    def _jolted(self, design: Floats, share: float) -> Floats:
        """Each point moves by about that share of the usual distance between them."""
        space, moved = self._task.space, design.copy()
        inputs, step = len(space.axes), share * space.spans * self._size ** (-1 / len(space.axes))
        moved[:, :inputs] += step * self._task.rng.standard_normal((self._size, inputs))
        return moved

    def _relaxed(self, design: Floats, rival: float = -math.inf) -> Found:
        steps = times(4 * _STEP, self._slope_work, 20, 200)
        tolerance = _SLIGHT if self._finite or self._only_refines else 1e-4
        free, gained = relax(self._task, self._guide, design, steps, tolerance, self._gained, rival)
        self._gained = self._gained or gained * self._objective.smooth
        return free

    def _settled(self, free: Floats, allowed: Found) -> Found:
        """An allowed design near one that moved freely, or else an improvement of another."""
        space = self._task.space
        if not self._finite:
            projected = space.projected(free, allowed.design)
            found = best_of(allowed, self._valued(projected))
            untouched = (projected == free).all() and space.funds == math.inf
            return found if untouched else self._descend(found, self._scales)
        if not space.permits(near := self._nearby.snapped(free)):
            settled = self._forced(free)
        elif self._nudge_work > _OPTIONAL:
            return best_of(allowed, self._valued(near))
        else:
            settled = self._valued(near)
        if (
            settled
            and (settled := self._descend(settled, self._scales[-1:])).value >= allowed.value
        ):
            return settled
        return allowed if self._whole else self._descend(allowed, self._scales)

    def _forced(self, design: Floats) -> Found | None:
        """Each point takes the best allowed place beside it. None if one could take none."""
        found = Found(design, -np.inf)
        for slots in self._groups():
            pool, turns = self._scales[-1](found.design[slots]), range(slots.start, slots.stop)
            if (moved := exchange(self._task, found, pool, turns, 1, force=True)) is found:
                return None
            found = moved
        return found if self._task.space.permits(found.design) else None

    def _descend(self, found: Found, scales: list[Near]) -> Found:
        """Offers each point the places beside it, at each scale until that stops helping."""
        for near in scales:
            for _ in range(times(_STEP / 2, self._nudge_work, 1, 4)):
                before = found.value
                for slots in self._groups():
                    if self._task.deadline.passed():
                        return found
                    pool = near(found.design[slots])
                    found = improve(self._task, self._guide, found, pool, 3, slots)
                if found.value <= before + self._slight / 2:
                    break
        return found

    def _groups(self) -> list[slice]:
        count = -(-self._size // self._group)
        return [slice(i * self._size // count, (i + 1) * self._size // count) for i in range(count)]

    def _valued(self, design: Floats) -> Found:
        return Found(design, self._guide.value(design))


def follows_slopes(task: Task, nearby: Nearby) -> bool:
    """A gradient knows nothing of travel, nor of the costs in a table."""
    space = task.space
    unpriced = space.funds == math.inf or space.table is None
    return nearby.metric and unpriced and not len(space.origins)


def times(allowance: float, work: float, least: int, most: int = _MOST_SWEEPS) -> int:
    return int(min(max(allowance // work, least), most))

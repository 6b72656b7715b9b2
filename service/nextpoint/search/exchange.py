"""Point exchange: each point in turn moves to the best place in a pool."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Exchanger, Screened
from nextpoint.search.guard import Guard
from nextpoint.search.task import Found, Search, Task, best_of
from nextpoint.space.neighbours import around, neighbourhoods
from nextpoint.space.pools import Pool, random_design

_MOST_SWEEPS = 8
_IMPROVEMENT = 1e-7
# For each input, the points of a large pool that the first moves choose from.
_COARSE = 112
# The slack of an exchange that finer moves will follow.
ROUGHLY = 1e-4
# The points that share one look at their neighbourhoods.
_GROUP = 8


class _Table(NamedTuple):
    """What is known of the exchanges that a pool offers to the current design."""

    pool: Floats
    exchanger: Exchanger
    guard: Guard


def run(task: Task) -> Found:
    return zoom(task, explore(task))


def explore(task: Task) -> Found:
    """Finds the basin: a greedy start, and random ones where they are cheap."""
    space, pool = task.space, task.pool.points
    points, cost = len(task.fallback), task.objective.cost
    if points == 1 and not space.obstructed:
        return _best_alone(task, pool)
    finite = space.table is not None or not any(axis.continuous for axis in space.axes)
    few = max(_COARSE * min(len(space.axes), 4), 4 * points)
    if finite and points > 1 and len(pool) > 4 * few:
        # Most of the moves are made on a part of the pool, and only the last on all of it.
        some = pool[np.sort(task.rng.choice(len(pool), few, replace=False))]
        coarse = replace(task, pool=Pool(some, few ** (-1 / len(space.axes))), slack=ROUGHLY)
        return sweep(task, run(coarse), pool)
    best = greedy(task, _MOST_SWEEPS)
    restarts = (
        0 if points == 1 else 8 if cost < 32 and points <= 30 else 2 * (points <= 4 and cost < 500)
    )
    for _ in range(restarts):
        if task.deadline.passed():
            break
        start = random_design(space, pool, task.fallback, task.rng)
        best = best_of(best, sweep(task, Found(start, task.objective.value(start)), pool))
    return best


def _best_alone(task: Task, pool: Floats) -> Found:
    """For a design of one point, which no other can be in the way of."""
    values = task.objective.exchanger(pool[:0], pool).values(0)
    choice = _best(values)
    return Found(pool[choice, None].copy(), float(values[choice]))


def sweep(task: Task, found: Found, pool: Floats) -> Found:
    """Exchanges until no point can do better, given the others."""
    if len(found.design) == 1 and pool is task.pool.points:
        return found
    if len(found.design) == 1 and len(pool) and not task.space.obstructed:
        best = _best_alone(task, pool)
        return best if best.value > _to_beat(found.value) else found
    return exchange(task, found, pool, range(len(found.design)), _MOST_SWEEPS)


def exchange(
    task: Task, found: Found, pool: Floats, slots: Sequence[int], sweeps: int, force: bool = False
) -> Found:
    """Goes round some slots. With `force` each moves into the pool even at a loss, or none does."""
    if not len(pool):
        return found
    design = found.design.copy()
    exchanger, guard = task.objective.exchanger(design, pool), Guard(task.space, design, pool)
    return _go_round(task, found, _Table(pool, exchanger, guard), slots, sweeps, force)


def _go_round(
    task: Task, found: Found, table: _Table, slots: Sequence[int], sweeps: int, force: bool
) -> Found:
    design, value, (pool, exchanger, guard) = found.design.copy(), found.value, table
    if hasattr(exchanger, "rates") and len(slots) == len(design) > 1 and not force:
        return _by_promise(task, found, table, sweeps * len(slots))
    unchanged, forced, settled = 0, len(slots) * force, set[bytes]()
    # One of them speaks for all, unless each slot has constraints of its own.
    replicates = not (force or len(task.space.origins))
    for turn in range(sweeps * len(slots)):
        if unchanged == len(slots) or task.deadline.passed():
            return found if turn < forced else Found(design, value)
        slot, unchanged = slots[turn % len(slots)], unchanged + 1
        if replicates and design[slot].tobytes() in settled:
            continue
        values = np.where(guard.shut(slot), -np.inf, exchanger.values(slot))
        choice = _best(values)
        if turn < forced and values[choice] == -np.inf:
            return found
        if turn < forced or values[choice] > _to_beat(value):
            design[slot], value, unchanged = pool[choice], float(values[choice]), 1
            guard.put(slot, choice)
            exchanger.put(slot, choice)
            settled.clear()
        settled.add(design[slot].tobytes())
    return Found(design, value)


def _by_promise(task: Task, found: Found, table: _Table, turns: int) -> Found:
    """Takes first the slot that could gain most, and values no exchange that cannot gain."""
    design, value, (pool, exchanger, guard) = found.design.copy(), found.value, table
    screened, hopes = cast(Screened, exchanger), None
    for _ in range(turns):
        if hopes is None:
            own, offered = screened.rates()
            hopes = guard.best_open(offered) - own
            least = max(_to_beat(value) - value, task.slack * float(own.sum()))
        slot = _best(hopes)
        if not hopes[slot] > least or task.deadline.passed():
            break
        (choices,) = ((offered > own[slot] + least) & ~guard.shut(slot)).nonzero()
        if len(choices) and (best := screened.best_among(slot, choices, value + least)):
            (choice, value), hopes = best, None
            design[slot] = pool[choice]
            guard.put(slot, choice)
            exchanger.put(slot, choice)
        else:
            # Its replicates would fare no better.
            hopes[(design == design[slot]).all(axis=1)] = 0
    return Found(design, value)


def _to_beat(value: float) -> float:
    return value + _IMPROVEMENT * min(1.0, abs(value))


def zoom(task: Task, found: Found) -> Found:
    """Exchanges within ever smaller neighbourhoods, where the pool was not the whole space."""
    if not task.pool.spacing:
        return found
    inputs = len(task.space.axes)
    size = max(8, 32 // len(found.design)) * min(inputs, 4)
    shrink = min(0.6, 2 / size ** (1 / inputs))
    share, idle = 1.0, 0
    # A closer look is not worth its cost once two in a row have changed nothing that matters.
    while share * task.pool.spacing > 1e-6 and idle < 2 and not task.deadline.passed():
        before, found = found.value, _look_closer(task, found, share, size)
        if found.value - before < getattr(task.objective, "resolution", -np.inf):
            break
        if task.space.table is not None and found.value == before:
            break
        close = share * task.pool.spacing < 0.01
        idle = idle + 1 if close and found.value - before < 1e-4 * min(1.0, abs(before)) else 0
        share *= shrink
    return found


def _look_closer(task: Task, found: Found, share: float, size: int) -> Found:
    def near(points: Floats) -> Floats:
        reach = share * neighbourhoods(task.space, task.pool, points)
        return around(task.space, points, reach, size, task.rng)

    if len(found.design) == 1:
        return sweep(task, found, near(found.design))
    points, owners = np.unique(found.design, axis=0, return_inverse=True)
    # Screening makes light of the places that are far from a point.
    group = len(points) if hasattr(task.objective, "expansion") else _GROUP
    for some in np.array_split(np.arange(len(points)), -(-len(points) // group)):
        slots = ((owners >= some[0]) & (owners <= some[-1])).nonzero()[0].tolist()
        found = exchange(task, found, near(points[some]), slots, _MOST_SWEEPS)
    return found


def greedy(task: Task, sweeps: int = 0) -> Found:
    """Adds the best point each time, and then exchanges for up to so many sweeps."""
    pool, size = task.pool.points, len(task.fallback)
    exchanger = task.objective.exchanger(task.fallback[:0], pool)
    guard, chosen = Guard(task.space, task.fallback, pool, placed=False), []
    for slot in range(size):
        blocked = guard.shut(slot)
        if blocked.all() or (slot and task.deadline.passed()):
            design = random_design(task.space, pool, task.fallback, task.rng)
            found = Found(design, task.objective.value(design))
            return exchange(task, found, pool, range(size), sweeps) if sweeps else found
        values = np.where(blocked, -np.inf, exchanger.values(slot))
        choice = _best(values)
        chosen.append(choice := int(blocked.argmin()) if blocked[choice] else choice)
        if slot < size - 1 or (sweeps and slot):
            guard.put(slot, choice)
            exchanger.put(slot, choice)
    found, table = Found(pool[chosen], float(values[choice])), _Table(pool, exchanger, guard)
    return _go_round(task, found, table, range(size), sweeps * (size > 1), force=False)


def _best(values: Floats) -> int:
    best = values.argmax()
    return int(np.fmax(values, -np.inf).argmax() if math.isnan(values[best]) else best)


EXCHANGE = Search(run, needs_coordinates=False)

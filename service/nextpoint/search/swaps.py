"""Point exchange for a design that is nearly settled: one look at all its slots finds the few
that could do better, and only those take a turn."""

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.guided import Prospecting
from nextpoint.search.guard import Guard
from nextpoint.search.task import Found, Task

_IMPROVEMENT = 1e-7


def improve(
    task: Task,
    objective: Prospecting,
    found: Found,
    pool: Floats,
    rounds: int,
    own: slice | None = None,
) -> Found:
    """If `own` slots are given, the pool is in equal parts, and each looks first at its own."""
    design, value, guard = found.design.copy(), found.value, None
    slots, exchanger = own or slice(0, len(design)), objective.exchanger(design, pool)
    # The slots that have had a turn since the last move.
    content: set[int] = set()
    for _ in range(rounds):
        prospects = exchanger.prospects(slots, whole=own is None)
        hopeful, moved = prospects > _bar(value), False
        tops = np.fmax.reduce(prospects, axis=1)
        for index in (-tops).argsort(kind="stable")[: np.count_nonzero(tops > _bar(value))]:
            if (slot := slots.start + int(index)) in content:
                continue
            if task.deadline.passed():
                return Found(design, value)
            guard = guard or Guard(task.space, design, pool)
            shut = guard.shut(slot)
            if not (hopeful[index] > (shut.reshape(len(tops), -1)[index] if own else shut)).any():
                continue
            values = np.fmax(exchanger.values(slot), -np.inf)
            values[shut] = -np.inf
            if values[choice := int(values.argmax())] > _bar(value):
                design[slot], value, moved, content = pool[choice], values[choice], True, set()
                guard.put(slot, choice)
                exchanger.put(slot, choice)
            content.add(slot)
        if not moved:
            break
    return Found(design, float(value))


def _bar(value: float) -> float:
    return value + _IMPROVEMENT * min(1.0, abs(value))

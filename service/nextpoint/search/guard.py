"""Which points of a pool may take each slot of a design, given its other points."""

import math

import numpy as np

from nextpoint.arrays import Floats, Mask
from nextpoint.space.space import Space


class Guard:
    def __init__(self, space: Space, design: Floats, pool: Floats, placed: bool = True) -> None:
        """Where the design's points are not `placed`, they only hold their share of the funds."""
        self._space, self._pool = space, pool
        shape = len(design), len(pool)
        self._blocks = space.conflicts(design, pool) if placed else np.zeros(shape, bool)
        self._counts = self._blocks.sum(axis=0, dtype=np.int16)
        self._reaches = space.reaches(pool) if len(space.origins) else None
        self._costs = space.costs(pool) if space.funds < math.inf else None
        self._spent = space.costs(design)

    def shut(self, slot: int) -> Mask:
        shut = self._counts > self._blocks[slot]
        if self._reaches is not None:
            shut |= ~self._reaches[slot]
        if self._costs is not None:
            shut |= self._costs > self._space.funds - np.delete(self._spent, slot).sum()
        return shut

    def put(self, slot: int, choice: int) -> None:
        self._counts -= self._blocks[slot]
        self._blocks[slot] = self._space.conflicts(self._pool[choice, None], self._pool)[0]
        self._counts += self._blocks[slot]
        if self._costs is not None:
            self._spent[slot] = self._costs[choice]

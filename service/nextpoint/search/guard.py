"""Which points of a pool may take each slot of a design, given its other points."""

import math
from collections.abc import Callable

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
        self._close: Callable[[int], Mask] | None = None

    def shut(self, slot: int) -> Mask:
        shut = self._counts > self._blocks[slot]
        if self._reaches is not None:
            shut |= ~self._reaches[slot]
        if self._costs is not None:
            shut |= self._costs > self._space.funds - np.delete(self._spent, slot).sum()
        return shut

    def best_open(self, rates: Floats) -> Floats:
        """[slots]: no less than the best of the pool's `rates` that each slot may take."""
        best = np.full(len(self._blocks), np.fmax.reduce(rates[self._counts == 0], initial=-np.inf))
        # A point that one other is in the way of is open to that one alone.
        if len(claimed := (self._counts == 1).nonzero()[0]):
            np.fmax.at(best, self._blocks[:, claimed].argmax(axis=0), rates[claimed])
        return best

    def put(self, slot: int, choice: int) -> None:
        if self._space.spacing.counts:
            self._counts -= self._blocks[slot]
            self._close = self._close or self._space.spacing.among(self._pool)
            self._blocks[slot] = self._close(choice)
            self._counts += self._blocks[slot]
        if self._costs is not None:
            self._spent[slot] = self._costs[choice]

"""What every search is given."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Objective
from nextpoint.space.pools import Pool
from nextpoint.space.space import Space
from nextpoint_client.v1.searches_pb2 import SearchSettings


# Told the fraction of a search that is done, at every step. It cancels the search by raising.
WATCHER: ContextVar[Callable[[float], None] | None] = ContextVar("watcher", default=None)


class Deadline:
    """Searches ask between steps, and return their best allowed design once it has passed."""

    def __init__(self, seconds: float) -> None:
        self._start, self._seconds = time.monotonic(), seconds
        self._watcher, self._done = WATCHER.get(), 0.0
        self.reached = False

    def passed(self, done: float = 0.0) -> bool:
        """`done` is the fraction of its work that the search has behind it, if it knows."""
        spent = time.monotonic() - self._start
        self.reached = spent > self._seconds
        if self._watcher:
            self._done = (
                1.0 if spent >= self._seconds else max(self._done, done, spent / self._seconds)
            )
            self._watcher(self._done)
        return self.reached


@dataclass(frozen=True)
class Task:
    objective: Objective
    space: Space
    pool: Pool
    # An allowed design of the size wanted, for when nothing else fits.
    fallback: Floats
    deadline: Deadline
    rng: np.random.Generator
    # Times after which the objective may jump. On a continuous clock each ends an interval.
    jumps: tuple[float, ...] = ()
    settings: SearchSettings = field(default_factory=SearchSettings)


class Found(NamedTuple):
    design: Floats
    value: float
    # From branch and bound: whether no design is better, and by how much one could be.
    proved: bool | None = None
    gap: float | None = None


class Search(NamedTuple):
    run: Callable[[Task], Found]
    # Whether it moves points continuously, which a table of candidates does not allow.
    needs_coordinates: bool
    # The keys of `design.search_settings` that it reads.
    uses: tuple[str, ...] = ()


def best_of(*found: Found) -> Found:
    return max(found, key=lambda each: each.value)

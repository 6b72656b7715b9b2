"""What every search is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.checkpoints import checkpoint
from nextpoint.criteria.objective import Objective
from nextpoint.space.pools import Pool
from nextpoint.space.space import Space
from nextpoint.stopwatch import working_time
from nextpoint_client.v1.searches_pb2 import SearchSettings


class Deadline:
    """Searches ask between steps, and return their best allowed design once it has passed."""

    def __init__(self, seconds: float) -> None:
        self._start, self._seconds = working_time(), seconds
        # Whether anything was cut short.
        self.reached = False

    def passed(self, done: float | None = None) -> bool:
        """`done` is the fraction of its work that the search has behind it, if it knows."""
        checkpoint("Searching", done)
        return self._gone(1.0)

    def part(self, share: float) -> Callable[[], bool]:
        """Whether that share of the time has gone, for work that must leave some to the search."""
        return lambda: self._gone(share)

    def _gone(self, share: float) -> bool:
        gone = working_time() - self._start > share * self._seconds
        self.reached |= gone
        return gone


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
    # As a share of all the readings: a gain that exchange may leave to the polish that follows.
    slack: float = 0.0


class Found(NamedTuple):
    design: Floats
    value: float
    # From branch and bound: whether no design is better, and by how much one could be.
    proved: bool | None = None
    gap: float | None = None
    # What the experimenter should know about how it was found.
    notes: tuple[str, ...] = ()


class Search(NamedTuple):
    run: Callable[[Task], Found]
    # Whether it moves points continuously, which a table of candidates does not allow.
    needs_coordinates: bool
    # The keys of `design.search_settings` that it reads.
    uses: tuple[str, ...] = ()


def best_of(*found: Found) -> Found:
    return max(found, key=lambda each: each.value)

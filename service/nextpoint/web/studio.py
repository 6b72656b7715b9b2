"""Makes plots, tables and reports beside the loop. It takes none of the loop's locks, shares its
work among all who look, and gives pages that follow an experiment a small part of the CPU."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from nextpoint.experiments.draft import Draft
from nextpoint.experiments.keeper import Keeper
from nextpoint.history.state import History
from nextpoint.report.sources import Sources

if TYPE_CHECKING:
    from nextpoint.experiments.trail import Trail

# Of one core over time, and the seconds that may be saved up. A person at work never runs out.
SHARE, BURST_SECONDS = 0.1, 10.0
_SHORTEST_WAIT, _LONGEST_WAIT = 0.2, 10.0
# What one paced call may spend on past stages.
_PIECE_SECONDS = 0.5
_EXPERIMENTS_KEPT, _WORKS_KEPT = 8, 32

Value = TypeVar("Value")


class Order(NamedTuple):
    """What a piece of work is given."""

    sources: Sources
    trail: "Trail"
    # The hash of the latest change.
    head: str
    # The CPU time that it may take over past stages.
    seconds: float


class Work(NamedTuple, Generic[Value]):
    value: Value
    revision: int
    # Set if it is older or unfinished.
    retry_seconds: float | None


class Allowance:
    """A bucket of CPU seconds that refills at `SHARE`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._seconds, self._time = BURST_SECONDS, clock()

    def spend(self, seconds: float) -> None:
        with self._lock:
            now = self._clock()
            refilled = min(self._seconds + SHARE * (now - self._time), BURST_SECONDS)
            self._seconds, self._time = refilled - seconds, now

    def wait(self) -> float:
        """Until it is out of debt."""
        self.spend(0)
        return max(-self._seconds / SHARE, 0.0)


@dataclass
class _Easel:
    """All that is kept of one experiment."""

    # The revision of its latest purge.
    purged: int
    trail: "Trail"
    works: OrderedDict[Hashable, Work[Any]] = field(default_factory=OrderedDict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Studio:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self.allowance = Allowance()
        self._easels: OrderedDict[str, _Easel] = OrderedDict()
        self._lock = threading.Lock()
        keeper.shelf.on_forget.append(self._forget)

    def glance(self, experiment_id: str) -> Sources:
        """For what needs no posterior, and so waits for nothing."""
        stored, state = self._keeper.current(experiment_id)
        draft, links = Draft(state.history, state.belief), self._links(stored.id)
        return Sources(stored.id, state.revision, draft, links, cache(draft.posterior))

    def make(
        self,
        experiment_id: str,
        key: Hashable | None,
        compute: Callable[[Order], tuple[Value, bool]],
        is_paced: bool = False,
    ) -> Work[Value]:
        """`compute` says whether its value is finished. Work with no `key` is not kept."""
        easel = self._easel(experiment_id)
        with easel.lock:
            stored, state = self._keeper.current(experiment_id)
            if kept := easel.works.get(key) if easel.purged == stored.purged else None:
                if kept.revision == state.revision and kept.retry_seconds is None:
                    return kept
                if is_paced and self.allowance.wait():
                    return kept._replace(retry_seconds=self._retry_seconds())
            with self._metered():
                order = self._order(experiment_id, easel, _PIECE_SECONDS if is_paced else math.inf)
                value, is_whole = self._keeper.read(experiment_id, lambda _: compute(order))
            work = Work(value, order.sources.revision, None if is_whole else self._retry_seconds())
            if key is not None:
                _keep(easel.works, key, work, _WORKS_KEPT)
            return work

    def _order(self, experiment_id: str, easel: _Easel, seconds: float) -> Order:
        # The keeper brings its own posterior up to date, so that the loop need not do so again.
        self._keeper.read(experiment_id, _refit)
        stored, state = self._keeper.current(experiment_id)
        links = self._links(stored.id)
        if easel.purged != stored.purged:
            easel.works.clear()
            easel.purged, easel.trail = stored.purged, self._trail(stored.id, state.history)
        draft = Draft(state.history, state.belief)
        sources = Sources(stored.id, state.revision, draft, links, cache(draft.posterior))
        return Order(sources, easel.trail, state.head, seconds)

    def _easel(self, experiment_id: str) -> _Easel:
        stored, state = self._keeper.current(experiment_id)
        with self._lock:
            easel = self._easels.get(stored.id)
            easel = easel or _Easel(stored.purged, self._trail(stored.id, state.history))
            _keep(self._easels, stored.id, easel, _EXPERIMENTS_KEPT)
            return easel

    def _trail(self, experiment_id: str, history: History) -> "Trail":
        from nextpoint.experiments.trail import Trail

        return Trail(history.problem, self._links(experiment_id))

    def _links(self, experiment_id: str) -> Callable[[int, int], Any]:
        return partial(self._keeper.store.links, experiment_id)

    def _forget(self, experiment_id: str) -> None:
        with self._lock:
            self._easels.pop(experiment_id, None)

    def _retry_seconds(self) -> float:
        return min(max(self.allowance.wait(), _SHORTEST_WAIT), _LONGEST_WAIT)

    @contextmanager
    def _metered(self) -> Iterator[None]:
        started = time.thread_time()
        try:
            yield
        finally:
            self.allowance.spend(time.thread_time() - started)


def _refit(draft: Draft) -> None:
    draft.situation()


def _keep(kept: OrderedDict[Any, Value], key: Hashable, value: Value, most: int) -> None:
    kept[key] = value
    kept.move_to_end(key)
    if len(kept) > most:
        kept.popitem(last=False)

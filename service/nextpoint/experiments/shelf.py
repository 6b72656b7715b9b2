"""The experiments that this process has in memory, and their snapshots. All of it is a cache."""

import logging
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import NamedTuple
from zipfile import BadZipFile

from nextpoint.checkpoints import watched_by
from nextpoint.engine.problem import Problem
from nextpoint.experiments.ahead import Forecast
from nextpoint.experiments.courtesy import Courtesy
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.footprint import footprint
from nextpoint.experiments.traffic import Traffic
from nextpoint.experiments.turns import MAX_QUEUED, Turns
from nextpoint.history.state import History
from nextpoint.store import retiring
from nextpoint.store.store import Store, StoredExperiment
from nextpoint_client.errors import Unavailable

EXPERIMENTS_KEPT = 2000
BYTES_KEPT = 512 << 20
# However large they are. Otherwise a huge one would be refitted at each call.
_ALWAYS_KEPT = 4
# A snapshot is saved once a restart would otherwise repeat this much work: at once, or else at
# the next sweep or when the server stops.
_SNAPSHOT_AT_ONCE_SECONDS, _SNAPSHOT_SECONDS = 0.25, 0.01
_SWEEP_SECONDS, _LULL_SECONDS = 2.0, 0.25
_VERSION = version("nextpoint")

_log = logging.getLogger(__name__)


class State(NamedTuple):
    revision: int
    history: History
    # The posterior, in the form that its kind of model keeps; None until it is computed.
    belief: object
    # The hash of that revision.
    head: str


@dataclass
class Loaded:
    """One experiment. It may lag behind the database."""

    # As it was when it was loaded. After a purge the experiment is loaded afresh.
    stored: StoredExperiment
    state: State
    # Whether its last change was quick, and met none from elsewhere.
    is_brisk: bool = False
    forecast: Forecast = field(default_factory=Forecast)
    # The earlier revision that was read last, as by each page of a long listing.
    past: tuple[int, History] | None = None
    unsaved_seconds: float = 0.0
    uses: int = 0
    # The memory that its problem holds, and all of it, and its entries when it was last weighed.
    problem_bytes: int = 0
    bytes: int = 0
    entries: int = 0


class Shelf:
    def __init__(self, store: Store, traffic: Traffic) -> None:
        self._store, self._traffic = store, traffic
        self._compiler = ThreadPoolExecutor(1, thread_name_prefix="compiler")
        self._saver = ThreadPoolExecutor(1, thread_name_prefix="saver")
        # These save this process from racing itself; the database alone keeps the order.
        self.changing = Turns(at_once=1, most_queued=MAX_QUEUED // 2)
        self.reading = Turns(at_once=2, most_queued=MAX_QUEUED // 4)
        self.loading = Turns(at_once=1, most_queued=MAX_QUEUED // 4)
        self._uncompiled: deque[str] = deque(maxlen=EXPERIMENTS_KEPT)
        self._used: set[str] = set()
        self._loaded: OrderedDict[str, Loaded] = OrderedDict()
        self._lock = threading.Lock()
        # Other caches. Each is given the id of an experiment that has had a purge.
        self.on_forget: list[Callable[[str], None]] = []
        self._sweeper = threading.Thread(target=self._sweep, name="sweeper", daemon=True)
        self._sweeper.start()

    def close(self) -> None:
        """Once the traffic is stopping."""
        self._sweeper.join()
        self._compiler.shutdown(cancel_futures=True)
        self._save_all([*self._loaded.values()])
        self._saver.shutdown()

    def get(self, experiment_id: str) -> Loaded | None:
        with self._lock:
            if loaded := self._loaded.get(experiment_id):
                self._loaded.move_to_end(experiment_id)
                self._used.add(experiment_id)
            return loaded

    def add(self, stored: StoredExperiment, problem: Problem) -> Loaded:
        """Returns the one that is there, if another thread came first."""
        fresh = Loaded(stored, State(0, History(problem), None, stored.hash))
        with self._lock:
            loaded = self._loaded.setdefault(stored.id, fresh)
            self._used.add(stored.id)
            self._uncompiled.append(stored.id)
            if len(self._uncompiled) == 1:
                self._compiler.submit(self._compile)
        return loaded

    def forget(self, experiment_id: str) -> None:
        """After a purge."""
        with self._lock:
            if loaded := self._loaded.pop(experiment_id, None):
                loaded.forecast.drop()
        for forget in self.on_forget:
            forget(experiment_id)

    def draft(self, loaded: Loaded, state: State) -> Draft:
        if state.belief is None and state.history.counted:
            with self.loading.take(loaded.stored.id):
                state = self._restored(loaded, state)
        return Draft(state.history, state.belief)

    def advance(self, loaded: Loaded, state: State) -> None:
        with self._lock:
            self._used.add(loaded.stored.id)
            if state.revision >= (old := loaded.state).revision:
                loaded.state = state._replace(belief=old.belief) if state.belief is None else state

    def keep(self, loaded: Loaded, revision: int, head: str, draft: Draft) -> None:
        self.advance(loaded, State(revision, draft.history, draft.belief, head))
        loaded.unsaved_seconds += draft.update_seconds
        if loaded.unsaved_seconds > _SNAPSHOT_AT_ONCE_SECONDS:
            self._save_all([loaded])

    def _restored(self, loaded: Loaded, state: State) -> State:
        if (latest := loaded.state).belief is not None and latest.revision == state.revision:
            return state._replace(belief=latest.belief)
        draft = Draft(state.history)
        try:
            draft.restore(self._store.snapshot(loaded.stored.id, _VERSION))
        except (BadZipFile, KeyError, ValueError):
            _log.warning("The snapshot of %s is unreadable; refitting", loaded.stored.id)
        if draft.belief is not None:
            self.advance(loaded, state := state._replace(belief=draft.belief))
        return state

    def _compile(self) -> None:
        """In a lull. A request that comes first compiles only what it needs."""
        self._traffic.stopping.wait(_LULL_SECONDS)
        while self._uncompiled and self._traffic.wait_until_idle(_LULL_SECONDS):
            if loaded := self._loaded.get(self._uncompiled.popleft()):
                # A request that needs the program will meet the same fault.
                with suppress(Exception), Courtesy(True), watched_by(self._traffic.check_open):
                    loaded.state.history.problem.compile_ahead()

    def _trim(self) -> None:
        """Drops the least recently used until the rest fit."""
        with self._lock:
            total = sum(loaded.bytes for loaded in self._loaded.values())
            while len(self._loaded) > (_ALWAYS_KEPT if total > BYTES_KEPT else EXPERIMENTS_KEPT):
                total -= (evicted := self._loaded.popitem(last=False)[1]).bytes
                evicted.forecast.drop()

    def _save_all(self, some: Iterable[Loaded]) -> None:
        for loaded in some:
            has_data = loaded.state.belief is not None and loaded.state.history.counted
            if has_data and loaded.unsaved_seconds > _SNAPSHOT_SECONDS:
                loaded.unsaved_seconds = 0.0
                self._saver.submit(self._save, loaded)

    def _save(self, loaded: Loaded) -> None:
        snapshot = (state := loaded.state).history.problem.to_snapshot(state.belief)
        try:
            self._store.save_snapshot(loaded.stored, _VERSION, snapshot)
        except Unavailable:
            _log.warning("No snapshot of %s was saved: the database failed", loaded.stored.id)

    def _tidy(self) -> None:
        with self._lock:
            used, self._used = [*filter(None, map(self._loaded.get, self._used))], set()
        self._save_all(used)
        for loaded in used:
            _weigh(loaded)
        self._trim()

    def _sweep(self) -> None:
        """Follows the purges of other servers, and finishes one that a crash cut short."""
        known: dict[str, int] = {}
        while not self._traffic.stopping.wait(_SWEEP_SECONDS):
            self._tidy()
            with suppress(Unavailable):
                for key, revision in retiring.purges(self._store.engine).items():
                    loaded = self._loaded.get(key)
                    if (loaded.stored.purged if loaded else known.get(key, 0)) < revision:
                        self.forget(key)
                    known[key] = revision
                retiring.scrub(self._store.engine)


def _weigh(loaded: Loaded) -> None:
    """Only after its first uses, which fill its problem's caches, and once it has grown."""
    history, past = loaded.state.history, loaded.past
    entries = sum(
        each.point_count + each.observation_count + each.record_count
        for each in ([history, past[1]] if past else [history])
    )
    loaded.uses += 1
    if is_new := loaded.uses.bit_count() == 1:
        loaded.problem_bytes = footprint([loaded.stored, history.problem])
    if is_new or entries > 1.1 * loaded.entries:
        loaded.bytes = loaded.problem_bytes + footprint([loaded.state, past], history.problem)
        loaded.entries = entries

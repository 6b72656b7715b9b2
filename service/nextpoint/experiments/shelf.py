"""The experiments that this process has in memory, and their snapshots. All of it is a cache."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple
from zipfile import BadZipFile

from nextpoint.checkpoints import checkpoint
from nextpoint.engine.problem import Problem
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.footprint import footprint
from nextpoint.experiments.turns import MAX_QUEUED, Turns
from nextpoint.history.state import History
from nextpoint.store import retiring
from nextpoint.store.store import Store, StoredExperiment
from nextpoint_client.errors import Unavailable

EXPERIMENTS_KEPT = 2000
BYTES_KEPT = 512 << 20
# However large they are. Otherwise a huge one would be refitted at each call.
_ALWAYS_KEPT = 4
# A snapshot is saved once a restart would otherwise repeat this much work.
_SNAPSHOT_AFTER_SECONDS = 0.25
_SWEEP_SECONDS = 2.0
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
    """One experiment. It is checked against the database before each use."""

    # As it was when it was loaded. After a purge the experiment is loaded afresh.
    stored: StoredExperiment
    state: State
    unsaved_seconds: float = 0.0
    uses: int = 0
    # The memory that its problem holds, and all of it, when they were last weighed.
    problem_bytes: int = 0
    bytes: int = 0


class Shelf:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._compiler = ThreadPoolExecutor(1, thread_name_prefix="compiler")
        self._saver = ThreadPoolExecutor(1, thread_name_prefix="saver")
        # These save this process from racing itself; the database alone keeps the order.
        self.changing = Turns(at_once=1, most_queued=MAX_QUEUED // 2)
        self.reading = Turns(at_once=2, most_queued=MAX_QUEUED // 4)
        self.loading = Turns(at_once=1, most_queued=MAX_QUEUED // 4)
        self._used: set[str] = set()
        self._loaded: OrderedDict[str, Loaded] = OrderedDict()
        self._lock = threading.Lock()
        # Other caches. Each is given the id of an experiment that has had a purge.
        self.on_forget: list[Callable[[str], None]] = []
        self._closing = threading.Event()
        self._sweeper = threading.Thread(target=self._sweep, name="sweeper", daemon=True)
        self._sweeper.start()

    def close(self) -> None:
        self._closing.set()
        self._sweeper.join()
        self._compiler.shutdown(cancel_futures=True)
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
        self._compiler.submit(self._compile, stored.id)
        return loaded

    def forget(self, experiment_id: str) -> None:
        """After a purge."""
        with self._lock:
            self._loaded.pop(experiment_id, None)
        for forget in self.on_forget:
            forget(experiment_id)

    def draft(self, loaded: Loaded, state: State) -> Draft:
        draft = Draft(state.history, state.belief)
        if draft.belief is None:
            checkpoint("Compiling")
            draft.history.problem.compile_ahead()
            try:
                if draft.history.counted:
                    draft.restore(self._store.snapshot(loaded.stored.id, _VERSION))
            except (BadZipFile, KeyError, ValueError):
                _log.warning("The snapshot of %s is unreadable; refitting", loaded.stored.id)
        return draft

    def keep(self, loaded: Loaded, revision: int, head: str, draft: Draft) -> None:
        with self._lock:
            self._used.add(loaded.stored.id)
        if revision >= loaded.state.revision:
            loaded.state = State(revision, draft.history, draft.belief, head)
        loaded.unsaved_seconds += draft.update_seconds
        if draft.belief and loaded.unsaved_seconds > _SNAPSHOT_AFTER_SECONDS:
            loaded.unsaved_seconds = 0.0
            self._saver.submit(self._save, loaded.stored, draft)

    def _compile(self, experiment_id: str) -> None:
        if loaded := self._loaded.get(experiment_id):
            loaded.state.history.problem.compile_ahead()

    def _trim(self) -> None:
        """Weighs those that were used, and drops the least recently used until the rest fit."""
        with self._lock:
            used, self._used = self._used, set()
        for loaded in filter(None, map(self._loaded.get, used)):
            history, belief = loaded.state.history, loaded.state.belief
            # A problem grows only as its first uses fill its caches.
            loaded.uses += 1
            if loaded.uses.bit_count() == 1:
                loaded.problem_bytes = footprint([loaded.stored, history.problem])
            loaded.bytes = loaded.problem_bytes + footprint([history, belief], history.problem)
        with self._lock:
            total = sum(loaded.bytes for loaded in self._loaded.values())
            while len(self._loaded) > (_ALWAYS_KEPT if total > BYTES_KEPT else EXPERIMENTS_KEPT):
                total -= self._loaded.popitem(last=False)[1].bytes

    def _save(self, stored: StoredExperiment, draft: Draft) -> None:
        snapshot = draft.history.problem.to_snapshot(draft.belief)
        try:
            self._store.save_snapshot(stored, _VERSION, snapshot)
        except Unavailable:
            _log.warning("No snapshot of %s was saved: the database failed", stored.id)

    def _sweep(self) -> None:
        """Follows the purges of other servers, and finishes one that a crash cut short."""
        known: dict[str, int] = {}
        while not self._closing.wait(_SWEEP_SECONDS):
            self._trim()
            with suppress(Unavailable):
                for key, revision in retiring.purges(self._store.engine).items():
                    loaded = self._loaded.get(key)
                    if (loaded.stored.purged if loaded else known.get(key, 0)) < revision:
                        self.forget(key)
                    known[key] = revision
                retiring.scrub(self._store.engine)

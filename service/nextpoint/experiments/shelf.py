"""The experiments that this process has in memory, and their snapshots. All of it is a cache."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import NamedTuple
from zipfile import BadZipFile

from nextpoint.engine.problem import Problem
from nextpoint.experiments.draft import Draft
from nextpoint.history.state import History
from nextpoint.store import retiring
from nextpoint.store.store import Store, StoredExperiment
from nextpoint_client.errors import Unavailable

_EXPERIMENTS_KEPT = 128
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
    # Saves this process from racing itself; the database alone keeps the order.
    turn: threading.Lock = field(default_factory=threading.Lock)


class Shelf:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._background = ThreadPoolExecutor(2, thread_name_prefix="background")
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
        self._background.shutdown(cancel_futures=True)

    def get(self, experiment_id: str) -> Loaded | None:
        with self._lock:
            if loaded := self._loaded.get(experiment_id):
                self._loaded.move_to_end(experiment_id)
            return loaded

    def add(self, stored: StoredExperiment, problem: Problem) -> Loaded:
        """Returns the one that is there, if another thread came first."""
        self._background.submit(problem.compile_ahead)
        fresh = Loaded(stored, State(0, History(problem), None, stored.hash))
        with self._lock:
            loaded = self._loaded.setdefault(stored.id, fresh)
            while len(self._loaded) > _EXPERIMENTS_KEPT:
                self._loaded.popitem(last=False)
            return loaded

    def forget(self, experiment_id: str) -> None:
        """After a purge."""
        with self._lock:
            self._loaded.pop(experiment_id, None)
        for forget in self.on_forget:
            forget(experiment_id)

    def draft(self, loaded: Loaded, state: State) -> Draft:
        history, belief = state.history, state.belief
        if belief is None:
            history.problem.compile_ahead()
            if history.counted and (snapshot := self._store.snapshot(loaded.stored.id, _VERSION)):
                pending = history.settings_of(history.pending.values())
                try:
                    belief = history.problem.from_snapshot(snapshot, history.readings(), pending)
                except (BadZipFile, KeyError, ValueError):
                    _log.warning("The snapshot of %s is unreadable; refitting", loaded.stored.id)
        return Draft(history, belief)

    def keep(self, loaded: Loaded, revision: int, head: str, draft: Draft) -> None:
        if revision >= loaded.state.revision:
            loaded.state = State(revision, draft.history, draft.belief, head)
        loaded.unsaved_seconds += draft.update_seconds
        if draft.belief and loaded.unsaved_seconds > _SNAPSHOT_AFTER_SECONDS:
            loaded.unsaved_seconds = 0.0
            self._background.submit(self._save, loaded.stored, draft)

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
            with suppress(Unavailable):
                for key, revision in retiring.purges(self._store.engine).items():
                    loaded = self._loaded.get(key)
                    if (loaded.stored.purged if loaded else known.get(key, 0)) < revision:
                        self.forget(key)
                    known[key] = revision
                retiring.scrub(self._store.engine)

"""Follows the database for all of a server's streams, so that they see every replica's changes."""

import threading
import time
from collections.abc import Generator
from contextlib import suppress
from typing import NamedTuple

from nextpoint.experiments.turns import MAX_STREAMS
from nextpoint.store.operations import OperationStore, StoredOperation
from nextpoint_client.errors import LimitExceeded, Unavailable

_SECONDS_BETWEEN_LOOKS = 0.2
# A stream that sends nothing for long is cut by proxies, and cannot be told from a dead one.
_LONGEST_SILENCE_SECONDS = 4.0


class Sight(NamedTuple):
    # None once the experiment is gone.
    revision: int | None
    running: tuple[StoredOperation, ...]


class Lookout:
    def __init__(self, rows: OperationStore) -> None:
        self._rows = rows
        self._lock = threading.Lock()
        self._bells: dict[threading.Event, str] = {}
        self._sights: dict[str, Sight] = {}
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, name="lookout", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def follow(self, experiment_id: str) -> Generator[bool, None, None]:
        """Whether to look at the experiment again: at once, and then at least once a second."""
        bell = threading.Event()
        with self._lock:
            if len(self._bells) >= MAX_STREAMS:
                raise LimitExceeded(f"a server may have {MAX_STREAMS} streams open at most")
            self._bells[bell] = experiment_id
        try:
            due = 0.0
            while not self._closed.is_set():
                if rang := time.monotonic() >= due or bell.wait(0.9):
                    bell.clear()
                    due = time.monotonic() + _LONGEST_SILENCE_SECONDS
                yield rang
            raise Unavailable("the server is stopping")
        finally:
            with self._lock:
                del self._bells[bell]

    def _keep_looking(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            with self._lock:
                bells = [*self._bells.items()]
            # A stream finds a failed database for itself, when it is next due.
            with suppress(Unavailable):
                before, self._sights = self._sights, self._look({name for _, name in bells})
                for bell, name in bells:
                    if before.get(name) != self._sights[name]:
                        bell.set()

    def _look(self, names: set[str]) -> dict[str, Sight]:
        if not names:
            return {}
        revisions = self._rows.revisions(names)
        running: dict[str, list[StoredOperation]] = {name: [] for name in names}
        for operation in self._rows.running(names):
            running[operation.experiment_id].append(operation._replace(seen=0.0))
        return {name: Sight(revisions.get(name), tuple(running[name])) for name in names}

"""Queues the calls on each experiment, so that a busy one cannot take all the server's threads."""

import threading
from collections import deque
from contextlib import AbstractContextManager

from nextpoint.checkpoints import checkpoint
from nextpoint_client.errors import LimitExceeded

# The longest that a call may keep its turn, in seconds.
DEFAULT_COMPUTE_LIMIT = 3600.0
MAX_QUEUED_EACH = 200
MAX_QUEUED = 1000
MAX_STREAMS = 500
# What a server's pool may grow to. A call that waits holds a sleeping thread, and so does a stream.
THREADS = 2000
# So many may queue on an experiment however crowded the others are.
_ALWAYS_QUEUED = 4


class Turns:
    """Serves `at_once` calls on an experiment at a time, in the order in which they came."""

    def __init__(self, at_once: int, most_queued: int) -> None:
        self._at_once, self._most_queued = at_once, most_queued
        self._lock = threading.Lock()
        # The first `at_once` of each queue are being served.
        self._queues: dict[str, deque[_Turn]] = {}
        self._queued = 0

    def take(self, experiment_id: str) -> AbstractContextManager[None]:
        return _Turn(self, experiment_id)

    def _join(self, turn: "_Turn") -> None:
        with self._lock:
            queue = self._queues.setdefault(turn.experiment_id, deque())
            waiting = len(queue) - self._at_once
            if waiting >= MAX_QUEUED_EACH or (
                waiting >= _ALWAYS_QUEUED and self._queued >= self._most_queued
            ):
                raise LimitExceeded(
                    f"{waiting} calls are waiting for this experiment already, and no more may; "
                    "try again when it is less busy"
                )
            queue.append(turn)
            if waiting >= 0:
                turn.has_come = threading.Event()
                self._queued += 1

    def _leave(self, turn: "_Turn") -> None:
        with self._lock:
            queue = self._queues[turn.experiment_id]
            queue.remove(turn)
            if len(queue) >= self._at_once:
                self._queued -= 1
                if has_come := queue[self._at_once - 1].has_come:
                    has_come.set()
            elif not queue:
                del self._queues[turn.experiment_id]


class _Turn:
    def __init__(self, turns: Turns, experiment_id: str) -> None:
        self._turns, self.experiment_id = turns, experiment_id
        # Only a call that has to wait gets one.
        self.has_come: threading.Event | None = None

    def __enter__(self) -> None:
        self._turns._join(self)
        try:
            while self.has_come and not self.has_come.wait(0.5):
                checkpoint()
        except BaseException:
            self._turns._leave(self)
            raise

    def __exit__(self, *_: object) -> None:
        self._turns._leave(self)

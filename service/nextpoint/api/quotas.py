"""How much one caller may ask of one server."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from nextpoint_client.errors import LimitExceeded

BURST_SECONDS = 5
MOST_OPEN_CALLS = 256
# Of the lines that a stranger can cause, so that none can fill the disk.
LOGGED_A_SECOND = 10


class Rate:
    """A token bucket for each key. Keys come from the database, so there are few."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_second = per_second
        self._clock = clock
        self._lock = threading.Lock()
        # When each bucket will be full again.
        self._full_at: dict[str, float] = {}

    def allows(self, key: str = "") -> bool:
        with self._lock:
            now = self._clock()
            full_at = max(now, self._full_at.get(key, now)) + 1 / self.per_second
            if full_at - now > BURST_SECONDS:
                return False
            self._full_at[key] = full_at
            return True


class OpenCalls:
    """Keeps one token from taking all of the server's threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()

    def add(self, key: str) -> None:
        with self._lock:
            if self._counts[key] >= MOST_OPEN_CALLS:
                raise LimitExceeded(f"a token may have {MOST_OPEN_CALLS} calls and streams open")
            self._counts[key] += 1

    def remove(self, key: str) -> None:
        with self._lock:
            self._counts[key] -= 1

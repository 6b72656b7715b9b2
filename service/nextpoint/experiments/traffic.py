"""Whether requests are being computed, for the work that gives way to them."""

import math
import threading
import time
from collections import deque

from nextpoint_client.errors import Unavailable

# The server is idle once no request has computed for so long. A loop that is quicker never is.
IDLE_SECONDS = 0.02


class Traffic:
    """Requests compute inside `with` it."""

    def __init__(self) -> None:
        # One entry for each request in hand. A deque needs no lock.
        self._requests: deque[None] = deque()
        self._last_request = -math.inf
        self.stopping = threading.Event()

    def __enter__(self) -> None:
        self._requests.append(None)

    def __exit__(self, *_: object) -> None:
        self._last_request = time.monotonic()
        self._requests.pop()

    def is_busy(self, lull: float = IDLE_SECONDS) -> bool:
        return bool(self._requests) or time.monotonic() < self._last_request + lull

    def wait_until_idle(self, lull: float = IDLE_SECONDS) -> bool:
        """False once the server is stopping."""
        while self.is_busy(lull) and not self.stopping.wait(lull / 2):
            pass
        return not self.stopping.is_set()

    def check_open(self, *_: object) -> None:
        """A watcher for work that nobody waits for."""
        if self.stopping.is_set():
            raise Unavailable("the server is stopping")

"""A clock that stands still while its thread compiles, or waits for another to."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Pauses(threading.local):
    seconds = 0.0


_pauses = _Pauses()


def working_time() -> float:
    """In seconds. Only differences mean anything, and only within one thread."""
    return time.monotonic() - _pauses.seconds


@contextmanager
def paused() -> Iterator[None]:
    stopped_at = working_time()
    try:
        yield
    finally:
        _pauses.seconds = time.monotonic() - stopped_at

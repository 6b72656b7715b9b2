"""Shares one process: short steps run a few at a time, and slow work gives way to them.

A short step lets go of Python's lock hundreds of times. Beside a busy thread it would wait for the
whole switch interval each time, and take many times as long.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from nextpoint.checkpoints import watched_by

_BRIEF_SECONDS = 0.25
# More would only contend for Python's lock. One that outlasts its brief time no longer counts.
_BRIEF_AT_ONCE = 3
_LONGEST_PAUSE_SECONDS = 0.1
# After a pause, slow work runs for at least this share of it, and so is never starved.
_OWN_SHARE = 1 / 3
_USUAL_SWITCH_SECONDS, _QUICK_SWITCH_SECONDS = sys.getswitchinterval(), 2e-4

_lock, _door, _someone_left = threading.Lock(), threading.Lock(), threading.Event()
# By thread: when each run that has not yet proved slow began, and those that have.
_brief: dict[int, float] = {}
_slow: set[int] = set()


@contextmanager
def courteously() -> Iterator[None]:
    me, own_start = threading.get_ident(), time.thread_time()
    with _door:
        while _brief_count() >= _BRIEF_AT_ONCE:
            _someone_left.wait(0.02)
            _someone_left.clear()
        _brief[me] = time.monotonic()
    undisturbed_until = _brief[me] + _BRIEF_SECONDS

    def give_way(doing: str, done: float | None) -> None:
        nonlocal undisturbed_until
        if (now := time.monotonic()) < undisturbed_until:
            return
        if me not in _slow:
            if time.thread_time() - own_start < _BRIEF_SECONDS:
                return
            _mark(me, is_slow=True)
        while _brief_count() and time.monotonic() < now + _LONGEST_PAUSE_SECONDS:
            time.sleep(0.002)
        undisturbed_until = now + (1 + _OWN_SHARE) * (time.monotonic() - now)

    try:
        with watched_by(give_way):
            yield
    finally:
        _mark(me, is_slow=False)


def _brief_count() -> int:
    since = time.monotonic() - _BRIEF_SECONDS
    return sum(started > since for started in [*_brief.values()])


def _mark(thread: int, is_slow: bool) -> None:
    _brief.pop(thread, None)
    _someone_left.set()
    if is_slow != (thread in _slow):
        with _lock:
            _slow.symmetric_difference_update([thread])
            sys.setswitchinterval(_QUICK_SWITCH_SECONDS if _slow else _USUAL_SWITCH_SECONDS)

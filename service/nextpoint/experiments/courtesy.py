"""Shares one process: short steps run one after another, and slow work gives way to them.

A short step lets go of Python's lock hundreds of times. Beside a busy thread it would wait for the
whole switch interval each time, and take many times as long.
"""

import math
import sys
import threading
import time

_BRIEF_SECONDS = 0.25
# Steps on small arrays take twice the time if they pass Python's lock to and fro. One that lasts
# longer is probably on large arrays, or waiting, and so leaves a core to another.
_ALONE_SECONDS = 0.04
# One that outlasts its brief time no longer counts.
_BRIEF_AT_ONCE = 3
_LONGEST_PAUSE_SECONDS = 0.1
# A pause outlasts the step by so long, for its commit, its reply, and a quick loop's next request.
_LINGER_SECONDS = 0.003
# After a pause, slow work runs for at least this share of it, and so is never starved.
_OWN_SHARE = 1 / 3
_USUAL_SWITCH_SECONDS, _QUICK_SWITCH_SECONDS = sys.getswitchinterval(), 2e-4

_lock, _door, _someone_left = threading.Lock(), threading.Lock(), threading.Event()
# When each run that has not yet proved slow began, and those that have.
_brief: dict["Courtesy", float] = {}
_slow: set["Courtesy"] = set()
_last_left = -math.inf


class Courtesy:
    """One run, in one thread. One that `is_spare` has nobody waiting, and so counts as slow."""

    def __init__(self, is_spare: bool) -> None:
        self._is_spare, self._own_start, self._undisturbed_until = is_spare, time.thread_time(), 0.0

    def __enter__(self) -> "Courtesy":
        if self._is_spare:
            self._mark(is_slow=True)
            return self
        with _door:
            while _brief and (wait := _seconds_until_room()) > 0:
                _someone_left.wait(wait)
                _someone_left.clear()
            _brief[self] = now = time.monotonic()
        self._undisturbed_until = now + _BRIEF_SECONDS
        return self

    def __exit__(self, *_: object) -> None:
        global _last_left
        if self in _brief:
            _last_left = time.monotonic()
        self._mark(is_slow=False)

    def give_way(self, now: float) -> None:
        """For each checkpoint."""
        if now < self._undisturbed_until:
            return
        if self not in _slow:
            if time.thread_time() - self._own_start < _BRIEF_SECONDS:
                return
            self._mark(is_slow=True)
        while _is_anyone_brief() and time.monotonic() < now + _LONGEST_PAUSE_SECONDS:
            time.sleep(_LINGER_SECONDS)
        self._undisturbed_until = now + (1 + _OWN_SHARE) * (time.monotonic() - now)

    def _mark(self, is_slow: bool) -> None:
        _brief.pop(self, None)
        if _door.locked():
            _someone_left.set()
        if is_slow != (self in _slow):
            with _lock:
                _slow.symmetric_difference_update([self])
                sys.setswitchinterval(_QUICK_SWITCH_SECONDS if _slow else _USUAL_SWITCH_SECONDS)


def _seconds_until_room() -> float:
    starts = sorted([*_brief.values(), *[-math.inf] * _BRIEF_AT_ONCE])
    room = max(starts[-1] + _ALONE_SECONDS, starts[-_BRIEF_AT_ONCE] + _BRIEF_SECONDS)
    return room - time.monotonic()


def _is_anyone_brief() -> bool:
    now = time.monotonic()
    return now < _last_left + _LINGER_SECONDS or (
        bool(_brief) and now < max([*_brief.values()], default=-math.inf) + _BRIEF_SECONDS
    )

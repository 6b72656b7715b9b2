"""Where long numerical work may be watched and stopped.

Compiled code cannot be interrupted, so each long loop calls `checkpoint` between its steps. A
watcher only looks or raises: it never changes an answer.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Takes what is being done ("" if that is unchanged), and the fraction of it finished, if known.
Watcher = Callable[[str, float | None], None]

_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def checkpoint(doing: str = "", done: float | None = None) -> None:
    if watcher := _WATCHER.get():
        watcher(doing, done)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)

"""Where long numerical work may be watched and stopped.

Compiled code cannot be interrupted, so each long loop calls `checkpoint` between its steps. A
watcher only looks or raises: it never changes an answer.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Takes what is being done ("" if that is unchanged), and the fraction of it finished, if known.
Watcher = Callable[[str, float | None], None]

_WATCHERS: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


class _Stop(BaseException):
    """Carries a watcher's exception past code that would catch it, or reword it."""


def checkpoint(doing: str = "", done: float | None = None) -> None:
    try:
        for watcher in _WATCHERS.get():
            watcher(doing, done)
    except Exception as reason:
        raise _Stop(reason) from None


def advanced(
    progress: tuple[str, float | None], doing: str, done: float | None
) -> tuple[str, float | None]:
    """What is being done after a checkpoint. An inner loop does not undo what an outer one knew."""
    return progress if not doing or (done is None and doing == progress[0]) else (doing, done)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """What a watcher raises comes out of the innermost of these blocks."""
    token = _WATCHERS.set((*_WATCHERS.get(), watcher))
    try:
        yield
    except _Stop as stop:
        raise stop.args[0] from None
    finally:
        _WATCHERS.reset(token)

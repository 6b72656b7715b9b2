"""Where long numerical work may be watched and stopped.

Compiled code cannot be interrupted, so each long loop calls `checkpoint` between its steps. A
watcher only looks or raises: it never changes an answer.
"""

from collections.abc import Callable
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


class watched_by:
    """What a watcher raises comes out of the innermost of these blocks."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def __enter__(self) -> None:
        self._token = _WATCHERS.set((*_WATCHERS.get(), self._watcher))

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        _WATCHERS.reset(self._token)
        if isinstance(error, _Stop):
            raise error.args[0] from None

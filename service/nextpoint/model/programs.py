"""Compiled programs, of which a process keeps only so many."""

import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from nextpoint.checkpoints import checkpoint
from nextpoint.model.backends import Value
from nextpoint.stopwatch import paused

# Each holds megabytes and dozens of memory maps, of which Linux allows a process 65,530.
PROGRAMS_KEPT = 400

_uses = itertools.count()
_kept: "weakref.WeakSet[Program]" = weakref.WeakSet()
_kept_lock = threading.Lock()


class Program:
    """A function that is compiled on first use, for float arrays of the given shapes.

    One that has gone unused for long is dropped, and comes back from the disk cache if needed.
    That skips tracing too, if the function is a module's own, or a `partial` of one on plain data.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *shapes: tuple[int, ...],
        dtype: type = np.float64,
        brief: bool = False,
    ) -> None:
        """The loops of a `brief` one take less time than handing half of them to another thread."""
        # Left to itself, XLA uses only half of each of the widest registers.
        options: dict[str, object] = {"xla_cpu_prefer_vector_width": 512}
        if brief:
            options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
        self._recipe = function, shapes, np.dtype(dtype).name, options
        self._compiled: Callable[..., Any] | None = None
        self._lock = threading.Lock()
        self._last_use = 0

    def compile(self) -> Callable[..., Any]:
        self._last_use = next(_uses)
        with paused(), self._lock:
            if (compiled := self._compiled) is None:
                checkpoint()
                from nextpoint.model.compiler import executable

                compiled = self._compiled = executable(*self._recipe)
                self._make_room()
            return compiled

    def __call__(self, *arguments: Value) -> Any:
        checkpoint()
        self._last_use = next(_uses)
        result = (self._compiled or self.compile())(*arguments)
        return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)

    def _make_room(self) -> None:
        with _kept_lock:
            _kept.add(self)
            if len(_kept) > PROGRAMS_KEPT:
                oldest = min(_kept, key=lambda program: program._last_use)
                _kept.remove(oldest)
                oldest._compiled = None

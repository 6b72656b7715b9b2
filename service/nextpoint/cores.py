"""Work that releases the interpreter's lock, on every core."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# A worker that is one of many is held to one thread by the setting that XLA reads.
_SPARE = int(os.environ.get("PJRT_NPROC") or _CORES or 1) - 1
_helpers = ThreadPoolExecutor(max(_SPARE, 1), "core")


def on_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in order. The caller works too, and never waits for a helper to be free.

    Only the caller's share of the work is watched by checkpoints.
    """
    waiting, results, errors = list(enumerate(items))[::-1], dict[int, Result](), np.geterr()

    def work() -> None:
        with np.errstate(**errors):
            while waiting:
                try:
                    index, item = waiting.pop()
                except IndexError:
                    return
                results[index] = function(item)

    helping = [_helpers.submit(work) for _ in range(min(_SPARE, len(items) - 1))]
    try:
        work()
    finally:
        waiting.clear()
        for future in helping:
            if not future.cancel():
                future.result()
    return [results[index] for index in range(len(items))]

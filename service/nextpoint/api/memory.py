"""How a server's process manages its memory."""

import ctypes
import gc
import platform

# From glibc's malloc.h.
_M_ARENA_MAX = -8
# Young objects are looked at less often than usual, and old ones about as often.
_GC_THRESHOLDS = 10_000, 2, 2


def share_arenas() -> None:
    """Before threads start. glibc would spread them over eight heaps for each core, and each heap
    keeps as much as its largest call ever took."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


def collect_less() -> None:
    """After the imports, or a large call would search them for cycles again and again."""
    gc.freeze()
    gc.set_threshold(*_GC_THRESHOLDS)

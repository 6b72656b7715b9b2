"""The arrays that the numerical layers pass around."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# For the engine's entry points. Draws that overflow or leave a formula's domain are expected,
# and are dealt with as values.
quietly = np.errstate(all="ignore")


def begins_with(whole: NDArray[Any] | Sequence[int], start: NDArray[Any] | Sequence[int]) -> bool:
    """Whether its first rows are those of `start`, bit for bit. Views of one buffer, such as a
    history's readings before and after a tell, are not compared."""
    if whole is start or not len(start):
        return True
    head, start = np.asarray(whole[: len(start)]), np.asarray(start)
    if head.shape != start.shape or head.dtype != start.dtype:
        return False
    # Finding the addresses takes as long as comparing a few pages.
    is_large = head.nbytes > 16_384 and head.strides == start.strides
    return (is_large and head.ctypes.data == start.ctypes.data) or head.tobytes() == start.tobytes()

"""Scrambled Sobol points.

The direction numbers are SciPy's, which are Joe and Kuo's. They are kept in the disk cache,
because importing scipy.stats for them takes longer than most jobs do.
"""

from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray

from nextpoint.arrays import Floats
from nextpoint.model import disk_cache

_BITS = 30
# Enough for most callers, so that they share one table.
_LEAST_DIMENSIONS, _LEAST_DOUBLINGS = 128, 14


def sobol(dimensions: int, count: int, rng: np.random.Generator) -> Floats:
    """[dimensions, count] points, strictly inside the unit cube, by a random linear scramble and
    a digital shift. Each aligned run of a power of two of them is a net."""
    doublings = (count - 1).bit_length()
    rows = max(_LEAST_DIMENSIONS, 1 << (dimensions - 1).bit_length())
    digits = _digits(rows, max(_LEAST_DOUBLINGS, doublings))[:dimensions, :doublings, :doublings]
    noise = rng.integers(2**_BITS, size=(dimensions, doublings + 1), dtype=np.int32)
    # The columns of a lower triangular matrix of bits, with ones on its diagonal.
    columns = (noise[:, 1:] | 2 ** (_BITS - 1)) >> np.arange(doublings, dtype=np.int32)
    directions = np.bitwise_xor.reduce(digits * columns[:, None, :], axis=2)
    points = np.empty((dimensions, 1 << doublings), np.int32)
    points[:, 0] = noise[:, 0]
    for level in range(doublings):
        done = 1 << level
        np.bitwise_xor(points[:, :done], directions[:, level, None], out=points[:, done : 2 * done])
    levels = points[:, :count] * 2.0**-_BITS
    levels += 2.0 ** -(_BITS + 1)
    return levels


@lru_cache(maxsize=8)
def _digits(dimensions: int, doublings: int) -> NDArray[np.uint8]:
    """[dimensions, direction numbers, their leading binary digits]"""
    key = f"sobol-{dimensions}-{doublings}-{scipy.__version__}"
    if (stored := disk_cache.load(key)) is None:
        sequence, numbers = scipy.stats.qmc.Sobol(dimensions, scramble=False), []
        for level in range(doublings):
            # In the order of the Gray code, the last of 2^k points is the kth direction number.
            sequence.fast_forward((2 << level) - 1 - sequence.num_generated)
            numbers.append(sequence.random(1)[0])
        digits = np.transpose(numbers)[:, :, None] * 2.0 ** np.arange(1, doublings + 1) % 2
        disk_cache.store(key, stored := digits.astype(np.uint8).tobytes())
    return np.frombuffer(stored, np.uint8).reshape(dimensions, doublings, doublings)

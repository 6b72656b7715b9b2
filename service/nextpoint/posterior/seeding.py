"""Generators of random numbers that are cheap enough to make at every step."""

import hashlib
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence


class _Hashed(ISeedSequence):
    """NumPy's own mixing of a seed takes a tenth of a step."""

    def __init__(self, keys: tuple[int, ...]) -> None:
        self._text = b"%d " * len(keys) % keys

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.frombuffer(hashlib.blake2b(self._text).digest(), dtype, n_words)


def generator(*keys: int) -> np.random.Generator:
    """The same keys give the same numbers, and other keys independent ones."""
    return np.random.Generator(np.random.PCG64(_Hashed(keys)))  # type: ignore[arg-type]

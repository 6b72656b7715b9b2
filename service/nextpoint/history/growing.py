"""Collections whose later versions share the earlier ones' memory, so that a step copies neither
its history nor anything that grows with it."""

from collections.abc import Iterator, Mapping, Sequence, ValuesView
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")

_FEW = 32


class GrowingMap(Mapping[int, Value]):
    """A dict in two layers: an old one that copies share, and a small one of the latest entries.

    Once it has been copied, it must not be changed.
    """

    def __init__(self) -> None:
        self._old: dict[int, Value] = {}
        self._new: dict[int, Value] = {}

    def copy(self) -> "GrowingMap[Value]":
        later, old, new = object.__new__(GrowingMap), self._old, self._new
        # At the square root of the size, copying the new layer costs as much as merging it.
        if len(new) > _FEW and len(new) ** 2 > len(old):
            later._old, later._new = old | new, {}
        else:
            later._old, later._new = old, new.copy()
        return later

    def __setitem__(self, key: int, value: Value) -> None:
        if key in self._old:
            self._unshare()
        self._new[key] = value

    def discard(self, key: int) -> None:
        if key in self._old:
            self._unshare()
        self._new.pop(key, None)

    def _unshare(self) -> None:
        self._old, self._new = {}, self._old | self._new

    def __getitem__(self, key: int) -> Value:
        return self._old[key] if key in self._old else self._new[key]

    def __contains__(self, key: object) -> bool:
        return key in self._new or key in self._old

    def __len__(self) -> int:
        return len(self._old) + len(self._new)

    def __iter__(self) -> Iterator[int]:
        return chain(self._old, self._new)

    def values(self) -> "_Values[Value]":
        return _Values(self)


class _Values(ValuesView[Value]):
    _mapping: GrowingMap[Value]

    def __iter__(self) -> Iterator[Value]:
        return chain(self._mapping._old.values(), self._mapping._new.values())

    def __reversed__(self) -> Iterator[Value]:
        return chain(reversed(self._mapping._new.values()), reversed(self._mapping._old.values()))


class GrowingArray:
    """A read-only array with room after its end, which goes to the first that extends it."""

    def __init__(self, array: NDArray[Any], buffer: NDArray[Any] | None = None) -> None:
        array.setflags(write=False)
        self.array = array
        self._unclaimed = [] if buffer is None else [buffer]

    def extended(self, rows: Sequence[Any]) -> "GrowingArray":
        start, end = len(self.array), len(self.array) + len(rows)
        try:
            # Of several threads, only one can pop it.
            buffer = self._unclaimed.pop()
        except IndexError:
            buffer = self.array
        if buffer is self.array or len(buffer) < end:
            buffer = np.empty((start + end + _FEW, *buffer.shape[1:]), buffer.dtype)
            buffer[:start] = self.array
        buffer[start:end] = rows
        return GrowingArray(buffer[:end], buffer)

    def __reduce__(self) -> tuple[Any, ...]:
        return GrowingArray, (self.array,)

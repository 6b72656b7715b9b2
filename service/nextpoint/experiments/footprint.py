"""About how much memory an experiment holds."""

import itertools
import sys
from collections.abc import Collection

import numpy as np
from google.protobuf.message import Message

from nextpoint.model.programs import Program
from nextpoint.model.structure import Structure

# A long collection is judged by so many of its items.
_SAMPLE = 32
# A message in memory, against its bytes on the wire.
_MESSAGE_GROWTH = 8


def footprint(value: object, without: object = None) -> int:
    """In bytes. Compiled code is shared between experiments, and has a bound of its own."""
    return _size(value, {id(without)})


def _size(value: object, seen: set[int]) -> int:
    if id(value) in seen or isinstance(value, Program | Structure):
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return _size(value.base, seen) if isinstance(value.base, np.ndarray) else value.nbytes
    if isinstance(value, Message):
        return _MESSAGE_GROWTH * value.ByteSize()
    parts: Collection[object] = ()
    if isinstance(value, dict):
        parts = value.values()
    elif isinstance(value, list | tuple):
        parts = value
    elif type(value).__module__.startswith("nextpoint."):
        parts = getattr(value, "__dict__", {}).values()
    # One call, during which no other thread can change the collection.
    sample = list(itertools.islice(parts, 0, None, step := len(parts) // _SAMPLE or 1))
    return sys.getsizeof(value) + step * sum(_size(part, seen) for part in sample)

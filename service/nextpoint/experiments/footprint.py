"""About how much memory an experiment holds."""

import itertools
import sys
from collections.abc import Collection

import numpy as np
from google.protobuf.message import Message

from nextpoint.model.programs import Program
from nextpoint.model.structure import Structure
from nextpoint.model.tape import Tape

# A long collection is judged by so many of its items.
_SAMPLE = 32
# A message in memory, against its bytes on the wire.
_MESSAGE_GROWTH = 8


def footprint(value: object, without: object = None) -> int:
    """In bytes. A model's code is shared between experiments, and has a bound of its own."""
    seen, total = {id(without)}, 0
    # Each with the number of objects that it stands for.
    waiting = [(value, 1)]
    while waiting:
        value, count = waiting.pop()
        if id(value) in seen or isinstance(value, Program | Tape | Structure):
            continue
        seen.add(id(value))
        size, parts = _own_size_and_parts(value)
        total += count * size
        # One call, during which no other thread can change the collection.
        sample = list(itertools.islice(parts, 0, None, step := len(parts) // _SAMPLE or 1))
        waiting += [(part, count * step) for part in sample]
    return total


def _own_size_and_parts(value: object) -> tuple[int, Collection[object]]:
    if isinstance(value, np.ndarray):
        return (0, [value.base]) if isinstance(value.base, np.ndarray) else (value.nbytes, ())
    if isinstance(value, Message):
        return _MESSAGE_GROWTH * value.ByteSize(), ()
    if isinstance(value, dict | list | tuple):
        return sys.getsizeof(value), value.values() if isinstance(value, dict) else value
    is_ours = type(value).__module__.startswith("nextpoint.")
    return sys.getsizeof(value), [vars(value)] if is_ours and hasattr(value, "__dict__") else ()

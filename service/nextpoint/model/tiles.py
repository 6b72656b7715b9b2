"""The fixed shapes of compiled programs, and cutting arrays to fit them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import Dosed, Value
from nextpoint.model.dynamics.events import CAPACITY, table_width
from nextpoint.model.structure import Structure

if TYPE_CHECKING:
    from nextpoint.model.programs import Program
    from nextpoint.model.tape import Tape

PARTICLE_TILE = 4096
ROW_TILE = 256
DRAW_TILE = 32
POINT_TILE = 128
DESIGN_TILE = 16


class Kernel(NamedTuple):
    """Code, and how to give it arrays of any size."""

    code: "Program | Tape"
    feed: Callable[..., Any]

    def compile(self) -> None:
        self.code.compile()

    def __call__(self, *arguments: Value) -> Any:
        return self.feed(self.code, *arguments)


def numbers_shape(structure: Structure, constant_count: int) -> Any:
    """That of `Model.numbers`."""
    if structure.dynamics is None:
        return (constant_count,)
    return Dosed((constant_count,), (CAPACITY, table_width(structure.dynamics)))


def tiles(array: Floats, size: int) -> list[Floats]:
    """Cuts the last axis into pieces of one size, repeating the final entry as padding."""
    count = array.shape[-1]
    if count == size:
        return [array]
    return [
        array.take(np.arange(start, start + size), axis=-1, mode="clip")
        for start in range(0, count, size)
    ]


def joined(parts: Sequence[Floats], axis: int) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)

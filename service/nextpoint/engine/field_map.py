"""The places of a field's map."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.messages import suggestion
from nextpoint.space.pools import even_lines, grid_size, lattice, with_waste
from nextpoint.space.ruler import check_degrees
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.service_pb2 import GetMapRequest

MAX_PLACES = 1_000_000
# What fits in one message.
_MOST_NUMBERS = 8_000_000
_PLACES = 10_000


def map_places(space: Space, names: Sequence[str], request: GetMapRequest) -> Floats:
    """[places, settings]: the candidates, or a grid over the region. Forbidden places count."""
    held = {}
    for entry in request.at:
        if entry.name not in names:
            hint = suggestion(entry.name, names)
            raise InvalidInput(f"at: {entry.name!r} is not an input or a covariate{hint}")
        if not math.isfinite(entry.value):
            raise InvalidInput(f"at: {entry.name} must be a finite number")
        held[names.index(entry.name)] = entry.value
    setting = np.array([held.get(index, math.nan) for index in range(len(names))])
    check_degrees(space.globe, names, setting[None])
    inputs, whole = len(space.axes), space.unrestricted()
    if whole.table is None:
        places = lattice(whole, _lines(whole, held, request))
    elif request.HasField("grid"):
        raise InvalidInput("grid: this field is mapped at its candidates")
    else:
        close = np.abs(whole.table[:, :inputs] - setting[:inputs]) <= 1e-9 * space.spans
        places = whole.table[(close | np.isnan(setting[:inputs])).all(axis=1)]
    if not len(places):
        raise InvalidInput("no place of the map is among the candidates or inside the region")
    if len(places) * (inputs + 2) > _MOST_NUMBERS:
        raise LimitExceeded(f"a map may have {_MOST_NUMBERS:,} numbers at most; hold some inputs")
    return np.where(np.isnan(setting), places, setting)


def _lines(space: Space, held: dict[int, float], request: GetMapRequest) -> list[Floats]:
    free = tuple(axis for index, axis in enumerate(space.axes) if index not in held)
    lines: list[Floats]
    if request.HasField("grid"):
        if request.grid < 2:
            raise InvalidInput("grid must be 2 or more, since both ends are included")
        if request.grid ** len(free) > MAX_PLACES:
            raise LimitExceeded(f"grid: a map may have {MAX_PLACES:,} places at most")
        lines = [np.linspace(axis.low, axis.high, request.grid) for axis in free]
    elif grid_size(replace(space, axes=free)) <= MAX_PLACES:
        lines = [axis.starts for axis in free]
    else:
        lines = even_lines(free, with_waste(space, _PLACES if len(free) > 1 else _PLACES // 20))
    for index in sorted(held):
        if index < len(space.axes):
            lines.insert(index, np.array([held[index]]))
    return lines

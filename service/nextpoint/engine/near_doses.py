"""Searching a clock on which doses make the criterion jump or turn sharply.

The best times are often at those very breaks: a trough, or the end of an infusion.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Mask
from nextpoint.model.model import Model
from nextpoint.space.packing import packing
from nextpoint.space.pools import Pool, snapped
from nextpoint.space.space import Space

# The breaks at each end of the clock that get a closer look, and how long after each, as shares
# of the pool's spacing.
_WATCHED = 6
_DELAYS = np.array([0, 1 / 16, 1 / 4, 1 / 2])


class Breaks(NamedTuple):
    clock: int
    # The last time up to each break and the first after it, in digits that rounding keeps.
    before: Floats
    after: Floats
    # Which are jumps. At the others, such as the end of an infusion, the curve only turns.
    jumps: Mask


def breaks_of(models: Sequence[Model], space: Space) -> Breaks | None:
    """None unless points move freely along a clock that has some."""
    if (clock := models[0].clock) is None or space.table is not None:
        return None
    axis = space.axes[clock]
    times = np.concatenate([model.breaks(axis.starts[0], axis.ends[-1]) for model in models])
    if not len(times):
        return None
    regimens = [model.regimen for model in models]
    sudden = [dose.time for each in regimens for dose in each.doses]
    sudden += [time for each in regimens for time in each.resets]
    digits = 4 - math.floor(math.log10(axis.span))
    ticks, jumps = (np.floor(np.array(each) * 10.0**digits + 1e-9) for each in (times, sudden))
    ticks = np.unique(ticks)
    before, after = (np.round(each / 10.0**digits, digits) for each in (ticks, ticks + 1))
    return Breaks(clock, before, after, np.isin(ticks, jumps))


def jump_times(breaks: Breaks | None) -> tuple[float, ...]:
    return tuple(breaks.before[breaks.jumps].tolist()) if breaks else ()


def split_at(space: Space, fallback: Floats, breaks: Breaks | None) -> tuple[Space, Floats]:
    """Cuts a sliver out of the clock after each jump, so that neither a step of the search nor
    rounding carries a point across it. Returns that space, and a fallback within it."""
    if not breaks or not (axis := space.axes[breaks.clock]).continuous:
        return space, fallback
    clock, before, after = breaks.clock, breaks.before[breaks.jumps], breaks.after[breaks.jumps]
    pieces = [
        axis.within(start, end)
        for start, end in zip([-math.inf, *after], [*before, math.inf], strict=True)
    ]
    starts, ends = (
        np.concatenate(side) for side in zip(*((p.starts, p.ends) for p in pieces), strict=True)
    )
    axes = list(space.axes)
    axes[clock] = replace(axis, starts=starts, ends=ends)
    split = replace(space, axes=tuple(axes))
    if not split.empty and len(packed := packing(split, len(fallback))) == len(fallback):
        return split, packed
    return space, fallback


def with_breaks(pool: Pool, space: Space, breaks: Breaks | None, rng: np.random.Generator) -> Pool:
    """Adds both sides of some breaks, and the quick changes that follow a dose."""
    if not breaks or not pool.spacing:
        return pool
    clock, unwatched = breaks.clock, slice(_WATCHED, -_WATCHED)
    before, after = np.delete(breaks.before, unwatched), np.delete(breaks.after, unwatched)
    times = np.append(before, after[:, None] + pool.spacing * space.spans[clock] * _DELAYS)
    # With other inputs, each time is tried at several of their values.
    times = np.repeat(times, 2 * len(space.axes) - 1)
    inputs = pool.points[rng.integers(len(pool.points), size=len(times)), : len(space.axes)]
    inputs[:, clock] = times
    return pool._replace(points=np.unique(np.vstack([pool.points, snapped(space, inputs)]), axis=0))

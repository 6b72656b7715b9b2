"""Keeps a clock to the hours in which samples can be taken."""

from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.space.space import Space


def during(space: Space, clock: int, intervals: Floats) -> Space:
    """`intervals` is [intervals, 2]: sorted, disjoint and closed."""
    axis = space.axes[clock]
    first = np.searchsorted(axis.ends, intervals[:, 0])
    last = np.searchsorted(axis.starts, intervals[:, 1], "right")
    pieces = [
        np.clip([axis.starts[begin:end], axis.ends[begin:end]], *interval)
        for begin, end, interval in zip(first, last, intervals, strict=True)
    ]
    starts, ends = np.hstack([np.zeros((2, 0)), *pieces])
    axis = replace(axis, starts=starts, ends=ends)
    table = None if space.table is None else space.table[axis.allows(space.table[:, clock])]
    return replace(space, axes=(*space.axes[:clock], axis, *space.axes[clock + 1 :]), table=table)

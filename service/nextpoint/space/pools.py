"""Finite sets of allowed points for a search to choose from."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.space.axis import Axis, beyond
from nextpoint.space.space import Space

# A grid or a table up to this size is searched whole.
_WHOLE = 4096


class Pool(NamedTuple):
    # [points, settings]
    points: Floats
    # The distance between neighbours, as a share of each input's range. Zero if the pool is the
    # whole space.
    spacing: float


def make_pool(space: Space, size: int, rng: np.random.Generator) -> Pool:
    """About `size` points for each input, spread over the space, its edges included."""
    if space.table is not None:
        if len(space.table) <= _WHOLE:
            return Pool(space.table, 0.0)
        chosen = rng.choice(len(space.table), _WHOLE, replace=False)
        return Pool(space.table[chosen], _WHOLE ** (-1 / len(space.axes)))
    axes = space.axes
    if (
        not any(axis.continuous for axis in axes)
        and math.prod(len(a.starts) for a in axes) <= _WHOLE
    ):
        grids = np.meshgrid(*(axis.starts for axis in axes), indexing="ij")
        return Pool(_allowed(space, np.stack(grids, axis=-1).reshape(-1, len(axes))), 0.0)
    if len(axes) == 1:
        values, step = _along_line(axes[0], float(space.separation[0]), size)
        return Pool(_allowed(space, values[:, None]), step / axes[0].span)
    count = size * min(len(axes), 8)
    # Stretching the levels past both ends puts some points on faces and corners.
    levels = np.clip(1.1 * _even_levels(count, len(axes), rng) - 0.05, 0, 1)
    inputs = np.column_stack(
        [axis.at_levels(level) for axis, level in zip(axes, levels.T, strict=True)]
    )
    if 2 ** len(axes) <= size:
        corners = itertools.product(*((axis.starts[0], axis.ends[-1]) for axis in axes))
        inputs = np.vstack([inputs, list(corners)])
    return Pool(_allowed(space, inputs), count ** (-1 / len(axes)))


def neighbourhoods(space: Space, pool: Pool, design: Floats) -> Floats:
    """[points, inputs]: how far the pool's next points are. It is finer at the start of a range."""
    even = np.tile(pool.spacing * space.spans, (len(design), 1))
    if len(space.axes) > 1:
        return even
    return np.minimum(
        even, 2 * (design[:, :1] - space.axes[0].low) + space.gaps + 1e-9 * space.spans
    )


def around(
    space: Space, design: Floats, reach: Floats, size: int, rng: np.random.Generator
) -> Floats:
    """About `size` allowed points within `reach` ([points, inputs]) of each point of the design."""
    inputs = len(space.axes)
    if space.table is not None:
        scale = space.table.std(axis=0) + 1e-300
        distances = [(((space.table - point) / scale) ** 2).sum(axis=1) for point in design]
        return space.table[np.unique([np.argsort(d)[: 4 * size] for d in distances])]
    levels = np.linspace(0, 1, size)[:, None] if inputs == 1 else _even_levels(size, inputs, rng)
    moved = (design[:, None, :inputs] + (2 * levels - 1) * reach[:, None]).reshape(-1, inputs)
    return snapped(space, moved)


def beside(space: Space, design: Floats) -> Floats:
    """The places that a point could move to in order to join another: on it, or one gap away."""
    if (line := space.line) is None:
        return design
    moved = np.tile(design[:, : len(space.axes)], (2, 1))
    gap = float(space.separation[line])
    moved[:, line] = np.concatenate([beyond(design[:, line], gap), beyond(design[:, line], -gap)])
    return snapped(space, moved)


def packing(space: Space, most: int) -> Floats:
    """An allowed design of `most` points, or of as many as were found to fit.

    The count is the true capacity where one input keeps the points apart.
    """
    if space.empty:
        return space.with_covariates(np.zeros((0, len(space.axes))))
    if (line := space.line) is not None and not len(space.unreachable):
        values = space.axes[line].packed(float(space.separation[line]), most)
        inputs = np.tile([axis.starts[0] for axis in space.axes], (len(values), 1))
        inputs[:, line] = values
        return space.with_covariates(inputs)
    if not space.separation.any():
        points = space.with_covariates(np.array([[axis.starts[0] for axis in space.axes]]))
        if space.table is not None or len(space.unreachable):
            points = make_pool(space, 16, np.random.default_rng(0)).points[:1]
        return np.repeat(points, most, axis=0)
    points = space.table if space.table is not None else _dense(space)
    # Sweeping in order packs tightly.
    points = points[np.lexsort(points[:, np.flatnonzero(space.separation)].T[::-1])]
    chosen: list[Floats] = []
    while len(points) and len(chosen) < most:
        chosen.append(points[0])
        points = points[~space.conflicts(points[:1], points)[0]]
    return np.reshape(chosen, (len(chosen), points.shape[1]))


def random_design(space: Space, pool: Floats, fallback: Floats, rng: np.random.Generator) -> Floats:
    """As many points as `fallback`, which is returned if random choices leave no room."""
    chosen = []
    for _ in fallback:
        if not len(pool):
            return fallback
        chosen.append(pool[rng.integers(len(pool))])
        pool = pool[~space.conflicts(chosen[-1][None], pool)[0]]
    return np.array(chosen)


def _dense(space: Space) -> Floats:
    """A fine grid, in step with the gaps."""
    each = max(2, int(100_000 ** (1 / len(space.axes))))
    if each ** len(space.axes) > 200_000:
        return make_pool(space, 4096, np.random.default_rng(0)).points
    lines = [
        _along_line(axis, gap, each)[0]
        if axis.continuous or len(axis.starts) > each
        else axis.starts
        for axis, gap in zip(space.axes, space.separation.tolist(), strict=True)
    ]
    return _allowed(space, np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, len(lines)))


def _along_line(axis: Axis, gap: float, size: int) -> tuple[Floats, float]:
    """About `size` values, and the distance between them."""
    lengths = axis.ends - axis.starts
    # Most curves change fastest just after their start, so that end gets a finer look.
    early = axis.low + axis.span / size * np.geomspace(0.5, 1e-6, min(size // 8, 32))
    early = early[early >= axis.starts[0]]
    if not lengths.any() or len(lengths) > size // 4:
        step = (axis.ends[-1] - axis.starts[0]) / size
        values = axis.at_levels(np.linspace(0, 1, size - len(early)))
    else:
        step = lengths.sum() / (size - len(early) - 2 * len(lengths))
        # In step with the gap, points can sit side by side with nothing wasted between them.
        step = gap / math.floor(gap / step) if gap > step else step
        runs = [np.arange(a, b, step) for a, b in zip(axis.starts, axis.ends, strict=True)]
        values = np.concatenate([*runs, axis.ends])
        early = early[:0] if gap >= step else early
    return np.unique(axis.nearest(np.concatenate([values, early]))), float(step)


def _even_levels(count: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """A randomly shifted Kronecker sequence, on powers of the generalised golden ratio."""
    ratio = 2.0
    for _ in range(20):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    return (rng.random(dimensions) + np.arange(count)[:, None] * steps) % 1


def snapped(space: Space, inputs: Floats) -> Floats:
    """The allowed points nearest to some inputs, less those that are too close to earlier ones."""
    columns = [axis.nearest(column) for axis, column in zip(space.axes, inputs.T, strict=True)]
    return _allowed(space, np.column_stack(columns))


def _allowed(space: Space, inputs: Floats) -> Floats:
    return space.with_covariates(inputs[space.clear(inputs)])

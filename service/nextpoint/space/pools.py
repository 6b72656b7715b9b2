"""Finite sets of allowed points for a search to choose from."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.space.axis import Axis
from nextpoint.space.space import Space

# A grid or a table up to this size is searched whole.
_WHOLE = 4096
# The rows of a larger table that stand for each end of a column.
_EDGE = 64
MAX_GRID = 4_000_000
_MOST_TRIED = 1_000_000


class Pool(NamedTuple):
    # [points, settings]
    points: Floats
    # The distance between neighbours, as a share of each input's range. Zero if the pool is the
    # whole space.
    spacing: float


def make_pool(space: Space, size: int, rng: np.random.Generator) -> Pool:
    """About `size` points for each input, spread over the space, its edges included. A pool that
    takes no random numbers is made once for a space, and is read-only."""
    axes, (kept_size, kept) = space.axes, space.kept.get("pool", (0, None))
    if size == kept_size:
        return Pool(*kept)
    if space.table is not None or len(space.origins) or grid_size(space) <= _WHOLE:
        points = every_point(space)
        if points is None:
            return _within_reach(space, size, rng)
        if len(points) > _WHOLE:
            chosen = rng.choice(len(points), _WHOLE, replace=False)
            return Pool(points[chosen], _WHOLE ** (-1 / len(axes)))
        pool = Pool(points.view(), 0.0)
    elif len(axes) == 1:
        values, step = _along_line(axes[0], float(space.separation[0]), size)
        pool = Pool(_allowed(space, values[:, None]), step / axes[0].span)
    else:
        return _scattered(space, size, rng)
    pool.points.flags.writeable = False
    space.kept["pool"] = size, pool
    return pool


def _scattered(space: Space, size: int, rng: np.random.Generator) -> Pool:
    axes = space.axes
    count = with_waste(space, size * min(len(axes), 8))
    # Stretching the levels past both ends puts some points on faces and corners.
    levels = (1.1 * even_levels(count, len(axes), rng) - 0.05).clip(0, 1)
    if 2 ** len(axes) <= size:
        levels = np.concatenate([levels, _corners(len(axes))])
    points = _allowed(space, _at_levels(space, levels))
    if space.ground:
        points = np.vstack([points, rim(space, 4 * math.isqrt(size))])
    return Pool(points, count ** (-1 / len(axes)))


@cache
def _corners(dimensions: int) -> Floats:
    return np.array(list(itertools.product((0.0, 1.0), repeat=dimensions)))


def extremes(space: Space) -> Floats:
    """The rows of a large table that are at its edges, where designs so often are."""
    assert space.table is not None
    if "extremes" not in space.kept:
        ends = [each.argpartition([_EDGE, -_EDGE]) for each in space.table.T if np.ptp(each)]
        rows = np.unique([[*order[:_EDGE], *order[-_EDGE:]] for order in ends]).astype(int)
        space.kept["extremes"] = space.table[rows]
    return np.asarray(space.kept["extremes"])


def grid_size(space: Space) -> float:
    """How many combinations the axes have."""
    return math.prod(math.inf if axis.continuous else len(axis.starts) for axis in space.axes)


def every_point(space: Space, most: int = MAX_GRID) -> Floats | None:
    """All the allowed points that a sensor reaches; None for a continuous or a larger grid."""
    if space.table is not None:
        return _reached(space, space.table)
    if grid_size(space) > most:
        return None
    return lattice(space, [axis.starts for axis in space.axes])


def lattice(space: Space, lines: Sequence[Floats]) -> Floats:
    """The allowed combinations of some values for each input."""
    grids = np.meshgrid(*lines, indexing="ij", copy=False)
    return _allowed(space, np.stack(grids, axis=-1).reshape(-1, len(lines)))


def cover(space: Space, size: int) -> Floats:
    """About `size` points that stand for the space evenly; the same ones every time."""
    rng, count = np.random.default_rng(0), with_waste(space, size)
    if (points := every_point(space, count)) is not None:
        if len(points) <= size:
            return points
        return points[np.sort(rng.choice(len(points), size, replace=False))]
    if len(space.axes) > 3:
        points = scatter(space, count)
    else:
        points = lattice(space, even_lines(space.axes, count))
    return points if len(points) else rim(space, size)


def scatter(space: Space, count: int) -> Floats:
    """The allowed ones of `count` points that are spread evenly over the axes."""
    levels = even_levels(count, len(space.axes), np.random.default_rng(0))
    return _allowed(space, _at_levels(space, levels))


def even_lines(axes: Sequence[Axis], count: int) -> list[Floats]:
    """Values for each axis, ends included, that have at most `count` combinations."""
    lines: dict[int, Floats] = {}
    sizes = [math.inf if (axis.ends > axis.starts).any() else len(axis.starts) for axis in axes]
    # What a short grid does not need is left to the other axes.
    for index in sorted(range(len(axes)), key=sizes.__getitem__):
        each = max(int(count ** (1 / (len(axes) - len(lines))) + 1e-9), 1)
        even = np.unique(axes[index].at_levels(np.linspace(0, 1, each)))
        lines[index] = axes[index].starts if sizes[index] <= each else even
        count //= len(lines[index])
    return [lines[index] for index in range(len(axes))]


def rim(space: Space, count: int) -> Floats:
    """Allowed points along the edges of the ground, if there is one."""
    if not space.ground or space.table is not None:
        return space.with_covariates(np.zeros((0, len(space.axes))))
    edge = space.ground.edge(count)
    inputs = _at_levels(space, even_levels(len(edge), len(space.axes), np.random.default_rng(0)))
    inputs[:, space.ground.plane] = edge
    return snapped(space, inputs)


def with_waste(space: Space, count: int) -> int:
    """How many points to spread over the axes, so that `count` fall on the ground."""
    if not space.ground or space.table is not None:
        return count
    return int(count / max(space.ground.share(space.axes), count / _MOST_TRIED))


def _at_levels(space: Space, levels: Floats) -> Floats:
    return np.array([axis.at_levels(levels[:, i]) for i, axis in enumerate(space.axes)]).T


def _within_reach(space: Space, size: int, rng: np.random.Generator) -> Pool:
    """Each moving sensor gets points of its own, however short its travel."""
    parts, spacing = [], 0.0
    for origin in np.unique(space.origins, axis=0):
        own = replace(space, origins=origin[None])
        if np.isnan(origin).any():
            return make_pool(replace(space, origins=space.origins[:0]), size, rng)
        count = max(size * min(len(space.axes), 8) // len(space.origins), 64)
        count *= int((space.origins == origin).all(axis=1).sum())
        offsets = 2 * even_levels(count, len(space.axes), rng) - 1
        # Half go towards the limit of travel, where a sensor most often wants to be.
        offsets[::2] *= 0.98 / np.linalg.norm(offsets[::2], axis=1, keepdims=True)
        reach = space.stride.extents(origin)
        parts.append(snapped(own, origin + offsets * np.minimum(reach, 2 * space.spans)))
        spacing = max(spacing, min((2 * reach / space.spans).max(), 1) * count ** (-1 / len(reach)))
    return Pool(np.unique(np.vstack(parts), axis=0), spacing)


def random_design(space: Space, pool: Floats, fallback: Floats, rng: np.random.Generator) -> Floats:
    """As many points as `fallback`, which is returned if random choices leave no room."""
    chosen, funds = [], space.funds
    reserved = space.costs(fallback)
    for slot in range(len(fallback)):
        options = pool[space.reaches(pool)[slot]] if len(space.origins) else pool
        if funds < math.inf:
            options = options[space.costs(options) <= funds - reserved[slot + 1 :].sum()]
        if not len(options):
            return fallback
        chosen.append(options[rng.integers(len(options))])
        funds -= space.costs(chosen[-1][None])[0]
        pool = pool[~space.conflicts(chosen[-1][None], pool)[0]]
    return np.array(chosen)


def dense(space: Space) -> Floats:
    """A fine grid, in step with the gaps."""
    if (points := every_point(space)) is not None:
        return points
    each = max(2, int(100_000 ** (1 / len(space.axes))))
    if each ** len(space.axes) > 200_000 or len(space.origins):
        return make_pool(space, 4096, np.random.default_rng(0)).points
    gaps = space.spacing.extents(np.array([max(-a.starts[0], a.ends[-1]) for a in space.axes]))
    lines = [
        _along_line(axis, gap, each)[0]
        if axis.continuous or len(axis.starts) > each
        else axis.starts
        for axis, gap in zip(space.axes, gaps.tolist(), strict=True)
    ]
    return np.vstack([lattice(space, lines), rim(space, 4 * each)])


def _along_line(axis: Axis, gap: float, size: int) -> tuple[Floats, float]:
    """About `size` values, and the distance between them."""
    lengths = axis.ends - axis.starts
    # Most curves change fastest just after their start, so that end gets a finer look.
    count = min(size // 8, 32)
    early = axis.low + axis.span / size * 0.5 * 2e-6 ** (np.arange(count) / max(count - 1, 1))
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


def even_levels(count: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """A randomly shifted Kronecker sequence, on powers of the generalised golden ratio."""
    levels = _golden_steps(dimensions) * np.arange(count) + rng.random((dimensions, 1))
    return (levels - np.floor(levels)).T


@cache
def _golden_steps(dimensions: int) -> Floats:
    ratio = 2.0
    for _ in range(20):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    return ratio ** -np.arange(1.0, dimensions + 1)[:, None]


def snapped(space: Space, inputs: Floats) -> Floats:
    """The allowed points nearest to some inputs, less those that are too close to earlier ones."""
    return _allowed(space, space.nearest(inputs))


def _allowed(space: Space, inputs: Floats) -> Floats:
    if space.obstructed or (len(space.taken) and space.spacing.counts):
        inputs = inputs[space.clear(inputs)]
    return _reached(space, space.with_covariates(inputs))


def _reached(space: Space, points: Floats) -> Floats:
    return points[space.reaches(points).any(axis=0)] if len(space.origins) else points

"""Allowed points near those of a design."""

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.space.axis import beyond
from nextpoint.space.pools import Pool, even_levels, snapped
from nextpoint.space.space import Space


def neighbourhoods(space: Space, pool: Pool, design: Floats) -> Floats:
    """[points, inputs]: how far the pool's next points are. It is finer at the start of a range."""
    even = np.full((len(design), 1), pool.spacing) * space.spans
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
        return space.table[_nearest_rows(space, design, 4 * size)]
    levels = np.linspace(0, 1, size)[:, None] if inputs == 1 else even_levels(size, inputs, rng)
    moved = (design[:, None, :inputs] + (2 * levels - 1) * reach[:, None]).reshape(-1, inputs)
    return snapped(space, moved)


def _nearest_rows(space: Space, points: Floats, count: int) -> Indices:
    """So many of the table for each point, by inputs and covariates alike."""
    assert space.table is not None
    if "rows" not in space.kept:
        rows = space.table.T.copy()
        middle, scale = rows.mean(axis=1), rows.std(axis=1) + 1e-300
        rows = (rows - middle[:, None]) / scale[:, None]
        space.kept["rows"] = middle, scale, rows, np.einsum("in,in->n", rows, rows) / 2
    middle, scale, rows, squares = space.kept["rows"]
    count = min(count, len(squares))
    distances = (squares - point @ rows for point in (points - middle) / scale)
    return np.unique([each.argpartition(count - 1)[:count] for each in distances])


def beside(space: Space, design: Floats) -> Floats:
    """The places that a point could move to in order to join another: on it, or one gap away."""
    if (line := space.line) is None:
        return design
    moved = np.tile(design[:, : len(space.axes)], (2, 1))
    gap = float(space.separation[line])
    moved[:, line] = np.concatenate([beyond(design[:, line], gap), beyond(design[:, line], -gap)])
    if len(space.axes) == 1:
        # Inside a run, those places are taken.
        moved = moved[np.abs(moved - design[:, 0]).min(axis=1) > 1e-6 * gap]
    return snapped(space, moved)

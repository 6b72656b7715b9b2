"""Three ways to discretise a kernel's eigenproblem on a box: Nyström, Haar and Fourier."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.model.field.expansion import Expansion, solve
from nextpoint.model.field.kernels import Kernel

MOST_RANK = 2048
_MOST_NODES = 4096
# In more dimensions, a grid has too few nodes along each to beat a Sobol sequence.
_MOST_GRID_DIMENSIONS = 3

# Given a count of even cells: orthonormal functions on them as columns, and each one's frequency.
Functions = Callable[[int], tuple[Floats, Floats]]


def nystrom(kernel: Kernel, lows: Floats, highs: Floats, size: int, rank: int) -> Expansion:
    """The trapezoidal rule on about `size` nodes. Its ends spare the terms any extrapolation."""
    extents = _extents(kernel, lows, highs)
    if np.count_nonzero(extents) > _MOST_GRID_DIMENSIONS:
        sobol = scipy.stats.qmc.Sobol(len(lows), rng=0).random_base2(math.ceil(math.log2(size)))
        return on_points(kernel, lows + sobol[:size] * (highs - lows), rank)
    counts = _counts(extents, size, lambda count: count + 1)
    masses = [np.r_[0.5, np.ones(n - 2), 0.5] / (n - 1) if n > 1 else np.ones(1) for n in counts]
    levels = _grid([np.linspace(0, 1, n) if n > 1 else np.full(1, 0.5) for n in counts])
    return solve(kernel, lows + levels * (highs - lows), reduce(np.kron, masses), rank)


def on_points(kernel: Kernel, points: Floats, rank: int) -> Expansion:
    """Nyström's method with equal masses. At full rank it is exact at the points."""
    return solve(kernel, points, np.full(len(points), 1 / len(points)), rank)


def _galerkin(
    functions: Functions, kernel: Kernel, lows: Floats, highs: Floats, size: int, rank: int
) -> Expansion:
    """The `size` slowest products of one function of each input, by the midpoint rule."""
    extents = _extents(kernel, lows, highs)
    counts = _counts(extents, min(2 * size, _MOST_NODES), lambda count: 2 * count)
    columns, frequencies = zip(*map(functions, counts), strict=True)
    speeds = _grid([f / (extent or 1) for f, extent in zip(frequencies, extents, strict=True)])
    slowest = np.argsort(np.linalg.norm(speeds, axis=1), kind="stable")[:size]
    cells = _grid([np.arange(count, dtype=float) for count in counts]).astype(int)
    trials = np.ones((len(cells), len(slowest)))
    for values, cell in zip(columns, cells.T, strict=True):
        trials *= values[cell[:, None], cell[slowest]]
    nodes = lows + (cells + 0.5) / counts * (highs - lows)
    return solve(kernel, nodes, np.full(len(nodes), 1 / len(nodes)), rank, trials)


def _haar_functions(count: int) -> tuple[Floats, Floats]:
    columns, frequencies = np.ones((1, 1)), [0.0]
    while (size := len(columns)) < count:
        wavelets = np.kron(np.eye(size), [[1], [-1]])
        columns = np.hstack([columns.repeat(2, axis=0), wavelets]) / math.sqrt(2)
        frequencies += [size] * size
    return columns, np.array(frequencies)


def _fourier_functions(count: int) -> tuple[Floats, Floats]:
    orders = np.arange(count)
    frequencies = (orders + 1) // 2
    angles = 2 * np.pi * np.outer((orders + 0.5) / count, frequencies)
    columns = np.where(orders % 2, np.sin(angles), np.cos(angles))
    return columns / np.linalg.norm(columns, axis=0), frequencies.astype(float)


def _extents(kernel: Kernel, lows: Floats, highs: Floats) -> Floats:
    """How many lengths the box spans along each input."""
    centre, steps = (lows + highs) / 2, 1e-3 * np.diag(highs - lows)
    return 1e3 * np.linalg.norm(kernel.places(centre + steps) - kernel.places(centre[None]), axis=1)


def _counts(extents: Floats, total: int, grown: Callable[[int], int]) -> list[int]:
    """Nodes along each input: at least `total` in all, as evenly spaced as may be."""
    counts = [1] * len(extents)
    while math.prod(counts) < total and extents.any():
        coarsest = int(np.argmax(extents / counts))
        counts[coarsest] = grown(counts[coarsest])
    return counts


def _grid(axes: list[Floats]) -> Floats:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


# Each takes the kernel, the box's corners, the size of the eigenproblem, and the terms to keep.
BASES: dict[str, Callable[[Kernel, Floats, Floats, int, int], Expansion]] = {
    "nystrom": nystrom,
    "haar": partial(_galerkin, _haar_functions),
    "fourier": partial(_galerkin, _fourier_functions),
}

"""A linear system's response to a unit bolus, as a sum of exponentials.

From a source to a state, the rates are the eigenvalues of the compartments on the way, and each
weight is a cofactor over a product of their differences. Entries may be complex, with a vanishing
imaginary part that carries a slope.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from nextpoint.model.backends import Value, smooth_sqrt
from nextpoint.model.dynamics.system import Linear

# None is a zero.
Matrix = Sequence[Sequence[Value | None]]

# Two rates that are closer than the first, relatively, are moved that far apart. That is an error
# of its square, while rounding is magnified by its inverse. Among three or more it is the second.
_PAIR, CROWD = 1e-5, 5e-4


class Response(NamedTuple):
    """Each is [modes, ...]."""

    rates: Value
    weights: Value


class Modes:
    def __init__(self, linear: Linear, matrix: Matrix, shape: tuple[int, ...], span: float) -> None:
        """The entries broadcast to `shape`. `span` is the length of the study."""
        self._linear, self._matrix, self._shape, self._slowest = linear, matrix, shape, 1 / span
        self._eigenvalues: dict[tuple[int, ...], list[Value]] = {}
        self._responses: dict[tuple[int, int], Response] = {}

    def response(self, source: int, state: int) -> Response:
        """The source must reach the state."""
        if (source, state) not in self._responses:
            self._responses[source, state] = self._response(source, state)
        return self._responses[source, state]

    def _response(self, source: int, state: int) -> Response:
        reach, matrix = self._linear.reach, self._matrix
        between = [i for i in reach[source] if state in reach[i]]
        blocks = [block for block in self._linear.blocks or () if block[0] in between]
        values = [value for block in blocks for value in self._of_block(block)]
        rates = np.empty((len(values), *self._shape), np.result_type(*values))
        for row, value in zip(rates, values, strict=True):
            # No rate is quite zero, so that an infusion's expm1(rate × time) / rate has its limit.
            np.subtract(value, 1e-100, out=row)
        if len(rates) == 1:
            return Response(rates, np.ones(rates.shape))
        if (gaps := self._gaps(rates)) is None:
            rates = _parted(rates, self._slowest)
            gaps = [rates[k] - rates[j] for j, k in _pairs(rates)]
        # Each gap counts with its sign for the earlier rate, and against it for the later.
        sign, products = between.index(source) + between.index(state), np.empty_like(rates)
        for k, product in enumerate(products):
            first, *others = (g for pair, g in zip(_pairs(rates), gaps, strict=True) if k in pair)
            np.multiply(first, math.prod(others, start=(-1.0) ** (sign + k)), out=product)

        def entry(i: int, j: int) -> Value | None:
            if i != j:
                return matrix[i][j]
            return -rates if matrix[i][i] is None else matrix[i][i] - rates

        rows, columns = ([i for i in between if i != left_out] for left_out in (source, state))
        minor = _determinant([[entry(i, j) for j in columns] for i in rows])
        return Response(rates, minor / products)

    def _gaps(self, rates: Value) -> list[Value] | None:
        """None if any may be too small."""
        gaps = [rates[k] - rates[j] for j, k in _pairs(rates)]
        limits = _sizes(rates, self._slowest) * (_PAIR if len(rates) == 2 else CROWD)
        pairs = zip(_pairs(rates), gaps, strict=True)
        return None if any((abs(gap.real) < limits[j]).any() for (j, _), gap in pairs) else gaps

    def _of_block(self, block: tuple[int, ...]) -> list[Value]:
        if block not in self._eigenvalues:
            part = [[self._matrix[i][j] for j in block] for i in block]
            filled = [[0.0 if entry is None else entry for entry in row] for row in part]
            self._eigenvalues[block] = eigenvalues(np, filled, np.real)
        return self._eigenvalues[block]


def _pairs(rates: Value) -> list[tuple[int, int]]:
    return list(combinations(range(len(rates)), 2))


def _sizes(rates: Value, slowest: float) -> Value:
    return abs(rates.real) + slowest


def _parted(rates: Value, slowest: float) -> Value:
    """Those that are too close move apart about their middle, so the first order cancels."""
    sizes, pairs = _sizes(rates, slowest), _pairs(rates)
    crowding = np.sum([abs((rates[k] - rates[j]).real) < CROWD * sizes[j] for j, k in pairs], 0)
    near = np.nonzero(crowding)
    least = sizes[:, *near] * np.where(crowding[near] > 1, CROWD, _PAIR)
    moved = rates[:, *near]
    for j, k in pairs * (len(rates) - 1):
        gap, middle = (moved[k] - moved[j]).real, (moved[k] + moved[j]) / 2
        half = np.copysign(least[j], gap) / 2
        moved[[j, k]] = np.where(abs(gap) < least[j], [middle - half, middle + half], moved[[j, k]])
    rates[:, *near] = moved
    return rates


def _determinant(matrix: Matrix) -> Value | None:
    if len(matrix) < 2:
        return matrix[0][0] if matrix else 1.0
    total = None
    for column, entry in enumerate(matrix[0]):
        rest = [[*row[:column], *row[column + 1 :]] for row in matrix[1:]]
        if entry is not None and (minor := _determinant(rest)) is not None:
            term = -entry * minor if column % 2 else entry * minor
            total = term if total is None else total + term
    return total


def eigenvalues(
    xp: Any, a: Sequence[Sequence[Value]], held: Callable[[Value], Value]
) -> list[Value]:
    """Of a block of one, two or three states, where they are known to be real.

    `held` strips a value of its slopes.
    """
    if len(a) == 1:
        return [a[0][0]]
    if len(a) == 2:
        half_gap = smooth_sqrt(xp, ((a[0][0] - a[1][1]) / 2) ** 2 + a[0][1] * a[1][0])
        middle = (a[0][0] + a[1][1]) / 2
        return [middle - half_gap, middle + half_gap]
    others = (1, 2), (0, 2), (0, 1)
    trace = a[0][0] + a[1][1] + a[2][2]
    minors = sum(a[i][i] * a[j][j] - a[i][j] * a[j][i] for i, j in others)
    determinant = a[0][0] * a[1][1] * a[2][2] - sum(
        a[k][k] * a[i][j] * a[j][i] for k, (i, j) in enumerate(others)
    )
    root = _largest_root(xp, *map(held, (trace, minors, determinant)))
    # Viète's formula gives the largest root well, but not the small ones or their slopes.
    for _ in range(2):
        slope = (3 * root - 2 * trace) * root + minors
        excess = ((root - trace) * root + minors) * root - determinant
        root = root - xp.where(abs(held(slope)) > 1e-7 * held(root) ** 2, excess / slope, 0.0)
    product = xp.where(root == 0, 0.0, determinant / root)
    middle = xp.where(root == 0, 0.0, (minors - product) / root / 2)
    square = middle**2 - product
    half_gap = smooth_sqrt(xp, xp.where(held(square) <= 0, 0.0, square))
    return [root, middle - half_gap, middle + half_gap]


def _largest_root(xp: Any, trace: Value, minors: Value, determinant: Value) -> Value:
    radius = xp.sqrt(xp.maximum(trace**2 - 3 * minors, 1e-200)) / 3
    cosine = (trace * (trace**2 / 27 - minors / 6) + determinant / 2) / (radius * radius**2)
    side = xp.where(trace > 0, 1.0, -1.0)
    return trace / 3 + side * 2 * radius * xp.cos(xp.arccos(xp.clip(side * cosine, -1, 1)) / 3)

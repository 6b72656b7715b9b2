"""Small symmetric matrices by the thousand, as rows of arrays that broadcast.

Row i holds the entries up to the diagonal. Written out like this they are several times faster
than batched LAPACK, and a matrix that is not positive definite gives NaN rather than an error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextpoint.model.backends import Value

Rows = Sequence[Sequence[Value]]
# This very object is a zero by construction, and costs nothing.
ZERO = 0.0


def cholesky(xp: Any, matrix: Rows) -> Rows:
    root: list[list[Value]] = []
    for i, entries in enumerate(matrix):
        row: list[Value] = []
        root.append(row)
        for j in range(i + 1):
            rest = _less(entries[j], row, root[j][:j])
            row.append(xp.sqrt(rest) if i == j else _over(rest, root[j][j]))
    return root


def times(root: Rows, vector: Sequence[Value]) -> list[Value]:
    return [_dot(row, vector) for row in root]


def transposed_times(root: Rows, vector: Sequence[Value]) -> list[Value]:
    return [_dot([row[i] for row in root[i:]], vector[i:]) for i in range(len(root))]


def solve(root: Rows, vector: Sequence[Value]) -> list[Value]:
    found: list[Value] = []
    for row, entry in zip(root, vector, strict=True):
        found.append(_over(_less(entry, row, found), row[-1]))
    return found


def transposed_solve(root: Rows, vector: Sequence[Value]) -> list[Value]:
    found: list[Value] = []
    for i in reversed(range(len(root))):
        found.insert(0, _less(vector[i], [row[i] for row in root[i + 1 :]], found) / root[i][i])
    return found


def scaled(row: Sequence[Value], factor: Value) -> list[Value]:
    return [entry if entry is ZERO else entry * factor for entry in row]


def inverse(root: Rows) -> Rows:
    """Of the matrix that has this root."""
    size = len(root)
    columns = [solve(root, [1.0 if i == j else ZERO for i in range(size)]) for j in range(size)]
    return [[_dot(a, b) for b in columns[: i + 1]] for i, a in enumerate(columns)]


def plus(first: Rows, second: Rows) -> Rows:
    pairs = zip(first, second, strict=True)
    return [[b if a is ZERO else a + b for a, b in zip(*pair, strict=True)] for pair in pairs]


def log_determinant(root: Rows) -> Value:
    """Of the root itself. NumPy only."""
    return sum((np.log(row[-1]) for row in root[1:]), np.log(root[0][0]))


def _dot(first: Sequence[Value], second: Sequence[Value]) -> Value:
    """As far as the shorter goes."""
    total = ZERO
    for a, b in zip(first, second, strict=False):
        if a is not ZERO and b is not ZERO:
            total = a * b if total is ZERO else total + a * b
    return total


def _less(value: Value, first: Sequence[Value], second: Sequence[Value]) -> Value:
    for a, b in zip(first, second, strict=False):
        if a is not ZERO and b is not ZERO:
            value = value - a * b
    return value


def _over(value: Value, divisor: Value) -> Value:
    return value if value is ZERO else value / divisor

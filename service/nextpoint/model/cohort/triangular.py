"""Small symmetric matrices by the thousand, as rows of arrays that broadcast.

Row i holds the entries up to the diagonal. Written out like this they are several times faster
than batched LAPACK, and a matrix that is not positive definite gives NaN rather than an error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextpoint.model.backends import Value

Rows = Sequence[Sequence[Value]]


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
    return [entry if _is_zero(entry) else entry * factor for entry in row]


def inverse(root: Rows) -> Rows:
    """Of the matrix that has this root."""
    units = [[float(i == j) for i in range(len(root))] for j in range(len(root))]
    columns = [solve(root, unit) for unit in units]
    return [[_dot(a, b) for b in columns[: i + 1]] for i, a in enumerate(columns)]


def log_determinant(root: Rows) -> Value:
    """Of the root itself. NumPy only."""
    return sum(np.log(row[-1]) for row in root)


def _is_zero(value: Value) -> bool:
    """A zero that is a plain float is one by construction, and costs nothing."""
    return type(value) is float and value == 0


def _dot(first: Sequence[Value], second: Sequence[Value]) -> Value:
    """As far as the shorter goes."""
    pairs = zip(first, second, strict=False)
    products = [a * b for a, b in pairs if not (_is_zero(a) or _is_zero(b))]
    return sum(products[1:], products[0]) if products else 0.0


def _less(value: Value, first: Sequence[Value], second: Sequence[Value]) -> Value:
    return value if _is_zero(total := _dot(first, second)) else value - total


def _over(value: Value, divisor: Value) -> Value:
    return value if _is_zero(value) else value / divisor

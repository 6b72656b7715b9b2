"""Small symmetric matrices by the thousand, as rows of arrays that broadcast.

Row i holds the entries up to the diagonal. Written out like this they are several times faster
than batched LAPACK, and a matrix that is not positive definite gives NaN rather than an error.
"""

from collections.abc import Sequence
from typing import Any

from nextpoint.model.backends import Value

Rows = Sequence[Sequence[Value]]


def cholesky(xp: Any, matrix: Rows) -> Rows:
    root: list[list[Value]] = []
    for i, entries in enumerate(matrix):
        root.append(row := [])
        for j in range(i + 1):
            rest = _less(entries[j], row, root[j][:j])
            row.append(xp.sqrt(rest) if i == j else rest / root[j][j])
    return root


def times(root: Rows, vector: Sequence[Value]) -> list[Value]:
    return [-_less(0.0, row, vector) for row in root]


def transposed_times(root: Rows, vector: Sequence[Value]) -> list[Value]:
    return [-_less(0.0, [row[i] for row in root[i:]], vector[i:]) for i in range(len(root))]


def solve(root: Rows, vector: Sequence[Value]) -> list[Value]:
    found: list[Value] = []
    for row, entry in zip(root, vector, strict=True):
        found.append(_less(entry, row, found) / row[-1])
    return found


def transposed_solve(root: Rows, vector: Sequence[Value]) -> list[Value]:
    found: list[Value] = []
    for i in reversed(range(len(root))):
        found.insert(0, _less(vector[i], [row[i] for row in root[i + 1 :]], found) / root[i][i])
    return found


def _less(value: Value, first: Sequence[Value], second: Sequence[Value]) -> Value:
    """Subtracts the products, as far as the shorter goes. A plain zero costs nothing."""
    for a, b in zip(first, second, strict=False):
        if not any(type(factor) is float and factor == 0 for factor in (a, b)):
            value = value - a * b
    return value

"""The exact solution of x' = A x + b over one stretch of time.

With b as one more column, it is exp(A t) x. For a few compartments that is Newton's polynomial
through the eigenvalues, whose divided differences stay finite and smooth where rates are equal.
Other systems take scaling and squaring.
"""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from nextpoint.model.backends import Value
from nextpoint.model.dynamics.batches import greatest
from nextpoint.model.dynamics.modes import Matrix, eigenvalues

# From the states, b and a length of time, to the states after it.
Flow = Callable[[Sequence[Value], Sequence[Value], Value], list[Value]]

# For each number of states: below which spread a series replaces a difference, and its terms.
_SERIES = {1: (0.01, 5), 2: (0.03, 6), 3: (0.1, 8), 4: (0.3, 11)}
_SCALED_NORM, _TAYLOR_TERMS, _MOST_SQUARINGS = 0.25, 11, 60


def flow_of(matrix: Matrix, blocks: Sequence[Sequence[int]] | None) -> Flow:
    filled = [[0.0 if entry is None else entry for entry in row] for row in matrix]
    if blocks is None:
        return lambda states, inflow, time: _by_squaring(filled, states, inflow, time)
    parts = ([[filled[i][j] for j in block] for i in block] for block in blocks)
    # The fastest first: then no term of the polynomial is negative, and nothing cancels.
    rates = [rate for part in parts for rate in eigenvalues(jnp, part, jax.lax.stop_gradient)]
    nodes = _ascending([*rates, 0.0])

    def flow(states: Sequence[Value], inflow: Sequence[Value], time: Value) -> list[Value]:
        weights = _divided_exponentials(nodes, time)
        term, scale = list(states), 1.0
        total = [weights[0] * value for value in term]
        for node, weight in zip(nodes, weights[1:], strict=False):
            term = [
                (filled[i][i] - node) * term[i]
                + sum(a * term[j] for j, a in enumerate(row) if j != i and a is not None)
                + inflow[i] * scale
                for i, row in enumerate(matrix)
            ]
            scale = scale * -node
            if weight is weights[-1]:
                # With no inflow this term is rounding alone, and would be a floor under a decay.
                idle = (nodes[-1] == 0) & (sum(map(jnp.abs, inflow)) == 0)
                term = [value - jax.lax.stop_gradient(value) * idle for value in term]
            total = [value + weight * added for value, added in zip(total, term, strict=True)]
        return total

    return flow


def _ascending(values: list[Value]) -> list[Value]:
    for last in range(1, len(values)):
        for i in range(last, 0, -1):
            low, high = values[i - 1 : i + 1]
            swap = low > high
            values[i - 1 : i + 1] = jnp.where(swap, high, low), jnp.where(swap, low, high)
    return values


def _divided_exponentials(nodes: Sequence[Value], time: Value) -> list[Value]:
    """The divided differences of exp(node × time) over the first one, two, ... of the nodes."""
    near, terms = _SERIES[len(nodes) - 1]
    column = exponentials = [jnp.exp(node * time) for node in nodes]
    weights = [column[0]]
    # For each first node, the complete symmetric polynomials in the others' distances from it.
    symmetric: list[list[Value]] = [[1.0] + [0.0] * (terms - 1) for _ in nodes]
    for order in range(1, len(nodes)):
        previous, column = column, []
        for first in range(len(nodes) - order):
            gap, sums = nodes[first + order] - nodes[first], symmetric[first]
            for degree in range(1, terms):
                sums[degree] = sums[degree] + gap * sums[degree - 1]
            series: Value = 0.0
            for degree in reversed(range(terms)):
                series = series * time + sums[degree] * (1 / math.factorial(degree + order))
            difference = (previous[first + 1] - previous[first]) * (1 / gap)
            close = exponentials[first] * time**order * series
            column.append(jnp.where(gap * time < near, close, difference))
        weights.append(column[0])
    return weights


def _by_squaring(
    matrix: Sequence[Sequence[Value]], states: Sequence[Value], inflow: Sequence[Value], time: Value
) -> list[Value]:
    rows = [[*row, forcing] for row, forcing in zip(matrix, inflow, strict=True)]
    whole = jnp.array([*rows, [0.0] * (len(rows) + 1)]) * time
    norm = jax.lax.stop_gradient(jnp.abs(whole[:, :-1]).sum(axis=0).max())
    needed = jnp.maximum(jnp.ceil(jnp.log2(norm / _SCALED_NORM)), 0)
    squarings = jnp.where(needed <= _MOST_SQUARINGS, needed, 0).astype(int)
    small, identity = whole * 0.5**needed, jnp.eye(len(whole))

    def product(left: Value, right: Value) -> Value:
        return sum(left[:, k, None] * right[k] for k in range(len(left)))

    def horner(step: Value, series: Value) -> Value:
        return identity + product(small, series) * (1 / (_TAYLOR_TERMS - step))

    def square(step: Value, power: Value) -> Value:
        return jnp.where(step < squarings, product(power, power), power)

    power = jax.lax.fori_loop(0, _TAYLOR_TERMS, horner, identity)
    power = jax.lax.fori_loop(0, greatest(squarings), square, power)
    result = (power[:-1] * jnp.array([*states, 1.0])).sum(axis=1)
    return list(jnp.where(needed <= _MOST_SQUARINGS, result, jnp.nan))

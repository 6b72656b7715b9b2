"""The solvers are written for one draw at one time. These let them serve many at once."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from nextpoint.model.backends import Value

_MOST_WRITTEN_OUT = 6


@custom_vmap
def _greatest(value: Value) -> Value:
    return value


@_greatest.def_vmap
def _(size: int, batched: Sequence[bool], value: Value) -> tuple[Value, bool]:
    return _greatest(value.max(axis=0) if batched[0] else value), False


def greatest(value: Value) -> Value:
    """Over every enclosing `vmap`.

    A loop that ends on this is the same for the whole batch. So what only depends on the draw is
    computed once for all the times, and JAX adds no masks of its own.
    """
    return _greatest(jax.lax.stop_gradient(jnp.asarray(value)))


def broadcasting(function: Callable[..., Any], *arguments: Value) -> Any:
    """Applies a function of scalars, without repeating an argument along an axis that it lacks."""
    arrays = [jnp.asarray(argument, float) for argument in arguments]
    if not (rank := max(array.ndim for array in arrays)):
        return function(*arrays)
    axes = [0 if array.ndim == rank and len(array) != 1 else None for array in arrays]
    parts = [
        array[0] if axis is None and array.ndim == rank else array
        for array, axis in zip(arrays, axes, strict=True)
    ]
    size = None if 0 in axes else 1
    return jax.vmap(lambda *rest: broadcasting(function, *rest), axes, axis_size=size)(*parts)


def once(values: Iterable[Value]) -> tuple[Value, ...]:
    """The values, computed once. XLA repeats cheap arithmetic wherever its result is used, however
    much there is of it, but never a division: here by a 1 that it cannot see to be 1."""
    return tuple(value / jnp.where(jnp.isnan(value), 2.0, 1.0) for value in values)


def either(condition: Value, yes: Any, no: Any) -> Any:
    """`where`, for whole trees."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), yes, no)


def solver_of(matrix: Sequence[Sequence[Value]]) -> Callable[[Sequence[Value]], list[Value]]:
    """Gaussian elimination, entry by entry, for a matrix with a strong diagonal.

    Batched LAPACK is many times slower on a small matrix, but quicker to compile for a large one.
    """
    rows, size = [list(row) for row in matrix], len(matrix)
    if size > _MOST_WRITTEN_OUT:
        factors = jax.scipy.linalg.lu_factor(jnp.array(rows))
        return lambda vector: list(jax.scipy.linalg.lu_solve(factors, jnp.array(vector)))
    for k in range(size):
        rows[k][k] = 1 / rows[k][k]
        for i in range(k + 1, size):
            rows[i][k] = rows[i][k] * rows[k][k]
            for j in range(k + 1, size):
                rows[i][j] = rows[i][j] - rows[i][k] * rows[k][j]

    def solve(vector: Sequence[Value]) -> list[Value]:
        found = list(vector)
        for i in range(size):
            found[i] = found[i] - sum(rows[i][j] * found[j] for j in range(i))
        for i in reversed(range(size)):
            known = sum(rows[i][j] * found[j] for j in range(i + 1, size))
            found[i] = (found[i] - known) * rows[i][i]
        return found

    return solve

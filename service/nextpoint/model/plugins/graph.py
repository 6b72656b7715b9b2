"""A traced function of numbers: what each result depends on, and evaluating it in bulk."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Var, jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr

from nextpoint.model.backends import NUMPY, Backend, Value
from nextpoint.model.programs import Program

_TILE = 1024
_STEPS = {"lt", "le", "gt", "ge", "eq", "ne", "floor", "ceil", "round", "sign", "argmax", "argmin"}


class Graph:
    """Python runs only here. What is evaluated afterwards touches none of NumPyro's handlers."""

    def __init__(self, function: Callable[..., list[Value]], names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._traced = jax.make_jaxpr(function)(*np.zeros(len(names)))
        if self._traced.effects:
            raise TypeError("it must have no side effects, such as printing or callbacks")
        self.function = jaxpr_as_fun(self._traced)

    def reads(self, results: Sequence[int]) -> tuple[str, ...]:
        used = self._pruned(results)[1]
        return tuple(name for name, is_used in zip(self.names, used, strict=True) if is_used)

    def steps_in(self, result: int) -> tuple[str, ...]:
        """The names in which the result may jump, so that its slope would not show them."""
        pruned, names = self._pruned([result])[0], self.reads([result])
        return tuple(n for n, v in zip(names, pruned.invars, strict=True) if _steps(pruned, {v}))

    def _pruned(self, results: Sequence[int]) -> tuple[Any, list[bool]]:
        jaxpr = self._traced.jaxpr
        return dce_jaxpr(jaxpr, [index in results for index in range(len(jaxpr.outvars))])


def _steps(jaxpr: Any, moving: set[Any]) -> bool:
    """Whether a real number that follows from `moving` is compared or rounded."""
    for equation in jaxpr.eqns:
        moves = [isinstance(each, Var) and each in moving for each in equation.invars]
        if not any(moves):
            continue
        moving.update(equation.outvars)
        name, (real, whole) = equation.primitive.name, _kinds(equation)
        if real and (name in _STEPS or (name == "convert_element_type" and whole)):
            return True
        # A function that states its own derivative, such as a root finder, is taken at its word.
        inner = [equation.params.get(key) for key in ("jaxpr", "body_jaxpr")]
        for body in filter(None, [*inner, *equation.params.get("branches", ())]):
            body = getattr(body, "jaxpr", body)
            own = zip(
                body.invars, moves if name == "jit" else [True] * len(body.invars), strict=True
            )
            if _steps(body, {variable for variable, moved in own if moved}):
                return True
    return False


def _kinds(equation: Any) -> tuple[bool, bool]:
    """Whether it takes a real number, and whether it gives none."""
    first, last = (
        any(jnp.issubdtype(each.aval.dtype, jnp.floating) for each in side)
        for side in (equation.invars, equation.outvars)
    )
    return first, not last


class Part:
    """Some results that are computed together, from arrays that broadcast."""

    def __init__(self, graph: Graph, results: Sequence[int]) -> None:
        self._graph, self._results = graph, tuple(results)
        self.names = graph.reads(results)
        self._differentiable = jax.custom_jvp(self.at_one)
        self._differentiable.defjvp(self._pushed, symbolic_zeros=True)

    def at_one(self, *values: Value) -> Value:
        given = dict(zip(self.names, values, strict=True))
        results = self._graph.function(*(given.get(n, np.float64(0)) for n in self._graph.names))
        return jnp.stack([results[index] for index in self._results])

    def __call__(self, backend: Backend, values: Sequence[Value]) -> Value:
        """[results, ...]"""
        arrays = backend.xp.broadcast_arrays(*(backend.xp.asarray(v, float) for v in values))
        shape = len(self._results), *arrays[0].shape
        if backend is not NUMPY:
            flat = (array.ravel() for array in arrays)
            return jax.vmap(self._differentiable, out_axes=1)(*flat).reshape(shape)
        count = arrays[0].size
        table = np.pad(np.reshape(arrays, (len(arrays), count)), ((0, 0), (0, -count % _TILE)))
        # The padding repeats a real case, since a solver might never finish on zeros.
        table[:, count:] = table[:, :1]
        tiles = [self.program(table[:, at : at + _TILE]) for at in range(0, count, _TILE)]
        return np.hstack([np.zeros((shape[0], 0)), *tiles])[:, :count].reshape(shape)

    @cached_property
    def program(self) -> Program:
        in_bulk = jax.vmap(lambda column: self.at_one(*column), 1, 1)
        return Program(in_bulk, (len(self.names), _TILE), brief=True)

    def _pushed(self, values: Sequence[Value], tangents: Sequence[Value]) -> tuple[Value, Value]:
        """Forward derivatives serve NUTS too, which could not go backwards through a while loop."""
        moving = [i for i, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]
        result, slopes = self.with_slopes(moving, *values)
        return result, sum(slope * tangents[i] for i, slope in zip(moving, slopes, strict=True))

    def with_slopes(self, moving: Sequence[int], *values: Value) -> tuple[Value, Value]:
        twice = partial(_twice, self.at_one)
        slopes, result = jax.jacfwd(twice, tuple(moving), has_aux=True)(*values)
        return result, slopes


def _twice(function: Callable[..., Value], *values: Value) -> tuple[Value, Value]:
    return (result := function(*values)), result

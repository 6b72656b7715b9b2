"""The programs that only a model with `odes` has."""

import jax
import jax.numpy as jnp

from nextpoint.model.backends import JAX, Value
from nextpoint.model.densities import readings_log_likelihood
from nextpoint.model.dynamics.march import onward, start
from nextpoint.model.dynamics.solve import Dosed, course_of
from nextpoint.model.fisher import information_factor
from nextpoint.model.parser import Name
from nextpoint.model.structure import Structure

# The draws that are solved side by side, and so wait for the slowest of them.
SOLVER_TILE = 256


def marches(structure: Structure) -> bool:
    """Whether all rows lie on one course of the states, so that one pass in order serves them."""
    if structure.dynamics is None or structure.lagged_responses:
        return False
    return set(structure.dynamic_leaves()) <= set(structure.parameters)


def marching_likelihood(
    structure: Structure, numbers: Dosed, theta: Value, rows: Value, count: Value, _: Value
) -> Value:
    """Sums the first `count` rows, which are in the order of the clock."""
    dynamics, width = structure.dynamics, len(structure.conditions)
    assert dynamics is not None

    def total(theta: Value) -> Value:
        values = dict(zip(structure.parameters, theta, strict=True))
        course = course_of(structure, numbers, values)

        def add_row(index: Value, carried: tuple[Value, Value]) -> tuple[Value, Value]:
            (cursor, total), row = carried, rows[index]
            scope = structure.scope(JAX, numbers, theta, row[:width])
            cursor, states = onward(course, cursor, scope(Name(dynamics.clock)))
            scope.known.update(zip(dynamics.states, states, strict=True))
            return cursor, total + readings_log_likelihood(structure, scope, row[width:], zero)

        zero = jnp.zeros(())
        return jax.lax.fori_loop(0, count.astype(int), add_row, (start(course), zero))[1]

    size = theta.shape[1] if dynamics.linear and dynamics.linear.blocks else SOLVER_TILE
    return jax.lax.map(total, tuple(theta), batch_size=size)


def solved(
    structure: Structure, names: tuple[str, ...], numbers: Dosed, theta: Value, conditions: Value
) -> Value:
    """[names, draws, points]"""
    scope = structure.scope(JAX, numbers, theta[:, :, None], conditions)
    shape = theta.shape[1], conditions.shape[1]
    return jnp.stack([jnp.broadcast_to(scope(Name(name)), shape) for name in names])


def marching_factors(
    structure: Structure, numbers: Dosed, theta: Value, conditions: Value
) -> Value:
    """[draws, parameters, rank, points]. A numerical solver stops at each time in turn, which is
    far cheaper than looking out for all of them at every step."""
    dynamics, points = structure.dynamics, conditions[:, 0]
    assert dynamics is not None
    times = points[structure.inputs.index(dynamics.clock)]
    order = jnp.argsort(times)

    def path(theta: Value) -> tuple[Value, Value]:
        course = course_of(structure, numbers, dict(zip(structure.parameters, theta, strict=True)))
        states = jax.lax.scan(lambda *step: onward(course, *step), start(course), times[order])[1]
        return (jnp.stack(states, axis=1)[jnp.argsort(order)],) * 2

    def of_draw(theta: Value) -> Value:
        def at_point(point: Value, slopes: Value, states: Value) -> Value:
            def linearised(nearby: Value) -> dict[str, Value]:
                moved = states + (slopes * (nearby - theta)).sum(axis=1)
                return dict(zip(dynamics.states, moved, strict=True))

            return information_factor(structure, numbers, theta, point, linearised)

        return jax.vmap(at_point, (1, 0, 0), -1)(points, *jax.jacfwd(path, has_aux=True)(theta))

    return jax.vmap(of_draw, 1)(theta)

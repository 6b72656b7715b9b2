"""The compiled programs of one model structure.

Every program has one fixed shape, and callers feed it in tiles. So the number of readings, of
candidates and of points in a batch never causes a compilation.
"""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nextpoint.model.backends import JAX, JAX_IN_BULK, Value
from nextpoint.model.densities import constrain, readings_log_likelihood
from nextpoint.model.dosed_kernels import (
    SOLVER_TILE,
    marches,
    marching_factors,
    marching_likelihood,
    solved,
)
from nextpoint.model.dynamics.events import CAPACITY, table_width
from nextpoint.model.dynamics.solve import Dosed
from nextpoint.model.fisher import information_factor
from nextpoint.model.parser import Name, Traced
from nextpoint.model.programs import Program as Program
from nextpoint.model.structure import Structure

PARTICLE_TILE = 4096
ROW_TILE = 256
DRAW_TILE = 32
POINT_TILE = 128
DESIGN_TILE = 16
# Each program holds megabytes and dozens of memory maps, so old structures are dropped.
STRUCTURES_KEPT = 64


def numbers_shape(structure: Structure, constant_count: int) -> Any:
    """That of `Model.numbers`."""
    if structure.dynamics is None:
        return (constant_count,)
    return Dosed((constant_count,), (CAPACITY, table_width(structure.dynamics)))


class Kernels:
    def __init__(self, structure: Structure, constant_count: int) -> None:
        constants, covariates = (
            numbers_shape(structure, constant_count),
            (len(structure.covariates),),
        )
        parameters, conditions = len(structure.parameters), len(structure.conditions)
        particles, draws = (parameters, PARTICLE_TILE), (parameters, DRAW_TILE)
        dynamics = structure.dynamics
        # Second derivatives of a numerical solver take longer to compile than all else together.
        # Where points share one solution, differences of the factors stand in for their slopes.
        self.differenced = bool(marches(structure) and dynamics and not dynamics.linear)
        # Simulated predecessors give each draw its own conditions.
        self.condition_draws = DRAW_TILE if structure.lagged_responses else 1

        own = partial(Program, brief=not dynamics)
        self.prior = own(partial(constrain, structure), constants, covariates, particles)
        self.likelihood = own(
            partial(marching_likelihood if marches(structure) else _likelihood, structure),
            constants,
            particles,
            (ROW_TILE, conditions + 2 * len(structure.responses)),
            (),
            (len(structure.lagged_responses), PARTICLE_TILE),
        )
        self.jacobians = own(partial(_jacobians, structure), constants, covariates, draws, draws)
        # Slopes through an exposure are slow to compile, so each waits until it is a target.
        self.exposure_slopes = {
            name: Program(
                partial(_quantity_slopes, structure, (name,)), constants, covariates, draws
            )
            for name in structure.quantities
            if name not in structure.plain_quantities
        }
        self.factors = own(
            partial(marching_factors if self.differenced else _factors, structure),
            constants,
            draws,
            (conditions, self.condition_draws, POINT_TILE),
        )
        self.slopes = own(
            partial(_slopes, structure),
            constants,
            draws,
            (conditions, self.condition_draws, DESIGN_TILE),
        )
        if self.differenced:
            self.slopes = self.factors
        calls = structure.calls([*structure.response_nodes, *map(Name, structure.defined)])
        self._parts = {call.part for call in calls if isinstance(call, Traced)}
        # For each state and exposure, the names that its program gives, and the points it takes.
        self.solvers: dict[str, tuple[Program, tuple[str, ...], int]] = {}
        for names in [dynamics.states, *((n,) for n in structure.exposures)] if dynamics else []:
            local = structure.reach([Name(names[0])]) & set(structure.inputs)
            points = DESIGN_TILE if local else 1
            shapes = (parameters, SOLVER_TILE), (conditions, points)
            program = Program(partial(solved, structure, names), constants, *shapes)
            self.solvers |= dict.fromkeys(names, (program, names, points))

    def compile(self) -> None:
        for program in (self.prior, self.jacobians, self.factors, self.slopes, self.likelihood):
            program.compile()
        for program, *_ in self.solvers.values():
            program.compile()
        for part in self._parts:
            part.program.compile()


_registry_lock = threading.Lock()
_registry = lru_cache(maxsize=STRUCTURES_KEPT)(Kernels)


def kernels_for(structure: Structure, constant_count: int) -> Kernels:
    # The lock keeps two first callers from each compiling their own.
    with _registry_lock:
        return _registry(structure, constant_count)


def _likelihood(
    structure: Structure, constants: Value, theta: Value, rows: Value, count: Value, drawn: Value
) -> Value:
    """Sums the first `count` rows. A lagged response that is NaN takes its value from `drawn`."""
    width, zero = len(structure.conditions), jnp.zeros(theta.shape[1])

    def add_row(index: Value, total: Value) -> Value:
        conditions = list(rows[index, :width])
        for column, values in zip(range(width - 1 - len(drawn), width - 1), drawn, strict=True):
            conditions[column] = jnp.where(
                jnp.isnan(conditions[column]), values, conditions[column]
            )
        scope = structure.scope(JAX_IN_BULK, constants, theta, conditions)
        return total + readings_log_likelihood(structure, scope, rows[index, width:], zero)

    return jax.lax.fori_loop(0, count.astype(int), add_row, zero)


def _jacobians(
    structure: Structure, constants: Value, covariates: Value, positions: Value, theta: Value
) -> tuple[Value, ...]:
    def parameters(position: Value) -> Value:
        return constrain(structure, constants, covariates, position)[0]

    names = structure.parameters + structure.plain_quantities
    slopes = _quantity_slopes(structure, names, constants, covariates, theta)
    return _jacobian_of_each(parameters, positions), slopes


def _quantity_slopes(
    structure: Structure, names: tuple[str, ...], constants: Value, covariates: Value, theta: Value
) -> Value:
    def quantities(theta: Value) -> Value:
        scope = structure.covariate_scope(JAX, constants, covariates)
        scope.known.update(zip(structure.parameters, theta, strict=True))
        return jnp.stack([scope(Name(name)) for name in names])

    return _jacobian_of_each(quantities, theta)


def _jacobian_of_each(function: Callable[[Value], Value], points: Value) -> Value:
    return jnp.nan_to_num(jax.vmap(jax.jacfwd(function), 1)(points), posinf=0.0, neginf=0.0)


def _over_draws_and_points(
    function: Callable[[Value, Value], Value], theta: Value, conditions: Value
) -> Value:
    """Draws become the first axis of the result, and points the last."""
    over_points = jax.vmap(function, (None, 1), -1)
    if conditions.shape[1] == 1:
        return jax.vmap(over_points, (1, None))(theta, conditions[:, 0])
    return jax.vmap(over_points, (1, 1))(theta, conditions)


def _factors(structure: Structure, constants: Value, theta: Value, conditions: Value) -> Value:
    factor = partial(information_factor, structure, constants)
    return _over_draws_and_points(factor, theta, conditions)


def _slopes(structure: Structure, constants: Value, theta: Value, conditions: Value) -> Value:
    """Each factor, followed by its slope with respect to each input."""

    def factor_and_slopes(theta: Value, conditions: Value) -> Value:
        factor, push = jax.linearize(
            partial(information_factor, structure, constants, theta), conditions
        )
        directions = np.eye(len(structure.inputs), len(conditions))
        slopes = jnp.nan_to_num(jax.vmap(push)(directions), posinf=0.0, neginf=0.0)
        return jnp.concatenate([factor[None], slopes])

    return _over_draws_and_points(factor_and_slopes, theta, conditions)

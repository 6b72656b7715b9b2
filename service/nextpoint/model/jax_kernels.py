"""The compiled programs of one model structure, for what NumPy cannot do or does slowly.

Every program has one fixed shape, and is fed in tiles. So the number of readings, of candidates
and of points in a batch never causes a compilation.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import Value
from nextpoint.model.densities import constrain, readings_log_likelihood
from nextpoint.model.fisher import information_factor
from nextpoint.model.jax_backend import JAX, JAX_IN_BULK
from nextpoint.model.parser import Name
from nextpoint.model.programs import Program
from nextpoint.model.structure import Structure
from nextpoint.model.tiles import (
    DESIGN_TILE,
    DRAW_TILE,
    PARTICLE_TILE,
    POINT_TILE,
    ROW_TILE,
    Kernel,
    joined,
    tiles,
)


class JaxKernels:
    """Its methods are those of `NumpyKernels`."""

    def __init__(self, structure: Structure, constant_count: int) -> None:
        self._structure, self._constants = structure, (constant_count,)
        self._covariates = (len(structure.covariates),)
        self._draws = len(structure.parameters), DRAW_TILE
        self._particles = len(structure.parameters), PARTICLE_TILE

    def prior(self) -> Kernel:
        return Kernel(self._program(constrain, self._covariates, self._particles), _feed_prior)

    def stretch(self) -> Kernel:
        return Kernel(self._program(_stretch, self._covariates, self._draws), _feed_draws)

    def quantity_slopes(self, names: tuple[str, ...]) -> Kernel:
        function = partial(_quantity_slopes, names)
        return Kernel(self._program(function, self._covariates, self._draws), _feed_draws)

    def likelihood(self) -> Kernel:
        structure = self._structure
        program = self._program(
            _likelihood,
            self._particles,
            (ROW_TILE, len(structure.conditions) + 2 * len(structure.responses)),
            (),
            (len(structure.lagged_responses), PARTICLE_TILE),
            (ROW_TILE,),
        )
        return Kernel(program, _feed_rows)

    def factors(self) -> Kernel:
        return self._over_points(_factors, POINT_TILE)

    def slopes(self) -> Kernel:
        return self._over_points(_slopes, DESIGN_TILE)

    def _program(self, function: Callable[..., Value], *shapes: tuple[int, ...]) -> Program:
        return Program(partial(function, self._structure), self._constants, *shapes, brief=True)

    def _over_points(self, function: Callable[..., Value], size: int) -> Kernel:
        # Simulated predecessors give each draw its own conditions.
        draws = DRAW_TILE if self._structure.lagged_responses else 1
        program = self._program(
            function, self._draws, (len(self._structure.conditions), draws, size)
        )
        return Kernel(program, partial(_feed_points, size, draws > 1))


def _feed_prior(
    program: Program, constants: Floats, covariates: Floats, positions: Floats
) -> tuple[Floats, Floats]:
    results = [program(constants, covariates, tile) for tile in tiles(positions, PARTICLE_TILE)]
    theta, log_prior = zip(*results, strict=True)
    count = positions.shape[1]
    return joined(theta, -1)[:, :count], joined(log_prior, -1)[:count]


def _feed_draws(program: Program, constants: Floats, covariates: Floats, draws: Floats) -> Floats:
    results = [program(constants, covariates, tile) for tile in tiles(draws, DRAW_TILE)]
    return joined(results, 0)[: draws.shape[1]]


def _feed_rows(
    program: Program, constants: Floats, theta: Floats, rows: Floats, drawn: Floats, weights: Floats
) -> Floats:
    total = np.zeros(theta.shape[1])
    draws = list(zip(tiles(theta, PARTICLE_TILE), tiles(drawn, PARTICLE_TILE), strict=True))
    for start in range(0, len(rows), ROW_TILE):
        count = np.float64(min(len(rows) - start, ROW_TILE))
        filled, own = (_filled(part[start : start + ROW_TILE]) for part in (rows, weights))
        sums = [program(constants, t, filled, count, d, own) for t, d in draws]
        total += joined(sums, -1)[: len(total)]
    return total


def _filled(part: Floats) -> Floats:
    filled = np.zeros((ROW_TILE, *part.shape[1:]))
    filled[: len(part)] = part
    return filled


def _feed_points(
    size: int, by_draw: bool, program: Program, constants: Floats, theta: Floats, conditions: Floats
) -> Floats:
    blocks = []
    for number, tile in enumerate(tiles(theta, DRAW_TILE)):
        own = conditions
        if by_draw:
            own = conditions.take(np.arange(DRAW_TILE) + number * DRAW_TILE, 1, mode="clip")
        blocks.append(joined([program(constants, tile, part) for part in tiles(own, size)], -1))
    return joined(blocks, 0)[: theta.shape[1], ..., : conditions.shape[-1]]


def _likelihood(
    structure: Structure,
    constants: Value,
    theta: Value,
    rows: Value,
    count: Value,
    drawn: Value,
    weights: Value,
) -> Value:
    """Sums the first `count` rows."""
    width, zero = len(structure.conditions), jnp.zeros(theta.shape[1])

    def add_row(index: Value, total: Value) -> Value:
        conditions = structure.with_drawn(jnp, rows[index, :width], drawn)
        scope = structure.scope(JAX_IN_BULK, constants, theta, conditions)
        own = readings_log_likelihood(structure, scope, rows[index, width:], zero)
        return total + weights[index] * own

    return jax.lax.fori_loop(0, count.astype(int), add_row, zero)


def _stretch(structure: Structure, constants: Value, covariates: Value, positions: Value) -> Value:
    return _jacobian_of_each(lambda x: constrain(structure, constants, covariates, x)[0], positions)


def _quantity_slopes(
    names: tuple[str, ...], structure: Structure, constants: Value, covariates: Value, theta: Value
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

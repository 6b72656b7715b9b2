"""NumPyro's No-U-Turn sampler, started from the particles and compiled once for a structure."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from numpyro.infer.hmc import hmc

from nextpoint.arrays import Floats
from nextpoint.cores import on_cores
from nextpoint.model.backends import Value
from nextpoint.model.data import MAX_ROWS, Data
from nextpoint.model.densities import Kind, constrain, row_log_likelihood
from nextpoint.model.kernels import STRUCTURES_KEPT
from nextpoint.model.programs import Program
from nextpoint.model.structure import Structure
from nextpoint.model.tiles import numbers_shape
from nextpoint.posterior.particles import GOOD_R_HAT, PARTICLES, Particles, even_log_weights
from nextpoint.posterior.tempering import evaluator

_CHAINS = 8
_WARMUP = 400
_THINNING = 2
_LENGTH = _WARMUP + _THINNING * PARTICLES // _CHAINS
_ROWS_AT_ONCE = 32
# Compiled code cannot be stopped, so a chain pauses about this often.
_SECONDS_AT_ONCE = 0.25


def refit(particles: Particles, data: Data, end: int, rng: np.random.Generator) -> Particles:
    """Replaces the particles with draws from the posterior given the first `end` rows."""
    if particles.lost_in_rounding:
        # Every trajectory would run to its full length, and to no purpose.
        return replace(particles, independence=0.0)
    particles = _run(particles, data, end, rng)
    if not particles.r_hat > GOOD_R_HAT:
        return particles
    # Chains that stalled far below the others start again from those, on a better scale.
    heights = particles.log_density.reshape(_CHAINS, -1).mean(axis=1)
    kept = np.repeat(heights >= heights.max() - 10 - len(particles.theta), PARTICLES // _CHAINS)
    return _run(replace(particles, log_weights=np.log(kept / kept.sum())), data, end, rng)


def _run(particles: Particles, data: Data, end: int, rng: np.random.Generator) -> Particles:
    model = data.model
    kinds = data.rows[:end, -len(model.structure.responses) :]
    program = _chain_program(
        model.structure, len(model.constants), bool((kinds > Kind.EXACT).any())
    )
    rows = np.zeros((MAX_ROWS + _ROWS_AT_ONCE, data.rows.shape[1]))
    rows[:end] = data.rows[:end]
    _, root = particles.moments
    given = model.numbers, data.covariates, rows, np.float64(end)
    starts = particles.positions.T[particles.pick(_CHAINS, rng)]
    seeds = rng.integers(2**31, size=_CHAINS).astype(float)
    chains = [
        _Chain(partial(program, *given, start, root, seed), len(start))
        for start, seed in zip(starts, seeds, strict=True)
    ]
    program.compile()
    while running := [chain for chain in chains if chain.steps < _LENGTH]:
        on_cores(_Chain.advance, running)
    traces = np.array([chain.trace[_WARMUP:] for chain in chains])
    draws = starts[:, None] + traces[:, ::_THINNING, :-1] @ root.T
    walkers = evaluator(data, slice(end), slice(0))(np.ascontiguousarray(np.concatenate(draws).T))
    if not np.isfinite(walkers.settled).all():
        return replace(particles, independence=0.0)
    return replace(
        particles,
        positions=walkers.positions,
        theta=walkers.theta,
        log_density=walkers.settled,
        log_weights=even_log_weights(PARTICLES),
        log_emphasis=0.0,
        independence=float(
            np.nan_to_num(effective_sample_size(draws).min() / PARTICLES).clip(0, 1)
        ),
        r_hat=float(np.nan_to_num(split_gelman_rubin(draws).max(), nan=99.0, posinf=99.0)),
        divergent_share=float(traces[:, :, -1].mean()),
    )


class _Chain:
    """Where it pauses has no effect on its draws."""

    def __init__(self, program: Callable[..., tuple[Floats, ...]], parameters: int) -> None:
        self._program, self._leaps = program, 64.0
        self._state: Floats = np.zeros(_state_size(parameters))
        self.trace: Floats = np.zeros((_LENGTH, parameters + 1))
        self.steps: Floats = np.zeros(())

    def advance(self) -> None:
        started = time.monotonic()
        self._state, self.trace, self.steps = self._program(
            self._state, self.trace, self.steps, np.float64(self._leaps)
        )
        self._leaps *= min(_SECONDS_AT_ONCE / (time.monotonic() - started + 1e-3), 8)


def _state_size(parameters: int) -> int:
    """Room for the sampler's state as one vector."""
    return 8 * (parameters + 3) ** 2


@lru_cache(maxsize=STRUCTURES_KEPT)
def _chain_program(structure: Structure, constant_count: int, censored: bool) -> Program:
    parameters = len(structure.parameters)
    return Program(
        partial(_chain, structure, censored),
        numbers_shape(structure, constant_count),
        (len(structure.covariates),),
        (MAX_ROWS + _ROWS_AT_ONCE, len(structure.conditions) + 2 * len(structure.responses)),
        (),
        (parameters,),
        (parameters, parameters),
        (),
        (_state_size(parameters),),
        (_LENGTH, parameters + 1),
        (),
        (),
        brief=not structure.dynamics,
    )


def _chain(
    structure: Structure,
    censored: bool,
    constants: Value,
    covariates: Value,
    rows: Value,
    count: Value,
    start: Value,
    root: Value,
    seed: Value,
    saved: Value,
    trace: Value,
    steps: Value,
    leaps: Value,
) -> tuple[Value, Value, Value]:
    """Takes a chain on from `steps` for about `leaps` gradients, in units of the particles' spread.

    Returns its state, the trace (a position and whether it diverged, for each step) and its steps.
    It is given a potential, not a NumPyro model, whose handler stack is shared between threads.
    """
    log_likelihood = _log_likelihood(structure, censored, constants, rows, count)

    def potential(white: Value) -> Value:
        theta, log_prior = constrain(structure, constants, covariates, start + root @ white)
        return -log_prior - log_likelihood(theta)

    initialise, advance = hmc(potential, algo="NUTS")
    state = initialise(
        jnp.zeros_like(start),
        num_warmup=_WARMUP,
        dense_mass=True,
        target_accept_prob=0.9,
        rng_key=jax.random.PRNGKey(seed.astype(int)),
    )

    first, unflatten = ravel_pytree(state)
    state = unflatten(jnp.where(steps == 0, first, saved[: len(first)]))

    def step(carry: Value) -> Value:
        state, trace, spent = carry
        after = advance(state)
        row = jnp.append(after.z, after.diverging)
        return after, trace.at[state.i].set(row), spent + after.num_steps

    state, trace, _ = jax.lax.while_loop(
        lambda carry: (carry[0].i < _LENGTH) & (carry[2] <= leaps), step, (state, trace, 0)
    )
    return saved.at[: len(first)].set(ravel_pytree(state)[0]), trace, state.i.astype(float)


def _log_likelihood(
    structure: Structure, censored: bool, constants: Value, rows: Value, count: Value
) -> Value:
    """A function of the parameters. Its loop has no fixed length, so it brings its own gradient."""
    width = len(structure.conditions)
    # Reverse mode would draw NaN out of the branch of a `where` that was not taken.
    branching = any(call.function == "where" for call in structure.calls(structure.response_nodes))
    # The loops of the dynamics have no reverse mode at all.
    branching |= structure.dynamics is not None

    def one_row(theta: Value, row: Value) -> tuple[Value, Value]:
        def value(theta: Value) -> tuple[Value, Value]:
            result = row_log_likelihood(
                structure, constants, theta, row[:width], row[width:], censored
            )
            return result, result

        gradient, result = (jax.jacfwd if branching else jax.jacrev)(value, has_aux=True)(theta)
        return result, jnp.where(jnp.isfinite(gradient), gradient, 0.0)

    def value_and_gradient(theta: Value) -> tuple[Value, Value]:
        def add(index: Value, sums: tuple[Value, Value]) -> tuple[Value, Value]:
            part = jax.lax.dynamic_slice_in_dim(rows, index * _ROWS_AT_ONCE, _ROWS_AT_ONCE)
            values, gradients = jax.vmap(one_row, (None, 0))(theta, part)
            return sums[0] + values.sum(), sums[1] + gradients.sum(axis=0)

        parts = jnp.ceil(count / _ROWS_AT_ONCE).astype(int)
        return jax.lax.fori_loop(0, parts, add, (jnp.zeros(()), jnp.zeros_like(theta)))

    @jax.custom_vjp
    def total(theta: Value) -> Value:
        return value_and_gradient(theta)[0]

    total.defvjp(value_and_gradient, lambda gradient, weight: (weight * gradient,))
    return total

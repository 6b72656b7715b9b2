"""The prior and the likelihood in JAX, on the unconstrained scale that samplers move on."""

from enum import IntEnum

import jax
import jax.numpy as jnp

from nextpoint.model.backends import JAX, Value
from nextpoint.model.expressions import Scope
from nextpoint.model.laws import Distribution
from nextpoint.model.structure import Structure


class Kind(IntEnum):
    """What a response's cell says about the true reading."""

    MISSING = 0
    EXACT = 1
    AT_MOST = 2
    ABOVE = 3


def sampler_bounds(prior: Distribution) -> tuple[Value, Value]:
    """A count k is sampled as a real number in [k, k + 1)."""
    low, high = prior.support()
    return low, high + 1 if prior.family.discrete and high is not None else high


def constrain(
    structure: Structure, constants: Value, covariates: Value, position: Value
) -> tuple[Value, Value]:
    """The parameters at `position` ([parameters, ...]), and the log prior density there."""
    scope = structure.covariate_scope(JAX, constants, covariates)
    log_prior: Value = 0.0
    log_slope: Value
    for index in structure.prior_order:
        name, law = structure.priors[index]
        prior, free = law.evaluate(scope), position[index]
        low, high = sampler_bounds(prior)
        if low is None and high is None:
            value, log_slope = free, 0.0
        elif low is None or high is None:
            value, log_slope = (low + jnp.exp(free) if high is None else high - jnp.exp(free)), free
        else:
            share = jax.nn.sigmoid(free)
            value = low + (high - low) * share
            log_slope = jnp.log((high - low) * share * jax.nn.sigmoid(-free))
        scope.known[name] = value = jnp.floor(value) if prior.family.discrete else value
        log_prior = log_prior + prior.log_density(value) + log_slope
    theta = jnp.stack([scope.known[name] for name in structure.parameters])
    return theta, jnp.where(jnp.isnan(log_prior), -jnp.inf, log_prior)


def row_log_likelihood(
    structure: Structure,
    constants: Value,
    theta: Value,
    conditions: Value,
    readings: Value,
    censored: bool = True,
) -> Value:
    """`readings` holds each response's value and then each one's `Kind`."""
    scope = structure.scope(JAX, constants, theta, conditions)
    return readings_log_likelihood(structure, scope, readings, jnp.zeros_like(theta[0]), censored)


def readings_log_likelihood(
    structure: Structure, scope: Scope, readings: Value, zero: Value, censored: bool = True
) -> Value:
    """`zero` has the shape of the result."""
    values, kinds = jnp.split(readings, 2)

    def term(response: Distribution, y: Value, kind: Value) -> Value:
        branches = [
            lambda: zero,
            lambda: zero + response.log_density(y),
            lambda: zero + response.log_tails(y)[0],
            lambda: zero + response.log_tails(y)[1],
        ]
        return jax.lax.switch(kind.astype(jnp.int32), branches if censored else branches[:2])

    return sum(map(term, structure.distributions(scope), values, kinds))

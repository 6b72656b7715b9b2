"""The prior and the likelihood, on the unconstrained scale that samplers move on."""

import math
from enum import IntEnum
from functools import partial

from nextpoint.model.backends import Value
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


def constrained(structure: Structure, scope: Scope, position: Value) -> tuple[list[Value], Value]:
    """The parameters at `position` ([parameters, ...]), and the log prior density there."""
    xp, sigmoid = scope.backend.xp, scope.backend.special.expit
    log_prior: Value = 0.0
    log_slope: Value
    for index in structure.prior_order:
        name, law = structure.priors[index]
        prior, free = law.evaluate(scope), position[index]
        low, high = sampler_bounds(prior)
        if low is None and high is None:
            value, log_slope = free, 0.0
        elif low is None or high is None:
            value, log_slope = (low + xp.exp(free) if high is None else high - xp.exp(free)), free
        else:
            share = sigmoid(free)
            value = low + (high - low) * share
            log_slope = xp.log((high - low) * share * sigmoid(-free))
        scope.known[name] = value = xp.floor(value) if prior.family.discrete else value
        log_prior = log_prior + prior.log_density(value) + log_slope
    theta = [scope.known[name] for name in structure.parameters]
    return theta, xp.where(xp.isnan(log_prior), -math.inf, log_prior)


def cell_log_likelihood(response: Distribution, y: Value, kind: float) -> Value:
    if kind == Kind.MISSING:
        return 0.0
    if kind == Kind.EXACT:
        return response.log_density(y)
    return response.log_tails(y)[1 if kind == Kind.ABOVE else 0]


def constrain(
    structure: Structure, constants: Value, covariates: Value, position: Value
) -> tuple[Value, Value]:
    """This and the rest are for JAX to trace."""
    from nextpoint.model.jax_backend import JAX

    scope = structure.covariate_scope(JAX, constants, covariates)
    theta, log_prior = constrained(structure, scope, position)
    return JAX.xp.stack(theta), log_prior


def row_log_likelihood(
    structure: Structure,
    constants: Value,
    theta: Value,
    conditions: Value,
    readings: Value,
    censored: bool = True,
) -> Value:
    """`readings` holds each response's value and then each one's `Kind`."""
    from nextpoint.model.jax_backend import JAX

    scope, zero = structure.scope(JAX, constants, theta, conditions), JAX.xp.zeros_like(theta[0])
    return readings_log_likelihood(structure, scope, readings, zero, censored)


def readings_log_likelihood(
    structure: Structure, scope: Scope, readings: Value, zero: Value, censored: bool = True
) -> Value:
    """`zero` has the shape of the result."""
    import jax

    values, kinds = jax.numpy.split(readings, 2)

    def branch(response: Distribution, y: Value, kind: Kind) -> Value:
        return zero + cell_log_likelihood(response, y, kind)

    def term(response: Distribution, y: Value, kind: Value) -> Value:
        branches = [partial(branch, response, y, each) for each in Kind]
        return jax.lax.switch(kind.astype("int32"), branches if censored else branches[:2])

    return sum(map(term, structure.distributions(scope), values, kinds))

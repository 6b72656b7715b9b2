"""The Fisher information of a response about its own arguments, by quadrature in JAX."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from nextpoint.model.backends import Value
from nextpoint.model.families import Pair
from nextpoint.model.jax_backend import JAX
from nextpoint.model.laws import Distribution

_NODES = 96


def score_covariance(distribution: Distribution, varying: list[int]) -> Value:
    """Truncation only shifts the score by its mean, so the plain density serves throughout."""
    make_nodes = _count_nodes if distribution.family.discrete else _continuous_nodes
    nodes, log_widths = make_nodes(distribution)

    def log_density(values: Value) -> Value:
        arguments = list(distribution.arguments)
        for index, value in zip(varying, values, strict=True):
            arguments[index] = value
        return distribution.family.log_density(JAX, nodes, *arguments)

    values = jnp.stack([distribution.arguments[index] for index in varying])
    log_weights = log_density(values) + log_widths
    weights = jax.nn.softmax(jnp.where(log_weights < math.inf, log_weights, -math.inf))
    scores = jnp.where(weights[:, None] > 1e-200, jax.jacfwd(log_density)(values), 0.0)
    scores = scores - (weights[:, None] * scores).sum(axis=0)
    return (weights[:, None, None] * scores[:, :, None] * scores[:, None, :]).sum(axis=0)


def _continuous_nodes(distribution: Distribution) -> Pair:
    """Gauss–Legendre nodes, stretched by sinh so that they reach into heavy tails."""
    location, spread = jax.lax.stop_gradient(distribution.stabilised())
    low, high = distribution.family.support(*distribution.arguments)
    to_line: Callable[[Value], Value]
    from_line: Callable[[Value], Value]
    if low is None:
        to_line, from_line, reach = jnp.asarray, jnp.asarray, math.inf
    elif high is None:
        to_line, from_line, reach = jnp.log, jnp.exp, 200.0
    else:
        to_line, from_line, reach = jax.scipy.special.logit, jax.scipy.special.expit, 35.0

    def stretch(limit: Value, side: float) -> Value:
        end = side * reach if limit is None else jnp.clip(to_line(limit), -reach, reach)
        return jnp.clip(jnp.arcsinh((end - location) / spread), -9.0, 9.0)

    low, high = jax.lax.stop_gradient(distribution.support())
    start, end = stretch(low, -1.0), stretch(high, 1.0)
    standard, weights = np.polynomial.legendre.leggauss(_NODES)
    places = start + (end - start) * (standard + 1) / 2
    nodes, slopes = jax.jvp(
        lambda place: from_line(location + spread * jnp.sinh(place)), (places,), (jnp.ones(_NODES),)
    )
    return nodes, jnp.log(weights * slopes)


def _count_nodes(distribution: Distribution) -> Pair:
    """Every count while they are few; else a smooth thinning that leaves the lowest ones exact."""
    arguments = jax.lax.stop_gradient(distribution.arguments)
    mean = distribution.family.centre(*arguments)

    def stabilised_location(first: Value) -> Value:
        return distribution.family.stabilised(JAX, first, *arguments[1:])[0]

    # A stabilising transform has slope 1 / sd. A binomial's first argument is not its mean,
    # but its sd is below the Poisson one.
    low, high = distribution.support()
    bounded = distribution.family.support(*arguments)[1] is not None
    sd = jnp.sqrt(mean) if bounded else 1 / jax.grad(stabilised_location)(arguments[0])
    reach = 10 * sd + 25 * sd * sd / mean
    end = jnp.maximum(mean, low) + reach
    end = end if high is None else jnp.minimum(end, high)
    start = jnp.maximum(low, jnp.floor(jnp.minimum(mean, end) - reach))
    steps = np.arange(2.0 * _NODES)
    last = steps[-1]
    surplus = jnp.maximum(end - start - last, 0.0)
    nodes = start + steps + surplus * (steps / last) ** 5
    widths = 1 + surplus * 5 * steps**4 / last**5
    inside = nodes <= end + 1e-9
    return jnp.where(inside, nodes, start), jnp.where(inside, jnp.log(widths), -math.inf)

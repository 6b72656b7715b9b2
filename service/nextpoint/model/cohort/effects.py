"""From a standard normal score to the value that has the same rank in a distribution."""

import numpy as np
import scipy.special

from nextpoint.model.backends import Value
from nextpoint.model.laws import Distribution, Law

# On the unconstrained scale, stretched by sinh, so that this covers every float.
_BRACKET = 7.0
_BISECTIONS = 48


def is_gaussian(law: Law) -> bool:
    """Whether the value, or its logarithm, is a mean plus an sd times the score."""
    return law.family in ("normal", "lognormal") and not law.limits


def at_score(law: Law, distribution: Distribution, score: Value) -> Value:
    if is_gaussian(law):
        mean, sd = distribution.arguments
        line = mean + sd * score
        return distribution.backend.xp.exp(line) if law.family == "lognormal" else line
    if distribution.backend.xp is not np:
        return _inverted(distribution, score)
    return distribution.quantile(np.clip(scipy.special.ndtr(score), 1e-300, 1 - 1e-16))


def _inverted(distribution: Distribution, score: Value) -> Value:
    """Bisection finds the quantile; two Newton steps then carry two orders of derivatives."""
    import jax
    import jax.numpy as jnp

    level = jax.scipy.special.ndtr(score)
    low, high = distribution.support()

    def placed(stretched: Value) -> Value:
        free = jnp.sinh(stretched)
        if low is None and high is None:
            return jnp.sinh(free / 8)
        if low is None or high is None:
            return high - jnp.exp(-free) if low is None else low + jnp.exp(free)
        return low + (high - low) * jax.nn.sigmoid(free)

    def excess(value: Value) -> Value:
        return jnp.exp(distribution.log_tails(value)[0]) - level

    def halve(step: Value, middle: Value) -> Value:
        side = jnp.where(excess(placed(middle)) > 0, -1.0, 1.0)
        return middle + side * _BRACKET * 0.5 ** (step + 1)

    start = jnp.zeros_like(sum((level, *distribution.arguments, placed(0.0))))
    value = jax.lax.stop_gradient(placed(jax.lax.fori_loop(0, _BISECTIONS, halve, start)))
    for _ in range(2):
        value = value - excess(value) * jnp.exp(-distribution.log_density(value))
    return value

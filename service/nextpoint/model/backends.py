"""The two libraries that one formula can run on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.special
import jax.scipy.stats
import numpy as np
import scipy.special

# A float, a NumPy array or a JAX tracer, depending on the backend.
Value = Any


class Backend(NamedTuple):
    """JAX where derivatives or fused loops pay; NumPy where shapes vary from call to call."""

    xp: Any
    special: Any
    power: Callable[[Value, Value], Value]
    sqrt: Callable[[Value], Value]
    betainc: Callable[[Value, Value, Value], Value]


# At a dose or a time of zero, a root's infinite slope meets a zero tangent. The product is
# zero, but automatic differentiation would make it NaN.
def _power(base: Value, exponent: Value) -> Value:
    at_zero = jnp.where(exponent > 0, 0.0, jnp.where(exponent == 0, 1.0, jnp.inf))
    return jnp.where(base == 0, at_zero, jnp.where(base == 0, 1.0, base) ** exponent)


def _sqrt(value: Value) -> Value:
    return jnp.where(value == 0, 0.0, jnp.sqrt(jnp.where(value == 0, 1.0, value)))


@jax.custom_jvp
def _betainc(a: Value, b: Value, x: Value) -> Value:
    return jax.scipy.special.betainc(a, b, x)


def _betainc_slope(index: int) -> Callable[..., Value]:
    """JAX has no derivative for the two shapes, so they get central differences."""

    def slope(tangent: Value, _: Value, *point: Value) -> Value:
        def scaled(factor: float) -> Value:
            return _betainc(*(v * factor if i == index else v for i, v in enumerate(point)))

        return tangent * (scaled(1 + 1e-5) - scaled(1 - 1e-5)) / (2e-5 * point[index])

    return slope


_betainc.defjvps(
    _betainc_slope(0),
    _betainc_slope(1),
    lambda tangent, _, a, b, x: tangent * jax.scipy.stats.beta.pdf(x, a, b),
)

JAX = Backend(jnp, jax.scipy.special, _power, _sqrt, _betainc)
NUMPY = Backend(np, scipy.special, np.power, np.sqrt, scipy.special.betainc)

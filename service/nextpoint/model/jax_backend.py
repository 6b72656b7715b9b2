"""Formulas on JAX. Importing it takes most of a second, so only what is compiled does so."""

import math
import os
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import jax.scipy.special
import jax.scipy.stats
import numpy as np

from nextpoint.model.backends import Backend, Value, smooth_power, smooth_sqrt

# Likelihoods of precise readings and information matrices both need double precision.
jax.config.update("jax_enable_x64", True)
# Kernels take microseconds and are awaited at once, so a hand-over between threads is pure cost.
jax.config.update("jax_cpu_enable_async_dispatch", False)
# Where there is an accelerator, `devices` chooses what goes to it, and it is not ours alone.
jax.config.update("jax_default_device", "cpu")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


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


def _series_log(value: Value) -> Value:
    """XLA calls libm for each double's logarithm, which keeps the whole loop round it scalar.

    This is as accurate, and plain arithmetic: value = 2^k m, and log m = 2 artanh((m−1)/(m+1)).
    """
    if not jnp.ndim(value):
        return jnp.log(value)
    bits = value.view(jnp.int64)
    exponent = (bits - np.float64(math.sqrt(0.5)).view(np.int64)) >> 52
    mantissa = (bits - (exponent << 52)).view(jnp.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    series: Value = 0.0
    for power in range(21, 0, -2):
        series = series * (ratio * ratio) + 2 / power
    usual = exponent.astype(jnp.int32) * math.log(2) + ratio * series
    special = jnp.where(value == 0, -math.inf, jnp.where(value > 0, math.inf, math.nan))
    return jnp.where((value > 0) & (value < math.inf), usual, special)


JAX = Backend(
    jnp,
    jax.scipy.special,
    partial(smooth_power, jnp),
    partial(smooth_sqrt, jnp),
    _betainc,
    jnp.log,
)
# For loops over thousands of draws that need no derivatives.
JAX_IN_BULK = JAX._replace(log=_series_log)

"""The libraries that one formula can run on. JAX is in `jax_backend`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.special

# A float, a NumPy array, a `Term` or a JAX tracer, depending on the backend.
Value = Any


class Dosed(NamedTuple):
    """Goes wherever a model's constants go, so that every kernel takes the regimen with them."""

    constants: Value
    events: Value


class Backend(NamedTuple):
    xp: Any
    special: Any
    power: Callable[[Value, Value], Value]
    sqrt: Callable[[Value], Value]
    betainc: Callable[[Value, Value, Value], Value]
    log: Callable[[Value], Value]


# At a dose or a time of zero, a root's infinite slope meets a zero tangent. The product is
# zero, but automatic differentiation would make it NaN.
def smooth_power(xp: Any, base: Value, exponent: Value) -> Value:
    at_zero = xp.where(exponent > 0, 0.0, xp.where(exponent == 0, 1.0, math.inf))
    return xp.where(base == 0, at_zero, xp.where(base == 0, 1.0, base) ** exponent)


def smooth_sqrt(xp: Any, value: Value) -> Value:
    return xp.where(value == 0, 0.0, xp.sqrt(xp.where(value == 0, 1.0, value)))


NUMPY = Backend(np, scipy.special, np.power, np.sqrt, scipy.special.betainc, np.log)
# For terms whose slopes will be taken.
NUMPY_WITH_SLOPES = NUMPY._replace(power=partial(smooth_power, np), sqrt=partial(smooth_sqrt, np))

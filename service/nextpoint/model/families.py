"""The distribution families, one entry each. `laws.py` adds truncation and censoring."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import betaln, gammaln, xlog1py, xlogy

from nextpoint.model.backends import Backend, Value

Range = Literal["finite", "positive", "zero or more", "from 0 to 1", "a whole number"]
Pair = tuple[Value, Value]


@dataclass(frozen=True)
class Family:
    """Each function takes the family's arguments last, in the order that users write them."""

    arguments: dict[str, Range]
    # (low, high), where None is unbounded.
    support: Callable[..., Pair]
    log_density: Callable[..., Value]
    # log P(Y <= y) and log P(Y > y), for y inside the support.
    log_tails: Callable[..., Pair]
    # The name and keywords of the same distribution in scipy.stats, which supplies quantiles.
    scipy: Callable[..., tuple[str, dict[str, Value]]]
    # What a prediction without noise means.
    centre: Callable[..., Value]
    # The mean and sd of the normal distribution that is about as easy to tell from its neighbours.
    # For a continuous family they are on the identity, log or logit scale that fits its support.
    stabilised: Callable[..., Pair]
    # The arguments that move that sd, and those that move the support.
    spread_arguments: tuple[int, ...] = ()
    support_arguments: tuple[int, ...] = ()
    # Whether that normal has the family's Fisher information. Otherwise quadrature finds it.
    stabilised_exactly: bool = True
    discrete: bool = False
    # (whether the noise has vanished, the one value then possible).
    point_mass: Callable[..., Pair] | None = None


def _numpyro(family: Any) -> Callable[..., Value]:
    return lambda y, *arguments: family(*arguments, validate_args=False).log_prob(y)


def _logs(b: Backend, below: Value, above: Value) -> Pair:
    return b.xp.log(below), b.xp.log(above)


def _normal_tails(b: Backend, z: Value) -> Pair:
    return b.special.log_ndtr(z), b.special.log_ndtr(-z)


def _gamma_tails(b: Backend, shape: Value, x: Value) -> Pair:
    return _logs(b, b.special.gammainc(shape, x), b.special.gammaincc(shape, x))


def _beta_tails(b: Backend, x: Value, first: Value, second: Value) -> Pair:
    return _logs(b, b.betainc(first, second, x), b.betainc(second, first, 1 - x))


def _angle_tails(b: Backend, rise: Value, run: Value, turn: float) -> Pair:
    angle = b.xp.arctan2
    return _logs(b, angle(rise, run) / turn, angle(rise, -run) / turn)


def _student_tails(b: Backend, y: Value, df: Value, location: Value, scale: Value) -> Pair:
    z = (y - location) / scale
    far = b.betainc(df / 2, 0.5, df / (df + z * z)) / 2
    return _logs(b, b.xp.where(z < 0, far, 1 - far), b.xp.where(z < 0, 1 - far, far))


def _uniform_tails(b: Backend, y: Value, low: Value, high: Value) -> Pair:
    return _logs(b, (y - low) / (high - low), (high - y) / (high - low))


def _binomial_density(y: Value, n: Value, p: Value) -> Value:
    # NumPyro clamps p away from 0 and 1, which would let an impossible count through.
    return gammaln(n + 1) - gammaln(y + 1) - gammaln(n - y + 1) + xlogy(y, p) + xlog1py(n - y, -p)


def _binomial_angle(b: Backend, n: Value, p: Value) -> Pair:
    return 2 * b.sqrt(n) * b.xp.arctan2(b.sqrt(p), b.sqrt(1 - p)), 1.0


def _negative_binomial_density(y: Value, mean: Value, dispersion: Value) -> Value:
    ways = gammaln(y + dispersion) - gammaln(dispersion) - gammaln(y + 1)
    return ways + xlogy(y, mean / (mean + dispersion)) - dispersion * jnp.log1p(mean / dispersion)


def _line(*_: Value) -> Pair:
    return None, None


def _half_line(*_: Value) -> Pair:
    return 0.0, None


FAMILIES: dict[str, Family] = {
    "normal": Family(
        {"mean": "finite", "sd": "positive"},
        _line,
        _numpyro(dist.Normal),
        lambda b, y, mean, sd: _normal_tails(b, (y - mean) / sd),
        lambda mean, sd: ("norm", {"loc": mean, "scale": sd}),
        centre=lambda mean, sd: mean,
        stabilised=lambda b, mean, sd: (mean, sd),
        spread_arguments=(1,),
        point_mass=lambda b, mean, sd: (sd == 0, mean),
    ),
    "lognormal": Family(
        {"mean of log": "finite", "sd of log": "positive"},
        _half_line,
        lambda y, mean, sd: _numpyro(dist.Normal)(jnp.log(y), mean, sd) - jnp.log(y),
        lambda b, y, mean, sd: _normal_tails(b, (b.xp.log(y) - mean) / sd),
        lambda mean, sd: ("lognorm", {"s": sd, "scale": np.exp(mean)}),
        centre=lambda mean, sd: np.exp(mean),
        stabilised=lambda b, mean, sd: (mean, sd),
        spread_arguments=(1,),
        point_mass=lambda b, mean, sd: ((sd == 0) | (mean == -math.inf), b.xp.exp(mean)),
    ),
    "uniform": Family(
        {"low": "finite", "high": "finite"},
        lambda low, high: (low, high),
        lambda y, low, high: -jnp.log(high - low),
        _uniform_tails,
        lambda low, high: ("uniform", {"loc": low, "scale": high - low}),
        centre=lambda low, high: (low + high) / 2,
        stabilised=lambda b, low, high: ((low + high) / 2, (high - low) / math.sqrt(12)),
        spread_arguments=(0, 1),
        support_arguments=(0, 1),
    ),
    "loguniform": Family(
        {"low": "positive", "high": "positive"},
        lambda low, high: (low, high),
        lambda y, low, high: -jnp.log(y * jnp.log(high / low)),
        lambda b, *values: _uniform_tails(b, *map(b.xp.log, values)),
        lambda low, high: ("loguniform", {"a": low, "b": high}),
        centre=lambda low, high: np.sqrt(low * high),
        stabilised=lambda b, low, high: (
            b.xp.log(low * high) / 2,
            b.xp.log(high / low) / math.sqrt(12),
        ),
        spread_arguments=(0, 1),
        support_arguments=(0, 1),
    ),
    "halfnormal": Family(
        {"scale": "positive"},
        _half_line,
        _numpyro(dist.HalfNormal),
        lambda b, y, scale: (
            b.xp.log(b.special.erf(y / scale / math.sqrt(2))),
            math.log(2) + b.special.log_ndtr(-y / scale),
        ),
        lambda scale: ("halfnorm", {"scale": scale}),
        centre=lambda scale: scale * math.sqrt(2 / math.pi),
        stabilised=lambda b, scale: (b.xp.log(scale), math.sqrt(0.5)),
    ),
    "cauchy": Family(
        {"location": "finite", "scale": "positive"},
        _line,
        _numpyro(dist.Cauchy),
        lambda b, y, location, scale: _angle_tails(b, scale, location - y, math.pi),
        lambda location, scale: ("cauchy", {"loc": location, "scale": scale}),
        centre=lambda location, scale: location,
        stabilised=lambda b, location, scale: (location, math.sqrt(2) * scale),
        spread_arguments=(1,),
        stabilised_exactly=False,
    ),
    "halfcauchy": Family(
        {"scale": "positive"},
        _half_line,
        _numpyro(dist.HalfCauchy),
        lambda b, y, scale: _logs(
            b, b.xp.arctan2(y, scale) * 2 / math.pi, b.xp.arctan2(scale, y) * 2 / math.pi
        ),
        lambda scale: ("halfcauchy", {"scale": scale}),
        centre=lambda scale: scale,
        stabilised=lambda b, scale: (b.xp.log(scale), math.sqrt(2)),
    ),
    "exponential": Family(
        {"rate": "positive"},
        _half_line,
        _numpyro(dist.Exponential),
        lambda b, y, rate: (b.xp.log(-b.xp.expm1(-rate * y)), -rate * y),
        lambda rate: ("expon", {"scale": 1 / rate}),
        centre=lambda rate: 1 / rate,
        stabilised=lambda b, rate: (-b.xp.log(rate), 1.0),
    ),
    "gamma": Family(
        {"shape": "positive", "rate": "positive"},
        _half_line,
        _numpyro(dist.Gamma),
        lambda b, y, shape, rate: _gamma_tails(b, shape, rate * y),
        lambda shape, rate: ("gamma", {"a": shape, "scale": 1 / rate}),
        centre=lambda shape, rate: shape / rate,
        stabilised=lambda b, shape, rate: (b.xp.log(shape / rate), shape**-0.5),
        spread_arguments=(0,),
        stabilised_exactly=False,
    ),
    "inverse_gamma": Family(
        {"shape": "positive", "scale": "positive"},
        _half_line,
        lambda y, shape, scale: _numpyro(dist.Gamma)(1 / y, shape, scale) - 2 * jnp.log(y),
        lambda b, y, shape, scale: _gamma_tails(b, shape, scale / y)[::-1],
        lambda shape, scale: ("invgamma", {"a": shape, "scale": scale}),
        centre=lambda shape, scale: scale / np.where(shape > 1, shape - 1, np.nan),
        stabilised=lambda b, shape, scale: (b.xp.log(scale / shape), shape**-0.5),
        spread_arguments=(0,),
        stabilised_exactly=False,
    ),
    "beta": Family(
        {"a": "positive", "b": "positive"},
        lambda *_: (0.0, 1.0),
        lambda y, a, b: xlogy(a - 1, y) + xlog1py(b - 1, -y) - betaln(a, b),
        _beta_tails,
        lambda first, second: ("beta", {"a": first, "b": second}),
        centre=lambda first, second: first / (first + second),
        stabilised=lambda b, first, second: (
            b.xp.log(first / second),
            b.sqrt(1 / first + 1 / second),
        ),
        spread_arguments=(0, 1),
        stabilised_exactly=False,
    ),
    "student_t": Family(
        {"df": "positive", "location": "finite", "scale": "positive"},
        _line,
        _numpyro(dist.StudentT),
        _student_tails,
        lambda df, location, scale: ("t", {"df": df, "loc": location, "scale": scale}),
        centre=lambda df, location, scale: location,
        stabilised=lambda b, df, location, scale: (location, scale * b.sqrt((df + 3) / (df + 1))),
        spread_arguments=(0, 2),
        stabilised_exactly=False,
        point_mass=lambda b, df, location, scale: (scale == 0, location),
    ),
    "bernoulli": Family(
        {"p": "from 0 to 1"},
        lambda p: (0.0, 1.0),
        lambda y, p: jnp.log(jnp.where(y == 1, p, 1 - p)),
        lambda b, y, p: _logs(b, 1 - p, p),
        lambda p: ("binom", {"n": 1, "p": p}),
        centre=lambda p: p,
        stabilised=lambda b, p: _binomial_angle(b, 1.0, p),
        discrete=True,
    ),
    "binomial": Family(
        {"n": "a whole number", "p": "from 0 to 1"},
        lambda n, p: (0.0, n),
        _binomial_density,
        lambda b, y, n, p: _beta_tails(b, p, y + 1, n - y)[::-1],
        lambda n, p: ("binom", {"n": n, "p": p}),
        centre=lambda n, p: n * p,
        stabilised=_binomial_angle,
        support_arguments=(0,),
        discrete=True,
    ),
    "poisson": Family(
        {"rate": "zero or more"},
        _half_line,
        lambda y, rate: xlogy(y, rate) - rate - gammaln(y + 1),
        lambda b, y, rate: _gamma_tails(b, y + 1, rate)[::-1],
        lambda rate: ("poisson", {"mu": rate}),
        centre=lambda rate: rate,
        stabilised=lambda b, rate: (2 * b.sqrt(rate), 1.0),
        discrete=True,
    ),
    # The variance is mean + mean² / dispersion.
    "negative_binomial": Family(
        {"mean": "zero or more", "dispersion": "positive"},
        _half_line,
        _negative_binomial_density,
        lambda b, y, mean, size: _beta_tails(b, size / (mean + size), size, y + 1),
        lambda mean, size: ("nbinom", {"n": size, "p": size / (mean + size)}),
        centre=lambda mean, size: mean,
        stabilised=lambda b, mean, size: (
            2 * b.sqrt(size) * b.xp.arcsinh(b.sqrt(mean / size)),
            1.0,
        ),
        stabilised_exactly=False,
        discrete=True,
    ),
}

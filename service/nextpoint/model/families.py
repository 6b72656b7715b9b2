"""The distribution families, one entry each. `laws.py` adds truncation and censoring."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from nextpoint.model import family_formulas as f
from nextpoint.model import family_information as information
from nextpoint.model.backends import Value
from nextpoint.model.family_formulas import Pair as Pair
from nextpoint.model.family_information import Triangle

Range = Literal["finite", "positive", "zero or more", "from 0 to 1", "a whole number"]


@dataclass(frozen=True)
class Family:
    """Each function takes the family's arguments last, in the order that users write them."""

    arguments: dict[str, Range]
    # (low, high), where None is unbounded.
    support: Callable[..., Pair]
    log_density: Callable[..., Value]
    # log P(Y <= y) and log P(Y > y), for y inside the support.
    log_tails: Callable[..., Pair]
    # The value with that much probability below it, or above if the flag is set. NumPy only.
    quantile: Callable[..., Value]
    # What a prediction without noise means.
    centre: Callable[..., Value]
    # The mean and sd of the normal distribution that is about as easy to tell from its neighbours.
    # For a continuous family they are on the identity, log or logit scale that fits its support.
    stabilised: Callable[..., Pair]
    # The arguments that move that sd, and those that move the support.
    spread_arguments: tuple[int, ...] = ()
    support_arguments: tuple[int, ...] = ()
    # The Fisher information about the arguments, where that normal's is not the same.
    information: Callable[..., Triangle] | None = None
    # The arguments for which neither serves, so that quadrature has to find it.
    hard_arguments: tuple[int, ...] = ()
    discrete: bool = False
    # (whether the noise has vanished, the one value then possible).
    point_mass: Callable[..., Pair] | None = None


def _line(*_: Value) -> Pair:
    return None, None


def _half_line(*_: Value) -> Pair:
    return 0.0, None


FAMILIES: dict[str, Family] = {
    "normal": Family(
        {"mean": "finite", "sd": "positive"},
        _line,
        f.normal_density,
        lambda b, y, mean, sd: f.normal_tails(b, (y - mean) / sd),
        f.normal_quantile,
        centre=lambda mean, sd: mean,
        stabilised=lambda b, mean, sd: (mean, sd),
        spread_arguments=(1,),
        point_mass=lambda b, mean, sd: (sd == 0, mean),
    ),
    "lognormal": Family(
        {"mean of log": "finite", "sd of log": "positive"},
        _half_line,
        lambda b, y, mean, sd: f.normal_density(b, b.log(y), mean, sd) - b.log(y),
        lambda b, y, mean, sd: f.normal_tails(b, (b.xp.log(y) - mean) / sd),
        lambda *given: np.exp(f.normal_quantile(*given)),
        centre=lambda mean, sd: np.exp(mean),
        stabilised=lambda b, mean, sd: (mean, sd),
        spread_arguments=(1,),
        point_mass=lambda b, mean, sd: ((sd == 0) | (mean == -math.inf), b.xp.exp(mean)),
    ),
    "uniform": Family(
        {"low": "finite", "high": "finite"},
        lambda low, high: (low, high),
        lambda b, y, low, high: -b.log(high - low),
        f.uniform_tails,
        f.uniform_quantile,
        centre=lambda low, high: (low + high) / 2,
        stabilised=lambda b, low, high: ((low + high) / 2, (high - low) / math.sqrt(12)),
        spread_arguments=(0, 1),
        support_arguments=(0, 1),
    ),
    "loguniform": Family(
        {"low": "positive", "high": "positive"},
        lambda low, high: (low, high),
        lambda b, y, low, high: -b.log(y * b.log(high / low)),
        lambda b, *values: f.uniform_tails(b, *map(b.xp.log, values)),
        f.loguniform_quantile,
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
        lambda b, y, scale: f.normal_density(b, y, 0.0, scale) + math.log(2),
        lambda b, y, scale: (
            b.xp.log(b.special.erf(y / scale / math.sqrt(2))),
            math.log(2) + b.special.log_ndtr(-y / scale),
        ),
        f.halfnormal_quantile,
        centre=lambda scale: scale * math.sqrt(2 / math.pi),
        stabilised=lambda b, scale: (b.xp.log(scale), math.sqrt(0.5)),
    ),
    "cauchy": Family(
        {"location": "finite", "scale": "positive"},
        _line,
        f.cauchy_density,
        lambda b, y, location, scale: f.angle_tails(b, scale, location - y, math.pi),
        lambda level, *rest: f.symmetric(-1 / np.tan(math.pi * level), *rest),
        centre=lambda location, scale: location,
        stabilised=lambda b, location, scale: (location, math.sqrt(2) * scale),
        spread_arguments=(1,),
        information=information.cauchy,
    ),
    "halfcauchy": Family(
        {"scale": "positive"},
        _half_line,
        lambda b, y, scale: f.cauchy_density(b, y, 0.0, scale) + math.log(2),
        lambda b, y, scale: f.logs(
            b, b.xp.arctan2(y, scale) * 2 / math.pi, b.xp.arctan2(scale, y) * 2 / math.pi
        ),
        lambda level, upper, scale: scale * np.tan(math.pi / 2 * level) ** (-1 if upper else 1),
        centre=lambda scale: scale,
        stabilised=lambda b, scale: (b.xp.log(scale), math.sqrt(2)),
    ),
    "exponential": Family(
        {"rate": "positive"},
        _half_line,
        lambda b, y, rate: b.log(rate) - rate * y,
        lambda b, y, rate: (b.xp.log(-b.xp.expm1(-rate * y)), -rate * y),
        lambda level, upper, rate: -(np.log(level) if upper else np.log1p(-level)) / rate,
        centre=lambda rate: 1 / rate,
        stabilised=lambda b, rate: (-b.xp.log(rate), 1.0),
    ),
    "gamma": Family(
        {"shape": "positive", "rate": "positive"},
        _half_line,
        f.gamma_density,
        lambda b, y, shape, rate: f.gamma_tails(b, shape, rate * y),
        lambda level, upper, shape, rate: f.gamma_quantile(level, upper, shape) / rate,
        centre=lambda shape, rate: shape / rate,
        stabilised=lambda b, shape, rate: (b.xp.log(shape / rate), shape**-0.5),
        spread_arguments=(0,),
        information=information.gamma,
    ),
    "inverse_gamma": Family(
        {"shape": "positive", "scale": "positive"},
        _half_line,
        lambda b, y, shape, scale: f.gamma_density(b, 1 / y, shape, scale) - 2 * b.log(y),
        lambda b, y, shape, scale: f.gamma_tails(b, shape, scale / y)[::-1],
        lambda level, upper, shape, scale: scale / f.gamma_quantile(level, not upper, shape),
        centre=lambda shape, scale: scale / np.where(shape > 1, shape - 1, np.nan),
        stabilised=lambda b, shape, scale: (b.xp.log(scale / shape), shape**-0.5),
        spread_arguments=(0,),
        information=information.gamma,
    ),
    "beta": Family(
        {"a": "positive", "b": "positive"},
        lambda *_: (0.0, 1.0),
        f.beta_density,
        f.beta_tails,
        f.beta_quantile,
        centre=lambda first, second: first / (first + second),
        stabilised=lambda b, first, second: (
            b.xp.log(first / second),
            b.sqrt(1 / first + 1 / second),
        ),
        spread_arguments=(0, 1),
        information=information.beta,
    ),
    "student_t": Family(
        {"df": "positive", "location": "finite", "scale": "positive"},
        _line,
        f.student_density,
        f.student_tails,
        lambda level, upper, df, *rest: f.symmetric(special.stdtrit(df, level), upper, *rest),
        centre=lambda df, location, scale: location,
        stabilised=lambda b, df, location, scale: (location, scale * b.sqrt((df + 3) / (df + 1))),
        spread_arguments=(0, 2),
        information=information.student,
        point_mass=lambda b, df, location, scale: (scale == 0, location),
    ),
    "bernoulli": Family(
        {"p": "from 0 to 1"},
        lambda p: (0.0, 1.0),
        lambda b, y, p: b.log(b.xp.where(y == 1, p, 1 - p)),
        lambda b, y, p: f.logs(b, 1 - p, p),
        lambda level, upper, p: np.where(level < p if upper else level > 1 - p, 1.0, 0.0),
        centre=lambda p: p,
        stabilised=lambda b, p: f.binomial_angle(b, 1.0, p),
        discrete=True,
    ),
    "binomial": Family(
        {"n": "a whole number", "p": "from 0 to 1"},
        lambda n, p: (0.0, n),
        f.binomial_density,
        lambda b, y, n, p: f.beta_tails(b, p, y + 1, n - y)[::-1],
        f.count_quantile("binom", lambda n, p: (n, p)),
        centre=lambda n, p: n * p,
        stabilised=f.binomial_angle,
        support_arguments=(0,),
        discrete=True,
    ),
    "poisson": Family(
        {"rate": "zero or more"},
        _half_line,
        lambda b, y, rate: f.times_log(b, y, rate) - rate - b.special.gammaln(y + 1),
        lambda b, y, rate: f.gamma_tails(b, y + 1, rate)[::-1],
        f.count_quantile("poisson", lambda rate: (rate,)),
        centre=lambda rate: rate,
        stabilised=lambda b, rate: (2 * b.sqrt(rate), 1.0),
        discrete=True,
    ),
    # The variance is mean + mean² / dispersion.
    "negative_binomial": Family(
        {"mean": "zero or more", "dispersion": "positive"},
        _half_line,
        f.negative_binomial_density,
        lambda b, y, mean, size: f.beta_tails(b, size / (mean + size), size, y + 1),
        f.count_quantile("nbinom", lambda mean, size: (size, size / (mean + size))),
        centre=lambda mean, size: mean,
        stabilised=lambda b, mean, size: (
            2 * b.sqrt(size) * b.xp.arcsinh(b.sqrt(mean / size)),
            1.0,
        ),
        hard_arguments=(1,),
        discrete=True,
    ),
}

"""The densities, tails and quantiles that are too long for their entries in `families`."""

import math
from collections.abc import Callable

import numpy as np
import scipy
from scipy import special

from nextpoint.model.backends import Backend, Value

Pair = tuple[Value, Value]


def normal_density(b: Backend, y: Value, mean: Value, sd: Value) -> Value:
    scaled = (y - mean) * (math.sqrt(0.5) / sd)
    return -b.log(math.sqrt(2 * math.pi) * sd) - scaled * scaled


def cauchy_density(b: Backend, y: Value, location: Value, scale: Value) -> Value:
    return -b.log(math.pi * scale) - b.xp.log1p(((y - location) / scale) ** 2)


def gamma_density(b: Backend, y: Value, shape: Value, rate: Value) -> Value:
    return (shape - 1) * b.log(y) - rate * y + (shape * b.log(rate) - b.special.gammaln(shape))


def beta_density(b: Backend, y: Value, first: Value, second: Value) -> Value:
    shape = b.special.xlogy(first - 1, y) + b.special.xlog1py(second - 1, -y)
    return shape - b.special.betaln(first, second)


def student_density(b: Backend, y: Value, df: Value, location: Value, scale: Value) -> Value:
    z, half = (y - location) / scale, (df + 1) / 2
    peak = b.special.gammaln(half) - b.special.gammaln(df / 2) - b.log(math.pi * df) / 2
    return peak - b.log(scale) - half * b.xp.log1p(z * z / df)


def binomial_density(b: Backend, y: Value, n: Value, p: Value) -> Value:
    gammaln = b.special.gammaln
    ways = gammaln(n + 1) - gammaln(y + 1) - gammaln(n - y + 1)
    return ways + times_log(b, y, p) + (n - y) * b.xp.log1p(-b.xp.where(y == n, 0.0, p))


def negative_binomial_density(b: Backend, y: Value, mean: Value, size: Value) -> Value:
    gammaln = b.special.gammaln
    ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
    return ways + times_log(b, y, mean / (mean + size)) - size * b.xp.log1p(mean / size)


def times_log(b: Backend, count: Value, value: Value) -> Value:
    """Zero for a count of zero, as `xlogy` is, which SciPy works out one number at a time."""
    return count * b.log(b.xp.where(count == 0, 1.0, value))


def logs(b: Backend, below: Value, above: Value) -> Pair:
    return b.xp.log(below), b.xp.log(above)


def normal_tails(b: Backend, z: Value) -> Pair:
    return b.special.log_ndtr(z), b.special.log_ndtr(-z)


def gamma_tails(b: Backend, shape: Value, x: Value) -> Pair:
    return logs(b, b.special.gammainc(shape, x), b.special.gammaincc(shape, x))


def beta_tails(b: Backend, x: Value, first: Value, second: Value) -> Pair:
    return logs(b, b.betainc(first, second, x), b.betainc(second, first, 1 - x))


def angle_tails(b: Backend, rise: Value, run: Value, turn: float) -> Pair:
    angle = b.xp.arctan2
    return logs(b, angle(rise, run) / turn, angle(rise, -run) / turn)


def student_tails(b: Backend, y: Value, df: Value, location: Value, scale: Value) -> Pair:
    z = (y - location) / scale
    far = b.betainc(df / 2, 0.5, df / (df + z * z)) / 2
    return logs(b, b.xp.where(z < 0, far, 1 - far), b.xp.where(z < 0, 1 - far, far))


def uniform_tails(b: Backend, y: Value, low: Value, high: Value) -> Pair:
    return logs(b, (y - low) / (high - low), (high - y) / (high - low))


def binomial_angle(b: Backend, n: Value, p: Value) -> Pair:
    return 2 * b.sqrt(n) * b.xp.arctan2(b.sqrt(p), b.sqrt(1 - p)), 1.0


def symmetric(standard: Value, upper: bool, location: Value, scale: Value) -> Value:
    return location - scale * standard if upper else location + scale * standard


def normal_quantile(level: Value, upper: bool, mean: Value, sd: Value) -> Value:
    return symmetric(special.ndtri(level), upper, mean, sd)


def halfnormal_quantile(level: Value, upper: bool, scale: Value) -> Value:
    return math.sqrt(2) * scale * (special.erfcinv if upper else special.erfinv)(level)


def uniform_quantile(level: Value, upper: bool, low: Value, high: Value) -> Value:
    return symmetric(level, upper, high if upper else low, high - low)


def loguniform_quantile(level: Value, upper: bool, low: Value, high: Value) -> Value:
    return np.clip(np.exp(uniform_quantile(level, upper, np.log(low), np.log(high))), low, high)


def gamma_quantile(level: Value, upper: bool, shape: Value) -> Value:
    return (special.gammainccinv if upper else special.gammaincinv)(shape, level)


def beta_quantile(level: Value, upper: bool, first: Value, second: Value) -> Value:
    return (special.betainccinv if upper else special.betaincinv)(first, second, level)


def count_quantile(name: str, shapes: Callable[..., tuple[Value, ...]]) -> Callable[..., Value]:
    """From scipy.stats, which is slow to import, so SciPy does that on the first use."""

    def quantile(level: Value, upper: bool, *arguments: Value) -> Value:
        family = getattr(scipy.stats, name)
        return np.maximum((family.isf if upper else family.ppf)(level, *shapes(*arguments)), 0)

    return quantile

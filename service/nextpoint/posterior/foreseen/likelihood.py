"""Log densities in NumPy, for arrays whose shapes change from call to call."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY, Value
from nextpoint.model.densities import Kind
from nextpoint.model.laws import Distribution

# The most values that a count may have for a sum over all of them.
MOST_VALUES = 512
_LOG_TAIL = math.log(1e-11)


def _times_log(count: Value, probability: Value) -> Value:
    """Takes the logarithm before broadcasting, which `xlogy` cannot."""
    return count * np.maximum(np.log(probability), -1e300)


def _log_factorial(count: Value) -> Value:
    return scipy.special.gammaln(count + 1)


# SciPy broadcasts every argument first, which makes these ten times slower.
_QUICK: dict[str, Callable[..., Value]] = {
    "norm": lambda y, loc, scale: (
        -0.5 * ((y - loc) / scale) ** 2 - np.log(scale * math.sqrt(2 * math.pi))
    ),
    "binom": lambda y, n, p: (
        (_log_factorial(n) - _log_factorial(y) - _log_factorial(n - y))
        + _times_log(y, p)
        + _times_log(n - y, 1 - p)
    ),
    "poisson": lambda y, mu: _times_log(y, mu) - mu - _log_factorial(y),
}


def log_density(response: Distribution, y: Floats) -> Floats:
    """Minus infinity wherever y is impossible or the arguments are invalid."""
    name, keywords = response.family.scipy(*response.arguments)
    method = "logpmf" if response.family.discrete else "logpdf"
    function = _QUICK.get(name) or getattr(getattr(scipy.stats, name), method)
    density, possible = function(y, **keywords), response.valid()
    if response.truncated:
        density = density - response.log_kept_mass()
    low, high = response.support()
    possible = possible if low is None else possible & (y >= low)
    possible = possible if high is None else possible & (y <= high)
    density = np.where(possible & (density < math.inf), density, -math.inf)
    if response.family.point_mass is None:
        return density
    certain, value = response.family.point_mass(NUMPY, *response.arguments)
    return np.where(certain & (y == value), 0.0, density) if np.any(certain) else density


def log_likelihood(response: Distribution, y: Floats, kinds: Floats) -> Floats:
    """All the readings that are censored on one side have the same limit."""
    total = log_density(response, y)
    for side, kind in enumerate((Kind.AT_MOST, Kind.ABOVE)):
        if (censored := kinds == kind).any():
            total = np.where(censored, response.log_tails(y[censored][0])[side], total)
    return total if kinds.all() else np.where(kinds == Kind.MISSING, 0.0, total)


def count_masses(response: Distribution, weights: Floats) -> tuple[Floats, Floats] | None:
    """[values] of a count and their probabilities [values, draws, points], or None if there are too
    many. `weights` ([draws]) say how much each draw's far tail matters."""
    high = response.support()[1]
    top = math.inf if high is None else np.nanmax(high)
    if not top < 64:
        for end in (16, 32, 64, 128, 256, MOST_VALUES):
            tails = response.log_tails(np.float64(end))[1] + np.log(weights[:, None])
            if (tails < _LOG_TAIL).all():
                break
        else:
            return None
        top = min(top, end)
    values = np.arange(top + 1)
    return values, np.exp(log_density(response, values[:, None, None]))

"""Predictions: mixtures, over the draws of the scales, of normal or Student-t distributions."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.special
from scipy.optimize.elementwise import find_root

from nextpoint.arrays import Floats, Indices, quietly
from nextpoint.posterior.field.belief import FieldBelief, Weighted
from nextpoint.posterior.field.thinning import REPRESENTATIVES

LEVELS = (0.025, 0.5, 0.975)
# Points are taken in parts with about this many factors in all, and no fewer than `_FEWEST`.
_FACTORS_AT_ONCE, _FEWEST, _MOST = 2**17, 512, 4096


class Standard(NamedTuple):
    """A distribution that is shifted and stretched to make each part of a mixture."""

    cdf: Callable[[Floats], Floats]
    quantile: Callable[[float], float]
    mean: float
    variance: float


class Blend(NamedTuple):
    """A mixture for each of some quantities."""

    standard: Standard
    weights: Floats
    # [parts, quantities]
    locations: Floats
    scales: Floats

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the sd, which are infinite where the tails are too heavy."""
        means = self.locations + self.standard.mean * self.scales
        mean, variances = self.weights @ means, self.standard.variance * np.square(self.scales)
        sd = np.sqrt(self.weights @ (variances + np.square(means - mean)))
        return mean, np.where(np.isnan(sd), np.inf, sd)

    def exponential_moments(self) -> tuple[Floats, Floats]:
        """The same for its exponential, as if it were normal.

        An uncertain variance makes the true ones infinite, or the work of one rare draw.
        """
        centre, sd = self.moments()
        mean = np.exp(centre + np.square(sd) / 2)
        return mean, mean * np.sqrt(np.expm1(np.square(sd)))

    def quantile(self, level: float) -> Floats:
        ends = self.locations + self.standard.quantile(level) * self.scales
        low, high = ends.min(axis=0), ends.max(axis=0)
        if len(ends) == 1:
            return low

        def excess(share: Floats, index: Indices) -> Floats:
            value = low[index] + share * (high - low)[index]
            scores = (value - self.locations[:, index]) / self.scales[:, index]
            return self.weights @ self.standard.cdf(scores) - level

        tolerances = {"xatol": 1e-9, "fatol": 1e-7}
        found = find_root(excess, (0.0, 1.0), args=(np.arange(len(low)),), tolerances=tolerances)
        # The search fails only where the parts agree to rounding.
        return low + np.where(found.success, found.x, 0.5) * (high - low)


class Predictions(NamedTuple):
    """Of the noise-free value, then of a new reading."""

    mean: Floats
    sd: Floats
    q025: Floats
    median: Floats
    q975: Floats
    reading_q025: Floats
    reading_q975: Floats


def bell(processes: Weighted, means: Floats, variances: Floats) -> Blend:
    """The mixture that has these means and variances under the processes: [processes, any]."""
    weights, scales = np.array([weight for weight, _ in processes]), np.sqrt(variances) + 1e-300
    if (posterior := processes[0][1].variance_scale) is None:
        return Blend(
            Standard(scipy.special.ndtr, scipy.special.ndtri, 0.0, 1.0), weights, means, scales
        )
    shape, freedom = posterior[0], 2 * posterior[0]
    cdf, quantile = partial(scipy.special.stdtr, freedom), partial(scipy.special.stdtrit, freedom)
    if shape <= 1:
        return Blend(Standard(cdf, quantile, 0.0, math.inf), weights, means, scales)
    variance = shape / (shape - 1)
    return Blend(
        Standard(cdf, quantile, 0.0, variance), weights, means, scales / math.sqrt(variance)
    )


@quietly
def moments(
    belief: FieldBelief, points: Floats, original_scale: bool = False
) -> tuple[Floats, Floats]:
    """The mean and sd of the noise-free value, for any number of points."""
    undo = original_scale and belief.field.logarithmic
    parts = [
        value.exponential_moments() if undo else value.moments()
        for value, _ in _blends(belief, points)
    ]
    mean, sd = np.hstack(parts)
    return mean, sd


@quietly
def predict(belief: FieldBelief, points: Floats, original_scale: bool = False) -> Predictions:
    undo, parts = original_scale and belief.field.logarithmic, []
    for value, reading in _blends(belief, points):
        quantiles = [*map(value.quantile, LEVELS), *map(reading.quantile, LEVELS[::2])]
        if undo:
            parts.append([*value.exponential_moments(), *np.exp(quantiles)])
        else:
            parts.append([*value.moments(), *quantiles])
    return Predictions(*np.hstack(parts))


def _blends(belief: FieldBelief, points: Floats) -> Iterator[tuple[Blend, Blend]]:
    """The noise-free value and a new reading, for one part of the points after another."""
    processes = belief.processes(REPRESENTATIVES)
    size = int(np.clip(_FACTORS_AT_ONCE // (processes[0][1].width + 1), _FEWEST, _MOST))
    for start in range(0, max(len(points), 1), size):
        views = (process.at(points[start : start + size]) for _, process in processes)
        means, variances, noise = np.stack([(v.mean, v.variances, v.noise) for v in views], axis=1)
        yield bell(processes, means, variances), bell(processes, means, variances + noise)

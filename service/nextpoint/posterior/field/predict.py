"""Predictions: mixtures, over the draws of the scales, of normal or Student-t distributions."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from nextpoint.arrays import Floats, Indices, quietly
from nextpoint.posterior.field.belief import FieldBelief, Weighted
from nextpoint.posterior.field.thinning import REPRESENTATIVES

LEVELS = (0.025, 0.5, 0.975)
# A mixture's quantile is found to this much of its level, within so many steps.
_CLOSE, _MOST_STEPS = 1e-8, 60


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

        def excess(values: Floats, which: Indices) -> Floats:
            """As a normal score, in which it is nearly linear."""
            scores = (values - self.locations[:, which]) / self.scales[:, which]
            levels = np.clip(self.weights @ self.standard.cdf(scores), 1e-15, 1 - 1e-15)
            return scipy.special.ndtri(levels) - scipy.special.ndtri(level)

        return _roots(excess, low, high, self.weights @ ends)


@quietly
def _roots(
    rising: Callable[[Floats, Indices], Floats], low: Floats, high: Floats, guess: Floats
) -> Floats:
    """Secant steps, or halvings where those would leave the bracket, which it overwrites."""
    which = np.flatnonzero(high > low)
    found, nudge = guess.clip(low, high), 1e-3 * (high - low)[which]
    last = found[which] + nudge
    last_excess = rising(last, which)
    for _ in range(_MOST_STEPS):
        if not len(which):
            break
        excess = rising(here := found[which], which)
        low[which[excess < 0]], high[which[excess > 0]] = here[excess < 0], here[excess > 0]
        step = here - excess * (here - last) / (excess - last_excess)
        inside = (step > low[which]) & (step < high[which])
        step = np.where(inside, step, (low[which] + high[which]) / 2)
        going = (np.abs(excess) > _CLOSE) & (step != here)
        which, last, last_excess = which[going], here[going], excess[going]
        found[which] = step[going]
    return found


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
    mean, sd = _in_parts(
        belief, points, lambda value, _: value.exponential_moments() if undo else value.moments()
    )
    return mean, sd


@quietly
def predict(belief: FieldBelief, points: Floats, original_scale: bool = False) -> Predictions:
    undo = original_scale and belief.field.logarithmic

    def statistics(value: Blend, reading: Callable[[], Blend]) -> list[Floats]:
        quantiles = [*map(value.quantile, LEVELS), *map(reading().quantile, LEVELS[::2])]
        if undo:
            return [*value.exponential_moments(), *np.exp(quantiles)]
        return [*value.moments(), *quantiles]

    return Predictions(*_in_parts(belief, points, statistics))


def _in_parts(
    belief: FieldBelief,
    points: Floats,
    statistics: Callable[[Blend, Callable[[], Blend]], Sequence[Floats]],
) -> Floats:
    """[statistics, points], of the noise-free value and, on demand, of a new reading."""
    processes = belief.processes(REPRESENTATIVES)

    def of_part(part: Floats) -> Sequence[Floats]:
        views = (process.at(part) for _, process in processes)
        means, variances, noise = np.stack([(v.mean, v.variances, v.noise) for v in views], axis=1)
        value = bell(processes, means, variances)
        return statistics(value, lambda: bell(processes, means, variances + noise))

    return np.hstack(processes[0][1].across(points, of_part))

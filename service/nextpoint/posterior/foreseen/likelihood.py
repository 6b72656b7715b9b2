"""Log densities in NumPy, for arrays whose shapes change from call to call."""

import math

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.densities import Kind
from nextpoint.model.laws import Distribution

# The most values that a count may have for a sum over all of them.
MOST_VALUES = 512
_LOG_TAIL = math.log(1e-11)


def log_likelihood(response: Distribution, y: Floats, kinds: Floats) -> Floats:
    """All the readings that are censored on one side have the same limit."""
    total = response.log_density(y)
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
    return values, np.exp(response.log_density(values[:, None, None]))

"""Finds readings that lie far out in the tails of what the others predict."""

import numpy as np
import scipy.special

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.posterior.field.fit import Fit
from nextpoint.posterior.field.observed import Observed
from nextpoint.posterior.field.process import Process

_MOST_CHECKED, _NEIGHBOURS = 64, 64


def surprising_rows(process: Process, observed: Observed) -> Indices:
    """Rows with a tail probability under 1 in 10,000; less among many readings."""
    if not process.fit.count:
        return observed.rows
    squares = np.square(np.vstack(process.fit.residuals) @ np.append(-process.trend_mean, 1))
    excess = squares / (limits := _limits(process, squares))
    suspects = np.flatnonzero(excess > 1)
    # One wrong reading makes suspects of its neighbours, so each is tried again without the rest.
    worst = suspects[np.argsort(-excess[suspects])[:_MOST_CHECKED]]
    confirmed = worst[_squares_among(process, observed, worst, excess <= 1) > limits[worst]]
    return np.union1d(observed.rows[confirmed], observed.conflicts)


def _limits(process: Process, squares: Floats) -> Floats:
    field, level = process.fit.field, min(1e-4, 1e-3 / len(squares))
    if not field.variance_scale and all(scale.known for scale in field.scales[-2:]):
        return np.full(len(squares), scipy.special.ndtri(level) ** 2)
    # An outlier would hide behind the variance that it inflates, so the others set that.
    shape, scale = field.variance_scale or (1.0, 1.0)
    freedom = 2 * shape + len(squares) - 1
    variances = (2 * scale + np.maximum(squares.sum() - squares, 0)) / freedom
    return scipy.special.stdtrit(freedom, level) ** 2 * variances


def _squares_among(process: Process, observed: Observed, rows: Indices, trusted: Mask) -> Floats:
    """Each row's squared standard score, as the nearest trusted readings predict it."""
    squares, unread = np.empty(len(rows)), Fit.empty(process.fit.field, process.fit.scales)
    if not len(rows):
        return squares
    settings, values = observed.settings[trusted], observed.values[trusted]
    places = unread.kernel.places(settings)
    for index, row in enumerate(rows):
        here, fit = observed.settings[row, None], unread
        if len(values):
            closeness = np.abs(unread.kernel.between(unread.kernel.places(here), places)[0])
            near = np.argpartition(-closeness, min(_NEIGHBOURS, len(values) - 1))[:_NEIGHBOURS]
            fit = unread.with_exact(settings[near], values[near])
        site = Process(fit, process.trend_prior, None).at(here)
        squares[index] = (observed.values[row] - site.mean[0]) ** 2 / (site.variances + site.noise)[
            0
        ]
    return squares

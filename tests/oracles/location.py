"""Two hidden sources in a plane, and the sequential contrastive bound on what a run has learned.

The bound compares the likelihood of a run's readings under its truth with their mean likelihood
under that truth and fresh draws from the prior. Its expectation is at most the information gain,
whatever chose the points, and it cannot exceed log(draws + 1).
"""

import numpy as np
from scipy.special import logsumexp

NOISE = 0.5
DRAWS = 500_000


def log_signal(x, y, sources):
    """`sources` holds x1, y1, x2 and y2."""
    x1, y1, x2, y2 = sources
    first = 1 / (1e-4 + (x - x1) ** 2 + (y - y1) ** 2)
    second = 1 / (1e-4 + (x - x2) ** 2 + (y - y2) ** 2)
    return np.log(0.1 + first + second)


def contrastive_bounds(truth, points, signals, rng, draws=DRAWS):
    """The bound's term for one run, after each of its readings."""
    sources = np.column_stack([truth, rng.standard_normal((4, draws))])
    log_likelihood, bounds = np.zeros(draws + 1), []
    for (x, y), signal in zip(points, signals, strict=True):
        log_likelihood -= 0.5 * ((np.log(signal) - log_signal(x, y, sources)) / NOISE) ** 2
        bounds.append(log_likelihood[0] - logsumexp(log_likelihood) + np.log(draws + 1))
    return np.array(bounds)

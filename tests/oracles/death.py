"""The death model by brute force: every count, and a fine grid over the log of the rate."""

import numpy as np
import scipy.special
import scipy.stats

_SCORES = np.linspace(-7, 7, 57)
RATES = np.exp(-0.005 + 0.1 * _SCORES)
PRIOR = scipy.special.softmax(-(_SCORES**2) / 2)


def joint(times, alive=50, start=0.0, prior=PRIOR):
    """[outcomes, rates]: the probability of each run of counts with each rate."""
    table, counts, every = prior[None], np.array([alive]), np.arange(alive + 1)
    for gap in np.diff(np.sort(times), prepend=start):
        steps = scipy.stats.binom.pmf(every[:, None], every[:, None, None], np.exp(-RATES * gap))
        table = (table[:, None] * steps[counts]).reshape(-1, len(RATES))
        kept = table.sum(axis=1) > 1e-13
        table, counts = table[kept], np.tile(every, len(counts))[kept]
    return table


def variances(table):
    posteriors = table / table.sum(axis=1, keepdims=True)
    return posteriors @ RATES**2 - (posteriors @ RATES) ** 2


def posterior_precision(times, **state):
    table = joint(times, **state)
    return table.sum(axis=1) @ (1 / variances(table))


def information(times):
    table = joint(times)
    return scipy.special.rel_entr(table, table.sum(axis=1, keepdims=True) * PRIOR).sum()


def entropy(times):
    return scipy.special.entr(joint(times).sum(axis=1)).sum()


def fisher(times):
    """[rates]: each interval is a binomial trial for those who are expected to reach it."""
    ends = np.sort(times)[:, None]
    gaps = np.diff(ends, axis=0, prepend=0) + 1e-300
    return (50 * np.exp(-RATES * ends) * gaps**2 / -np.expm1(-RATES * gaps)).sum(axis=0)


def fisher_trace(times):
    return PRIOR @ fisher(times)


def fisher_log_det(times):
    return PRIOR @ np.log(fisher(times))

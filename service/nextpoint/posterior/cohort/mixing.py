"""How well chains have mixed. Draws are [quantities, chains, draws]."""

import numpy as np

from nextpoint.arrays import Floats


def effective_draws(draws: Floats) -> Floats:
    """From the autocorrelations of all chains together, by Geyer's initial monotone sequence."""
    chains, length = draws.shape[1:]
    centred = draws - draws.mean(axis=2, keepdims=True)
    power = (abs(np.fft.rfft(centred, 2 * length)) ** 2).mean(axis=1)
    covariances = np.fft.irfft(power)[:, :length] / length
    within, whole = _variances(draws)
    correlations = 1 - (within[:, None] - covariances) / whole[:, None]
    correlations[:, 0] = 1
    pairs = correlations[:, :-1:2] + correlations[:, 1::2]
    later = np.minimum.accumulate(np.maximum(pairs[:, 1:], 0), axis=1)
    return chains * length / (2 * (pairs[:, 0] + later.sum(axis=1)) - 1)


def r_hat(draws: Floats) -> Floats:
    within, whole = _variances(draws)
    return np.sqrt(whole / within)


def _variances(draws: Floats) -> tuple[Floats, Floats]:
    """Within a chain, and of the whole distribution."""
    within, length = draws.var(axis=2, ddof=1).mean(axis=1), draws.shape[2]
    return within, within * (length - 1) / length + draws.mean(axis=2).var(axis=1, ddof=1)

"""A Gaussian process that smooths noisy utilities along one coordinate."""

import numpy as np

from nextpoint.arrays import Floats

# The length scales, as shares of the range, and the nuggets among which the likelihood chooses.
_LENGTHS = np.geomspace(0.02, 1.5, 9)
_NUGGETS = np.geomspace(1e-7, 1, 8)


def emulated(places: Floats, utilities: Floats, everywhere: Floats) -> Floats:
    """The posterior mean, with a squared exponential kernel. Places are in [0, 1]."""
    # Near a singular design a log det plunges, which no smooth curve follows.
    finite = utilities[np.isfinite(utilities)]
    if len(finite) < 2 or not np.ptp(finite):
        return np.interp(everywhere, places, np.isfinite(utilities).astype(float))
    low, high = np.quantile(finite, [0.25, 1])
    levelled = np.maximum(utilities, 2 * low - high if low < high else finite.min())
    mean, sd = levelled.mean(), levelled.std()
    kernels = np.exp(-0.5 * ((places[:, None] - places) / _LENGTHS[:, None, None]) ** 2)
    sizes, axes = np.linalg.eigh(kernels)
    parts = ((levelled - mean) / sd) @ axes
    # [nuggets, lengths, places]. The variance is profiled out of the likelihood.
    variances = np.maximum(sizes, 0) + _NUGGETS[:, None, None]
    misfits = len(places) * np.log((parts**2 / variances).sum(axis=2)) + np.log(variances).sum(
        axis=2
    )
    nugget, length = np.unravel_index(misfits.argmin(), misfits.shape)
    weights = axes[length] @ (parts[length] / variances[nugget, length])
    return (
        mean
        + sd * np.exp(-0.5 * ((everywhere[:, None] - places) / _LENGTHS[length]) ** 2) @ weights
    )

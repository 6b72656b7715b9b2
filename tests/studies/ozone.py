"""What an analyst would make of an ozone network's past days: station means and a covariance."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize
from scipy.spatial.distance import cdist

_EARTH_KM, _FOLDS = 6371, 5


class Climate(NamedTuple):
    means: np.ndarray
    covariance: np.ndarray
    noise_variance: float

    def of_readings(self) -> np.ndarray:
        return self.covariance + self.noise_variance * np.eye(len(self.means))

    def predict(self, day: np.ndarray, read: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By dense algebra: the mean and sd of a new reading at each station, given some."""
        whole = self.of_readings()
        weights = np.linalg.solve(whole[np.ix_(read, read)], self.covariance[read])
        variances = whole.diagonal() - (weights * self.covariance[read]).sum(axis=0)
        return self.means + (day - self.means)[read] @ weights, np.sqrt(variances)


def fit_climate(days: np.ndarray, longitudes: np.ndarray, latitudes: np.ndarray) -> Climate:
    """`days` is [days, stations], with NaN for a missing reading.

    There are fewer days than stations, so their sample covariance is singular. It is blended with a
    fitted exponential kernel, in the proportion that best predicts runs of days left out.
    """
    east, north = np.radians(longitudes), np.radians(latitudes)
    places = np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]).T
    distances = _EARTH_KM * cdist(places, places)

    def stationary(logs: np.ndarray) -> Climate:
        sd, length, noise_sd = np.exp(logs)
        return Climate(np.nanmean(days, axis=0), sd**2 * np.exp(-distances / length), noise_sd**2)

    fit = scipy.optimize.minimize(
        lambda logs: _deviance(stationary(logs), days), np.log([15, 500, 5]), method="L-BFGS-B"
    )
    kernel = stationary(fit.x)

    def left_out_deviance(share: float) -> float:
        return sum(
            _deviance(_blend(np.delete(days, run, axis=0), kernel, share), days[run])
            for run in np.array_split(np.arange(len(days)), _FOLDS)
        )

    return _blend(days, kernel, min(np.linspace(0.1, 1, 10), key=left_out_deviance))


def _blend(days: np.ndarray, kernel: Climate, share: float) -> Climate:
    means, counts = np.nanmean(days, axis=0), np.isfinite(days).sum(axis=0)
    scaled = np.nan_to_num(days - means) / np.sqrt(counts - 1)
    covariance = share * kernel.covariance + (1 - share) * scaled.T @ scaled
    return Climate(means, (covariance + covariance.T) / 2, share * kernel.noise_variance)


def _deviance(climate: Climate, days: np.ndarray) -> float:
    """Per reading."""
    total, whole = 0.0, climate.of_readings()
    for day in days - climate.means:
        read = np.isfinite(day)
        factor = np.linalg.cholesky(whole[read][:, read])
        whitened = scipy.linalg.solve_triangular(factor, day[read], lower=True)
        total += 2 * np.log(factor.diagonal()).sum() + whitened @ whitened
    return total / np.isfinite(days).sum()

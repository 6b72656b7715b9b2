"""What a layout of sensors is worth under the exact kernel, by dense linear algebra."""

import numpy as np
from scipy.spatial.distance import cdist


def grid(side: int) -> np.ndarray:
    values = np.linspace(0, 1, side)
    return np.array([(x, y) for x in values for y in values])


def _square_kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    scaled = np.sqrt(5) * cdist(a, b) / 0.2
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)


def _square_readings(sites: np.ndarray) -> np.ndarray:
    return _square_kernel(sites, sites) + 0.1**2 * np.eye(len(sites))


def log_det(sites: np.ndarray) -> float:
    """Of the readings' covariance in the `square` example."""
    return float(np.linalg.slogdet(_square_readings(sites)).logabsdet)


def mean_variance(sites: np.ndarray, over: np.ndarray) -> float:
    """Of the noise-free field of the `square` example, once the sites are read."""
    cross = _square_kernel(sites, over)
    return float(1 - (cross * np.linalg.solve(_square_readings(sites), cross)).sum(axis=0).mean())


def fisher_trace(sites: np.ndarray) -> float:
    """Of the two slopes of the `trend` example."""
    errors = 0.9 * np.exp(-cdist(sites, sites, "sqeuclidean") / 0.001) + 0.1 * np.eye(len(sites))
    return float(np.trace(sites.T @ np.linalg.solve(errors, sites)))

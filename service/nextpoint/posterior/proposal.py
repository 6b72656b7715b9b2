"""Independent proposals for the walkers of a renewal."""

import math
from collections.abc import Callable

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.posterior.mixture import Mixture, clustered, exponents, log_peaks, points_needed
from nextpoint.posterior.particles import moments, squared_lengths

_ITERATIONS = 3
# In the log density. It bends the target by as little.
_ERROR = 2e-3
# One draw in so many comes from a wider copy of its component, so that heavy tails are reached.
_WIDE_EVERY = 12
# The highest peak is scaled to this log height, which leaves single precision room for the rest.
_HEADROOM = 60.0


class Proposal:
    """A Gaussian mixture for each half of the walkers, fitted to the other half.

    A proposal fitted to a walker's own position lures it away too easily, and that thins the
    tails and the small modes.
    """

    def __init__(self, positions: Floats, components: int, rng: np.random.Generator) -> None:
        size, self._count = positions.shape
        others, half = _halves(positions)[::-1], self._count // 2
        mean, root = moments(others, np.full(half, 1 / half))
        self._mean, self._whitening = mean[:, :, None], np.linalg.inv(root)
        fitted = Mixture(np.ones((2, 1)), mean[:, None], root[:, None])
        self._exponents: Callable[[Floats], Floats] = _standard
        if components > 1:
            count = min(points_needed(components, size), half)
            some = others.take(np.arange(count) * half // count, 2)
            white = clustered(self._whitening @ (some - self._mean), components, rng, _ITERATIONS)
            means, roots = fitted.means + white.means @ root.mT, fitted.roots @ white.roots
            fitted, self._exponents = Mixture(white.weights, means, roots), exponents(white, _ERROR)
        self._mixtures = [Mixture(*each) for each in zip(*fitted, strict=True)]
        self._width, peaks = 1 + 3 / math.sqrt(size), log_peaks(fitted)[:, None]
        self._log_scale = peaks.max(axis=2, keepdims=True) - _HEADROOM
        self._peaks = np.exp(peaks - self._log_scale).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> Floats:
        normals = standard_normals(2, len(self._mean[0]), self._count // 2, rng=rng)
        phase, turn, offset = rng.random(3).tolist()
        normals[..., int(phase * _WIDE_EVERY) :: _WIDE_EVERY] *= self._width
        first, second = map(Mixture.draw, self._mixtures, normals, (offset, offset))
        # Draws come grouped by component, and every walker must have the same chance of each.
        cut = int(turn * first.shape[1])
        return np.concatenate([first[:, cut:], first[:, :cut], second[:, cut:], second[:, :cut]], 1)

    def log_density(self, positions: Floats) -> Floats:
        """Of each walker's own proposal."""
        parts = self._exponents(self._whitening @ (_halves(positions) - self._mean))
        top, sharpness = parts.max(axis=1, keepdims=True), self._width**-2
        parts -= top
        parts = parts.astype(np.float32, copy=False)
        wide = self._sum(parts * sharpness) / (_WIDE_EVERY * self._width ** len(positions))
        narrow = self._sum(parts) * np.exp(top * (1 - sharpness)) * (1 - 1 / _WIDE_EVERY)
        return (np.log(wide + narrow) + (top * sharpness + self._log_scale)).ravel()

    def _sum(self, parts: Floats) -> Floats:
        """Over the components. One alone is its own top."""
        return self._peaks @ np.exp(parts, out=parts) if parts.shape[1] > 1 else self._peaks


def standard_normals(*shape: int, rng: np.random.Generator) -> Floats:
    """Box and Muller's, in single precision: a third of the time of NumPy's own. The first axis
    is of even length."""
    radii, angles = rng.random((2, shape[0] // 2, *shape[1:]), np.float32)
    radii, angles = np.sqrt(-2 * np.log(1 - radii)), angles * (2 * math.pi)
    return np.concatenate([radii * np.cos(angles), radii * np.sin(angles)], dtype=float)


def _halves(positions: Floats) -> Floats:
    return positions.reshape(len(positions), 2, -1).swapaxes(0, 1)


def _standard(white: Floats) -> Floats:
    return -0.5 * squared_lengths(white)[:, None]

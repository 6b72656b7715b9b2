"""Gaussian mixtures fitted to draws, which serve as proposals."""

import math
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.posterior.particles import moments, systematic

_FITTED_POINTS = 512
_ITERATIONS = 4


class Mixture(NamedTuple):
    # [components], [components, dimensions], and lower Cholesky factors of the covariances.
    weights: Floats
    means: Floats
    roots: Floats

    def component_log_densities(self, points: Floats) -> Floats:
        """[components, points], weights included."""
        components, dimensions = self.means.shape
        inverses = np.linalg.inv(self.roots)
        # Centring first keeps precision where the draws are far from zero and close together.
        origin = self.means[0]
        white = inverses.reshape(-1, dimensions) @ (points - origin[:, None])
        white -= (inverses @ (self.means - origin)[:, :, None]).reshape(-1, 1)
        white = white.reshape(components, dimensions, -1)
        log_scale = np.log(np.diagonal(self.roots, 0, 1, 2) * math.sqrt(2 * math.pi)).sum(axis=1)
        squares = np.einsum("kdn,kdn->kn", white, white)
        return (np.log(self.weights) - log_scale)[:, None] - 0.5 * squares

    def log_density(self, points: Floats) -> Floats:
        parts = self.component_log_densities(points)
        top = parts.max(axis=0)
        return top + np.log(np.exp(np.maximum(parts - top, -50)).sum(axis=0))

    def draw(self, normals: Floats, offset: float) -> Floats:
        """Turns standard normals into draws, with each component's share in one run."""
        count = normals.shape[1]
        ends = np.minimum(np.cumsum(self.weights) * count + offset, count).astype(int)
        ends[-1] = count
        parts = zip(self.means, self.roots, [0, *ends[:-1]], ends, strict=True)
        return np.hstack([mean[:, None] + root @ normals[:, a:b] for mean, root, a, b in parts])

    def defended(self, share: float, width: float) -> "Mixture":
        """Adds a wider copy of each component, so that heavy tails are reached."""
        return Mixture(
            np.concatenate([self.weights * (1 - share), self.weights * share]),
            np.concatenate([self.means, self.means]),
            np.concatenate([self.roots, self.roots * width]),
        )


def fit_mixture(
    points: Floats,
    weights: Floats,
    components: int,
    rng: np.random.Generator,
    iterations: int = _ITERATIONS,
) -> Mixture:
    """A few steps of EM from well-spread seeds. A rough fit costs only acceptance rate."""
    mean, root = moments(points, weights)
    if components == 1:
        return Mixture(np.ones(1), mean[None], root[None])
    dimensions = len(points)
    count = max(_FITTED_POINTS, 32 * components * dimensions)
    chosen = points.take(systematic(weights, min(count, len(weights)), rng), 1)
    white = np.linalg.inv(root) @ (chosen - mean[:, None])
    shares = _nearest_seed(white, components, rng)
    mixture = _maximise(white, shares)
    for _ in range(iterations):
        parts = mixture.component_log_densities(white)
        shares = np.exp(np.maximum(parts - parts.max(axis=0), -50))
        mixture = _maximise(white, shares / shares.sum(axis=0))
    return Mixture(mixture.weights, mean + mixture.means @ root.T, root @ mixture.roots)


def _nearest_seed(points: Floats, components: int, rng: np.random.Generator) -> Floats:
    """One-hot membership. Seeds favour far points (k-means++), so that small modes get one."""
    distances = np.empty((components, points.shape[1]))
    nearest = np.ones(points.shape[1])
    for index in range(components):
        offsets = points - points[:, systematic(nearest + 1e-300, 1, rng)]
        distances[index] = np.einsum("dn,dn->n", offsets, offsets)
        nearest = np.minimum(nearest, distances[index]) if index else distances[0]
    return (distances.argmin(axis=0) == np.arange(components)[:, None]).astype(float)


def _maximise(points: Floats, shares: Floats) -> Mixture:
    dimensions = len(points)
    shares = shares[shares.sum(axis=1) > 0.5]
    sizes = shares.sum(axis=1)
    means = shares @ points.T / sizes[:, None]
    centred = points - means[:, :, None]
    covariances = (centred * shares[:, None]) @ centred.transpose(0, 2, 1) / sizes[:, None, None]
    # A component with a handful of points would be a spike that drains its own mode.
    pooled = np.einsum("k,kij->ij", sizes / sizes.sum(), covariances)
    borrowed = (1 / (1 + (sizes / (dimensions + 2)) ** 2))[:, None, None]
    covariances += borrowed * (pooled - covariances) + 1e-14 * np.eye(dimensions)
    return Mixture(sizes / sizes.sum(), means, np.linalg.cholesky(covariances))

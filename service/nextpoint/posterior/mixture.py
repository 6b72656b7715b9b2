"""Gaussian mixtures fitted to draws, which serve as proposals."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.posterior.particles import moments, systematic

_FITTED_POINTS = 512
_ITERATIONS = 4


class Mixture(NamedTuple):
    # [components], [components, dimensions], and lower Cholesky factors of the covariances.
    weights: Floats
    means: Floats
    roots: Floats

    def log_density(self, points: Floats) -> Floats:
        return self.prepared()(points)

    def prepared(self, error: float = 1e-6) -> Callable[[Floats], Floats]:
        """`log_density`, for many calls, which are quicker if they may be out by more."""
        components, dimensions = self.means.shape
        # Centring first keeps precision where the draws are far from zero and close together.
        origin, whitening = self.means[0], np.linalg.inv(self.roots[0])
        own = Mixture(self.weights, (self.means - origin) @ whitening.T, whitening @ self.roots)
        log_scale = np.log(np.diag(whitening)).sum()
        parts = partial(_parts_by_distance, *_normals(own))
        if components > dimensions:
            coefficients = _coefficients(own)
            for kind in (np.float64, np.float32):
                if np.abs(coefficients).max() * np.finfo(kind).eps < error:
                    parts = partial(_parts_by_products, coefficients.astype(kind))

        def log_density(points: Floats) -> Floats:
            shares, top = _exponentials(parts(whitening @ (points - origin[:, None])))
            return top + np.log(shares.sum(axis=0)) + log_scale

        return log_density

    def draw(self, normals: Floats, offset: float) -> Floats:
        """Turns standard normals into draws, with each component's share in one run."""
        count = normals.shape[1]
        ends = np.minimum(np.cumsum(self.weights) * count + offset, count).astype(int)
        ends[-1] = count
        sizes = np.diff(ends, prepend=0)
        draws = self.means.T.repeat(sizes, 1)
        if len(sizes) > len(normals) ** 2:
            roots = self.roots.transpose(1, 2, 0).repeat(sizes, 2)
            return draws + np.einsum("ijn,jn->in", roots, normals)
        for root, start, end in zip(self.roots, ends - sizes, ends, strict=True):
            draws[:, start:end] += root @ normals[:, start:end]
        return draws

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
    count = max(_FITTED_POINTS, 12 * components * dimensions)
    chosen = points.take(systematic(weights, min(count, len(weights)), rng), 1)
    white = np.linalg.inv(root) @ (chosen - mean[:, None])
    products = _products(white)
    mixture = _maximise(products, _nearest_seed(white, components, rng), dimensions)
    for _ in range(iterations):
        shares, _ = _exponentials(_coefficients(mixture) @ products)
        shares /= shares.sum(axis=0)
        mixture = _maximise(products, shares.astype(float), dimensions)
    return Mixture(mixture.weights, mean + mixture.means @ root.T, root @ mixture.roots)


@cache
def _pairs(dimensions: int) -> tuple[Indices, Indices]:
    first, second = np.triu_indices(dimensions + 1)
    return first, second


def _products(points: Floats) -> Floats:
    """Of every two of 1 and the coordinates. A normal's log density is linear in them."""
    size, count = len(points), points.shape[1]
    products = np.empty(((size + 1) * (size + 2) // 2, count), points.dtype)
    products[0], products[1 : size + 1], end = 1.0, points, size + 1
    for index in range(size):
        start, end = end, end + size - index
        np.multiply(points[index], points[index:], out=products[start:end])
    return products


def _normals(mixture: Mixture) -> tuple[Floats, Floats]:
    """For each component, the map from (1, point) to standard normals, and its log peak."""
    inverses = np.linalg.inv(mixture.roots)
    maps = np.concatenate([-inverses @ mixture.means[:, :, None], inverses], axis=2)
    widths = np.diagonal(mixture.roots, 0, 1, 2) * math.sqrt(2 * math.pi)
    return maps, np.log(mixture.weights) - np.log(widths).sum(axis=1)


def _coefficients(mixture: Mixture) -> Floats:
    """[components, products], weights included."""
    (maps, peaks), (first, second) = _normals(mixture), _pairs(mixture.means.shape[1])
    coefficients = (maps.mT @ maps)[:, first, second] * np.where(first == second, -0.5, -1.0)
    coefficients[:, 0] += peaks
    return coefficients


def _parts_by_products(coefficients: Floats, points: Floats) -> Floats:
    return coefficients @ _products(points.clip(-1e12, 1e12).astype(coefficients.dtype))


def _parts_by_distance(maps: Floats, peaks: Floats, points: Floats) -> Floats:
    """[components, points]: the log densities, with no digits lost to cancellation."""
    white = maps[:, :, 1:].reshape(-1, len(points)) @ points + maps[:, :, 0].reshape(-1, 1)
    white = white.reshape(len(maps), len(points), -1)
    return peaks[:, None] - 0.5 * np.einsum("kdn,kdn->kn", white, white)


def _exponentials(parts: Floats) -> tuple[Floats, Floats]:
    """Of each column less its top, and that top. Seven digits are plenty for a share."""
    top = parts.max(axis=0)
    parts -= top
    shares = parts.astype(np.float32, copy=False)
    return np.exp(shares.clip(-50, 0, out=shares), out=shares), top.astype(float, copy=False)


def _nearest_seed(points: Floats, components: int, rng: np.random.Generator) -> Floats:
    """One-hot membership. Seeds favour far points (k-means++), so that small modes get one."""
    squares = np.einsum("dn,dn->n", points, points)
    ones = np.ones_like(squares)
    left, right = np.vstack([squares, ones, -2 * points]).T, np.vstack([ones, squares, points])
    nearest, owners = np.full(len(ones), np.inf), np.zeros(len(ones), int)
    for index, level in enumerate(rng.random(components)):
        running = (nearest if index else ones).cumsum()
        seed = min(running.searchsorted(level * running[-1]), len(ones) - 1)
        distances = np.abs(left[seed] @ right)
        owners[distances < nearest] = index
        np.minimum(nearest, distances, out=nearest)
    return (owners == np.arange(components)[:, None]).astype(float)


def _maximise(products: Floats, shares: Floats, dimensions: int) -> Mixture:
    sums = shares @ products.T
    sums = sums[sums[:, 0] > 0.5]
    sizes, (first, second) = sums[:, 0], _pairs(dimensions)
    raw = np.empty((len(sums), dimensions + 1, dimensions + 1))
    raw[:, first, second] = raw[:, second, first] = sums / sizes[:, None]
    means, squares = raw[:, 0, 1:], raw[:, 1:, 1:]
    covariances = squares - means[:, :, None] * means[:, None]
    # Enough to cover what that subtraction lost.
    covariances += 1e-13 * (1 + np.trace(squares, 0, 1, 2))[:, None, None] * np.eye(dimensions)
    # A component with a handful of points would be a spike that drains its own mode.
    weights = sizes / sizes.sum()
    pooled = np.einsum("k,kij->ij", weights, covariances)
    borrowed = (1 / (1 + (sizes / (dimensions + 2)) ** 2))[:, None, None]
    covariances += borrowed * (pooled - covariances)
    return Mixture(weights, means, np.linalg.cholesky(covariances))

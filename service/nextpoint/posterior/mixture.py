"""Gaussian mixtures fitted to draws, which serve as proposals."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.posterior.particles import moments, squared_lengths, systematic

_FITTED_POINTS = 512
_ITERATIONS = 4


class Mixture(NamedTuple):
    # [components], [components, dimensions], and lower Cholesky factors of the covariances.
    weights: Floats
    means: Floats
    roots: Floats

    def log_density(self, points: Floats) -> Floats:
        # Centring first keeps precision where the draws are far from zero and close together.
        origin, whitening = self.means[0], np.linalg.inv(self.roots[0])
        own = Mixture(self.weights, (self.means - origin) @ whitening.T, whitening @ self.roots)
        parts = exponents(own, 1e-6)(whitening @ (points - origin[:, None]))
        parts += log_peaks(self)[:, None]
        shares, top = exponentials(parts)
        return top + np.log(shares.sum(axis=0))

    def draw(self, normals: Floats, offset: float) -> Floats:
        """Turns standard normals into draws, with each component's share in one run."""
        count = normals.shape[1]
        ends = np.minimum(self.weights.cumsum() * count + offset, count).astype(int).tolist()
        ends[-1] = count
        draws = np.empty(normals.shape)
        sizes = []
        for root, start, end in zip(self.roots, [0, *ends], ends, strict=False):
            np.matmul(root, normals[:, start:end], out=draws[:, start:end])
            sizes.append(end - start)
        draws += self.means.T.repeat(sizes, 1)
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
    count = min(points_needed(components, len(points)), len(weights))
    chosen = points.take(systematic(weights, count, rng), 1)
    shares, means, roots = clustered(
        np.linalg.inv(root) @ (chosen - mean[:, None]), components, rng, iterations
    )
    kept = shares * count > 0.5
    return Mixture(
        shares[kept] / shares[kept].sum(), mean + means[kept] @ root.T, root @ roots[kept]
    )


def points_needed(components: int, dimensions: int) -> int:
    return max(_FITTED_POINTS, 12 * components * dimensions)


def clustered(white: Floats, components: int, rng: np.random.Generator, iterations: int) -> Mixture:
    """For whitened points of equal weight. Leading axes hold groups, which each get a mixture:
    that is hardly dearer than one. A component may be left empty."""
    products, dimensions = _products(white), white.shape[-2]
    mixture = _maximise(products, _nearest_seed(white, components, rng), dimensions)
    for _ in range(iterations):
        coefficients = _coefficients(_maps(mixture))
        coefficients[..., 0] += log_peaks(mixture)
        shares, _ = exponentials(coefficients @ products)
        shares /= shares.sum(axis=-2, keepdims=True)
        mixture = _maximise(products, shares.astype(float), dimensions)
    return mixture


def log_peaks(mixture: Mixture) -> Floats:
    """Of each component, weight included."""
    widths = mixture.roots.diagonal(0, -2, -1) * math.sqrt(2 * math.pi)
    return np.log(mixture.weights) - np.log(widths).sum(axis=-1)


def exponents(mixture: Mixture, error: float) -> Callable[[Floats], Floats]:
    """From points to [components, points]: minus half of the squared distances. The more `error`
    they may have, the quicker they are."""
    maps, (components, dimensions) = _maps(mixture), mixture.means.shape[-2:]
    if components > dimensions:
        coefficients = _coefficients(maps)
        for kind in (np.float32, np.float64):
            if np.abs(coefficients).max() * np.finfo(kind).eps < error:
                return partial(_by_products, coefficients.astype(kind))
    return partial(_by_distance, maps)


def exponentials(parts: Floats) -> tuple[Floats, Floats]:
    """Of each column less its top, and that top. Seven digits are plenty for a share."""
    top = parts.max(axis=-2)
    parts -= top[..., None, :]
    shares = parts.astype(np.float32, copy=False)
    return np.exp(shares.clip(-50, 0, out=shares), out=shares), top.astype(float, copy=False)


class _Pairs(NamedTuple):
    """Every two of 1 and the coordinates."""

    # Where each lies in a flattened matrix, and the pair at each place of that matrix.
    places: Indices
    table: Indices
    # What a symmetric matrix's entry counts for in minus half of its quadratic form.
    factors: Floats


@cache
def _pairs(dimensions: int) -> _Pairs:
    first, second = np.triu_indices(dimensions + 1)
    table = np.empty((dimensions + 1, dimensions + 1), np.intp)
    table[first, second] = table[second, first] = np.arange(len(first))
    return _Pairs(first * len(table) + second, table, np.where(first == second, -0.5, -1.0))


def _products(points: Floats) -> Floats:
    """Of the pairs. A normal's log density is linear in them."""
    *groups, size, count = points.shape
    products = np.empty((*groups, (size + 1) * (size + 2) // 2, count), points.dtype)
    products[..., 0, :], products[..., 1 : size + 1, :], end = 1.0, points, size + 1
    for index in range(size):
        start, end = end, end + size - index
        rest = points[..., index:, :]
        np.multiply(rest[..., :1, :], rest, out=products[..., start:end, :])
    return products


def _maps(mixture: Mixture) -> Floats:
    """For each component, from (1, point) to standard normals."""
    inverses = np.linalg.inv(mixture.roots)
    return np.concatenate([inverses @ -mixture.means[..., None], inverses], axis=-1)


def _coefficients(maps: Floats) -> Floats:
    """[components, products], of the exponents."""
    pairs = _pairs(maps.shape[-2])
    return (maps.mT @ maps).reshape(*maps.shape[:-2], -1).take(pairs.places, -1) * pairs.factors


def _by_products(coefficients: Floats, points: Floats) -> Floats:
    return coefficients @ _products(points.clip(-1e12, 1e12).astype(coefficients.dtype))


def _by_distance(maps: Floats, points: Floats) -> Floats:
    """No digits are lost to cancellation."""
    flat = maps.reshape(*maps.shape[:-3], -1, maps.shape[-1])
    white = flat[..., 1:] @ points
    white += flat[..., :1]
    return -0.5 * squared_lengths(white.reshape(*maps.shape[:-1], -1))


def _nearest_seed(points: Floats, components: int, rng: np.random.Generator) -> Floats:
    """One-hot membership. Seeds favour far points (k-means++), so that small modes get one."""
    groups = points.reshape(-1, *points.shape[-2:])
    squares = squared_lengths(groups)[:, None]
    ones = np.ones_like(squares)
    left = np.concatenate([squares, ones, -2 * groups], axis=1).mT
    right = np.concatenate([ones, squares, groups], axis=1)
    # The largest of weight over an exponential is a draw in proportion to the weights.
    scores = luck = 1 / rng.standard_exponential(squares.shape)
    distances, nearest = np.empty((len(groups), components, groups.shape[2])), ones * np.inf
    each = np.arange(len(groups))[:, None]
    for index in range(components):
        own = np.matmul(left[each, scores.argmax(axis=2)], right, out=distances[:, index, None])
        scores = np.minimum(nearest, own, out=nearest) * luck
    members = (distances == nearest).astype(float)
    members /= members.sum(axis=1, keepdims=True)
    return members.reshape(*points.shape[:-2], components, -1)


def _maximise(products: Floats, shares: Floats, dimensions: int) -> Mixture:
    sums = shares @ products.mT
    sizes = np.maximum(sums[..., :1], 1e-9)
    raw = (sums / sizes).take(_pairs(dimensions).table, -1)
    means, squares = raw[..., 0, 1:], raw[..., 1:, 1:]
    covariances = (squares - raw[..., 1:, :1] * raw[..., :1, 1:]).reshape(*sums.shape[:-1], -1)
    # Enough to cover what that subtraction lost.
    covariances[..., :: dimensions + 1] += 1e-13 * (1 + squares.trace(0, -2, -1)[..., None])
    # A component with a handful of points would be a spike that drains its own mode.
    weights = sizes / shares.shape[-1]
    covariances += (weights.mT @ covariances - covariances) / (1 + (sizes / (dimensions + 2)) ** 2)
    return Mixture(weights[..., 0], means, np.linalg.cholesky(covariances.reshape(squares.shape)))

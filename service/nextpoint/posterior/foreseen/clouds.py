"""Many posteriors at once, each as weighted draws or as a mixture of normals."""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.posterior.density import Density
from nextpoint.posterior.particles import Particles
from nextpoint.posterior.quadrature import standard_nodes


class Clouds(NamedTuple):
    # [parameters, posteriors or 1, draws], on the unconstrained scale and as declared.
    positions: Floats
    theta: Floats
    # [posteriors, draws], each summing to one.
    weights: Floats
    # [posteriors]: detail too fine for shared draws to show, as a share of their covariance.
    blur: Floats | None = None

    @staticmethod
    def of(particles: Particles) -> "Clouds":
        return Clouds(
            particles.positions[:, None], particles.theta[:, None], particles.weights[None]
        )


class Normals(NamedTuple):
    # [posteriors, components], [..., parameters], and roots of the covariances.
    weights: Floats
    means: Floats
    roots: Floats

    def placed(self, scores: Floats) -> Floats:
        """[parameters, posteriors, components × nodes] for standard [parameters, nodes]."""
        positions = self.means[..., None] + self.roots @ scores
        return positions.transpose(2, 0, 1, 3).reshape(len(scores), len(positions), -1)

    def log_density(self, positions: Floats) -> Floats:
        """[posteriors, draws] at [parameters, posteriors, draws], but for a constant."""
        offsets = positions.transpose(1, 0, 2)[:, None] - self.means[..., None]
        squares = ((np.linalg.inv(self.roots) @ offsets) ** 2).sum(axis=2)
        peaks = np.log(self.weights) - np.linalg.slogdet(self.roots).logabsdet
        return np.logaddexp.reduce(peaks[..., None] - squares / 2, axis=1)

    def clouds(self, density: Density) -> Clouds:
        """On a few nodes that have each normal's moments."""
        size, data = self.means.shape[-1], density.data
        if size <= 3:
            scores, weights = standard_nodes((3,) * size)
        else:
            scores = np.hstack([np.eye(size), -np.eye(size)]) * size**0.5
            weights = np.full(2 * size, 0.5 / size)
        positions = self.placed(scores)
        theta = data.model.constrain(data.covariates, positions.reshape(size, -1))[0]
        shares = (self.weights[..., None] * weights).reshape(len(self.weights), -1)
        return Clouds(positions, theta.reshape(positions.shape), shares)


def shares_of(log_weights: Floats) -> Floats:
    """Each row normalised. One that rules out every draw has taught nothing, and is even."""
    log_weights = np.fmax(log_weights, -1e300)
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=-1, keepdims=True), -300))
    return weights / weights.sum(axis=-1, keepdims=True)


def spreads(values: Floats, clouds: Clouds, diagonal: bool) -> Floats:
    """The variances [posteriors, m] or covariances [posteriors, m, m] of some quantities, whose
    values are [m, posteriors or 1, draws]."""
    weights, size = clouds.weights, len(values)
    if values.shape[1] > 1 or len(weights) == 1:
        rows = values.transpose(1, 0, 2)
        factor = (rows - rows @ weights[:, :, None]) * np.sqrt(weights)[:, None]
        spread = np.vecdot(factor, factor) if diagonal else factor @ factor.mT
        if clouds.blur is None:
            return spread
    # Centring keeps the digits that the difference of two moments would lose.
    centred = values[:, 0].T - weights.mean(axis=0) @ values[:, 0].T

    def products(rows: Floats) -> Floats:
        return rows**2 if diagonal else (rows[:, :, None] * rows[:, None]).reshape(len(rows), -1)

    spread = weights @ (squares := products(centred)) - products(weights @ centred)
    if clouds.blur is not None:
        spread += clouds.blur[:, None] * squares.mean(axis=0)
    return spread if diagonal else spread.reshape(-1, size, size)

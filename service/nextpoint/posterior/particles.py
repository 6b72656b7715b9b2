"""The posterior's representation, and arithmetic on weighted draws."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.model import Model
from nextpoint.model.tiles import PARTICLE_TILE
from nextpoint.posterior.sobol import sobol as sobol

PARTICLES = PARTICLE_TILE
# Below this, differences in log density have no digits left.
LEAST_LOG_DENSITY = -1e13
GOOD_R_HAT = 1.02
# BLAS is slower at the product of two such thin matrices than at its entries one by one.
_FEW_ROWS = 6


@dataclass(frozen=True, eq=False)
class Particles:
    # [parameters, particles], on the unconstrained scale and as declared.
    positions: Floats
    theta: Floats
    # Prior times likelihood at each position, not normalised.
    log_density: Floats
    # Normalised.
    log_weights: Floats
    # How much more often than its weight deserves each place was sampled; see `emphasis`.
    log_emphasis: Floats | float = 0.0
    # NaN once it has been lost.
    log_evidence: float = 0.0
    # The share of the particles that were as good as independent when they last moved.
    independence: float = 1.0
    # How rich a proposal they needed then: 0 if one normal served.
    richness: int = 0
    # Set when NUTS made the particles.
    r_hat: float = math.nan
    divergent_share: float = 0.0
    # Each larger search found a better mode than the last, so another may remain.
    modes_in_doubt: bool = False
    # The share of the probability that was lost because the solver failed on it.
    failed_share: float = 0.0
    # Rows that the model found very unlikely.
    surprises: tuple[int, ...] = ()

    @cached_property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @cached_property
    def effective_draws(self) -> float:
        return self.independence / float(self.weights @ self.weights)

    @cached_property
    def lost_in_rounding(self) -> bool:
        return bool(self.log_density.max() < LEAST_LOG_DENSITY)

    @cached_property
    def _cumulative(self) -> Floats:
        return np.cumsum(self.weights)

    def pick(self, count: int, rng: np.random.Generator) -> Indices:
        return _spread(self._cumulative, count, rng)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Of the positions."""
        return moments(self.positions, self.weights)

    def emphasised(self) -> "Particles":
        """Weighted as they were sampled, so that remote possibilities get a hearing."""
        log_weights, _ = normalised(self.log_weights + self.log_emphasis)
        return replace(self, log_weights=log_weights, log_emphasis=0.0)


def from_prior(model: Model, covariates: Floats, count: int, rng: np.random.Generator) -> Particles:
    """`count` is a power of two."""
    levels = sobol(len(model.structure.parameters), count, rng)
    # With the bits of the index reversed, an evenly spaced subset is a whole run of the sequence.
    levels = levels.take(np.arange(count).reshape([2] * int(math.log2(count))).T.ravel(), 1)
    return at_positions(model, covariates, model.prior_draws(covariates, levels)[1])


def at_positions(model: Model, covariates: Floats, positions: Floats) -> Particles:
    theta, log_prior = model.constrain(covariates, positions)
    return Particles(positions, theta, log_prior, even_log_weights(len(log_prior)))


def even_log_weights(count: int) -> Floats:
    return np.full(count, -math.log(count))


def normalised(log_weights: Floats) -> tuple[Floats, float]:
    """The log weights scaled to sum to one, and the log of what they summed to."""
    # In two steps, because the sum's logarithm is lost in rounding beside a huge top.
    shifted = log_weights - (top := log_weights.max())
    log_sum = math.log(np.exp(shifted).sum())
    return shifted - log_sum, float(top + log_sum)


def effective_share(log_weights: Floats) -> float:
    return share_of(np.exp(log_weights - log_weights.max()))


def share_of(weights: Floats) -> float:
    """The effective share, of weights on any scale that does not overflow."""
    return float(weights.sum()) ** 2 / float(weights @ weights) / len(weights)


def largest_step(log_weights: Floats, log_ratio: Floats, most: float, share: float) -> float:
    """How much of `log_ratio`, up to `most`, leaves the weights an effective `share`."""
    # Draws that the data rule out are lost at any step, so they do not count against it.
    share = min(share, 0.8 * effective_share(np.where(log_ratio > -np.inf, log_weights, -np.inf)))
    if effective_share(log_weights + most * log_ratio) >= share:
        return most
    # Steps span hundreds of orders of magnitude, so the bisection is on their logarithm.
    low, high = -700.0, math.log(most)
    while high - low > 0.05:
        middle = max((low + high) / 2, high - 2 * (math.log(most) - high) - 2)
        if effective_share(log_weights + math.exp(middle) * log_ratio) >= share:
            low = middle
        else:
            high = middle
    return math.exp(low)


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    return _spread(np.cumsum(weights), count, rng)


def shuffled_picks(weights: Floats, count: int, seed: int) -> Indices:
    """Any run of them is a fair sample."""
    rng = np.random.default_rng(seed)
    return rng.permutation(systematic(weights, count, rng))


def _spread(cumulative: Floats, count: int, rng: np.random.Generator) -> Indices:
    offset, scale = rng.random(), count / cumulative[-1]
    if 8 * count < len(cumulative):
        return cumulative.searchsorted((np.arange(count) + offset) / scale)
    # Each pick's index is the number of draws that end before it, and counting beats searching.
    ends = (cumulative[:-1] * scale + (1 - offset)).astype(np.intp)
    return np.bincount(ends, minlength=count)[:count].cumsum()


def moments(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and a lower Cholesky factor of the covariance, which is never singular.

    Leading axes hold groups of points.
    """
    mean, size = points @ weights, points.shape[-2]
    centred = points - mean[..., None]
    weighted = centred * weights
    if size <= _FEW_ROWS:
        covariance = np.vecdot(weighted[..., None, :], centred[..., None, :, :])
    else:
        covariance = weighted @ centred.mT
    variances = covariance.reshape(*mean.shape[:-1], -1)[..., :: size + 1]
    variances += 1e-13 * variances + (1e-15 * mean) ** 2 + 1e-307
    return mean, np.linalg.cholesky(covariance)


def squared_lengths(points: Floats) -> Floats:
    """Of the columns."""
    lengths: Floats = np.einsum("...dn,...dn->...n", points, points)
    return lengths


def quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")

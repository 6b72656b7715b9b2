"""Learns the lengths and standard deviations that have priors."""

import math
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.field.field import Field
from nextpoint.model.field.priors import ScalePrior
from nextpoint.posterior.field.defaults import Priors, trend_prior
from nextpoint.posterior.field.likelihood import MOST_EXACT, Likelihood
from nextpoint.posterior.field.observed import Observed
from nextpoint.posterior.field.sampler import Sample, sample
from nextpoint.posterior.field.thinning import thin
from nextpoint.posterior.particles import even_log_weights, sobol
from nextpoint.posterior.update import Unexplained

_PRIOR_DRAWS = 512
# Up to this many readings the density is so cheap that twice the chains are run.
_FEW_READINGS = 64


class Learned(NamedTuple):
    # [draws, scales], with their weights.
    draws: Floats
    weights: Floats
    # The few of them that `thin` chose, with their weights.
    representatives: Floats
    shares: Floats
    # NaN unless it is that of all the readings.
    log_evidence: float
    arrived: bool

    @property
    def effective_draws(self) -> float:
        return float(1 / (self.weights @ self.weights))


def learn(field: Field, observed: Observed, priors: Priors, seed: int) -> Learned:
    unknown = {i: prior for i, prior in enumerate(priors.scales) if isinstance(prior, ScalePrior)}
    fixed = np.array([math.nan if i in unknown else s for i, s in enumerate(priors.scales)])
    if not unknown:
        return Learned(fixed[None], np.ones(1), fixed[None], np.ones(1), math.nan, arrived=True)
    count, rng = len(observed.values), np.random.default_rng(seed)

    def constrain(positions: Floats) -> tuple[Floats, Floats]:
        scales, log_prior = np.tile(fixed, (positions.shape[1], 1)), np.zeros(positions.shape[1])
        for (index, prior), row in zip(unknown.items(), positions, strict=True):
            scales[:, index], density = prior.constrain(row)
            log_prior += density
        return scales, log_prior

    def from_prior(draws: int) -> Floats:
        levels = sobol(len(unknown), draws, rng)
        return np.array([p.positions(u) for p, u in zip(unknown.values(), levels, strict=True)])

    if count:
        likelihood = Likelihood(field, observed, trend_prior(field, observed, priors))

        def evaluate(positions: Floats) -> tuple[Floats, Floats]:
            scales, log_prior = constrain(positions)
            return log_prior, likelihood(scales)

        chains = 256 if count <= _FEW_READINGS or len(unknown) > 6 else 128
        guess = np.array([prior.position_near(priors.guesses[i]) for i, prior in unknown.items()])
        found = sample(evaluate, from_prior(chains), guess, rng)
        if found is None:
            raise Unexplained(None)
    else:
        found = Sample(from_prior(_PRIOR_DRAWS), np.exp(even_log_weights(_PRIOR_DRAWS)), 0.0, True)
    draws = constrain(found.positions)[0]
    log_evidence = found.log_evidence if count <= MOST_EXACT else math.nan
    chosen, shares = thin(found.positions, draws, found.weights)
    return Learned(draws, found.weights, draws[chosen], shares, log_evidence, found.arrived)

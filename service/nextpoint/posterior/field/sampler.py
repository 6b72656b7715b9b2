"""MCMC for a few unknowns whose density is costly: every evaluation has to count.

A warm-up fits a proposal to all the draws made so far, by importance weights, tempered while
they are too uneven. Many short independence Metropolis chains then run under that proposal.
Their acceptances and the order of their proposals are averaged over, so no evaluation is wasted.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.posterior.mixture import Mixture, fit_mixture
from nextpoint.posterior.particles import (
    effective_share,
    largest_step,
    normalised,
    sobol,
)
from nextpoint.quasi_newton import ascent

_MOST_ROUNDS, _MOST_SWEEPS, _MOST_CLIMBS = 24, 12, 30
# Draws with less than this share of the whole weight between them are dropped.
_NEGLIGIBLE = 1e-4

# From positions [unknowns, draws] to a log density for each draw.
Density = Callable[[Floats], Floats]
# The same, to the log prior and the log likelihood.
Evaluate = Callable[[Floats], tuple[Floats, Floats]]


class Sample(NamedTuple):
    # [unknowns, draws], all distinct.
    positions: Floats
    # The share of the chains' steps that is expected to be spent at each.
    weights: Floats
    log_evidence: float
    # False if the warm-up never reached the posterior.
    arrived: bool


def sample(
    evaluate: Evaluate, prior_draws: Floats, guess: Floats, rng: np.random.Generator
) -> Sample | None:
    """One chain for each prior draw, run until they are worth three draws each.

    None if no draw from the prior, or near the `guess`, gives the data any density.
    """
    dimensions, chains = prior_draws.shape

    def log_target(positions: Floats) -> Floats:
        return np.add(*evaluate(positions))

    warm = _WarmUp(evaluate, prior_draws)
    warm.add(Mixture(np.ones(1), guess[None], np.eye(dimensions)[None]), chains // 4, rng)
    if warm.log_weights.max() == -np.inf:
        return None
    enough = max(chains // 6, 6 * dimensions)
    if warm.effective_draws < enough:
        for start in np.argsort(warm.targets)[-2:]:
            warm.add(_laplace(log_target, warm.positions[:, start]), chains // 2, rng)
    for _ in range(_MOST_ROUNDS):
        warm.add(warm.proposal(enough, rng), chains, rng)
        if arrived := warm.effective_draws >= max(0.75 * chains, enough):
            break

    proposal = warm.proposal(enough, rng)
    log_weights, log_evidence = normalised(warm.log_weights)
    positions, shares = _trimmed(np.vstack([warm.positions, warm.targets]), np.exp(log_weights))
    positions, ratios = positions[:-1], positions[-1] - proposal.log_density(positions[:-1])
    # The warm-up counts for as many steps as it is worth.
    visits = shares * min(warm.effective_draws / chains, 1.0)
    for _ in range(_MOST_SWEEPS):
        proposed = _draw(proposal, chains, rng)
        offered = log_target(proposed) - proposal.log_density(proposed)
        moves = np.exp(np.fmin(np.fmax(offered - ratios[:, None], -700), 0)) / chains
        shares = np.concatenate([shares * (1 - moves.sum(axis=1)).clip(0), shares @ moves])
        positions, ratios = np.hstack([positions, proposed]), np.concatenate([ratios, offered])
        visits = np.append(visits, np.zeros(chains)) + shares
        if visits.sum() ** 2 / (visits @ visits) >= 3 * chains:
            break
    return Sample(*_trimmed(positions, visits), log_evidence, arrived)


def _trimmed(positions: Floats, weights: Floats) -> tuple[Floats, Floats]:
    order = weights.argsort(kind="stable")
    kept = np.sort(order[weights[order].cumsum() > _NEGLIGIBLE * weights.sum()])
    return positions[:, kept], weights[kept] / weights[kept].sum()


class _WarmUp:
    """Draws from a series of proposals, weighted as if from the mixture of them all."""

    def __init__(self, evaluate: Evaluate, prior_draws: Floats) -> None:
        self._evaluate, self.positions = evaluate, prior_draws
        log_prior, log_likelihood = evaluate(prior_draws)
        self.targets, self._log_prior_draws = log_prior + log_likelihood, math.log(len(log_prior))
        self._proposals: list[tuple[float, Mixture]] = []
        # The sum, over the prior and the proposals, of the density times the number of draws.
        self._log_coverage = self._log_prior_draws + log_prior

    def add(self, proposal: Mixture, count: int, rng: np.random.Generator) -> None:
        drawn = _draw(proposal, count, rng)
        log_prior, log_likelihood = self._evaluate(drawn)
        coverage = self._log_prior_draws + log_prior
        for log_count, earlier in self._proposals:
            coverage = np.logaddexp(coverage, log_count + earlier.log_density(drawn))
        self._proposals.append((math.log(count), proposal))
        self.positions = np.hstack([self.positions, drawn])
        self.targets = np.concatenate([self.targets, log_prior + log_likelihood])
        self._log_coverage = np.logaddexp(
            np.concatenate([self._log_coverage, coverage]),
            math.log(count) + proposal.log_density(self.positions),
        )

    @property
    def log_weights(self) -> Floats:
        """They sum to the evidence."""
        return np.where(self.targets > -np.inf, self.targets - self._log_coverage, -np.inf)

    @property
    def effective_draws(self) -> float:
        return effective_share(self.log_weights) * len(self.targets)

    def proposal(self, enough: int, rng: np.random.Generator) -> Mixture:
        """Fitted to the weights, which are flattened if they rest on too few draws."""
        log_weights = self.log_weights - self.log_weights.max()
        share = max(enough / len(log_weights), 0.05)
        power = largest_step(np.zeros(len(log_weights)), log_weights, 1.0, share)
        weights = np.exp(normalised(power * log_weights)[0])
        components = int(np.clip(1 / (weights @ weights) // (8 * len(self.positions)), 1, 6))
        return fit_mixture(self.positions, weights, components, rng).defended(0.15, 2.0)


def _draw(proposal: Mixture, count: int, rng: np.random.Generator) -> Floats:
    normals = scipy.special.ndtri(sobol(proposal.means.shape[1], count, rng))
    return proposal.draw(normals, rng.random())[:, rng.permutation(count)]


def _laplace(log_target: Density, start: Floats) -> Mixture:
    """A normal at the nearest mode, as wide as the curvature there suggests."""
    size, steps = len(start), np.eye(len(start))

    def slope(position: Floats) -> tuple[float, Floats]:
        around = position[:, None] + 1e-4 * np.hstack([np.zeros((size, 1)), steps])
        # Far from the mode the density's log falls exponentially, which would throw a step off.
        heights = np.arcsinh((np.fmax(log_target(around), -1e100) - first) / 100) * 100
        return heights[0], (heights[1:] - heights[0]) / 1e-4

    mode, far = start, np.full(size, np.inf)
    for _ in range(2):
        first, heights = log_target(mode[:, None])[0], [-np.inf] * 2
        for mode, height in ascent(slope, mode, -far, far, _MOST_CLIMBS):  # noqa: B007, B020
            heights.append(height)
            if height - heights[-3] < 0.02:
                break
        if not heights[-1] > 100:
            break
    rows, columns = np.triu_indices(size)
    offsets = 0.02 * np.hstack([np.zeros((size, 1)), steps, steps[:, rows] + steps[:, columns]])
    centre, singles, pairs = np.split(-log_target(mode[:, None] + offsets), [1, 1 + size])
    curvature = np.zeros((size, size))
    curvature[columns, rows] = (pairs - singles[rows] - singles[columns] + centre) / 0.02**2
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
    root = np.linalg.cholesky(vectors / np.clip(values, 0.25, 1e8) @ vectors.T)
    return Mixture(np.ones(1), mode[None], root[None]).defended(0.3, 2.0)

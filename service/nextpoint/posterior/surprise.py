"""Finds readings that lie far out in the tails of what the particles predict."""

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.chain import unlinked
from nextpoint.model.data import Data
from nextpoint.model.densities import Kind
from nextpoint.posterior.particles import Particles

_SCREENING_DRAWS = 32
_MOST_CHECKED = 64


def surprising_rows(
    particles: Particles, data: Data, start: int, end: int, rng: np.random.Generator
) -> Indices:
    """Rows with a tail probability under 1 in 10,000; less in a large batch."""
    some = particles.theta.take(particles.pick(_SCREENING_DRAWS, rng), 1)
    rough = _tail(data, some, np.full(_SCREENING_DRAWS, 1 / _SCREENING_DRAWS), data.rows[start:end])
    suspects = start + np.argsort(rough)[: min(_MOST_CHECKED, (rough < 0.003).sum())]
    if not len(suspects):
        return suspects
    exact = _tail(data, particles.theta, particles.weights, data.rows[suspects])
    return np.sort(suspects[exact < min(1e-4, 1e-3 / (end - start))])


def _tail(data: Data, theta: Floats, weights: Floats, rows: Floats) -> Floats:
    """For each row, the smallest probability of a response at least as extreme as the one told."""
    width = len(data.model.structure.conditions)
    responses = data.model.distributions(theta, unlinked(rows[:, :width]))
    values, kinds = rows[:, width:].T.reshape(2, len(responses), -1)
    tail = np.ones(len(rows))
    everywhere = np.zeros((len(weights), 1))
    for response, y, kind in zip(responses, values, kinds, strict=True):
        below, above = (weights @ np.exp(log + everywhere) for log in response.log_tails(y))
        if response.family.discrete:
            above = weights @ np.exp(response.log_tails(y - (kind == Kind.EXACT))[1] + everywhere)
        elif not above.all():
            # A reading without noise is certain, though nothing lies above it.
            above[~np.any(response.valid() + everywhere, axis=0)] = 1.0
        tail = np.minimum(
            tail, np.choose(kind.astype(int), [1, np.minimum(below, above), below, above])
        )
    return np.where(np.isnan(rows.sum(axis=1)), 1.0, tail)

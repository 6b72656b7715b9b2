"""Finds readings that lie far out in the tails of what the particles predict."""

import math

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.chain import unlinked
from nextpoint.model.data import Data
from nextpoint.model.densities import Kind
from nextpoint.model.families import FAMILIES
from nextpoint.posterior.particles import Particles

_SCREENING_DRAWS = 32
_MOST_CHECKED = 64
# Minus half the square of a normal score whose tail is 1 in 10,000.
_LEAST_LOG_CLOSENESS = -0.5 * 3.719**2


def is_ordinary(particles: Particles, data: Data, row: int, log_evidence: float) -> bool:
    """Whether a row's evidence alone proves that it is no surprise, as it nearly always does.

    A count's tails hold at least its own probability, and a censored reading's tail is its
    probability. A normal's tail is convex in its density, so by Jensen's inequality the mean of
    the first is bounded by the mean of the second.
    """
    structure = data.model.structure
    if structure.dynamics or data.gaps:
        return False
    width, count = len(structure.conditions), len(structure.responses)
    conditions, cells = unlinked(data.rows[row, None, :width]), data.rows[row, width:].tolist()
    scope = data.model.scope(particles.theta, conditions)
    for (_, law), y, kind in zip(structure.likelihoods, cells[:count], cells[count:], strict=True):
        if kind != Kind.EXACT or FAMILIES[law.family].discrete:
            continue
        if law.family not in ("normal", "lognormal") or law.limits:
            return False
        sd = np.min(scope(law.arguments[1])) * (y if law.family == "lognormal" else 1)
        if not sd > 0:
            return False
        log_evidence += math.log(sd * math.sqrt(2 * math.pi))
    return log_evidence > _LEAST_LOG_CLOSENESS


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

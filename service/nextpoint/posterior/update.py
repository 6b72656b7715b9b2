"""One batch's update, and the escalation when it does not go smoothly.

1. Reweight, or temper and move.
2. After a long journey or a surprise, a mode may have been missed or lost. Fit again from the
   prior, hunt for modes, pool the runs by their evidence, and let the moves balance the modes.
3. If the particles did not arrive, or no longer mix, run NUTS.
"""

import math
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.chain import unlinked
from nextpoint.model.data import Data
from nextpoint.posterior.particles import (
    PARTICLES,
    Particles,
    at_positions,
    from_prior,
)
from nextpoint.posterior.second_opinion import second_opinion
from nextpoint.posterior.seeding import generator
from nextpoint.posterior.surprise import is_ordinary, surprising_rows
from nextpoint.posterior.tempering import Tempered, absorb, evaluator, moved

# The effective share kept at each step of an update.
_BRISK = 0.35
_LONG_JOURNEY = 6
_WELL_MIXED, _AMPLE_DRAWS = 0.8, 2000
POORLY_MIXED = 0.5
# Of a batch, to find the draws that the solver fails on.
_TIMES_TRIED = 16

# One page asks for many reports. An entry lasts as long as its particles, and is None if they
# could not be bettered.
_polished: WeakKeyDictionary[Particles, Particles | None] = WeakKeyDictionary()


class Unexplained(Exception):
    """No parameter value gives the rows any probability. `row` is set if one is so alone."""

    def __init__(self, row: int | None) -> None:
        super().__init__(row)
        self.row = row


def update(before: Particles, data: Data, start: int, end: int, seed: int) -> Particles:
    """Adds rows `start` to `end`. The result depends only on the rows so far and the seed."""
    rng = generator(seed, end)
    single = end - start == 1
    run = absorb(before, data, start, end, _BRISK, rng, thrifty=single and before.richness > 0)
    log_evidence = run.particles.log_evidence - before.log_evidence if run else math.nan
    surprises = np.zeros(0, np.intp)
    if not (single and is_ordinary(before, data, start, log_evidence)):
        surprises = surprising_rows(before, data, start, end, rng)
    if run is None or _needs_checking(run, data, surprised=bool(len(surprises))):
        pooled = second_opinion(run and run.particles, data, start, end, rng)
        run = Tempered(pooled, 1, arrived=True) if pooled else _from_afar(data, start, end, rng)
    after = run.particles
    if not run.arrived or (run.steps and after.independence < POORLY_MIXED):
        if _suits_nuts(data):
            from nextpoint.posterior import nuts

            after = nuts.refit(after, data, end, rng)
        elif not run.arrived:
            after = replace(after, independence=0.0)
    if not single:
        # A wide prior lets anything pass, but the rest of the batch may not.
        surprises = np.union1d(surprises, surprising_rows(after, data, start, end, rng))
    if len(surprises) or before.surprises != after.surprises:
        after = replace(after, surprises=(*before.surprises, *surprises.tolist()))
    if (dynamics := data.model.structure.dynamics) and dynamics.fallible:
        after = replace(after, failed_share=_failed_share(before, data, start, end))
    return after


def polished(particles: Particles, data: Data, seed: int) -> Particles:
    """For reporting. Between readings, particles that are dear to renew are left to run down."""
    ample = particles.independence >= _WELL_MIXED and particles.effective_draws >= _AMPLE_DRAWS
    # NUTS is called in where these moves fail.
    if ample or not particles.richness or not math.isnan(particles.r_hat):
        return particles
    if particles not in _polished:
        fresh = moved(particles, data, len(data.rows), generator(seed, len(data.rows), 2))
        _polished[particles] = fresh if fresh.effective_draws > particles.effective_draws else None
    return _polished[particles] or particles


def _failed_share(before: Particles, data: Data, start: int, end: int) -> float:
    """A draw that the solver fails on has no likelihood, so it is counted before it goes."""
    suspects = data.log_likelihood(before.theta, slice(start, end)) == -np.inf
    if not suspects.any():
        return before.failed_share
    rows = np.nan_to_num(data.rows[start:end, : len(data.model.structure.conditions)])
    latest_first = np.argsort(-rows[:, data.model.clock])
    some = unlinked(rows[latest_first[:: -(-len(rows) // _TIMES_TRIED)]])
    lost = before.weights[suspects] @ data.model.unsolved(before.theta[:, suspects], some)
    return before.failed_share + (1 - before.failed_share) * float(lost)


def _suits_nuts(data: Data) -> bool:
    """NUTS follows gradients, which whole-number parameters and simulated gaps do not have."""
    return not data.gaps and not data.model.structure.discrete_parameters


def _needs_checking(run: Tempered, data: Data, surprised: bool) -> bool:
    # A journey that the particles could not mix along leaves nothing worth comparing.
    left_to_nuts = run.particles.independence < POORLY_MIXED and _suits_nuts(data)
    return run.arrived and not left_to_nuts and run.steps > (2 if surprised else _LONG_JOURNEY)


def _from_afar(data: Data, start: int, end: int, rng: np.random.Generator) -> Tempered:
    """Looks beyond the bulk of the prior for parameters that can explain the rows."""
    prior = from_prior(data.model, data.covariates, 4 * PARTICLES, rng)
    centre, _ = prior.moments
    widening = 2 ** rng.uniform(0, 5, len(prior.weights))
    positions = centre[:, None] + (prior.positions - centre[:, None]) * widening
    walkers = evaluator(data, slice(end), slice(0))(positions)
    possible = walkers.settled > -np.inf
    if not possible.any():
        theta = np.hstack([prior.theta, walkers.theta])
        raise Unexplained(_impossible_row(data, theta, start, end))
    particles = replace(
        at_positions(data.model, data.covariates, positions),
        log_density=walkers.settled,
        log_weights=np.log(possible / possible.sum()),
        log_evidence=math.nan,
    )
    # These are no posterior draws yet: they move until their density stops rising.
    height = -math.inf
    for _ in range(40):
        particles = moved(particles, data, end, rng)
        if particles.log_density.mean() < height + 0.01:
            return Tempered(particles, 1, arrived=True)
        height = particles.log_density.mean()
    return Tempered(particles, 1, arrived=False)


def _impossible_row(data: Data, theta: Floats, start: int, end: int) -> int | None:
    """The first row of the batch that no draw can explain, if there is one."""
    if data.log_likelihood(theta, slice(start, end)).max() > -np.inf:
        return None
    if end - start == 1:
        return start
    middle = (start + end) // 2
    first = _impossible_row(data, theta, start, middle)
    return first if first is not None else _impossible_row(data, theta, middle, end)

"""One batch's update, and the escalation when it does not go smoothly.

1. Reweight, or temper and move.
2. After a long journey or a surprise, a mode may have been missed or lost. Fit again from the
   prior, pool the runs by their evidence, and let the moves balance the modes.
3. If the particles did not arrive, or no longer mix, run NUTS.
"""

import math
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.data import Data
from nextpoint.posterior import nuts
from nextpoint.posterior.particles import (
    PARTICLES,
    Particles,
    at_positions,
    from_prior,
    moments,
    normalised,
)
from nextpoint.posterior.surprise import surprising_rows
from nextpoint.posterior.tempering import Tempered, absorb, evaluator, moved

# The effective share kept at each step of an update, and of a more careful second fit.
_BRISK, _CAREFUL = 0.35, 0.6
_LONG_JOURNEY = 6
# Honest runs differ in log evidence by a tenth or two.
_DISAGREEMENT = 1.0
POORLY_MIXED = 0.5


class Unexplained(Exception):
    """No parameter value gives the rows any probability. `row` is set if one is so alone."""

    def __init__(self, row: int | None) -> None:
        super().__init__(row)
        self.row = row


def update(before: Particles, data: Data, start: int, end: int, seed: int) -> Particles:
    """Adds rows `start` to `end`. The result depends only on the rows so far and the seed."""
    rng = np.random.default_rng([seed, end])
    surprises = surprising_rows(before, data, start, end, rng)
    run = absorb(before, data, start, end, _BRISK, rng)
    if run is None or (run.arrived and run.steps > (2 if len(surprises) else _LONG_JOURNEY)):
        run = _second_opinion(run, data, start, end, rng) or _from_afar(data, start, end, rng)
    after = run.particles
    if not run.arrived or (run.steps and after.independence < POORLY_MIXED):
        if nuts.applies(data):
            after = nuts.refit(after, data, end, rng)
        elif not run.arrived:
            after = replace(after, independence=0.0)
    if end - start > 1:
        # A wide prior lets anything pass, but the rest of the batch may not.
        surprises = np.union1d(surprises, surprising_rows(after, data, start, end, rng))
    if len(surprises) or before.surprises != after.surprises:
        after = replace(after, surprises=(*before.surprises, *surprises.tolist()))
    return after


def _second_opinion(
    first: Tempered | None, data: Data, start: int, end: int, rng: np.random.Generator
) -> Tempered | None:
    def fresh(count: int) -> list[Tempered]:
        prior = from_prior(data.model, data.covariates, count, rng)
        run = absorb(prior, data, 0, end, _CAREFUL, rng)
        return [run] if run and run.arrived else []

    def evidence(runs: list[Tempered]) -> float:
        known = [run.particles.log_evidence for run in runs]
        return max((value for value in known if not math.isnan(value)), default=-math.inf)

    runs = [first] if first else []
    # A journey that the particles could not mix along leaves no evidence worth comparing.
    if first and first.particles.independence < POORLY_MIXED and nuts.applies(data):
        return first
    in_doubt = False
    second = fresh(PARTICLES)
    if first and (not second or math.isnan(first.particles.log_evidence)):
        return first
    surplus = evidence(second) - evidence(runs)
    runs += second
    # A fresh run that falls short of one built up batch by batch has merely missed its mode.
    if not second or surplus > _DISAGREEMENT or (start == 0 and surplus < -_DISAGREEMENT):
        third = fresh(4 * PARTICLES)
        in_doubt = bool(runs) and evidence(third) > evidence(runs) + 2 * _DISAGREEMENT
        runs += third
    if not runs:
        return None
    pooled = _pooled([run.particles for run in runs]).resampled(PARTICLES, rng)
    particles = replace(moved(pooled, data, end, rng), modes_in_doubt=in_doubt)
    return Tempered(particles, sum(run.steps for run in runs), arrived=True)


def _pooled(runs: list[Particles]) -> Particles:
    log_weights, log_total = normalised(np.hstack([r.log_weights + r.log_evidence for r in runs]))
    best = max(run.log_evidence for run in runs)
    agreeing = sum(run.log_evidence > best - _DISAGREEMENT for run in runs)
    return Particles(
        np.hstack([run.positions for run in runs]),
        np.hstack([run.theta for run in runs]),
        np.hstack([run.log_density for run in runs]),
        log_weights,
        log_evidence=log_total - math.log(agreeing),
    )


def _from_afar(data: Data, start: int, end: int, rng: np.random.Generator) -> Tempered:
    """Looks beyond the bulk of the prior for parameters that can explain the rows."""
    prior = from_prior(data.model, data.covariates, 4 * PARTICLES, rng)
    centre, _ = moments(prior.positions, prior.weights)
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
    ).resampled(PARTICLES, rng)
    # These are no posterior draws yet: they move until their density stops rising.
    for _ in range(40):
        height = particles.log_density.mean()
        particles = moved(particles, data, end, rng)
        if particles.log_density.mean() < height + 0.01:
            return Tempered(particles, 1, arrived=True)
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

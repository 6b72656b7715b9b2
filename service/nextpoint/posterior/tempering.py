"""Sequential Monte Carlo: bringing rows into the posterior as gently as they need."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.data import Data
from nextpoint.posterior.emphasis import emphasis
from nextpoint.posterior.moves import Evaluate, Renewal, Walkers, renew
from nextpoint.posterior.particles import (
    PARTICLES,
    Particles,
    largest_step,
    normalised,
    share_of,
    systematic,
)
from nextpoint.posterior.repeats import likelihood_of

# Below this effective share the particles are resampled and moved.
RESAMPLE_BELOW = 0.5
# The same, and the share to renew, where renewing is dear and will soon be done again.
_THRIFTY_BELOW, _THRIFTY_GOAL = 0.25, 0.55
_MOST_STEPS = 400
# A large batch comes in growing parts, so that the early steps look at few rows.
_FIRST_PART = 256


class Tempered(NamedTuple):
    particles: Particles
    # How many times the particles were resampled, or had to climb after the target.
    steps: int
    # False if the data were too far away to reach; the particles are then only a starting point.
    arrived: bool


def absorb(
    particles: Particles,
    data: Data,
    start: int,
    end: int,
    share: float,
    rng: np.random.Generator,
    thrifty: bool = False,
) -> Tempered | None:
    """Adds rows `start` to `end`, keeping an effective `share` at each step.

    None if no particle can explain them. If `thrifty`, rows that need just one renewal get a
    light one, which leaves fewer effective draws.
    """
    if end - start <= _FIRST_PART or data.gaps:
        return _temper(particles, data, slice(start), slice(start, end), share, rng, thrifty)
    order = np.concatenate([np.arange(start), start + rng.permutation(end - start)])
    steps, arrived = 0, True
    while start < end:
        stop = min(end, max(4 * start, start + _FIRST_PART))
        result = _temper(particles, data, order[:start], order[start:stop], share, rng)
        if result is None:
            return None
        particles, start = result.particles, stop
        steps, arrived = steps + result.steps, arrived and result.arrived
    return Tempered(particles, steps, arrived)


def evaluator(data: Data, settled: Indices | slice, incoming: Indices | slice) -> Evaluate:
    before, after = likelihood_of(data, settled), likelihood_of(data, incoming)

    def evaluate(positions: Floats) -> Walkers:
        theta, log_prior = data.model.constrain(data.covariates, positions)
        return Walkers(positions, theta, log_prior + before(theta), after(theta))

    return evaluate


def moved(
    particles: Particles, data: Data, end: int, rng: np.random.Generator, goal: float = 0.98
) -> Particles:
    """Resamples and renews particles of the posterior given the first `end` rows."""
    zeros = np.zeros_like(particles.log_density)
    walkers = Walkers(particles.positions, particles.theta, particles.log_density, zeros)
    evaluate = evaluator(data, slice(end), slice(0))
    walkers, log_emphasis, renewal = _renewed(
        walkers, particles.log_weights, PARTICLES, evaluate, 1.0, goal, particles.richness, rng
    )
    return replace(
        particles,
        positions=walkers.positions,
        theta=walkers.theta,
        log_density=walkers.settled,
        log_weights=normalised(-log_emphasis)[0],
        log_emphasis=log_emphasis,
        independence=renewal.independence,
        richness=renewal.richness,
    )


def _renewed(
    walkers: Walkers,
    log_weights: Floats,
    count: int,
    evaluate: Evaluate,
    temperature: float,
    goal: float,
    richness: int,
    rng: np.random.Generator,
) -> tuple[Walkers, Floats, Renewal]:
    """The new walkers, the log emphasis of each, and how the moves went."""
    log_emphasis = emphasis(walkers.positions, np.exp(log_weights))

    def emphasised(walkers: Walkers) -> Walkers:
        return walkers._replace(settled=walkers.settled + log_emphasis(walkers.positions))

    first = log_emphasis(walkers.positions)
    chosen = systematic(np.exp(log_weights + first), count, rng)
    start = walkers._replace(settled=walkers.settled + first).take(chosen)
    walkers, renewal = renew(
        start, lambda x: emphasised(evaluate(x)), temperature, goal, richness, rng
    )
    final = log_emphasis(walkers.positions)
    return walkers._replace(settled=walkers.settled - final), final, renewal


def _temper(
    particles: Particles,
    data: Data,
    settled: Indices | slice,
    incoming: Indices | slice,
    share: float,
    rng: np.random.Generator,
    thrifty: bool = False,
) -> Tempered | None:
    log_likelihood = likelihood_of(data, incoming)(particles.theta)
    # A prior draw that overflowed has no density, and must not be carried along.
    log_likelihood[particles.log_density == -np.inf] = -np.inf
    log_weights, log_evidence = particles.log_weights, particles.log_evidence
    walkers = Walkers(particles.positions, particles.theta, particles.log_density, log_likelihood)
    count, temperature, steps = len(log_weights), 0.0, 0
    evaluate: Evaluate | None = None
    while temperature < 1 and steps < _MOST_STEPS:
        step, least = 1 - temperature, _THRIFTY_BELOW if thrifty and steps <= 1 else RESAMPLE_BELOW
        whole, log_total = normalised(log_weights + step * walkers.incoming)
        if math.isnan(log_total):
            return None
        # Emphasis is bounded, so these weights need no scaling.
        if not (enough := share_of(np.exp(whole + particles.log_emphasis)) >= least):
            as_sampled = log_weights + particles.log_emphasis
            step = largest_step(as_sampled, walkers.incoming, step, min(share, least))
            whole, log_total = normalised(log_weights + step * walkers.incoming)
        temperature = 1.0 if step == 1 - temperature else temperature + step
        log_weights, log_evidence = whole, log_evidence + log_total
        if enough:
            break
        goal = 0.9 if temperature == 1 else 0.8
        evaluate = evaluate or evaluator(data, settled, incoming)
        if thrifty and not steps:
            goal = _THRIFTY_GOAL
        walkers, log_emphasis, renewal = _renewed(
            walkers, log_weights, count, evaluate, temperature, goal, particles.richness, rng
        )
        particles = replace(
            particles,
            log_emphasis=log_emphasis,
            independence=renewal.independence,
            richness=renewal.richness,
            r_hat=math.nan,
            divergent_share=0.0,
        )
        log_weights, steps = normalised(-log_emphasis)[0], steps + 1 + renewal.climbs
    particles = replace(
        particles,
        positions=walkers.positions,
        theta=walkers.theta,
        log_density=walkers.settled + walkers.incoming,
        log_weights=log_weights,
        log_evidence=log_evidence if temperature == 1 else math.nan,
    )
    return Tempered(particles, steps, arrived=temperature == 1)

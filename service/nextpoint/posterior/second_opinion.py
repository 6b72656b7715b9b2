"""Fits again by other routes, and pools what they find by its share of the probability."""

import math
from dataclasses import replace

import numpy as np

from nextpoint.model.data import Data
from nextpoint.posterior import modes
from nextpoint.posterior.mixture import Mixture, fit_mixture
from nextpoint.posterior.particles import (
    PARTICLES,
    Particles,
    effective_share,
    from_prior,
    largest_step,
    normalised,
)
from nextpoint.posterior.tempering import absorb, evaluator, moved

# The effective share kept at each step.
_CAREFUL = 0.6
# Honest runs differ in log evidence by a tenth or two.
_DISAGREEMENT = 1.0
# A mode this far below the best in log mass is not worth a run, even if Laplace misjudges it.
_NEGLIGIBLE = 10.0
# Draws from Laplace's normal need this many renewals to reach the ends of a curved ridge.
_SPREADING_ROUNDS = 12


def second_opinion(
    first: Particles | None, data: Data, start: int, end: int, rng: np.random.Generator
) -> Particles | None:
    """`first` is the update of rows `start` to `end`, if there was one. None if nothing arrives."""

    def fresh(count: int) -> list[Particles]:
        prior = from_prior(data.model, data.covariates, count, rng)
        run = absorb(prior, data, 0, end, _CAREFUL, rng)
        return [_weighed(run.particles, data, end, rng)] if run and run.arrived else []

    runs = [_weighed(first, data, end, rng)] if first else []
    second = fresh(PARTICLES)
    if runs and math.isnan(runs[0].log_evidence):
        return runs[0]
    surplus = _best(second) - _best(runs)
    runs += second
    # A fresh run that falls short of one built up batch by batch has merely missed its mode.
    in_doubt = not second or surplus > _DISAGREEMENT or (start == 0 and surplus < -_DISAGREEMENT)
    if modes.applies(data, end):
        runs, in_doubt = runs + _hunted(runs, data, end, rng), False
    elif in_doubt:
        third = fresh(4 * PARTICLES)
        in_doubt = bool(runs) and _best(third) > _best(runs) + 2 * _DISAGREEMENT
        runs += third
    return replace(moved(_pooled(runs), data, end, rng), modes_in_doubt=in_doubt) if runs else None


def _best(runs: list[Particles]) -> float:
    return max((run.log_evidence for run in runs), default=-math.inf)


def _hunted(
    runs: list[Particles], data: Data, end: int, rng: np.random.Generator
) -> list[Particles]:
    """A run in each mode of some weight that the runs so far have not visited."""
    found: list[Particles] = []
    for mode in modes.hunt(from_prior(data.model, data.covariates, PARTICLES, rng), data, end, rng):
        if mode.log_mass < _best(runs + found) - _NEGLIGIBLE:
            break
        peak = mode.normal.log_density(mode.normal.means.T) - 2 * mode.normal.means.size - 2
        if any((mode.normal.log_density(run.positions) > peak).any() for run in runs + found):
            continue
        drawn = _drawn(mode.normal, data, end, rng)
        if math.isfinite(drawn.log_evidence):
            # A curved mode leaves the weights too uneven to resample; the moves make up the rest.
            eased = largest_step(np.zeros(PARTICLES), drawn.log_weights, 1.0, 0.1)
            drawn = replace(drawn, log_weights=normalised(eased * drawn.log_weights)[0])
            for _ in range(_SPREADING_ROUNDS):
                drawn = moved(drawn, data, end, rng)
            found.append(_weighed(drawn, data, end, rng))
    return found


def _drawn(proposal: Mixture, data: Data, end: int, rng: np.random.Generator) -> Particles:
    """Importance sampling."""
    normals = rng.standard_normal((proposal.means.shape[1], PARTICLES))
    walkers = evaluator(data, slice(end), slice(0))(proposal.draw(normals, rng.random()))
    log_weights, log_total = normalised(walkers.settled - proposal.log_density(walkers.positions))
    return Particles(*walkers[:3], log_weights, log_evidence=log_total - math.log(PARTICLES))


def _weighed(run: Particles, data: Data, end: int, rng: np.random.Generator) -> Particles:
    """Measures the mass of the region that a run covers. Tempering that lagged understates it."""
    for components in (1, 6, 20):
        proposal = fit_mixture(run.positions, run.weights, components, rng).defended(0.1, 1.5)
        drawn = _drawn(proposal, data, end, rng)
        if (share := effective_share(drawn.log_weights)) > 0.2:
            break
    return replace(run, log_evidence=drawn.log_evidence) if share > 0.003 else run


def _pooled(runs: list[Particles]) -> Particles:
    log_weights, log_total = normalised(np.hstack([r.log_weights + r.log_evidence for r in runs]))
    agreeing = sum(run.log_evidence > _best(runs) - _DISAGREEMENT for run in runs)
    return Particles(
        np.hstack([run.positions for run in runs]),
        np.hstack([run.theta for run in runs]),
        np.hstack([run.log_density for run in runs]),
        log_weights,
        log_evidence=log_total - math.log(agreeing),
    )

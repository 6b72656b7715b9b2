"""A cohort's posterior: a function of the readings and the seed alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY
from nextpoint.model.cohort.cohort import Cohort
from nextpoint.model.cohort.panel import CHAINS, Panel
from nextpoint.posterior.cohort import mixing
from nextpoint.posterior.cohort.density import Chains, Density, side_by_side
from nextpoint.posterior.cohort.draws import Draws
from nextpoint.posterior.cohort.warmup import Mode, log_mass, modes
from nextpoint.posterior.particles import (
    GOOD_R_HAT,
    LEAST_LOG_DENSITY,
    PARTICLES,
    Particles,
    from_prior,
    normalised,
)

_KEPT = PARTICLES // CHAINS
# With no more readings than this, most of a sweep's time is the same for any number of chains. So
# each chain forks into twins, which give its draws in turn, in half as many sweeps.
_FEW_READINGS = 500
# Effective draws of the worst population parameter, and of the worst effect.
_WANTED, _WANTED_FOR_EFFECTS = 800, 300
_MOST_SWEEPS, _PASSES_TO_WEIGH = 2000, 64
# Readings times sweeps, after which half as many will do.
_MUCH_WORK = 400_000


class _Kept(NamedTuple):
    """Each array ends in [chains, draws]."""

    position: Floats
    theta: Floats
    log_density: Floats
    effects: Floats
    # Of each subject. It shows a drift of the subject that is too fine to show in its effects.
    log_likelihood: Floats


class _Run(NamedTuple):
    kept: _Kept
    effective_draws: float
    effective_for_effects: float
    r_hat: float


def prior_draws(cohort: Cohort, seed: int) -> Draws:
    """Draws whose correlations contradict each other get no weight."""
    model, hierarchy = cohort.population, cohort.hierarchy
    prior = from_prior(model, model.defaults, PARTICLES, np.random.default_rng(seed))
    scope = hierarchy.scope(NUMPY, model.constants, model.defaults, prior.theta)
    possible = (hierarchy.correlation_root(scope)[-1][-1] > 0) & np.isfinite(prior.log_density)
    log_weights, _ = normalised(np.where(possible, 0.0, -np.inf))
    effects = np.zeros((0, len(hierarchy.individual), PARTICLES), np.float32)
    return Draws(replace(prior, log_weights=log_weights), effects)


def fit(cohort: Cohort, panel: Panel, prior: Particles, seed: int) -> Draws:
    """Raises `Unexplained` if the model calls the readings impossible."""
    density, rng = Density(cohort, panel), np.random.default_rng([seed, len(panel.readings)])
    found = modes(density, prior, rng)
    density.tried = density.failed = 0
    runs = [_sampled(mode) for mode in found]
    failed_share, shares = density.failed / density.tried, _shares(found, runs)
    runs, shares = [runs[index] for index in np.argsort(-shares)], -np.sort(-shares)

    # A minor mode gets more than its share of the draws, since it can hold much of a variance.
    counts = (PARTICLES * (shares + 0.05) / (shares + 0.05).sum()).astype(int)
    counts[0] += PARTICLES - counts.sum()
    parts = []
    for run, count in zip(runs, counts, strict=True):
        # Shuffled, so that any regular subset of the draws is a fair one.
        chosen = rng.permutation(PARTICLES)[:count]
        parts.append([array.reshape(*array.shape[:-2], -1)[..., chosen] for array in run.kept])
    kept = _Kept(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
    population = Particles(
        np.ascontiguousarray(kept.position),
        np.ascontiguousarray(kept.theta),
        kept.log_density,
        np.repeat(np.log(shares / counts), counts),
        log_evidence=math.nan,
        independence=min(1.0, *(run.effective_draws / PARTICLES for run in runs)),
        failed_share=failed_share,
        r_hat=max(run.r_hat for run in runs),
    )
    return Draws(
        population,
        np.ascontiguousarray(kept.effects.transpose(1, 0, 2)),
        min(run.effective_for_effects for run in runs),
        tuple(shares.tolist()),
    )


def _shares(found: Sequence[Mode], runs: Sequence[_Run]) -> Floats:
    def mass(mode: Mode, run: _Run) -> float:
        positions = run.kept.position.reshape(-1, PARTICLES)
        mean, covariance = positions.mean(axis=1, keepdims=True), np.atleast_2d(np.cov(positions))
        return log_mass(mode.mover, mean, covariance, _PASSES_TO_WEIGH)

    shares = scipy.special.softmax(list(map(mass, found, runs)) if len(found) > 1 else [0.0])
    return np.maximum(shares, 1e-300)


def _sampled(mode: Mode) -> _Run:
    """Lengthens the chains until the draws are enough. A drifting start is left behind."""
    mover, panel = mode.mover, mode.mover.density.panel
    twins = 2 if len(panel.readings) <= _FEW_READINGS and not panel.numerical else 1
    chains, length = side_by_side([mode.chains] * twins), _KEPT // twins
    states: list[_Kept] = []
    thinning, sweeps, wanted = 1, 0, length
    while True:
        mover.learning, recent = False, []
        while len(states) < wanted:
            for _ in range(thinning):
                chains, sweeps = mover.sweep(chains), sweeps + twins
            states.append(_recorded(mover.density, chains))
            recent += [chains] * (len(states) % 3 == 0)
        run = _judged([states[index * wanted // length] for index in range(length)])
        # Where rounding hides the parameters' effect, more sweeps would be to no purpose.
        if _suffices(run, sweeps * len(panel.readings)) or (
            sweeps >= twins * _MOST_SWEEPS or run.kept.log_density.max() < LEAST_LOG_DENSITY
        ):
            return run
        mover.learn(recent[-10:])
        mover.learning = True
        for _ in range(2):
            chains = mover.sweep(chains)
        # Beyond what chance gives for so few effective draws, R-hat means a drift.
        if run.r_hat > 1 + 12 / np.clip(run.effective_draws, 200, 1000):
            states = states[len(states) // 2 :]
        if wanted == length:
            wanted += length // 2
        else:
            states, thinning, wanted = states[1::2], 2 * thinning, length


def _suffices(run: _Run, work: int) -> bool:
    share = 0.5 if work > _MUCH_WORK else 1.0
    return (
        run.r_hat < GOOD_R_HAT
        and run.effective_draws >= share * _WANTED
        and run.effective_for_effects >= share * _WANTED_FOR_EFFECTS
    )


def _recorded(density: Density, chains: Chains) -> _Kept:
    effects = np.array(density.spread(chains.theta).effects(chains.places), np.float32)
    log_density = chains.log_prior + chains.log_likelihood.sum(axis=0)
    return _Kept(chains.position, chains.theta, log_density, effects, chains.log_likelihood)


def _by_chain(arrays: Sequence[Floats]) -> Floats:
    """[..., chains, draws], from [..., twins × chains] at each sweep."""
    stacked = np.stack(arrays, axis=-2)
    return np.ascontiguousarray(
        stacked.reshape(*stacked.shape[:-2], _KEPT, CHAINS).swapaxes(-1, -2)
    )


def _judged(states: Sequence[_Kept]) -> _Run:
    kept = _Kept(*map(_by_chain, zip(*states, strict=True)))
    squares = (kept.position - kept.position.mean(axis=(1, 2), keepdims=True)) ** 2
    effective = np.nan_to_num(mixing.effective_draws(kept.position)).min()
    # The chains are many and short, so R-hat compares the halves of four pools of them.
    watched = np.concatenate([kept.position, squares, kept.log_density[None]])
    halves = watched.reshape(-1, 4, CHAINS // 4, 2, _KEPT // 2).swapaxes(2, 3)
    pools = halves.reshape(-1, 8, PARTICLES // 8)
    r_hat = np.nan_to_num(mixing.r_hat(pools), nan=99.0, posinf=99.0).max()
    # For the many effects, the scatter of the chains' means is quicker than autocorrelations.
    for_effects = min(
        np.nan_to_num(
            CHAINS * own.var(axis=(-2, -1)) / own.mean(-1).var(-1, ddof=1), nan=np.inf
        ).min()
        for own in (kept.effects, kept.log_likelihood)
    )
    return _Run(kept, float(effective), float(for_effects), float(r_hat))

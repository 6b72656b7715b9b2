"""Metropolis–Hastings moves that renew resampled particles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.posterior.proposal import Proposal

# Richer proposals cost more, so each is tried only when the one before is often rejected.
_COMPONENTS = (1, 6, 20)
_POOR_ACCEPTANCE, _GOOD_ACCEPTANCE = 0.25, 0.45
# The next renewal starts richer than one normal below the first, and plainer above the second.
_FAIR_ACCEPTANCE, _AMPLE_ACCEPTANCE = 0.6, 0.8
_MOST_SWEEPS, _MOST_CLIMBING_SWEEPS = 24, 100


class Walkers(NamedTuple):
    positions: Floats
    theta: Floats
    # The log density of the posterior before the new rows, and their log likelihood.
    settled: Floats
    incoming: Floats

    def log_target(self, temperature: float) -> Floats:
        return self.settled + temperature * self.incoming

    def take(self, chosen: Indices) -> "Walkers":
        return Walkers(*(array.take(chosen, -1) for array in self))


Evaluate = Callable[[Floats], Walkers]


class Renewal(NamedTuple):
    # The share of the walkers that have taken an independent proposal since they stopped climbing.
    independence: float
    # How many sweeps found them still on their way to the target.
    climbs: int
    # The proposal that the next renewal should try first.
    richness: int


def renew(
    walkers: Walkers,
    evaluate: Evaluate,
    temperature: float,
    goal: float,
    level: int,
    rng: np.random.Generator,
) -> tuple[Walkers, Renewal]:
    """Moves until the walkers are in equilibrium, and a share `goal` are as good as independent.

    Independent proposals also move weight between modes, which local steps never would. `level`
    says how rich the first of them is.
    """
    dimensions, count = walkers.positions.shape
    richest = max(1, count // (dimensions + 1) ** 2 // 4)
    renewed = np.zeros(count, bool)
    struggling, climbing, climbs, top = False, False, 0, len(_COMPONENTS) - 1
    log_proposal: Floats | None = None
    for sweep in range(_MOST_CLIMBING_SWEEPS):
        # A second fit of the richest proposal gains little until the walkers have changed.
        if sweep == 0 or climbing or (struggling and (level < top or sweep > 2)):
            level = min(level + struggling, top)
            order = _shuffled(walkers.positions, sweep)
            walkers, renewed = walkers.take(order), renewed[order]
            proposal = Proposal(walkers.positions, min(_COMPONENTS[level], richest), rng)
            log_proposal = None
        if log_proposal is None:
            log_proposal = proposal.log_density(walkers.positions)
        heights = walkers.log_target(temperature)
        proposed = evaluate(proposal.draw(rng))
        log_new = proposal.log_density(proposed.positions)
        walkers, accepted = _accept(walkers, proposed, log_proposal - log_new, temperature, rng)
        log_proposal = np.where(accepted, log_new, log_proposal)
        waiting = ~renewed
        renewed |= accepted
        acceptance = np.count_nonzero(accepted) / count
        struggling = acceptance < (_GOOD_ACCEPTANCE if level < top else _POOR_ACCEPTANCE)
        if level < top and _COMPONENTS[level] < richest:
            # Those that still wait stand where the proposal is thinnest.
            struggling = np.count_nonzero(accepted & waiting) < _GOOD_ACCEPTANCE * waiting.sum()
        stranded = _stranded(walkers.log_target(temperature) - log_proposal)
        if climbing or stranded or (struggling and level == top and sweep > 1):
            for _ in range(2):
                walkers = _differential_step(walkers, evaluate, temperature, rng)
            log_proposal = None
        if climbing := _climbing(walkers.log_target(temperature) - heights):
            renewed[:], climbs = False, climbs + 1
        if renewed.mean() >= goal or sweep + 1 - climbs >= _MOST_SWEEPS:
            break
    richness = level - (acceptance > _AMPLE_ACCEPTANCE) if level else acceptance < _FAIR_ACCEPTANCE
    return walkers, Renewal(float(renewed.mean()), climbs, int(richness))


def _climbing(rises: Floats) -> bool:
    """In equilibrium every move is as likely as its reverse, so rises and falls balance."""
    rises = np.tanh(np.where(np.isnan(rises), 0.0, rises) / 4)
    return bool(rises.sum() > 3.5 * np.sqrt(rises @ rises))


def _stranded(log_ratios: Floats) -> bool:
    """Whether some walkers stand beyond the proposal's reach, where only local steps help."""
    some = np.sort(log_ratios[::16])
    return bool(np.count_nonzero(log_ratios > some[len(some) // 2] + 5) > 0.005 * len(log_ratios))


def _shuffled(positions: Floats, sweep: int) -> Indices:
    """Orders by far binary digits of the position, so that copies of one walker stay together."""
    digits = positions.view(np.int64).sum(axis=0) >> sweep % 16
    return digits.astype(np.uint16).argsort(kind="stable")


def _differential_step(
    walkers: Walkers, evaluate: Evaluate, temperature: float, rng: np.random.Generator
) -> Walkers:
    """Steps along the difference of two other walkers, at scales from tiny to whole."""
    positions = walkers.positions
    first, second = rng.integers(positions.shape[1], size=(2, positions.shape[1]))
    scale = 10 ** rng.uniform(-2, 0, len(first)) * min(1.0, 2.4 / len(positions) ** 0.5)
    proposed = evaluate(positions + scale * (positions.take(first, 1) - positions.take(second, 1)))
    return _accept(walkers, proposed, 0.0, temperature, rng)[0]


def _accept(
    current: Walkers,
    proposed: Walkers,
    log_correction: Floats | float,
    temperature: float,
    rng: np.random.Generator,
) -> tuple[Walkers, Mask]:
    gain = proposed.log_target(temperature) - current.log_target(temperature) + log_correction
    accepted = gain > -rng.standard_exponential(len(gain))
    pairs = zip(proposed, current, strict=True)
    return Walkers(*(np.where(accepted, new, old) for new, old in pairs)), accepted

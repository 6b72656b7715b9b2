"""Metropolis–Hastings moves that renew resampled particles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Mask
from nextpoint.posterior.mixture import Mixture, fit_mixture

# Richer proposals cost more, so each is tried only when the one before is often rejected.
_COMPONENTS = (1, 6, 20)
_GOOD_ACCEPTANCE = 0.45
_MOST_SWEEPS = 24


class Walkers(NamedTuple):
    positions: Floats
    theta: Floats
    # The log density of the posterior before the new rows, and their log likelihood.
    settled: Floats
    incoming: Floats

    def log_target(self, temperature: float) -> Floats:
        return self.settled + temperature * self.incoming


Evaluate = Callable[[Floats], Walkers]


def renew(
    walkers: Walkers, evaluate: Evaluate, temperature: float, goal: float, rng: np.random.Generator
) -> tuple[Walkers, float]:
    """Moves until a share `goal` have taken an independent proposal. Returns the share reached.

    Independent proposals also move weight between modes, which local steps never would.
    """
    dimensions, count = walkers.positions.shape
    even = np.full(count, 1 / count)
    richest = max(1, count // (dimensions + 1) ** 2 // 2)
    renewed = np.zeros(count, bool)
    acceptance, level = 1.0, 0
    for sweep in range(_MOST_SWEEPS):
        struggling = acceptance < _GOOD_ACCEPTANCE
        if struggling and level == len(_COMPONENTS) - 1:
            for _ in range(2):
                walkers = _differential_step(walkers, evaluate, temperature, rng)
        if sweep == 0 or struggling:
            level = min(level + struggling, len(_COMPONENTS) - 1)
            fitted = fit_mixture(walkers.positions, even, min(_COMPONENTS[level], richest), rng)
            proposal = fitted.defended(0.08, 1 + 3 / dimensions**0.5)
            log_proposal = proposal.log_density(walkers.positions)
        walkers, log_proposal, accepted = _independent_step(
            walkers, log_proposal, proposal, evaluate, temperature, rng
        )
        renewed |= accepted
        acceptance = accepted.mean()
        if renewed.mean() >= goal:
            break
    return walkers, float(renewed.mean())


def _independent_step(
    walkers: Walkers,
    log_proposal: Floats,
    proposal: Mixture,
    evaluate: Evaluate,
    temperature: float,
    rng: np.random.Generator,
) -> tuple[Walkers, Floats, Mask]:
    draws = proposal.draw(rng.standard_normal(walkers.positions.shape), rng.random())
    # Draws come grouped by component, and no walker's proposal may depend on where it is.
    proposed = evaluate(draws.take(rng.permutation(draws.shape[1]), 1))
    log_new = proposal.log_density(proposed.positions)
    walkers, accepted = _accept(walkers, proposed, log_proposal - log_new, temperature, rng)
    return walkers, np.where(accepted, log_new, log_proposal), accepted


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

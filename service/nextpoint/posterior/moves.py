"""Metropolis–Hastings moves that renew resampled particles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.posterior.mixture import Mixture, fit_mixture

# Richer proposals cost more, so each is tried only when the one before is often rejected.
_COMPONENTS = (1, 6, 20)
_POOR_ACCEPTANCE, _GOOD_ACCEPTANCE, _AMPLE_ACCEPTANCE = 0.25, 0.45, 0.75
_ITERATIONS = 3
# In a proposal's log density. It bends the target by as little.
_ERROR = 2e-3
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


class Crossed(NamedTuple):
    """A proposal for each of two groups of walkers, fitted to the other group.

    A proposal fitted to a walker's own position lures it away too easily, and that thins the
    tails and the small modes.
    """

    first: Mixture
    second: Mixture
    split: int
    densities: tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]

    def log_density(self, positions: Floats) -> Floats:
        head, tail = positions[:, : self.split], positions[:, self.split :]
        return np.concatenate([self.densities[0](head), self.densities[1](tail)])

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        size, count = shape
        parts = zip(self[:2], (self.split, count - self.split), strict=True)
        # Draws come grouped by component, and no walker's proposal may depend on where it is.
        draws = (m.draw(rng.standard_normal((size, n)), rng.random()) for m, n in parts)
        return np.hstack([each.take(rng.permutation(each.shape[1]), 1) for each in draws])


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
            order, split = _two_groups(walkers.positions, sweep)
            walkers, renewed = walkers.take(order), renewed[order]
            proposal = _crossed(walkers.positions, split, min(_COMPONENTS[level], richest), rng)
            log_proposal = None
        if log_proposal is None:
            log_proposal = proposal.log_density(walkers.positions)
        heights = walkers.log_target(temperature)
        proposed = evaluate(proposal.draw(walkers.positions.shape, rng))
        log_new = proposal.log_density(proposed.positions)
        walkers, accepted = _accept(walkers, proposed, log_proposal - log_new, temperature, rng)
        log_proposal = np.where(accepted, log_new, log_proposal)
        renewed |= accepted
        struggling = accepted.mean() < (_GOOD_ACCEPTANCE if level < top else _POOR_ACCEPTANCE)
        stranded = _stranded(walkers.log_target(temperature) - log_proposal)
        if climbing or stranded or (struggling and level == top and sweep > 1):
            for _ in range(2):
                walkers = _differential_step(walkers, evaluate, temperature, rng)
            log_proposal = None
        if climbing := _climbing(walkers.log_target(temperature) - heights):
            renewed[:], climbs = False, climbs + 1
        if renewed.mean() >= goal or sweep + 1 - climbs >= _MOST_SWEEPS:
            break
    richness = max(level - int(accepted.mean() > _AMPLE_ACCEPTANCE), 0)
    return walkers, Renewal(float(renewed.mean()), climbs, richness)


def _climbing(rises: Floats) -> bool:
    """In equilibrium every move is as likely as its reverse, so rises and falls balance."""
    rises = np.tanh(np.where(np.isnan(rises), 0.0, rises) / 4)
    return bool(rises.sum() > 3.5 * np.sqrt(rises @ rises))


def _stranded(log_ratios: Floats) -> bool:
    """Whether some walkers stand beyond the proposal's reach, where only local steps help."""
    some = np.sort(log_ratios[::16])
    return bool(np.count_nonzero(log_ratios > some[len(some) // 2] + 5) > 0.005 * len(log_ratios))


def _two_groups(positions: Floats, sweep: int) -> tuple[Indices, int]:
    """Splits by a far binary digit of the position, so that copies of one walker stay together."""
    side = (np.ascontiguousarray(positions[0]).view(np.int64) >> (sweep % 8)) & 1 == 1
    if not 0.2 < side.mean() < 0.8:
        side = np.arange(len(side)) % 2 == 1
    return np.concatenate([np.flatnonzero(side), np.flatnonzero(~side)]), int(side.sum())


def _crossed(positions: Floats, split: int, components: int, rng: np.random.Generator) -> Crossed:
    def fitted(group: Floats) -> Mixture:
        even = np.full(group.shape[1], 1 / group.shape[1])
        mixture = fit_mixture(group, even, components, rng, _ITERATIONS)
        return mixture.defended(0.08, 1 + 3 / len(group) ** 0.5)

    first, second = fitted(positions[:, split:]), fitted(positions[:, :split])
    return Crossed(first, second, split, (first.prepared(_ERROR), second.prepared(_ERROR)))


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

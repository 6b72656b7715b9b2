"""From the prior to the modes of a cohort's posterior.

The chains anneal independently. The best one then seeds a whole set, which settles in its mode.
Good chains that ended elsewhere seed further sets, and so do that mode's aliases.
"""

from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.model.cohort import triangular
from nextpoint.model.cohort.panel import CHAINS
from nextpoint.posterior.cohort.aliases import aliases_of
from nextpoint.posterior.cohort.density import IMPOSSIBLE, Chains, Density
from nextpoint.posterior.cohort.guide import Guide, frame
from nextpoint.posterior.cohort.moves import Mover, log_student, student_draws
from nextpoint.posterior.particles import Particles
from nextpoint.posterior.update import Unexplained

_MOST_STAGES, _MOST_ROUNDS, _MOST_MODES = 120, 40, 5
_STAGES_AT_FULL_POWER, _MOST_IN_VAIN = 3, 2
_SWEEPS_IN_A_ROUND = 5
# While they anneal, chains compete only in families this small, so that no early lead decides.
_FAMILY = 4
_NEGLIGIBLE_SHARE = 1e-3


class Mode(NamedTuple):
    mover: Mover
    chains: Chains


def modes(density: Density, prior: Particles, rng: np.random.Generator) -> list[Mode]:
    """Those that matter. Raises `Unexplained` if no chain finds the readings possible."""
    explorer, explored = _annealed(density, prior, rng)
    possible = explored.log_likelihood.min(axis=0) > IMPOSSIBLE / 2
    scores, tolerance = np.where(possible, explorer.score(explored), -np.inf), _tolerance(explored)

    def from_chain(index: int) -> Mode:
        return Mode(explorer.fork(), _seeded(density, explored, index, rng))

    found = _followed(explored.position, scores.max() - scores, 2 * tolerance, from_chain, [])
    if density.tightened(found[0].chains):
        found = [_settled(Mode(mode.mover, density.recomputed(mode.chains)), []) for mode in found]
    first = found[0]
    aliases = aliases_of(density, first.mover.guide.mean, prior, rng)

    def from_alias(index: int) -> Mode:
        position = first.chains.position + aliases.positions[:, [index]] - first.mover.guide.mean
        start, mover = _drawn(density, position, rng), first.mover.fork()
        start = start._replace(places=_seeded(density, start, 0, rng).places)
        mover.learn([start := density.recomputed(start)])
        return Mode(mover, start)

    found = _followed(*aliases, tolerance, from_alias, found)
    if len(found) == 1:
        return found
    masses = [log_mass(m.mover, m.mover.guide.mean, m.mover.guide.covariance, 8) for m in found]
    return list(compress(found, scipy.special.softmax(masses) > _NEGLIGIBLE_SHARE))


def _followed(
    positions: Floats,
    losses: Floats,
    most_loss: float,
    start_from: Callable[[int], Mode],
    known: list[Mode],
) -> list[Mode]:
    """Adds the modes that these populations lead to, trying those of least loss first."""
    near, found, in_vain = 8 + np.sqrt(len(positions)), list(known), 0
    losses = np.where(losses < most_loss, losses, np.inf)
    for mode in known:
        losses[_distances(mode.mover.guide, positions) < near] = np.inf
    while not found or (
        losses.min() < np.inf and in_vain < _MOST_IN_VAIN and len(found) < _MOST_MODES
    ):
        start = start_from(seed := int(losses.argmin()))
        reached = _settled(start, found)
        is_new = reached.mover is start.mover
        found, in_vain = found + [reached] * is_new, in_vain + (not is_new)
        # Those that are not much further from a mode than one that went there would follow it.
        distances = _distances(reached.mover.guide, positions)
        losses[~(distances > max(near, 2 * distances[seed]))] = np.inf
    return found


def _drawn(density: Density, position: Floats, rng: np.random.Generator) -> Chains:
    """Subjects from these populations, as if they had no readings."""
    theta, log_prior = density.population(position)
    spread = density.spread(theta)
    shape = len(density.hierarchy.individual), len(density.panel.subjects), CHAINS
    places = spread.places(rng.standard_normal(shape))
    return Chains(position, theta, log_prior, places, density.log_likelihood(theta, spread, places))


def _annealed(density: Density, prior: Particles, rng: np.random.Generator) -> tuple[Mover, Chains]:
    chains = _drawn(density, prior.positions[:, rng.permutation(prior.pick(CHAINS, rng))], rng)
    mover, left, lost = Mover(density, chains, rng), _STAGES_AT_FULL_POWER, 0
    for _ in range(_MOST_STAGES):
        mover.power = min(1.0, mover.power + _power_step(chains, mover.power))
        mover.learn([chains])
        chains = _culled(mover, mover.sweep(mover.sweep(chains)), _FAMILY)
        explained = chains.log_likelihood.min(axis=0).max() > IMPOSSIBLE / 2
        left, lost = left - (mover.power == 1 and explained), lost + (not explained)
        if left < 0 or lost > 20:
            break
    if not explained:
        shapes = density.shapes(chains.theta, density.spread(chains.theta), chains.places)
        never = density.panel.readings[~(shapes[2].sum(axis=1) > -np.inf).any(axis=1)]
        raise Unexplained(int(never.min()) if len(never) else None)
    mover.power = 1.0
    return mover, chains


def _power_step(chains: Chains, power: float) -> float:
    """One that changes a typical subject's weights by about a factor of e."""
    possible = np.where(chains.log_likelihood > IMPOSSIBLE / 2, chains.log_likelihood, np.nan)
    ranked = np.sort(possible, axis=1)
    counts, subjects = np.isfinite(ranked).sum(axis=1), np.arange(len(ranked))
    ranges = ranked[subjects, 3 * counts // 4] - ranked[subjects, counts // 4]
    typical = np.quantile(np.nan_to_num(ranges), 0.75)
    return float(np.clip(1 / (typical + 1e-300), max(0.5 * power, 1e-18), 1))


def _tolerance(chains: Chains) -> float:
    """How far below the best a chain's score may be by chance, or in a minor mode."""
    return 12 + 5 * np.sqrt((len(chains.theta) + chains.places[..., 0].size) / 2)


def _culled(mover: Mover, chains: Chains, family: int) -> Chains:
    """A chain that is hopelessly far behind the best of its family becomes a copy of that one."""
    scores = mover.score(chains).reshape(-1, family)
    own = np.arange(CHAINS).reshape(scores.shape)
    best = own[:, :1] + scores.argmax(axis=1, keepdims=True)
    behind = scores < scores.max(axis=1, keepdims=True) - _tolerance(chains)
    return chains.take(np.where(behind, best, own).ravel())


def _seeded(density: Density, explored: Chains, seed: int, rng: np.random.Generator) -> Chains:
    """One chain's population, with each subject drawn from the places that any chain found."""
    chains = explored.take(np.full(CHAINS, seed))
    spread = density.spread(chains.theta)
    log_likelihood = density.log_likelihood(chains.theta, spread, explored.places)
    heights = np.fmax(log_likelihood + spread.log_density(explored.places), -np.inf)
    cumulative = scipy.special.softmax(heights, axis=1).cumsum(axis=1)
    picks = np.array([np.searchsorted(row, row[-1] * rng.random(CHAINS)) for row in cumulative])
    return chains._replace(
        places=np.take_along_axis(explored.places, picks[None], -1),
        log_likelihood=np.take_along_axis(log_likelihood, picks, -1),
    )


def _settled(start: Mode, known: list[Mode]) -> Mode:
    """Moves until the chains stop drifting and spreading, or join a known mode."""
    mover, chains, calm = start.mover, start.chains, 0
    recent: list[Chains] = []
    for _ in range(_MOST_ROUNDS):
        # After a steady round, its states are still worth learning from.
        before, recent = mover.guide, recent if calm else []
        for _ in range(_SWEEPS_IN_A_ROUND):
            recent.append(chains := mover.sweep(chains))
        mover.learn(recent[1:])
        chains, after = _culled(mover, chains, CHAINS), mover.guide
        for mode in known:
            if _distances(mode.mover.guide, after.mean)[0] < 4:
                return mode
        sds, earlier_sds = (np.sqrt(np.diag(guide.covariance)) for guide in (after, before))
        drift = np.abs(after.mean - before.mean)[:, 0] / sds
        steady = drift.max() < 0.4 and np.abs(np.log(sds / earlier_sds)).max() < 0.25
        if (calm := (calm + 1) * steady) == 2:
            break
    return Mode(mover, chains)


def _distances(guide: Guide, positions: Floats) -> Floats:
    standard = np.linalg.solve(np.linalg.cholesky(guide.covariance), positions - guide.mean)
    return np.linalg.norm(standard, axis=0)


def log_mass(mover: Mover, mean: Floats, covariance: Floats, passes: int) -> float:
    """Up to a constant: Laplace's method for the population, importance sampling for subjects."""
    density, guide = mover.density, mover.guide
    position = mean + np.zeros(CHAINS)
    theta, log_prior = density.population(position)
    spread = density.spread(theta)
    view, log_weights = frame(guide.quadratic, position, spread), []
    for _ in range(passes):
        standard = student_draws((*guide.white_mean.shape[:2], CHAINS), mover.rng)
        places = view.places(guide.white_mean + triangular.times(guide.white_root, list(standard)))
        height = density.log_likelihood(theta, spread, places) + spread.log_density(places)
        volume = view.log_volume + triangular.log_determinant(guide.white_root)
        log_weights.append(np.fmax(height + volume - log_student(standard), IMPOSSIBLE))
    subjects = scipy.special.logsumexp(np.hstack(log_weights), axis=1).sum()
    return float(subjects + log_prior[0] + np.linalg.slogdet(covariance)[1] / 2)

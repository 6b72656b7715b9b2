"""From the prior to the modes of a cohort's posterior.

The chains anneal independently. The best one then seeds a whole set, which settles in its mode.
Good chains that ended elsewhere seed further sets, and the modes are weighed against each other:
absorption and elimination, for one, can often change places without changing any curve.
"""

from typing import NamedTuple

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.model.cohort import triangular
from nextpoint.model.cohort.kernels import CHAINS
from nextpoint.posterior.cohort.density import IMPOSSIBLE, Chains, Density
from nextpoint.posterior.cohort.guide import Guide, frame
from nextpoint.posterior.cohort.moves import Mover, log_student, student_draws
from nextpoint.posterior.particles import Particles
from nextpoint.posterior.update import Unexplained

_MOST_STAGES, _MOST_ROUNDS, _MOST_SEEDS = 120, 40, 5
_STAGES_AT_FULL_POWER, _MOST_IN_VAIN = 3, 2
_SWEEPS_IN_A_ROUND = 5
# While they anneal, chains compete only in families this small, so that no early lead decides.
_FAMILY = 4
_NEGLIGIBLE_SHARE = 1e-3


class Mode(NamedTuple):
    mover: Mover
    chains: Chains
    share: float = 1.0


def modes(density: Density, prior: Particles, rng: np.random.Generator) -> list[Mode]:
    """Largest first. Raises `Unexplained` if no chain finds the readings possible."""
    explorer, explored = _annealed(density, prior, rng)
    scores, found = explorer.score(explored), list[Mode]()
    candidates = explored.log_likelihood.min(axis=0) > IMPOSSIBLE / 2
    for tried in range(1, _MOST_SEEDS + 1):
        seed = int(np.where(candidates, scores, -np.inf).argmax())
        mover, candidates[seed] = explorer.fork(), False
        reached = _settled(Mode(mover, _seeded(density, explored, seed, rng)), found)
        found += [reached] * (reached.mover is mover)
        # Chains that are not much further from a mode than one that went there would follow it.
        distances = _distances(reached.mover.guide, explored.position)
        candidates &= distances > max(8 + np.sqrt(len(explored.theta)), 2 * distances[seed])
        candidates &= scores > scores.max() - 2 * _tolerance(explored)
        if not candidates.any() or tried - len(found) == _MOST_IN_VAIN:
            break
    if density.tightened(found[0].chains):
        found = [_settled(Mode(mode.mover, density.recomputed(mode.chains)), []) for mode in found]
    if len(found) == 1:
        return found
    shares = scipy.special.softmax([_log_mass(mode) for mode in found])
    kept = [index for index in np.argsort(-shares) if shares[index] > _NEGLIGIBLE_SHARE]
    return [found[index]._replace(share=shares[index] / shares[kept].sum()) for index in kept]


def _annealed(density: Density, prior: Particles, rng: np.random.Generator) -> tuple[Mover, Chains]:
    position = prior.positions[:, rng.permutation(prior.pick(CHAINS, rng))]
    theta, log_prior = density.population(position)
    spread = density.spread(theta)
    shape = len(density.hierarchy.individual), len(density.panel.subjects), CHAINS
    places = spread.places(rng.standard_normal(shape))
    chains = Chains(
        position, theta, log_prior, places, density.log_likelihood(theta, spread, places)
    )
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
        fits = density.fits(chains.theta, density.spread(chains.theta), chains.places)
        never = density.panel.readings[~(fits.log_likelihood > -np.inf).any(axis=1)]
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
    for _ in range(_MOST_ROUNDS):
        before, recent = mover.guide, []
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


def _log_mass(mode: Mode) -> float:
    """Up to a constant: Laplace's method for the population, importance sampling for subjects."""
    density, guide = mode.mover.density, mode.mover.guide
    position = guide.mean + np.zeros(CHAINS)
    theta, log_prior = density.population(position)
    spread = density.spread(theta)
    view, log_weights = frame(guide.quadratic, position, spread), []
    for _ in range(8):
        standard = student_draws(mode.chains.places.shape, mode.mover.rng)
        places = view.places(guide.white_mean + triangular.times(guide.white_root, list(standard)))
        height = density.log_likelihood(theta, spread, places) + spread.log_density(places)
        volume = view.log_volume + triangular.log_determinant(guide.white_root)
        log_weights.append(np.fmax(height + volume - log_student(standard), IMPOSSIBLE))
    subjects = scipy.special.logsumexp(np.hstack(log_weights), axis=1).sum()
    return float(subjects + log_prior[0] + np.linalg.slogdet(guide.covariance)[1] / 2)

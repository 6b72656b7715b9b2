"""The expected information gain of one design, to a stated error."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.criteria import exact
from nextpoint.criteria.careful import Scorer, expected_worth
from nextpoint.criteria.log_det import make_draws
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.spread import Statistic
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.posterior.mixture import fit_mixture
from nextpoint.posterior.particles import PARTICLES, Particles, quantiles

_WANTED_ERROR = 0.002


def divergence(nodes: Particles) -> Statistic:
    """Kullback and Leibler's, of posteriors on the nodes from the present one."""
    return lambda clouds: scipy.special.rel_entr(clouds.weights, nodes.weights).sum(axis=1)


def expected_gain(
    situation: Situation, design: Floats, rng: np.random.Generator, progress: Progress
) -> Worth:
    summable = not (situation.aim.targets or len(situation.pending))
    if summable and (sums := exact.sums_for(situation, divergence, design[None], exact.CAREFUL)):
        return Worth("information", *sums.estimate(design))

    def scorer_of(now: Situation) -> Scorer:
        entropy = _target_entropy(now) if now.aim.targets else None

        def laplace() -> Floats:
            draws = make_draws(now, np.arange(PARTICLES), now.covariance_root, None, rng)
            return draws.utilities(draws.information(design))

        def gained(after: Particles, log_ratio: Floats) -> float:
            kept = after.weights > 0
            return entropy(after) if entropy else float(after.weights[kept] @ log_ratio[kept])

        return Scorer(gained, laplace, lambda _: _WANTED_ERROR, False, frugal=not entropy)

    worth = expected_worth("information", situation, design, scorer_of, rng, progress)
    return replace(worth, utility=max(worth.utility, 0.0))


def _target_entropy(situation: Situation) -> Callable[[Particles], float]:
    """A function that says how much entropy the targets have lost in some later particles."""
    now = situation.particles
    values = situation.target_values(now.theta)
    levels = scipy.special.ndtr(scores := np.linspace(-3, 3, 25))
    knots = [quantiles(row, now.weights, levels) for row in values]
    few_values = np.unique(values, axis=1).shape[1] <= 256

    def entropy(particles: Particles) -> float:
        weights, values = particles.weights, situation.target_values(particles.theta)
        if few_values:
            groups = np.unique(values, axis=1, return_inverse=True)[1].ravel()
            return float(scipy.special.entr(np.bincount(groups, weights)).sum())
        # The gain is the same on any monotone scale, and mixtures fit normal scores best.
        normal = np.array([_extended(v, k, scores) for v, k in zip(values, knots, strict=True)])
        sample = 1 / float(weights @ weights)
        figures = len(normal) * (len(normal) + 3) / 2 + 1
        return min(
            (size * figures - 1) / (2 * sample)
            - float(weights @ fit_mixture(normal, weights, size, rng, 12).log_density(normal))
            for size, rng in ((size, np.random.default_rng(0)) for size in (1, 6))
        )

    before = entropy(now)
    return lambda particles: before - entropy(particles)


def _extended(values: Floats, knots: Floats, scores: Floats) -> Floats:
    """Piecewise-linear normal scores, continued gently past the outer knots."""
    beyond = np.nan_to_num(values - np.clip(values, knots[0], knots[-1]))
    width = np.where(beyond < 0, knots[4] - knots[0], knots[-1] - knots[-5]) + 1e-300
    return np.nan_to_num(np.interp(values, knots, scores)) + np.arcsinh(beyond / width)

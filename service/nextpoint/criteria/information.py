"""The criterion `information`: the expected Shannon information gain about the targets."""

from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria import binned, matched, regression
from nextpoint.criteria.gain import expected_gain
from nextpoint.criteria.log_det import LogDet, make_draws, objective_of
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.overlap import Overlap
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Criterion, Progress, Worth
from nextpoint.model.kernels import DRAW_TILE
from nextpoint.model.parser import Name
from nextpoint.posterior.emphasis import has_outliers

# The share of a slope's square that its mean must hold for the Laplace form to be trusted.
_COHERENT = 0.5


def _objective(
    situation: Situation, pool: Floats, points: int, rng: np.random.Generator
) -> Objective:
    """Moments or the Laplace form where the model is nearly linear across the posterior, else a
    histogram or the overlaps."""
    root, structure = situation.covariance_root, situation.model.structure
    smooth = structure.smooth and not (
        situation.aim.targets and structure.jumps([Name(name) for name in situation.aim.targets])
    )
    # A mode too light to count in the gain can still swell an sd, so it is worth ruling out.
    remote = len(situation.readings.values) and has_outliers(situation.particles)
    if smooth and not remote and matched.applies(situation):
        moments = matched.Matched(situation, rng)
        if moments.suits(pool, points):
            return moments
    # Particles that one normal could not renew are far from what the Laplace form assumes.
    ragged = situation.particles.richness and not remote
    if ragged and (histogram := binned.objective(situation, pool, points, rng)):
        return histogram
    laplace = objective_of(situation, root, None, DRAW_TILE * min(points, 2), rng)
    if not isinstance(laplace, LogDet) or situation.local:
        return laplace
    coherent = smooth and _coherent(laplace, pool)
    if remote:
        situation = replace(situation, particles=situation.particles.emphasised())
        if coherent and regression.applies(situation, pool, points):
            return regression.Regression(situation, rng)
    elif coherent:
        return laplace
    histogram = None if ragged else binned.objective(situation, pool, points, rng)
    return histogram or Overlap(situation, root, points, rng)


def _coherent(laplace: LogDet, pool: Floats) -> bool:
    """Whether the draws agree on how each parameter moves the readings.

    Draws in different modes disagree: their slopes differ in sign, or peak at other points.
    """
    table = laplace.plain_table(pool)
    factors = table.reshape(*table.shape[:2], -1).transpose(1, 0, 2)
    # In units of each parameter's own size, where it is positive, as the posterior has them.
    stretch = np.sqrt((laplace.draws.basis**2).sum(axis=1)).T
    sums = (stretch[:, None] @ factors)[:, 0]
    squares = (stretch**2 * np.vecdot(factors, factors)).sum(axis=1)
    return bool((np.vecdot(sums, sums) >= _COHERENT * len(table) * squares).all())


def _worth(
    situation: Situation, pool: Floats, design: Floats, rng: np.random.Generator, progress: Progress
) -> Worth:
    if not situation.local:
        # Sorted, so that the order of the points does not change their random numbers.
        return expected_gain(situation, np.array(sorted(design.tolist())), rng, progress)
    chosen = situation.particles.pick(1 if situation.certain else 1024, rng)
    draws = make_draws(situation, chosen, situation.covariance_root, None, rng)
    gains = draws.utilities(draws.information(design))
    note = "Under `at`, the gain is that of the model linearised at those values."
    return Worth(
        "information", float(gains.mean()), float(gains.std() / len(gains) ** 0.5), {}, [note]
    )


INFORMATION = Criterion(
    lambda structure, targets: None,
    _objective,
    _worth,
    lambda utility, best, size: utility / best if best > 0 else 1.0,
)

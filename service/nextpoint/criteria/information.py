"""The criterion `information`: the expected Shannon information gain about the targets."""

from dataclasses import replace

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.criteria import binned, matched, regression
from nextpoint.criteria.foresee import foreseen_objective, is_coherent
from nextpoint.criteria.foreseen import Prospect
from nextpoint.criteria.gain import divergence, expected_gain
from nextpoint.criteria.matrix_objective import FEW_DRAWS, Independent, Setup
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.overlap import Overlap
from nextpoint.criteria.settings import DEFAULTS, QUADRATURES, Settings
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.spread import normal_gain, targets_of
from nextpoint.criteria.worth import Criterion, Progress, Worth
from nextpoint.model.chain import unlinked
from nextpoint.posterior.emphasis import has_outliers
from nextpoint.posterior.foreseen.clouds import Clouds

_TRIED_POINTS = 128


def _objective(
    situation: Situation, pool: Floats, points: int, rng: np.random.Generator
) -> Objective:
    """Moments, a regression or the Laplace form where the model is nearly linear across the
    posterior, else a histogram or the overlaps."""
    # A mode too light to count in the gain can still swell an sd, so it is worth ruling out.
    remote = bool(len(situation.readings.values)) and has_outliers(situation.particles)
    may_match = not remote and matched.applies(situation) and situation.smooth
    # Slopes cost more where there are equations to solve.
    is_dosed = bool(situation.model.structure.dynamics)
    if may_match and is_dosed:
        moments = matched.Matched(situation, rng)
        if moments.suits(pool, points):
            return moments
    # Particles that one normal could not renew are far from what the Laplace form assumes.
    ragged = situation.particles.richness and not remote
    if ragged and (histogram := binned.objective(situation, pool, points, rng)):
        return histogram
    fitted = regression.objective(situation, points, remote)
    resolved = fitted and fitted.resolves(pool)
    if fitted and resolved and fitted.is_near_normal:
        return fitted
    laplace = _setup(situation).objective(FEW_DRAWS * min(points, 2), pool, points, rng)
    if not isinstance(laplace, Independent) or situation.local:
        return laplace
    coherent = situation.smooth and is_coherent(laplace, pool)
    # Slopes see no remote mode, and they misjudge how well nuisances can be told from a target.
    if coherent and fitted and (remote or (resolved and situation.aim.targets)):
        return fitted
    if coherent and may_match and not is_dosed:
        moments = matched.Matched(situation, rng)
        if moments.betters_slopes(pool, points):
            return moments
    plain = situation.smooth and not (ragged or situation.aim.targets)
    if not remote and (coherent or (plain and _is_monotone(laplace, pool))):
        return laplace
    root = situation.covariance_root
    if remote:
        situation = replace(situation, particles=situation.particles.emphasised())
    histogram = None if ragged else binned.objective(situation, pool, points, rng)
    return histogram or Overlap(situation, root, points, rng)


def _is_monotone(laplace: Independent, pool: Floats) -> bool:
    """Whether each parameter's slopes agree when it alone changes.

    Slopes that differ only with other parameters, as with an amplitude of either sign, make no
    second mode.
    """
    draws, some = laplace.draws, slice(None, None, 1 + len(pool) // _TRIED_POINTS)
    table, stretch = laplace.plain_table(pool)[..., some], np.linalg.norm(draws.basis, axis=1)
    others = np.roll(np.arange(len(table)), len(table) // 3)
    for index, units in enumerate(stretch.T[:, :, None, None]):
        theta = draws.theta.copy()
        theta[index] = theta[index, others]
        own = table[:, index] * units
        changed = draws.assay.factors(theta, unlinked(pool[some]))[:, index] * units[others]
        if 4 * np.vdot(own, changed) < np.vdot(own, own) + np.vdot(changed, changed):
            return False
    return True


def _as_set(situation: Situation, pool: Floats, points: int, rng: np.random.Generator) -> Objective:
    """What the spec's settings ask for, if they ask for anything."""
    settings, targets = situation.aim.settings, situation.aim.targets
    if settings in (DEFAULTS, Settings(expectation="quasi_monte_carlo")):
        return _objective(situation, pool, points, rng)
    laplace = _setup(situation).objective(2 * FEW_DRAWS, pool, points, rng)
    if situation.local or settings.posterior == "linearised" or settings.expectation in QUADRATURES:
        return laplace
    # The gain is the same on any scale, and normals fit best on the unconstrained one.
    as_normal = normal_gain(situation, targets_of(situation) if targets else lambda free, _: free)

    def statistic(clouds: Clouds) -> Floats:
        """The present draws' new weights show the divergence itself, whatever the shape."""
        if targets or clouds.blur is None:
            return as_normal(clouds)
        return np.log(clouds.weights.shape[1]) - scipy.special.entr(clouds.weights).sum(axis=1)

    prospect = Prospect(situation, statistic, True, pool, points)
    return foreseen_objective(prospect, laplace, None if targets else divergence, rng)


def _setup(situation: Situation) -> Setup:
    return Setup(situation, situation.covariance_root, None)


def _worth(
    situation: Situation, pool: Floats, design: Floats, rng: np.random.Generator, progress: Progress
) -> Worth:
    if not situation.local:
        # Sorted, so that the order of the points does not change their random numbers.
        return expected_gain(situation, np.array(sorted(design.tolist())), rng, progress)
    gain, error = _setup(situation).expectation(1024, design, True, rng).estimate(design)
    note = "Under `at`, the gain is that of the model linearised at those values."
    return Worth("information", gain, error, {}, [note])


INFORMATION = Criterion(
    lambda structure, targets: None,
    _as_set,
    _worth,
    lambda utility, best, size: utility / best if best > 0 else 1.0,
    frozenset({"targets", "posterior"}),
)

"""Chooses how a search finds the posteriors that would follow a design's results."""

from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria import exact
from nextpoint.criteria.foreseen import Foreseen, Prospect, approximated, reweighting
from nextpoint.criteria.matrix_objective import Independent, MatrixObjective

# The share of a slope's square that its mean must hold for the Laplace form to be trusted.
_COHERENT = 0.5
_TRIED_PILOTS = 32


def is_coherent(laplace: Independent, pool: Floats) -> bool:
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


def foreseen_objective(
    prospect: Prospect,
    linearised: MatrixObjective,
    on_nodes: exact.OnNodes | None,
    rng: np.random.Generator,
) -> Foreseen | MatrixObjective:
    """The method that the spec names. Else exact sums if the counts are small, the linearised model
    if it can be trusted, and reweighting if that leaves enough draws."""
    situation, pool = prospect.situation, prospect.pool
    settings = situation.aim.settings
    if settings.posterior in ("metropolis", "laplace", "mixture"):
        return approximated(prospect, settings.posterior, rng)
    if settings.posterior == "network":
        # It is only there to be imitated, once the time for that is known.
        return approximated(prospect, "importance", rng)
    tried = pool[rng.integers(len(pool), size=(_TRIED_PILOTS, prospect.points))]
    pilot = tried[np.nanargmax(linearised.values(tried))]
    if settings.posterior == "importance":
        return reweighting(prospect, pilot, rng) or approximated(prospect, "importance", rng)
    forced = settings.expectation == "exact"
    summable = forced or (settings.expectation == "auto" and not settings.draws)
    if on_nodes and summable and (summed := exact.summed(prospect, on_nodes, pilot, forced)):
        return summed
    trusted = not isinstance(linearised, Independent) or is_coherent(linearised, pool)
    if forced:
        simulated = reweighting(prospect, pilot, rng) or approximated(prospect, "importance", rng)
        return replace(simulated, notes=(exact.GIVEN_UP,))
    if situation.smooth and trusted:
        return linearised
    return reweighting(prospect, pilot, rng) or linearised

"""Chooses how a search finds the posteriors that would follow a design's results."""

from dataclasses import replace
from functools import cache

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria import exact
from nextpoint.criteria.foreseen import Prospect, Simulated, approximated, reweighting
from nextpoint.criteria.matrix_objective import Independent, MatrixObjective
from nextpoint.criteria.objective import Objective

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
) -> Objective:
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
    tried = tried[np.argsort(-linearised.values(tried))]
    seed = int(rng.integers(2**62))

    @cache
    def sampled() -> Simulated:
        own = np.random.default_rng(seed)
        return reweighting(prospect, tried[0], own) or approximated(prospect, "importance", own)

    if settings.posterior == "importance":
        return sampled()
    forced = settings.expectation == "exact"
    summable = forced or (settings.expectation == "auto" and not settings.draws)
    # Each sum goes through every point, and the designs that a search values grow as their square.
    effort = exact.QUICK._replace(terms=exact.QUICK.terms // prospect.points**3)
    if on_nodes and summable and (sums := exact.sums_for(situation, on_nodes, tried, effort)):
        return exact.Summed(prospect, sums, sampled)
    if forced:
        return replace(sampled(), notes=(exact.GIVEN_UP,))
    trusted = not isinstance(linearised, Independent) or is_coherent(linearised, pool)
    if situation.smooth and trusted:
        return linearised
    return reweighting(prospect, tried[0], rng) or linearised

"""What a given design is worth, by the criterion's careful estimate."""

import math
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.expansion import sensitivities
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.engine.formula import FormulaProblem
from nextpoint.engine.plan import make_task
from nextpoint.engine.problem import Known, Problem
from nextpoint.engine.room import Standing, make_room, stage_space
from nextpoint.model.messages import listing
from nextpoint.space.pools import make_pool

_CURVE_POINTS, _CURVE_DRAWS = 200, 512


class Sensitivity(NamedTuple):
    """The equivalence theorem's curve: what a further reading would add at each place, over what
    one adds at the design's own points on average. An optimal design's is nowhere above 1."""

    # [places, inputs], in order, and [places].
    places: Floats
    ratios: Floats
    # How much more utility any design of as many points could have, even with fractional ones.
    headroom: float


@quietly
def appraise(problem: Problem, situation: Known, design: Floats, progress: Progress) -> Worth:
    """Every design sees the same random numbers, so that comparisons are precise."""
    rng = np.random.default_rng([problem.spec.seed, 0, 2])
    return problem.worth(situation, design, rng, progress)


@quietly
def best_rival(problem: Problem, situation: Known, standing: Standing, size: int) -> Floats | None:
    """The best design of that size that the search finds, or None if so many do not fit."""
    room = make_room(stage_space(problem, situation, standing), standing, size, math.inf)
    if len(room.fallback) < size:
        return None
    task = make_task(problem, situation, room, standing)
    return task.space.rounded(problem.run(task).design)


@quietly
def sensitivity(
    problem: Problem, situation: Known, standing: Standing, design: Floats
) -> Sensitivity | None:
    """None where the theorem does not hold: the points' information must add up, and the criterion
    must be a smooth and concave function of the sum."""
    if not isinstance(problem, FormulaProblem) or problem.model.structure.lagged:
        return None
    assert isinstance(situation, Situation)
    rng, space = np.random.default_rng(problem.spec.seed), stage_space(problem, situation, standing)
    if not space.axes or space.empty:
        return None
    places = np.vstack([design, make_pool(space, _CURVE_POINTS, rng).points])
    if (setup := problem.criterion.concave(situation, places, rng)) is None:
        return None
    draws = setup.expectation(_CURVE_DRAWS, design, False, rng).draws
    rates = sensitivities(draws, design, places)
    if not (own := rates[: len(design)].mean()) > 0:
        return None
    inputs, first = np.unique(places[:, : len(space.axes)], axis=0, return_index=True)
    return Sensitivity(inputs, rates[first] / own, float(len(design) * (rates.max() - own)))


@quietly
def violations(problem: Problem, situation: Known, standing: Standing, design: Floats) -> list[str]:
    """Notes on the constraints that the design breaks."""
    space, notes = stage_space(problem, situation, standing), []
    inputs = len(space.axes)
    if inputs:
        design = np.hstack([problem.space.matched(design[:, :inputs]), design[:, inputs:]])
    allowed = ~space.offenders(design) & problem.space.offers(design[:, :inputs])
    for axis, values in zip(space.axes, design.T, strict=False):
        allowed &= axis.allows(values)
    if not allowed.all():
        broken = np.flatnonzero(~allowed) + 1
        notes.append(f"Outside the spec's constraints: point {listing(broken)}.")
    if (cost := space.costs(design).sum()) > space.funds:
        notes.append(f"The points cost {cost:g}, and the cost budget has {space.funds:g}.")
    return notes

"""What a given design is worth, by the criterion's careful estimate."""

import math

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.engine.plan import make_task
from nextpoint.engine.problem import Known, Problem
from nextpoint.engine.room import Standing, make_room, stage_space
from nextpoint.model.messages import listing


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

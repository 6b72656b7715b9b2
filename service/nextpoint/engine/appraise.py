"""What a given design is worth, by the criterion's careful estimate."""

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.engine.plan import Standing, make_task, stage_space
from nextpoint.engine.problem import Problem
from nextpoint.space.pools import make_pool, packing


@quietly
def appraise(problem: Problem, situation: Situation, design: Floats, progress: Progress) -> Worth:
    """Every design sees the same random numbers, so that comparisons are precise."""
    rng = np.random.default_rng([problem.spec.seed, 0, 2])
    pool = make_pool(problem.open_space, 128, rng).points
    return problem.criterion.worth(situation, pool, design, rng, progress)


@quietly
def best_rival(
    problem: Problem, situation: Situation, standing: Standing, size: int
) -> Floats | None:
    """The best design of that size that the search finds, or None if so many do not fit."""
    space = stage_space(problem, situation, standing)
    fallback = packing(space, size)
    if len(fallback) < size:
        return None
    rng = np.random.default_rng([problem.spec.seed, standing.turn, 1])
    return space.rounded(
        problem.search.run(make_task(problem, situation, space, fallback, rng)).design
    )


def violations(
    problem: Problem, situation: Situation, standing: Standing, design: Floats
) -> list[int]:
    """The positions of the points that break a constraint."""
    space = stage_space(problem, situation, standing)
    clashes = space.conflicts(design, design) & ~np.eye(len(design), dtype=bool)
    allowed = space.clear(design) & ~clashes.any(axis=1)
    for axis, values in zip(space.axes, design.T, strict=False):
        allowed &= axis.allows(values)
    if space.table is not None:
        inputs = len(space.axes)
        allowed &= [
            (space.table[:, :inputs] == point[:inputs]).all(axis=1).any() for point in design
        ]
    return np.flatnonzero(~allowed).tolist()

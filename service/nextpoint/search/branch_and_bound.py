"""Proves a design the best among a finite set of sites, or says how far short it can be."""

import math

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.guided import Determinantal
from nextpoint.search.subset_rules import Rules
from nextpoint.search.subset_tree import best_subset
from nextpoint.search.task import Found, Task

# The bounds work on the whole matrix, at a cost that grows as the cube of this.
MOST_SITES = 1000
# `auto` tries for a proof only where one is often quick, and for about a tenth of a second. The
# work is counted and not timed, so that the answer does not depend on the machine's load.
_CHEAP_SITES, AUTO_EFFORT = 128, 100_000.0


def why_not(task: Task) -> str | None:
    """Why branch and bound cannot serve this task, if it cannot."""
    if not isinstance(task.objective, Determinantal):
        return "it has bounds only for `entropy`, and for `d_optimal` without `targets`"
    if task.pool.spacing or _copies(task) * len(task.pool.points) > MOST_SITES:
        counting = ", counting each once for every point of the stage since `repeats` is on"
        return (
            f"it needs at most {MOST_SITES:,} allowed sites{counting * (_copies(task) > 1)}: give "
            "`candidates`, or a `grid`, `step` or `values` for every input, with no more than that"
        )
    return None


def cheap(task: Task) -> bool:
    return not why_not(task) and _copies(task) * len(task.pool.points) <= _CHEAP_SITES


def prove(task: Task, found: Found, effort: float | None = None) -> Found:
    """Starts from an allowed design of the pool's points, and returns one that is no worse."""
    assert isinstance(task.objective, Determinantal)
    originals = np.tile(np.arange(len(task.pool.points)), _copies(task))
    points, most = task.pool.points[originals], effort or math.inf
    proof = best_subset(
        *task.objective.matrices(points),
        _rules(task, points, originals),
        _positions(found.design, points),
        lambda work: work > most or task.deadline.passed(),
    )
    design = points[proof.sites]
    # An earlier attempt may have got further than this one had time for.
    bound = proof.bound if found.gap is None else min(proof.bound, found.value + found.gap)
    # Costs that are added in another order can pass the funds in the last digit.
    if not task.space.permits(design):
        return found._replace(proved=False, gap=max(bound - found.value, 0.0))
    proved = bool(proof.bound <= proof.value)
    gap = 0.0 if proved else max(float(bound - proof.value), 0.0)
    return Found(design, task.objective.value(design), proved, gap)


def _copies(task: Task) -> int:
    return 1 if task.space.separation.any() else len(task.fallback)


def _rules(task: Task, points: Floats, originals: Indices) -> Rules:
    space, size = task.space, len(task.fallback)
    conflicts = space.conflicts(points, points) & ~np.eye(len(points), dtype=bool)
    return Rules(
        size,
        conflicts=conflicts if conflicts.any() else None,
        costs=space.costs(points) if math.isfinite(space.funds) else None,
        funds=space.funds,
        reaches=space.reaches(points)[:size] if len(space.origins) else None,
        originals=originals,
    )


def _positions(design: Floats, points: Floats) -> Indices:
    """Where each point of the design is among `points`. A repeated one takes the next copy."""
    positions: list[int] = []
    for point in design:
        distances = np.abs(points - point).sum(axis=1)
        distances[positions] = np.inf
        positions.append(int(distances.argmin()))
    return np.array(positions, np.intp)

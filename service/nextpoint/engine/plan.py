"""The next stage: stop rules, the clock rule, and the search."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.identifiability import confounded
from nextpoint.criteria.situation import Situation
from nextpoint.engine.problem import DEFAULT_TIME_LIMIT, MAX_PLAN, Problem, no_room
from nextpoint.model.messages import listing
from nextpoint.search.task import Deadline, Task
from nextpoint.space.pools import Pool, make_pool, packing, snapped
from nextpoint.space.space import Space
from nextpoint_client.errors import Infeasible


class Standing(NamedTuple):
    """What the history means for the next stage."""

    # Points of the budget that are pending or measured.
    spent: int
    # The limits of some inputs, by position. The clock's includes `now` and all that is past.
    ranges: Mapping[int, tuple[float, float]]
    unreachable: Floats
    # The covariates of the new points.
    covariates: Floats
    # Counts the points ever handed out, so that each stage has its own random numbers.
    turn: int


@dataclass(frozen=True)
class Plan:
    points: Floats
    later: Floats
    utility: float | None = None
    done: bool = False
    waiting: bool = False
    reason: str = ""
    notes: list[str] = field(default_factory=list)


@quietly
def plan(problem: Problem, situation: Situation, standing: Standing, count: int | None) -> Plan:
    design, clock, nothing = problem.spec.design, problem.model.clock, situation.pending[:0]

    def halted(reason: str, may_wait: bool) -> Plan:
        if may_wait and (pending := len(situation.pending)):
            return Plan(nothing, nothing, waiting=True, reason=f"{reason}; {pending} pending")
        return Plan(nothing, nothing, done=True, reason=reason)

    if reason := _precise_enough(problem, situation):
        return halted(reason, may_wait=False)
    left = problem.budget - standing.spent if problem.budget else math.inf
    if left <= 0:
        return halted(f"the budget of {problem.budget} points is spent", may_wait=True)

    notes = []
    if count and count > left:
        notes.append(f"{count} points were asked for, and the budget has {left} left.")
    batch = int(min(count or design.batch or 1, left))
    horizon = batch if clock is None else _horizon(problem, batch, left)
    space = stage_space(problem, situation, standing)
    fallback = packing(space, horizon)
    if count and len(fallback) < batch:
        # Time running out is no fault of the request; asking for what never could fit is.
        room = len(fallback if clock is None else packing(problem.open_space, batch))
        if 0 < room < batch:
            raise Infeasible(no_room(space, batch, room))
    if not len(fallback):
        late = "" if clock is None else f" after {standing.ranges[clock][0]:g} on the clock"
        return halted(f"no allowed point is left{late}", may_wait=True)
    if len(fallback) < (horizon if problem.budget else batch):
        wanted = "left in the budget" if horizon == left else "of a stage"
        notes.append(
            f"Only {len(fallback)} of the {horizon if problem.budget else batch} points {wanted} "
            "still fit, so the plan has that many."
        )

    rng = np.random.default_rng([problem.spec.seed, standing.turn, 1])
    task = make_task(problem, situation, space, fallback, rng)
    found = problem.search.run(task)
    points = space.rounded(found.design)
    if len(points) > 1 and space.axes:
        keys = [*points.T[: len(space.axes)][::-1], *([] if clock is None else [points[:, clock]])]
        points = points[np.lexsort(keys)]
    utility = found.value if len(points) <= batch else task.objective.value(points[:batch])
    utility = max(utility, task.objective.baseline)
    if design.stop.gain:
        gain = utility - task.objective.baseline
        if gain < design.stop.gain and task.objective.rough and not len(situation.pending):
            worth = problem.criterion.worth(
                situation, task.pool.points, points[:batch], rng, _silent
            )
            gain = worth.utility - task.objective.baseline
        if gain < design.stop.gain:
            reason = f"the next stage is worth {gain:.3g}, less than {design.stop.gain:g}"
            # Pending results may yet change that.
            return halted(reason, may_wait=True)
    if task.deadline.reached:
        notes.append("The time limit cut the search short; this is the best design that it had.")
    if len(situation.readings.values) <= 4 * len(situation.theta):
        notes += confounding_notes(situation, points, rng)
    return Plan(points[:batch], points[batch:], utility, notes=notes)


def stage_space(problem: Problem, situation: Situation, standing: Standing) -> Space:
    taken = situation.pending
    if problem.space.separation.any():
        taken = np.concatenate([situation.readings.settings, taken])
    return problem.space.restricted(
        standing.ranges, taken, standing.unreachable, standing.covariates
    )


def make_task(
    problem: Problem, situation: Situation, space: Space, fallback: Floats, rng: np.random.Generator
) -> Task:
    deadline = Deadline(problem.spec.design.time_limit or DEFAULT_TIME_LIMIT)
    chained = problem.model.structure.lagged
    pool = make_pool(space, 40 if chained else 232 if len(fallback) == 1 else 112, rng)
    if pool.spacing and space.table is None:
        pool = _with_hints(pool, space, situation, rng)
    if not len(pool.points):
        pool = pool._replace(points=fallback)
    objective = problem.criterion.objective(situation, pool.points, len(fallback), rng)
    return Task(objective, space, pool, fallback, deadline, rng)


def confounding_notes(situation: Situation, points: Floats, rng: np.random.Generator) -> list[str]:
    names = confounded(situation, points, rng)
    if not names:
        return []
    data = "The points so far and those planned" if len(points) else "The data"
    lack = (
        f"say nothing about {names[0]}"
        if len(names) == 1
        else f"cannot tell {listing(names)} apart"
    )
    return [f"{data} {lack}; the prior fills in what they leave open."]


def _silent(doing: str, fraction: float) -> None:
    """A stage reports no progress."""


def _horizon(problem: Problem, batch: int, left: float) -> int:
    """With no budget, two more points for each parameter stand in for the rest of the study."""
    if problem.budget:
        return int(left)
    return min(batch + 2 * len(problem.model.structure.parameters), MAX_PLAN)


def _with_hints(pool: Pool, space: Space, situation: Situation, rng: np.random.Generator) -> Pool:
    """Keeps in view a feature that is narrower than the pool's spacing.

    The latest readings may have found it, or a parameter may be its position on the input.
    """
    hints = situation.readings.settings[-6:, : len(space.axes)]
    if len(space.axes) == 1:
        values = situation.theta.take(situation.particles.pick(6, rng), 1)
        narrow = np.ptp(values, axis=1) < 8 * pool.spacing * space.spans[0]
        values = values[narrow].ravel()
        values = values[(values > space.axes[0].starts[0]) & (values < space.axes[0].ends[-1])]
        hints = np.vstack([hints, values[:: 1 + len(values) // 19, None]])
    return pool._replace(points=np.vstack([pool.points, snapped(space, hints)]))


def _precise_enough(problem: Problem, situation: Situation) -> str | None:
    stop, weights = problem.spec.design.stop, situation.particles.weights
    for bounds, relative in ((stop.sd, False), (stop.relative_sd, True)):
        if not bounds:
            continue
        names = [bound.name for bound in bounds]
        values = problem.model.quantities(
            situation.readings.covariates, situation.particles.theta, names
        )
        means = values @ weights
        sds = np.sqrt((values - means[:, None]) ** 2 @ weights) / (np.abs(means) if relative else 1)
        kind = "relative sd" if relative else "sd"
        if all(sd <= bound.value for sd, bound in zip(sds, bounds, strict=True)):
            return listing(
                f"the {kind} of {bound.name} is {sd:.3g}, within {bound.value:g}"
                for sd, bound in zip(sds, bounds, strict=True)
            )
    return None

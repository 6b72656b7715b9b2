"""The next stage: stop rules, the clock rule, and the search."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.objective import error_of
from nextpoint.engine.problem import DEFAULT_TIME_LIMIT, MAX_PLAN, Known, Problem
from nextpoint.engine.room import Room, Standing, make_room, no_room, stage_space
from nextpoint.posterior.seeding import generator
from nextpoint.search.task import Deadline, Task
from nextpoint.space.packing import packing
from nextpoint.space.space import Space
from nextpoint_client.errors import Infeasible


@dataclass(frozen=True)
class Plan:
    points: Floats
    later: Floats
    utility: float | None = None
    # Its Monte Carlo or quadrature error, where the criterion gives one.
    error: float | None = None
    done: bool = False
    waiting: bool = False
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    # The moving sensor that goes to each point, counted from 0.
    sensors: list[int] = field(default_factory=list)
    # From branch and bound: whether no plan is better, and by how much one might be.
    proved: bool | None = None
    gap: float | None = None
    # [points, 2]: the times between which each point may be taken, if that was asked for.
    windows: Floats | None = None


@quietly
def plan(
    problem: Problem,
    situation: Known,
    standing: Standing,
    count: int | None,
    window: float | None = None,
) -> Plan:
    """`window` is the efficiency that the points' windows are to keep."""
    design, clock, nothing = problem.spec.design, problem.model.clock, situation.pending[:0]

    def halted(reason: str, may_wait: bool) -> Plan:
        if may_wait and (pending := len(situation.pending[standing.own_pending])):
            return Plan(nothing, nothing, waiting=True, reason=f"{reason}; {pending} pending")
        return Plan(nothing, nothing, done=True, reason=reason)

    if reason := problem.precise_enough(situation):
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
    room = make_room(space, standing, horizon, left)
    fallback = room.fallback
    if count and len(fallback) < batch:
        # Time running out is no fault of the request; asking for what never could fit is.
        fit = len(fallback if clock is None else packing(problem.open_space, batch))
        if 0 < fit < batch:
            raise Infeasible(no_room(space, batch, fit))
    if not len(fallback):
        return halted(_why_nothing_fits(space, standing, clock), may_wait=True)
    if len(fallback) < (horizon if problem.budget else batch):
        wanted = "left in the budget" if horizon == left else "of a stage"
        notes.append(
            f"Only {len(fallback)} of the {horizon if problem.budget else batch} points {wanted} "
            "still fit, so the plan has that many."
        )

    task = make_task(problem, situation, room, standing)
    found, rng = problem.run(task), task.rng
    points = task.space.rounded(found.design)
    if len(points) > 1 and space.axes and not space.travel:
        keys = [*points.T[: len(space.axes)][::-1], *([] if clock is None else [points[:, clock]])]
        points = points[np.lexsort(keys)]
    # The objective has what it needs for the search's own design still at hand.
    stage = found.design if len(points) <= batch else points[:batch]
    utility = found.value if len(points) <= batch else task.objective.value(stage)
    utility, gain = problem.valued(situation, task, points[:batch], utility)
    if design.stop.gain and gain < design.stop.gain:
        reason = f"the next stage is worth {gain:.3g}, less than {design.stop.gain:g}"
        # Pending results may yet change that.
        return halted(reason, may_wait=True)
    windows = _windows(problem, situation, task, points, window)[:batch] if window else None
    if task.deadline.reached:
        notes.append("The time limit cut the search short; this is the best design that it had.")
    return Plan(
        points[:batch],
        points[batch:],
        utility,
        error_of(task.objective, stage),
        notes=[*notes, *found.notes, *problem.stage_notes(situation, points, rng)],
        sensors=room.sensors.tolist(),
        proved=found.proved,
        gap=found.gap,
        windows=windows,
    )


def _windows(
    problem: Problem, situation: Known, task: Task, points: Floats, efficiency: float
) -> Floats:
    from nextpoint.engine.windows import windows

    return windows(problem, situation, task, points, efficiency)


def make_task(
    problem: Problem, situation: Known, room: Room, standing: Standing, seconds: float | None = None
) -> Task:
    """`seconds` takes the place of the spec's time limit."""
    deadline = Deadline(seconds or problem.spec.design.time_limit or DEFAULT_TIME_LIMIT)
    rng = generator(problem.spec.seed, standing.turn, 1)
    return problem.task(situation, room.space, room.fallback, deadline, rng)


def _why_nothing_fits(space: Space, standing: Standing, clock: int | None) -> str:
    if space.funds < math.inf and len(packing(replace(space, funds=math.inf), 1)):
        return (
            f"the cost budget has {max(round(space.funds, 9), 0):g} left, too little for any site"
        )
    late = "" if clock is None else f" after {standing.ranges[clock][0]:g} on the clock"
    if standing.deadline is not None:
        late += f" and by the deadline of {standing.deadline:g}"
    return f"no allowed point is left{late}{' within reach' * bool(space.travel)}"


def _horizon(problem: Problem, batch: int, left: float) -> int:
    if problem.budget:
        return int(left)
    return min(batch + problem.lookahead(), MAX_PLAN)

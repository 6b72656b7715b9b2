"""What the rest of the budget is worth by each of several deadlines."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.worth import Worth
from nextpoint.engine.plan import make_task
from nextpoint.engine.problem import Known, Problem
from nextpoint.engine.room import Standing, make_room, stage_space
from nextpoint.search.task import Found, Task, best_of
from nextpoint_client.errors import InvalidInput, LimitExceeded

MAX_DEADLINES = 32
_DEFAULT_DOSES = 6
_CUT_SHORT = (
    "The time limit cut the searches short, so these plans may be worth less than the best ones, "
    "and their efficiencies may mislead."
)


class Wait(NamedTuple):
    deadline: float
    # The best plan that is complete by then, in the clock's order.
    points: Floats
    # None if no point fits. The efficiency is against the plan with no deadline.
    utility: float | None
    efficiency: float | None
    notes: tuple[str, ...] = ()


@quietly
def value_of_waiting(
    problem: Problem, situation: Known, standing: Standing, deadlines: Sequence[float]
) -> list[Wait]:
    """Earliest first. `standing` has no deadline. Every plan is valued on the same draws."""
    if (clock := problem.model.clock) is None:
        raise InvalidInput("deadlines need an input with `clock: true`")
    if len(deadlines) > MAX_DEADLINES:
        raise LimitExceeded(f"one request may compare {MAX_DEADLINES} deadlines at most")
    left = problem.budget - standing.spent if problem.budget else math.inf
    size = int(left if problem.budget else problem.spec.design.batch or 1)
    start, end = standing.ranges[clock]

    def task_by(deadline: float) -> Task | None:
        bounded = standing._replace(ranges={**standing.ranges, clock: (start, min(end, deadline))})
        room = make_room(stage_space(problem, situation, bounded), bounded, max(size, 0), left)
        return make_task(problem, situation, room, bounded) if len(room.fallback) else None

    nothing = situation.pending[:0]
    if size <= 0 or not (widest := task_by(math.inf)):
        return [Wait(deadline, nothing, None, None) for deadline in sorted(set(deadlines))]

    def searched(task: Task) -> Found:
        task = replace(task, objective=widest.objective, deadline=widest.deadline)
        design = task.space.rounded(problem.run(task).design)
        design = design[np.argsort(design[:, clock], kind="stable")]
        return Found(design, widest.objective.value(design))

    unhurried, plans = searched(widest), list[Found]()
    deadlines = sorted(set(deadlines or _natural_deadlines(situation, widest, clock)))
    for deadline in deadlines:
        if unhurried.design[-1, clock] <= deadline:
            plans.append(best_of(unhurried, *plans[-1:]))
        elif task := task_by(deadline):
            # What was in time for an earlier deadline is in time for this one.
            plans.append(best_of(searched(task), *plans[-1:]))

    def worth(found: Found) -> Worth:
        return Worth("", problem.valued(situation, widest, found.design, found.value)[0], 0.0)

    best, empty = worth(best_of(unhurried, *plans)), len(deadlines) - len(plans)
    waits = [Wait(deadline, nothing, None, None) for deadline in deadlines[:empty]]
    notes = (_CUT_SHORT,) * widest.deadline.reached
    for deadline, found in zip(deadlines[empty:], plans, strict=True):
        efficiency = problem.efficiency(own := worth(found), best, size)
        waits.append(Wait(deadline, found.design, own.utility, efficiency, notes))
    return waits


def _natural_deadlines(situation: Known, task: Task, clock: int) -> list[float]:
    """The next doses, which a result could still change; with few of those, shares of the time."""
    times = task.pool.points[:, clock]
    first, last, roster = times.min(), times.max(), situation.readings.roster
    subject = roster.subjects[(roster.focus or (0,))[0]] if roster and roster.subjects else None
    doses = {dose.time for dose in subject.regimen.doses} if subject else set()
    coming = sorted(time for time in doses if first < time < last)
    if len(coming) < 2:
        digits = 1 - math.floor(math.log10((last - first) / 8 or 1.0))
        coming += [round(first + (last - first) * share, digits) for share in (1 / 8, 1 / 4, 1 / 2)]
    elif len(coming) > _DEFAULT_DOSES:
        coming = [coming[round(n) - 1] for n in np.geomspace(1, len(coming), _DEFAULT_DOSES)]
    return [float(time) for time in (*coming, last)]

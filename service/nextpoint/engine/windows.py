"""A window in time round each point of a plan, such that any choice within them all keeps a stated
efficiency.

Alone at an end of its window, each point loses the same amount. That amount is made as large as
the worst combination of times allows.
"""

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.worth import Worth
from nextpoint.engine.problem import Known, Problem
from nextpoint.search.task import Task
from nextpoint.space.axis import Axis

# The times tried on each side of a point, as shares of the room there.
_RUNGS = np.geomspace(5e-4, 1, 63)
_TRIES = 6


def windows(
    problem: Problem, situation: Known, task: Task, points: Floats, efficiency: float
) -> Floats:
    """[points, earliest or latest]. No window leaves the allowed times."""
    clock, objective = problem.model.clock, task.objective
    assert clock is not None
    value = objective.value(points)
    # Groups get their windows one after another, so each may lose only its share.
    efficiency = 1 - (1 - efficiency) / max(len(problem.spec.design.groups), 1)
    floor = _least_utility(problem, value, efficiency, len(points))
    # [points, sides, rungs], starting at the point itself.
    axes = task.space.axes[clock], problem.space.axes[clock]
    times = np.array([_ladder(*axes, task.jumps, time) for time in points[:, clock]])
    losses = np.full(times.shape, np.inf)
    for slot, ladder in enumerate(times):
        if not task.deadline.passed():
            moved = _at_times(points[slot, None], clock, ladder.reshape(1, -1))
            losses[slot] = value - objective.exchanger(points, moved).values(slot).reshape(2, -1)
    losses[..., 0] = 0
    losses = np.maximum.accumulate(np.nan_to_num(losses, nan=np.inf), axis=2)

    best, spare = times[..., 0], value - floor
    allowance, kept, lost = spare / len(points), 0.0, np.inf
    for _ in range(_TRIES):
        if spare <= 0 or task.deadline.passed():
            break
        reached = (losses <= allowance).sum(axis=2, keepdims=True) - 1
        ends = np.take_along_axis(times, reached, 2)[..., 0]
        loss = value - _worst(objective, points, clock, ends)
        if loss <= spare:
            best, kept = ends, allowance
            if loss > 0.9 * spare or (ends == times[..., -1]).all():
                break
        else:
            lost = allowance
        # The joint loss is about proportional to the allowance.
        allowance *= float(np.clip(0.95 * spare / max(loss, 1e-300), 1 / 16, 4))
        if not kept < allowance < lost:
            allowance = (kept + lost) / 2
    return best


def _least_utility(problem: Problem, value: float, efficiency: float, points: int) -> float:
    def surplus(utility: float) -> float:
        return problem.efficiency(Worth("", utility, 0), Worth("", value, 0), points) - efficiency

    for drop in max(abs(value), 1e-300) * 4.0 ** np.arange(-10, 20):
        if surplus(value - drop) < 0:
            return float(scipy.optimize.brentq(surplus, value - drop, value))
    return value


def _ladder(axis: Axis, whole: Axis, jumps: tuple[float, ...], time: float) -> Floats:
    """[sides, rungs]: allowed times ever further away, with no dose or forbidden time between."""
    index = int(np.abs(np.clip(time, axis.starts, axis.ends) - time).argmin())
    low, high = axis.starts[index], axis.ends[index]
    if not axis.continuous and len(whole.starts) > 1:
        gaps = np.diff(axis.starts, prepend=0) > 1.5 * np.median(np.diff(whole.starts))
        runs = np.searchsorted(jumps, axis.starts - 1e-9 * axis.span) + np.cumsum(gaps)
        low, high = axis.starts[runs == runs[index]][[0, -1]]
    offsets = np.outer([low - time, high - time], _RUNGS)
    # Two digits of the distance are enough, and are easier to read.
    units = 10 ** (np.floor(np.log10(np.maximum(np.abs(offsets), 1e-9 * axis.span))) - 1)
    rungs = np.round(np.round((time + offsets) / units) * units, 12)
    rungs[:, -1] = low, high
    rungs = axis.nearest(np.clip(rungs, low, high).ravel()).reshape(2, -1)
    rungs = np.hstack([np.full((2, 1), time), rungs])
    return np.array([np.minimum.accumulate(rungs[0]), np.maximum.accumulate(rungs[1])])


def _at_times(points: Floats, clock: int, times: Floats) -> Floats:
    """Each point at each of its own `times` ([points, times]), one point after another."""
    moved = np.repeat(points, times.shape[1], axis=0)
    moved[:, clock] = times.ravel()
    return moved


def _worst(objective: Objective, points: Floats, clock: int, ends: Floats) -> float:
    """The least utility that exchange finds among five times in each window."""
    times = np.linspace(ends[:, 0], ends[:, 1], 5, axis=1)
    pool, slots = _at_times(points, clock, times), np.arange(len(points))
    worst = np.inf
    for start in (0 * slots, 0 * slots + 4, slots % 2 * 4, (slots + 1) % 2 * 4):
        chosen = 5 * slots + start
        exchanger, settled = objective.exchanger(pool[chosen], pool), 0
        for slot in np.tile(slots, 4).tolist():
            values = np.nan_to_num(exchanger.values(slot)[5 * slot : 5 * slot + 5], nan=-np.inf)
            worst, settled = min(worst, values.min()), settled + 1
            if values.min() < values[chosen[slot] % 5]:
                chosen[slot], settled = 5 * slot + values.argmin(), 1
                exchanger.put(slot, int(chosen[slot]))
            if settled == len(points):
                break
    return float(worst)

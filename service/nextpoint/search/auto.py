"""The default search: exchange finds the basin and the replicate counts, and steps polish."""

from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.search import newton
from nextpoint.search.ace import probability_better
from nextpoint.search.differenced import Differenced
from nextpoint.search.estimates import draws, simulates
from nextpoint.search.exchange import explore, sweep, zoom
from nextpoint.search.sgd import ascend
from nextpoint.search.task import Found, Search, Task, best_of
from nextpoint.space.neighbours import beside, neighbourhoods
from nextpoint.space.space import Space

_TEST_DRAWS, _SURE = 256, 0.9
# Ten times as much would lose the small moves by which a group of replicates comes apart.
_SLACK = 1e-5


def run(task: Task) -> Found:
    if len(task.fallback) == 1 or not is_movable(task.space):
        return zoom(task, explore(task))
    if getattr(task.objective, "is_summed", False):
        return polished(replace(task, objective=Differenced(task.objective)), explore(task).design)
    if not hasattr(task.objective, "expansion"):
        found = explore(task)
        return (simulates(task) and _by_differences(task, found)) or zoom(task, found)
    return polished(task, explore(replace(task, slack=_SLACK)).design)


def is_movable(space: Space) -> bool:
    return space.table is None and all(axis.continuous for axis in space.axes)


def polished(task: Task, design: Floats, final: bool = True) -> Found:
    """For an `Expandable` objective, on continuous inputs."""
    steady = task
    for _ in range(3):
        found, objective, hindered, idle = newton.polish(steady, design, final)
        steady = replace(task, objective=objective, slack=_SLACK * objective.stochastic)
        found = _as_replicates(steady, zoom(steady, found) if hindered else found)
        # With each group in its true place, a point may now be better off in another group.
        regrouped = found if idle else sweep(steady, found, beside(task.space, found.design))
        design = regrouped.design
        if regrouped.value <= found.value:
            break
    return regrouped if objective is task.objective else Found(design, task.objective.value(design))


def _by_differences(task: Task, found: Found) -> Found | None:
    """Cheaper than zooming, and free of the objective's own draws. None unless it surely gains."""
    rates = 0.25 * neighbourhoods(task.space, task.pool, found.design)
    polished = ascend(task, found.design, rates, min(16 * rates.size, 200), 0.15, bool(task.jumps))
    if task.deadline.passed():
        return best_of(found, polished)
    old, new = draws(task, np.array([found.design, polished.design]), _TEST_DRAWS)
    return polished if probability_better(old, new) > _SURE else None


def _as_replicates(task: Task, found: Found) -> Found:
    """Points that have all but met become one point, measured several times."""
    if task.space.spacing.counts:
        return found
    reach = 0.05 * neighbourhoods(task.space, task.pool, found.design)
    inputs = found.design[:, : reach.shape[1]]
    leaders = (np.abs(inputs[:, None] - inputs) <= reach[:, None]).all(axis=2).argmax(axis=1)
    joined = found.design[leaders]
    if (joined == found.design).all():
        return found
    value = task.objective.value(joined)
    return Found(joined, value) if value > found.value - 1e-4 * min(1.0, abs(value)) else found


AUTO = Search(run, needs_coordinates=False)

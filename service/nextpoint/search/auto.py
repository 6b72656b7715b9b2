"""The default search: exchange finds the basin and the replicate counts, and steps polish."""

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Expandable
from nextpoint.search import newton
from nextpoint.search.ace import probability_better
from nextpoint.search.estimates import draws, simulates
from nextpoint.search.exchange import explore, sweep, zoom
from nextpoint.search.sgd import ascend
from nextpoint.search.task import Found, Search, Task, best_of
from nextpoint.space.pools import beside, neighbourhoods

# Exchange fits the objective's own few draws by about this much, and polishing does not.
_OVERFIT = 0.01
_TEST_DRAWS, _SURE = 256, 0.9


def run(task: Task) -> Found:
    found, objective, space = explore(task), task.objective, task.space
    if len(found.design) == 1 or space.table is not None or not task.pool.spacing:
        return zoom(task, found)
    if not all(axis.continuous for axis in space.axes):
        return zoom(task, found)
    if not isinstance(objective, Expandable):
        return (simulates(task) and _by_differences(task, found)) or zoom(task, found)
    slack = _OVERFIT if objective.stochastic else 0.0
    for _ in range(3):
        polished, size = _polish(task, found, objective.stochastic), min(1.0, abs(found.value))
        if polished.value < found.value - slack * size:
            return zoom(task, found)
        if abs(polished.value - found.value) < slack * size / 100:
            return polished
        # With each group in its true place, a point may now be better off in another group.
        found = sweep(task, polished, beside(space, polished.design))
        if found.value <= polished.value + slack * size / 100:
            return polished
    return found


def _by_differences(task: Task, found: Found) -> Found | None:
    """Cheaper than zooming, and free of the objective's own draws. None unless it surely gains."""
    rates = 0.25 * neighbourhoods(task.space, task.pool, found.design)
    polished = ascend(task, found.design, rates, min(16 * rates.size, 200), 0.15, bool(task.jumps))
    if task.deadline.passed():
        return best_of(found, polished)
    old, new = draws(task, np.array([found.design, polished.design]), _TEST_DRAWS)
    return polished if probability_better(old, new) > _SURE else None


def _polish(task: Task, found: Found, stochastic: bool) -> Found:
    design, hindered = found.design, True
    if len(newton.distinct(design)[0]) * len(task.space.axes) <= newton.MOST_COORDINATES:
        design, hindered = newton.polish(task, design)
    rates = 0.25 * neighbourhoods(task.space, task.pool, design)
    if hindered:
        steps, decay = (min(24 * rates.shape[1], 200), 0.15) if stochastic else (200, 1e-3)
        design = ascend(task, design, rates, steps, decay, bool(task.jumps)).design
    return _as_replicates(task, design, 0.2 * rates)


def _as_replicates(task: Task, design: Floats, reach: Floats) -> Found:
    """Points that have all but met become one point, measured several times."""
    found = Found(design, task.objective.value(design))
    if task.space.spacing.counts:
        return found
    inputs = design[:, : reach.shape[1]]
    leaders = (np.abs(inputs[:, None] - inputs) <= reach[:, None]).all(axis=2).argmax(axis=1)
    joined = design[leaders]
    if (joined == design).all():
        return found
    value = task.objective.value(joined)
    return Found(joined, value) if value > found.value - 1e-4 * min(1.0, abs(value)) else found


AUTO = Search(run, needs_coordinates=False)

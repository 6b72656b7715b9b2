"""The search for a design whose utility is a largest variance.

One point cannot lower two equal variances, so that exchange on the utility itself soon sticks. It
starts from the best designs for smooth criteria, and goes through ever sharper norms.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.log_det import Draws
from nextpoint.criteria.matrix_objective import Independent, MatrixObjective
from nextpoint.criteria.measures import LogDet, Measure, Variances
from nextpoint.criteria.objective import Objective
from nextpoint.search.auto import polished
from nextpoint.search.exchange import sweep, zoom
from nextpoint.search.task import Found, Search, Task, best_of

_SQUARINGS = 3, 6


def has_kinks(objective: Objective) -> bool:
    measure = objective.draws.measure if isinstance(objective, MatrixObjective) else None
    return isinstance(measure, Variances) and measure.size != "total"


def run(search: Search, task: Task) -> Found:
    objective = task.objective
    assert isinstance(objective, MatrixObjective)
    # By the equivalence theorem, the least largest prediction variance goes with the log det.
    smooth = objective.remeasured(_total), objective.remeasured(lambda d: LogDet(d.nuisances, 1.0))
    designs = [search.run(replace(task, objective=each)).design for each in smooth]
    for squarings in _SQUARINGS:
        softer = replace(task, objective=objective.remeasured(partial(_norm, squarings)))
        designs.append(_improved(softer, designs).design)
    return zoom(task, _improved(task, designs))


def _total(draws: Draws) -> Measure:
    assert isinstance(draws.measure, Variances)
    return draws.measure._replace(size="total")


def _norm(squarings: int, draws: Draws) -> Measure:
    assert isinstance(draws.measure, Variances)
    return draws.measure._replace(squarings=squarings)


def _improved(task: Task, designs: list[Floats]) -> Found:
    """From the best of the designs."""
    objective, space = task.objective, task.space
    found = best_of(*(Found(design, objective.value(design)) for design in designs))
    found = sweep(task, found, np.vstack([task.pool.points, found.design]))
    movable = space.table is None and all(axis.continuous for axis in space.axes)
    if not (space.axes and movable and isinstance(objective, Independent)):
        return found
    return best_of(found, polished(task, found.design))

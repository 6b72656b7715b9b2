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
from nextpoint.search.auto import is_movable, polished
from nextpoint.search.exchange import ROUGHLY, explore, sweep, zoom
from nextpoint.search.task import Found, Task, best_of

_SQUARINGS = 3, 6


def has_kinks(objective: Objective) -> bool:
    measure = objective.draws.measure if isinstance(objective, MatrixObjective) else None
    return isinstance(measure, Variances) and measure.size != "total"


def run(task: Task) -> Found:
    objective, space, rough = task.objective, task.space, replace(task, slack=ROUGHLY)
    assert isinstance(objective, MatrixObjective)
    movable = is_movable(space) and isinstance(objective, Independent)
    # By the equivalence theorem, the least largest prediction variance goes with the log det.
    smooth = objective.remeasured(_total), objective.remeasured(lambda d: LogDet(d.nuisances, 1.0))
    designs = [explore(replace(rough, objective=each)).design for each in smooth]
    for squarings in _SQUARINGS:
        softer = replace(rough, objective=objective.remeasured(partial(_norm, squarings)))
        found = _exchanged(softer, designs)
        designs.append((polished(softer, found.design, False) if movable else found).design)
    found = _exchanged(task, designs)
    found = polished(task, found.design) if movable else found
    # A mean over many draws smooths their kinks away, so that the polish needs no help.
    return found if movable and objective.stochastic else zoom(task, found)


def _total(draws: Draws) -> Measure:
    assert isinstance(draws.measure, Variances)
    return draws.measure._replace(size="total")


def _norm(squarings: int, draws: Draws) -> Measure:
    assert isinstance(draws.measure, Variances)
    return draws.measure._replace(squarings=squarings)


def _exchanged(task: Task, designs: list[Floats]) -> Found:
    """From the best of the designs."""
    found = best_of(*(Found(design, task.objective.value(design)) for design in designs))
    return sweep(task, found, np.vstack([task.pool.points, np.unique(found.design, axis=0)]))

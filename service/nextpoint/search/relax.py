"""Moves all the points of a design at once, by quasi-Newton steps on an exact gradient."""

import numpy as np
import scipy.optimize

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Smooth
from nextpoint.search.task import Task

# The first step moves no coordinate further than this share of the usual distance between points.
_FIRST_STEP = 0.05


def relax(task: Task, start: Floats, steps: int, tolerance: float) -> Floats:
    """Keeps only to the inputs' ranges. It ends at a step that adds less than `tolerance` times
    all that has been added."""
    objective, axes = task.objective, task.space.axes
    assert isinstance(objective, Smooth)
    design, inputs = start.copy(), len(axes)
    units = _FIRST_STEP * task.space.spans * len(start) ** (-1 / inputs)
    lows, highs = np.array([(axis.starts[0], axis.ends[-1]) for axis in axes]).T
    first, gradient = objective.slope(start)
    if not 0 < (steepest := np.abs(gradient * units).max()) < np.inf:
        return start

    def moved(shifts: Floats) -> Floats:
        design[:, :inputs] = np.clip(
            start[:, :inputs] + shifts.reshape(-1, inputs) * units, lows, highs
        )
        return design

    def loss(shifts: Floats) -> tuple[float, Floats]:
        value, slopes = objective.slope(moved(shifts)) if shifts.any() else (first, gradient)
        return (first - value) / steepest, (slopes * units / -steepest).ravel()

    def watch(_: Floats) -> None:
        if task.deadline.passed():
            raise StopIteration

    result = scipy.optimize.minimize(
        loss,
        np.zeros(len(start) * inputs),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(
            *(((side - start[:, :inputs]) / units).ravel() for side in (lows, highs))
        ),
        callback=watch,
        options={"maxfun": steps, "ftol": tolerance, "gtol": 0, "maxls": 8},
    )
    return moved(result.x) if np.isfinite(result.x).all() else start

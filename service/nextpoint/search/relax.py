"""Moves all the points of a design at once, by quasi-Newton steps on an exact gradient."""

import math
from collections.abc import Callable

import numpy as np
import scipy.optimize

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Guide
from nextpoint.search.task import Task
from nextpoint.space.space import Space

# The first step moves no coordinate further than this share of the usual distance between points.
_FIRST_STEP = 0.05
# One short step often comes before a long one, so progress is judged over this many.
_WINDOW = 5
# Spending is held back from this share below the funds.
_MARGIN = 0.004

Slope = Callable[[Floats], tuple[float, Floats]]


def relax(task: Task, start: Floats, steps: int, tolerance: float) -> Floats:
    """Keeps to the inputs' ranges, and as a rule to the funds; the rest is the caller's care. It
    ends when a few steps add less than `tolerance` times all that has been added."""
    objective, axes = task.objective, task.space.axes
    assert isinstance(objective, Guide)
    design, inputs = start.copy(), len(axes)
    units = _FIRST_STEP * task.space.spans * len(start) ** (-1 / inputs)
    lows, highs = np.array([(axis.starts[0], axis.ends[-1]) for axis in axes]).T
    slope: Slope = objective.slope
    if task.space.funds < math.inf:
        slope = _within_funds(slope, task.space, start, units)
    first, gradient = slope(start)
    if not 0 < (steepest := np.abs(gradient * units).max()) < np.inf:
        return start

    def moved(shifts: Floats) -> Floats:
        design[:, :inputs] = np.clip(
            start[:, :inputs] + shifts.reshape(-1, inputs) * units, lows, highs
        )
        return design

    def loss(shifts: Floats) -> tuple[float, Floats]:
        value, slopes = slope(moved(shifts)) if shifts.any() else (first, gradient)
        return (first - value) / steepest, (slopes * units / -steepest).ravel()

    gains = [0.0] * _WINDOW

    # SciPy goes by the name of the argument.
    def watch(intermediate_result: scipy.optimize.OptimizeResult) -> None:
        gains.append(-intermediate_result.fun)
        if gains[-1] - gains[-1 - _WINDOW] < tolerance * gains[-1] or task.deadline.passed():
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
        options={"maxfun": steps, "ftol": 1e-7, "gtol": 0, "maxls": 8},
    )
    return moved(result.x) if np.isfinite(result.x).all() else start


def _within_funds(slope: Slope, space: Space, start: Floats, units: Floats) -> Slope:
    """Adds a penalty, whose pull matches the objective's well before the funds are reached."""
    shifts = 1e-4 * np.eye(len(units), start.shape[1]) * units[:, None]

    def cost_slopes(design: Floats) -> Floats:
        changes = [space.costs(design + shift) - space.costs(design - shift) for shift in shifts]
        return np.nan_to_num(np.transpose(changes) / (2e-4 * units), posinf=0, neginf=0)

    pulls = np.linalg.norm(slope(start)[1] * units), np.linalg.norm(cost_slopes(start) * units)
    margin = _MARGIN * space.funds
    stiffness = 2 * pulls[0] / (pulls[1] * margin) if pulls[1] else 0.0

    def penalised(design: Floats) -> tuple[float, Floats]:
        value, slopes = slope(design)
        excess = min(max(space.costs(design).sum() - space.funds + margin, 0), space.funds)
        return value - stiffness * excess**2 / 2, slopes - stiffness * excess * cost_slopes(design)

    return penalised

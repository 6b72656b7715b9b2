"""Moves all the points of a design at once, by quasi-Newton steps on an exact gradient."""

import math

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.guided import Guide
from nextpoint.quasi_newton import Slope, ascent
from nextpoint.search.task import Found, Task
from nextpoint.space.space import Space

# The first step moves no coordinate further than this share of the usual distance between points.
_FIRST_STEP = 0.1
# One short step often comes before a long one, so progress is judged over this many.
_WINDOW = 4
# A design is given up when so many times its latest progress would not take it past its rival:
# in a finite space, where small differences are lost in rounding, and in a continuous one.
_HOPES = 4, 12
# Spending is held back from this share below the funds.
_MARGIN = 0.004


def relax(
    task: Task,
    guide: Guide,
    start: Floats,
    steps: int,
    tolerance: float,
    gained: float,
    rival: float,
) -> tuple[Found, float]:
    """The design, with the value that the guide's `slope` gives, and how much that has risen. It
    keeps to the inputs' ranges, and as a rule to the funds; the rest is the caller's care.

    It ends when a few steps add less than `tolerance` times all that has been added, here or as
    `gained` before, or add too little to catch up with the `rival` value.
    """
    axes, inputs = task.space.axes, len(task.space.axes)
    units = _FIRST_STEP * task.space.spans * len(start) ** (-1 / inputs)
    ends = np.array([(axis.starts[0], axis.ends[-1]) for axis in axes]).T
    start = start.copy()
    start[:, :inputs] = start[:, :inputs].clip(*ends)
    slope: Slope = guide.slope
    if task.space.funds < math.inf:
        slope = _within_funds(slope, task.space, start, units)

    def moved(shifts: Floats) -> Floats:
        design = start.copy()
        design[:, :inputs] += shifts.reshape(-1, inputs) * units
        return design

    def shifted(shifts: Floats) -> tuple[float, Floats]:
        value, slopes = slope(moved(shifts))
        return value, (slopes * units).ravel()

    lows, highs = ((ends[:, None] - start[:, :inputs]) / units).reshape(2, -1)
    values: list[float] = []
    hope = _HOPES[bool(task.pool.spacing)]
    for shifts, value in ascent(shifted, np.zeros(len(lows)), lows, highs, steps):  # noqa: B007
        values.append(value)
        if task.deadline.passed():
            break
        if len(values) > _WINDOW:
            lately = value - values[-1 - _WINDOW]
            if lately < tolerance * max(value - values[0], gained) or value + hope * lately < rival:
                break
    design = moved(shifts)
    design[:, :inputs] = design[:, :inputs].clip(*ends)
    return Found(design, value), max(0.0, value - values[0])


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

"""Projected stochastic gradient ascent with Adam, on fresh draws at each step."""

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Differentiable
from nextpoint.search.task import Found, Search, Task, best_of
from nextpoint.space.pools import random_design

_STARTS, _STEPS = 4, 400


def run(task: Task) -> Found:
    found: list[Found] = []
    while len(found) < _STARTS and not (found and task.deadline.passed()):
        start = random_design(task.space, task.pool.points, task.fallback, task.rng)
        rates = np.full((len(start), 1), 0.04) * task.space.spans
        found.append(ascend(task, start, rates, _STEPS, decay=1e-3))
    return best_of(*found)


def ascend(
    task: Task, start: Floats, rates: Floats, steps: int, decay: float, fenced: bool = False
) -> Found:
    """`rates` ([points, inputs]) are the first step sizes; the last are `decay` times those.
    If `fenced`, each point stays in the interval in which it starts."""
    space, inputs = task.space, len(task.space.axes)
    lows, highs = np.array([(axis.starts[0], axis.ends[-1]) for axis in space.axes]).T
    continuous = np.array([axis.continuous for axis in space.axes])
    if fenced:
        lows, highs = np.tile(lows, (len(start), 1)), np.tile(highs, (len(start), 1))
        for index in np.flatnonzero(continuous):
            axis = space.axes[index]
            own = np.maximum(np.searchsorted(axis.starts, start[:, index], "right") - 1, 0)
            lows[:, index], highs[:, index] = axis.starts[own], axis.ends[own]
    # An input on a grid moves between its values, so that small steps can add up.
    design, relaxed = start, start.copy()
    mean, square = np.zeros((2, len(start), inputs))
    for step in range(1, steps + 1):
        if task.deadline.passed():
            break
        sizes = rates * decay ** (step / steps)
        gradient = _gradient(task, relaxed, sizes, lows, highs)
        gradient[~np.isfinite(gradient)] = 0
        mean += 0.3 * (gradient - mean)
        square += 0.1 * (gradient**2 - square)
        direction = mean / (1 - 0.7**step) / (np.sqrt(square / (1 - 0.9**step)) + 1e-300)
        relaxed[:, :inputs] = np.clip(relaxed[:, :inputs] + sizes * direction, lows, highs)
        design = space.projected(relaxed, design)
        relaxed[:, :inputs] = np.where(continuous, design[:, :inputs], relaxed[:, :inputs])
    return Found(design, task.objective.value(design))


def _gradient(task: Task, design: Floats, sizes: Floats, lows: Floats, highs: Floats) -> Floats:
    if isinstance(task.objective, Differentiable):
        return task.objective.gradient(design, task.rng)
    # Without derivatives, one random perturbation of every coordinate gives an estimate (SPSA).
    signs = task.rng.choice([-1.0, 1.0], sizes.shape)
    values = []
    for side in (signs, -signs):
        probe = design.copy()
        inputs = sizes.shape[1]
        probe[:, :inputs] = np.clip(design[:, :inputs] + side * sizes, lows, highs)
        values.append(task.objective.value(probe))
    return (values[0] - values[1]) * signs / (2 * sizes)


SGD = Search(run, needs_coordinates=True)

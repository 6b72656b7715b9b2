"""Stochastic gradient ascent on fresh draws, with plain, momentum or Adam steps.

All the restarts advance together, as one array. Each step is projected onto the allowed designs,
or else a penalty pulls it back and only the answer is projected.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Differentiable, Game
from nextpoint.search import estimates
from nextpoint.search.chart import Chart
from nextpoint.search.penalties import penalised
from nextpoint.search.task import Found, Task

USES = (
    *("iterations", "restarts", "step", "learning_rate", "decay", "momentum", "square_momentum"),
    *("penalty", "penalty_form"),
)
_STARTS, _STEPS, _RATE, _DRAWS = 4, 400, 0.04, 32
# Steps that follow the gradient's own size shrink by themselves near a peak.
_DECAYS = {"adam": 1e-3, "momentum": 0.1, "plain": 0.1}
_MOMENTUM, _SQUARE_MOMENTUM = 0.7, 0.9
# As a share of the range: simulated counts make a utility jagged over shorter distances.
_LEAST_PROBE = 0.01


class _Course(NamedTuple):
    rates: Floats
    steps: int
    decay: float
    fenced: bool


def run(task: Task, chart: Chart) -> Found:
    settings = task.settings
    starts = chart.designs(chart.random(settings.restarts or _STARTS))[0]
    steps = settings.iterations or _STEPS
    # Fewer steps are longer, so that a point can still cross the range.
    rate = settings.learning_rate or float(np.clip(_RATE * _STEPS / steps, _RATE, 0.3))
    rates = np.full((starts.shape[1], 1), rate) * task.space.spans
    decay = settings.decay or _DECAYS[settings.step or "adam"]
    # In a game, each restart plays against an opponent of its own.
    objective = task.objective
    slopes = [objective.opponent() if isinstance(objective, Game) else objective for _ in starts]
    course = _Course(rates, steps, decay, fenced=False)
    ends = _ascend_all(task, starts, slopes, course)
    return estimates.best_among(task, ends)


def ascend(
    task: Task, start: Floats, rates: Floats, steps: int, decay: float, fenced: bool = False
) -> Found:
    """`rates` ([points, inputs]) are the first step sizes; the last are `decay` times those.
    If `fenced`, each point stays in the interval in which it starts."""
    course = _Course(rates, steps, decay, fenced)
    (design,) = _ascend_all(task, start[None], [task.objective], course)
    return Found(design, task.objective.value(design))


def _ascend_all(task: Task, starts: Floats, sources: Sequence[object], course: _Course) -> Floats:
    """`sources` holds for each start what may give its gradients."""
    rates, steps, decay, fenced = course
    slopes = [source for source in sources if isinstance(source, Differentiable)]
    space, inputs, penalty = task.space, len(task.space.axes), task.settings.penalty
    if not inputs:
        return starts
    lows, highs = _limits(task, starts, fenced)
    continuous = np.array([axis.continuous for axis in space.axes])
    # An input on a grid moves between its values, so that small steps can add up.
    designs, relaxed, rule = starts.copy(), starts.copy(), _Rule(task)
    moving = relaxed[:, :, :inputs]
    for step in range(1, steps + 1):
        if task.deadline.passed(step / steps):
            break
        sizes, within = rates * decay ** (step / steps), relaxed
        if penalty:
            # Beyond its ranges a model need not be defined.
            within = np.dstack([np.clip(moving, lows, highs), relaxed[:, :, inputs:]])
        if slopes:
            gradients = _gradients(task, slopes, within)
        else:
            gradients = _differences(task, within, sizes, lows, highs)
        gradients[~np.isfinite(gradients)] = 0
        rule.calibrate(gradients)
        if penalty:
            gradients = penalised(task, moving, within, gradients)
        moving += sizes * rule.direction(gradients, step)
        if not penalty:
            np.clip(moving, lows, highs, out=moving)
        for index, wanted in enumerate(relaxed):
            designs[index] = space.projected(wanted, designs[index])
        if not penalty:
            np.copyto(moving, designs[:, :, :inputs], where=continuous)
    return designs


def _limits(task: Task, starts: Floats, fenced: bool) -> tuple[Floats, Floats]:
    axes = task.space.axes
    lows, highs = np.array([(axis.starts[0], axis.ends[-1]) for axis in axes]).T
    if fenced:
        lows, highs = (np.tile(side, (*starts.shape[:2], 1)) for side in (lows, highs))
        for index, axis in enumerate(axes):
            if axis.continuous:
                own = np.maximum(np.searchsorted(axis.starts, starts[..., index], "right") - 1, 0)
                lows[..., index], highs[..., index] = axis.starts[own], axis.ends[own]
    return lows, highs


class _Rule:
    """Turns gradients into steps of about unit size."""

    def __init__(self, task: Task) -> None:
        settings, self._spans = task.settings, task.space.spans
        self._adam = settings.step in ("", "adam")
        self._momentum = 0.0 if settings.step == "plain" else _MOMENTUM
        if settings.HasField("momentum"):
            self._momentum = settings.momentum
        given = settings.HasField("square_momentum")
        self._square_momentum = settings.square_momentum if given else _SQUARE_MOMENTUM
        self._mean = self._square = np.zeros(1)
        self._unit = 0.0

    def calibrate(self, gradients: Floats) -> None:
        """Utilities come in any units, so the first gradients set those of the learning rate."""
        if not (self._adam or self._unit) and gradients.any():
            self._unit = float(np.median(np.abs(gradients * self._spans)[gradients != 0]))

    def direction(self, gradients: Floats, step: int) -> Floats:
        first, second = self._momentum, self._square_momentum
        if not self._adam:
            # Beside a singular design, the slope of a log det has no bound.
            gradients = np.clip(gradients * self._spans / (self._unit or 1.0), -2, 2)
        self._mean = self._mean + (1 - first) * (gradients - self._mean)
        if not self._adam:
            return self._mean
        self._square = self._square + (1 - second) * (gradients**2 - self._square)
        root = np.sqrt(self._square / (1 - second**step))
        return self._mean / (1 - first**step) / (root + 1e-300)


def _gradients(task: Task, slopes: Sequence[Differentiable], designs: Floats) -> Floats:
    def once() -> Floats:
        # Restarts on one objective can share their draws, and one call of the model.
        if together := slopes[0] is slopes[-1] and getattr(slopes[0], "gradients", None):
            return np.asarray(together(designs, task.rng))
        return np.array([s.gradient(d, task.rng) for s, d in zip(slopes, designs, strict=True)])

    # One gradient rests on as many draws as the default.
    repeats = -(-task.settings.draws // _DRAWS) if estimates.simulates(task) else 1
    return np.mean([once() for _ in range(repeats)], axis=0) if repeats > 1 else once()


def _differences(task: Task, designs: Floats, sizes: Floats, lows: Floats, highs: Floats) -> Floats:
    """Without derivatives, one random perturbation of every coordinate gives an estimate (SPSA)."""
    if estimates.simulates(task):
        sizes = np.maximum(sizes, _LEAST_PROBE * task.space.spans)
    inputs = sizes.shape[1]
    signs = task.rng.choice([-1.0, 1.0], (len(designs), *sizes.shape))
    probes = np.array([designs, designs])
    shifts = [signs * sizes, -signs * sizes]
    probes[..., :inputs] = np.clip(probes[..., :inputs] + shifts, lows, highs)
    utilities = estimates.means(task, np.concatenate(probes), task.settings.draws or _DRAWS)
    above, below = utilities.reshape(2, -1, 1, 1)
    return (above - below) * signs / (2 * sizes)

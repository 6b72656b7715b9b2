"""Designs along one input that two numbers describe, however many points they have."""

import numpy as np
import scipy

from nextpoint.arrays import Floats, Mask
from nextpoint.search.chart import Chart, Free, allowed_among
from nextpoint.search.task import Task

# The range of each of a Beta distribution's shapes.
_FLATTEST, _STEEPEST = 0.02, 50.0
_TRIED = 256


def geometric(first: Floats, second: Floats, points: int) -> Floats:
    """Shares of the range, each a fixed multiple of the one before."""
    return second * (first**2) ** np.linspace(1, 0, points)


def beta(first: Floats, second: Floats, points: int) -> Floats:
    """Evenly spaced quantiles of a Beta distribution."""
    a, b = (_FLATTEST * (_STEEPEST / _FLATTEST) ** each for each in (first, second))
    return scipy.special.betaincinv(a, b, np.arange(1, points + 1) / (points + 1))


class Schedule(Chart):
    def __init__(self, task: Task) -> None:
        super().__init__(task, (1, 2))
        self._free = Free(task)
        self._shares = {"geometric": geometric, "beta": beta}[task.settings.schedule]
        (axis,) = task.space.axes
        self._low, self._high = axis.starts[0], axis.ends[-1]

    def designs(self, codes: Floats) -> tuple[Floats, Mask]:
        fallback = self.task.fallback
        wanted = np.tile(fallback, (len(codes), 1, 1))
        shares = self._shares(codes[:, :, 0], codes[:, :, 1], len(fallback))
        wanted[:, :, 0] = self._low + (self._high - self._low) * shares
        return self._free.designs(self._free.codes_of(wanted))

    def random(self, count: int) -> Floats:
        return allowed_among(self, self.task.rng.random((max(count, _TRIED), 1, 2)), count)

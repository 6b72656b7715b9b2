"""The density that Müller's and Amzal's samplers share: a positive utility, raised to a power.

With M independent draws, the product of their utilities has mean J(design)^M. A Metropolis step
that keeps the current product and draws a new one for the proposal samples designs from that.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.search.chart import Chart
from nextpoint.search.estimates import draws, means, simulates
from nextpoint.search.task import Task

_PILOT, _PILOT_DRAWS, _ANCHOR_DRAWS = 64, 32, 128
# Below this share of the anchor's height, a utility bends so that it never reaches zero.
_BEND = 0.1


class Gauge(NamedTuple):
    """Measures utility from a floor: that of the median random design.

    A log det may be negative, and a large constant would flatten the density. Each draw is taken
    as a difference from one good design's on the same draw, which leaves its mean as it is and
    removes most of its noise.
    """

    task: Task
    anchor: Floats
    floor: float
    # The anchor's utility above the floor.
    height: float

    def heights(self, designs: Floats, count: int) -> Floats:
        """[designs, count], or [designs, 1] for an objective without draws. All are positive."""
        if simulates(self.task):
            found = draws(self.task, np.concatenate([self.anchor[None], designs]), count)
            # A draw at which the anchor has no utility says nothing.
            gains = np.where(np.isfinite(found[0]), found[1:] - found[0], 0)
            return self.positive(gains + self.height)
        return self.positive(draws(self.task, designs, count) - self.floor)

    def positive(self, heights: Floats) -> Floats:
        bend = _BEND * self.height
        bent = bend / (2 - np.minimum(heights, bend) / bend)
        return np.clip(np.where(heights < bend, bent, heights), 1e-300, 1e300)

    def logs(self, designs: Floats, power: int) -> Floats:
        """Of the product of `power` draws."""
        return power * np.log(self.heights(designs, power)).mean(axis=1)

    def anchored(self, design: Floats) -> "Gauge":
        """On that design, if it is the better one. The floor stays."""
        if not simulates(self.task):
            return self
        old, new = means(self.task, np.array([self.anchor, design]), _ANCHOR_DRAWS)
        if not 0 < new - old < np.inf:
            return self
        return self._replace(anchor=design, height=self.height + new - old)


def gauge_of(task: Task, designs: Floats, utilities: Floats) -> Gauge:
    """From some random designs."""
    finite = utilities[np.isfinite(utilities)] if np.isfinite(utilities).any() else np.zeros(1)
    best = float(finite.max())
    height = best - float(np.median(finite)) or float(np.ptp(finite)) or abs(best) or 1.0
    return Gauge(task, designs[utilities.argmax()], best - height, height)


def pilot(chart: Chart, count: int = 0) -> tuple[Gauge, Floats, Indices]:
    """A gauge, the random codes that it rests on, and their order from best to worst."""
    codes = chart.random(max(count, _PILOT))
    designs = chart.designs(codes)[0]
    utilities = means(chart.task, designs, _PILOT_DRAWS)
    return gauge_of(chart.task, designs, utilities), codes, np.argsort(-utilities, kind="stable")


def final_power(chart: Chart) -> int:
    """A design at power M falls short by about size / 2M of its height. Without draws, a higher
    power costs nothing."""
    task = chart.task
    usual = min(32 * chart.size, 128) if simulates(task) else 256 * chart.size
    return task.settings.power or usual


class Walkers(NamedTuple):
    codes: Floats
    designs: Floats
    # Of the product of utilities that each has drawn.
    logs: Floats


def walkers_at(chart: Chart, gauge: Gauge, codes: Floats, power: int) -> Walkers:
    designs = chart.designs(codes)[0]
    return Walkers(codes, designs, gauge.logs(designs, power))


def metropolis(
    chart: Chart, gauge: Gauge, walkers: Walkers, proposed: Floats, power: int, owed: Floats | float
) -> Indices:
    """Moves the walkers in place, and returns those that moved. `owed` is taken from the log of
    each acceptance ratio; where it is infinite, the proposal is not even valued."""
    designs, allowed = chart.designs(proposed)
    if not len(tried := np.flatnonzero(allowed & (owed < np.inf))):
        return tried
    logs = gauge.logs(designs[tried], power)
    needed = walkers.logs + owed - chart.task.rng.exponential(size=len(designs))
    accepted = logs > needed[tried]
    moved = tried[accepted]
    walkers.codes[moved], walkers.designs[moved] = proposed[moved], designs[moved]
    walkers.logs[moved] = logs[accepted]
    return moved


def finalists(chart: Chart, gauge: Gauge, walkers: Walkers, centres: Floats) -> Floats:
    """The designs that may be the mode: `centres` are those of normal densities fitted to samples,
    which miss it where there are several."""
    fitted, allowed = chart.designs(centres)
    leaders = walkers.designs[np.argsort(-walkers.logs, kind="stable")[:16]]
    return np.concatenate([leaders, fitted[allowed], gauge.anchor[None]])

"""The values that one input may take."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask

# Decimal fractions are not exact in binary: 0.7 − 0.4 is a hair short of 0.3, and counts as 0.3.
SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    # The range as the spec gives it, which sets the scale of every step and tolerance.
    low: float
    high: float
    # Sorted, disjoint, closed intervals. Each value of a grid is an interval of no length.
    starts: Floats
    ends: Floats
    continuous: bool

    @property
    def span(self) -> float:
        return self.high - self.low or 1.0

    @cached_property
    def _lists(self) -> tuple[list[float], list[float]]:
        return self.starts.tolist(), self.ends.tolist()

    def within(self, low: float, high: float) -> "Axis":
        kept = (self.ends >= low) & (self.starts <= high) & (low <= high)
        starts, ends = np.maximum(self.starts[kept], low), np.minimum(self.ends[kept], high)
        return replace(self, starts=starts, ends=ends)

    def away_from(self, values: Floats, gap: float) -> "Axis":
        """What is left at least `gap` from each of the values."""
        slack, (starts, ends) = SLACK * gap, self._lists
        if not starts:
            return self
        # Most of what a clock has taken is too long ago to matter.
        values = np.sort(values[(values > starts[0] - 2 * gap) & (values < ends[-1] + 2 * gap)])
        free_starts = np.concatenate([[-math.inf], beyond(values, gap)])
        free_ends = np.concatenate([beyond(values, -gap), [math.inf]])
        # Each interval is paired with every free stretch that it reaches.
        first = np.searchsorted(free_ends + slack, self.starts)
        counts = np.maximum(np.searchsorted(free_starts - slack, self.ends, "right") - first, 0)
        own = np.repeat(np.arange(len(counts)), counts)
        free = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - first, counts)
        lows, highs = (
            np.minimum(np.maximum(side[free], self.starts[own]), self.ends[own])
            for side in (free_starts, free_ends)
        )
        kept = free_starts[free] <= free_ends[free] + slack
        return replace(self, starts=lows[kept], ends=np.maximum(lows, highs)[kept])

    def allows(self, values: Floats) -> Mask:
        if not len(self.starts):
            return np.zeros(len(values), bool)
        return np.abs(self.nearest(values) - values) <= (
            0 if self.continuous else 1e-12 * self.span
        )

    def nearest(self, values: Floats) -> Floats:
        starts, ends = self.intervals_at(values)
        return np.minimum(np.maximum(values, starts), ends)

    def intervals_at(self, values: Floats) -> tuple[Floats, Floats]:
        """The start and the end of the nearest to each value. They broadcast against the values."""
        if len(self.starts) == 1:
            return self.starts, self.ends
        index = self._middles.searchsorted(values)
        return self.starts[index], self.ends[index]

    @cached_property
    def _middles(self) -> Floats:
        return (self.ends[:-1] + self.starts[1:]) / 2

    def at_levels(self, levels: Floats) -> Floats:
        """Spreads levels in [0, 1] evenly over the allowed values."""
        lengths = self.ends - self.starts
        if len(lengths) == 1:
            return self.nearest(self.starts * (1 - levels) + self.ends * levels)
        if not lengths.any():
            return self.starts[np.minimum(levels * len(lengths), len(lengths) - 1).astype(int)]
        reached = np.cumsum(lengths)
        index = np.searchsorted(reached, levels * reached[-1])
        return np.maximum(
            self.ends[index] - (reached[index] - levels * reached[-1]), self.starts[index]
        )

    def rounded(self, value: float) -> float:
        """To six digits."""
        size = min(max(abs(value), 1e-9 * self.span), self.span)
        return round(value, 5 - math.floor(math.log10(size)))

    def first_from(self, value: float, slack: float) -> float:
        """The least allowed value at or after `value`, or infinity."""
        starts, ends = self._lists
        index = bisect_left(ends, value - slack)
        return min(max(value, starts[index]), ends[index]) if index < len(ends) else math.inf

    def last_to(self, value: float, slack: float) -> float:
        starts, ends = self._lists
        index = bisect_right(starts, value + slack) - 1
        return max(min(value, ends[index]), starts[index]) if index >= 0 else -math.inf

    def packed(self, gap: float, most: int) -> list[float]:
        """As many values as fit `gap` apart, up to `most`. Earliest first is optimal on a line."""
        values: list[float] = []
        value = self.first_from(-math.inf, 0.0)
        while value < math.inf and len(values) < most:
            values.append(value)
            value = self.first_from(_step(value, gap), SLACK * gap)
        return values

    def separated(self, values: list[float], gap: float) -> list[float]:
        """Pushes sorted values apart until they are allowed. That many must fit."""
        slack, floor, ceiling = SLACK * gap, -math.inf, math.inf
        values = list(values)
        for index, value in enumerate(values):
            values[index] = self.first_from(max(value, floor), slack)
            floor = _step(values[index], gap)
        for index in reversed(range(len(values))):
            values[index] = self.last_to(min(values[index], ceiling), slack)
            ceiling = _step(values[index], -gap)
        return values


def huddled(values: Floats, weights: Floats, gap: float) -> tuple[Floats, Indices]:
    """The nearest values, by weighted squares, that keep their order `gap` apart; and for each, the
    number of the run in which it touches its neighbours.

    With the gaps taken out that is an isotonic regression, found by pooling adjacent violators.
    """
    offsets = gap * np.arange(len(values))
    runs: list[tuple[float, float, int]] = []
    for mean, weight in zip((values - offsets).tolist(), weights.tolist(), strict=True):
        size = 1
        while runs and runs[-1][0] >= mean:
            other, other_weight, other_size = runs.pop()
            weight, size = weight + other_weight, size + other_size
            mean += (other - mean) * other_weight / weight
        runs.append((mean, weight, size))
    means, _, sizes = zip(*runs, strict=True)
    labels = np.arange(len(runs)).repeat(sizes)
    return np.array(means)[labels] + offsets, labels


def beyond(values: Floats, gap: float) -> Floats:
    return np.array([_step(value, gap) for value in values.tolist()])


def _step(value: float, gap: float) -> float:
    """value + gap, rounded so that subtracting `value` again gives no less than the gap."""
    moved = value + gap
    return math.nextafter(moved, gap * math.inf) if abs(moved - value) < abs(gap) else moved

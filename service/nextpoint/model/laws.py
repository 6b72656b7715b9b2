"""A distribution as a spec states it (`Law`), and with its arguments evaluated (`Distribution`)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.model.backends import NUMPY, Backend, Value
from nextpoint.model.expressions import Scope
from nextpoint.model.families import FAMILIES, Family, Pair, Range
from nextpoint.model.parser import Node

IN_RANGE: dict[Range, Callable[[Value], Value]] = {
    "finite": lambda x: abs(x) < math.inf,
    "positive": lambda x: (x > 0) & (x < math.inf),
    "zero or more": lambda x: (x >= 0) & (x < math.inf),
    "from 0 to 1": lambda x: (x >= 0) & (x <= 1),
    "a whole number": lambda x: (x >= 0) & (x % 1 == 0),
}


@dataclass(frozen=True)
class Law:
    family: str
    arguments: tuple[Node, ...]
    # The limits of `truncated`, ends included; None is unbounded.
    low: Node | None = None
    high: Node | None = None

    @property
    def limits(self) -> tuple[Node, ...]:
        return tuple(node for node in (self.low, self.high) if node is not None)

    def evaluate(self, scope: Scope) -> "Distribution":
        low, high = (None if node is None else scope(node) for node in (self.low, self.high))
        arguments = tuple(map(scope, self.arguments))
        return Distribution(scope.backend, FAMILIES[self.family], arguments, low, high)


class Distribution(NamedTuple):
    backend: Backend
    family: Family
    arguments: tuple[Value, ...]
    low: Value | None
    high: Value | None

    @property
    def truncated(self) -> bool:
        return self.low is not None or self.high is not None

    def support(self) -> Pair:
        xp = self.backend.xp
        low, high = self.family.support(*self.arguments)
        if self.low is not None:
            cut = xp.ceil(self.low) if self.family.discrete else self.low
            low = cut if low is None else xp.maximum(low, cut)
        if self.high is not None:
            cut = xp.floor(self.high) if self.family.discrete else self.high
            high = cut if high is None else xp.minimum(high, cut)
        return low, high

    def requirements(self, taken_as_met: Range | None = None) -> Iterator[tuple[str, Value]]:
        """Each condition that the arguments must meet, and where it holds."""
        for (name, allowed), value in zip(
            self.family.arguments.items(), self.arguments, strict=True
        ):
            if allowed != taken_as_met:
                yield f"its {name} must be {allowed}", IN_RANGE[allowed](value)
        low, high = self.support()
        if low is not None and high is not None:
            ordered = low <= high if self.family.discrete else low < high
            yield "its lower limit must be below its upper limit", ordered

    def valid(self, taken_as_met: Range | None = None) -> Value:
        holds = True
        for _, requirement in self.requirements(taken_as_met):
            holds = holds & requirement
        return holds

    def defined(self) -> Value:
        """Valid, or without noise, as proportional error is where the mean is zero."""
        if self.family.point_mass is None:
            return self.valid()
        return self.valid() | self.family.point_mass(self.backend, *self.arguments)[0]

    def stabilised(self) -> Pair:
        return self.family.stabilised(self.backend, *self.arguments)

    def log_density(self, y: Value) -> Value:
        """Minus infinity wherever y is impossible or the arguments are invalid."""
        xp, (low, high) = self.backend.xp, self.support()
        # A location that is not finite shows in the density, and need not be looked for.
        possible = self.valid(taken_as_met="finite")
        possible = possible if low is None else possible & (y >= low)
        possible = possible if high is None else possible & (y <= high)
        possible = possible & (y % 1 == 0) if self.family.discrete else possible
        density = self.family.log_density(self.backend, y, *self.arguments)
        if self.truncated:
            density = density - self.log_kept_mass()
        density = xp.where(possible & (density < math.inf), density, -math.inf)
        if self.family.point_mass is None:
            return density
        certain, value = self.family.point_mass(self.backend, *self.arguments)
        return xp.where(certain & (y == value), 0.0, density)

    def log_kept_mass(self) -> Value:
        """Of the part of the family that truncation leaves."""
        return self._log_mass(*self._limit_tails())

    def log_tails(self, y: Value) -> Pair:
        """log P(Y <= y) and log P(Y > y); minus infinity where the arguments are invalid."""
        xp = self.backend.xp
        below, above = here = self._plain_tails(y)
        if self.truncated:
            start, end = self._limit_tails()
            total = self._log_mass(start, end)
            below = xp.minimum(self._log_mass(start, here) - total, 0.0)
            above = xp.minimum(self._log_mass(here, end) - total, 0.0)
        valid = self.valid()
        below, above = (xp.where(valid & (tail <= 0), tail, -math.inf) for tail in (below, above))
        if self.family.point_mass is not None:
            certain, value = self.family.point_mass(self.backend, *self.arguments)
            below = xp.where(certain & (value <= y), 0.0, below)
            above = xp.where(certain & (value > y), 0.0, above)
        return below, above

    @quietly
    def quantile(self, level: Value) -> Floats:
        """NaN where the arguments are invalid. NumPy only."""
        quantile, arguments = self.family.quantile, self.arguments
        value: Value
        if self.truncated:
            start, end = self._limit_tails()
            low_below, low_above, high_below, high_above = map(np.exp, (*start, *end))
            # Counting from the nearer end keeps precision far out in a tail.
            below = low_below + level * (high_below - low_below)
            above = low_above + level * (high_above - low_above)
            value = np.where(
                below < 0.5, quantile(below, False, *arguments), quantile(above, True, *arguments)
            )
            value = np.clip(value, *self.support())
        else:
            value = quantile(level, False, *arguments)
        value = np.where(self.valid(), value, np.nan)
        if self.family.point_mass is not None:
            value = np.where(*self.family.point_mass(NUMPY, *self.arguments), value)
        return value

    def _plain_tails(self, y: Value) -> Pair:
        """The tails before truncation, for any y."""
        xp = self.backend.xp
        low, high = self.family.support(*self.arguments)
        y = xp.floor(y) if self.family.discrete else y
        if low is None:
            return self.family.log_tails(self.backend, y, *self.arguments)
        under = y < low if self.family.discrete else y <= low
        over = False if high is None else y >= high
        # The value that stands in outside the support keeps the unused gradient finite.
        stand_in = low if self.family.discrete else low + 1 if high is None else (low + high) / 2
        inside = xp.where(under | over, stand_in, y)
        below, above = self.family.log_tails(self.backend, inside, *self.arguments)
        return (
            xp.where(under, -math.inf, xp.where(over, 0.0, below)),
            xp.where(over, -math.inf, xp.where(under, 0.0, above)),
        )

    def _limit_tails(self) -> tuple[Pair, Pair]:
        start, end = (-math.inf, 0.0), (0.0, -math.inf)
        if self.low is not None:
            last_excluded = self.backend.xp.ceil(self.low) - 1 if self.family.discrete else self.low
            start = self._plain_tails(last_excluded)
        if self.high is not None:
            end = self._plain_tails(self.high)
        return start, end

    def _log_mass(self, start: Pair, end: Pair) -> Value:
        """The log probability between two places, given the tails at each."""
        xp = self.backend.xp
        upper = start[1] < start[0]
        larger, smaller = xp.where(upper, start[1], end[0]), xp.where(upper, end[1], start[0])
        return larger + xp.log1p(-xp.exp(xp.minimum(smaller - larger, 0.0)))

"""What a dose has put into one exponential mode by some time.

Values may be complex, with a vanishing imaginary part that carries a slope.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import Value
from nextpoint.model.dynamics.pieces import Doses, Pieces, Tally
from nextpoint.model.dynamics.regimen import tie


class Given(NamedTuple):
    """The doses into one state. Each array is [doses, draws or 1]; None is all zeros."""

    doses: Doses
    starts: Value
    ends: Value
    boluses: Value | None
    inflows: Value | None
    timed_by_draws: bool


class Arrivals(NamedTuple):
    """Of the items of a tally. Each array is [items, draws or 1]; None is all zeros."""

    boluses: Value | None
    inflows: Value | None
    # How long each infusion has run, and the time since the dose was over.
    lengths: Value
    waits: Value
    # At which it stands for an endless series. NaN if one of those is still under way.
    intervals: Value | None

    def held(self, rates: Value) -> Value:
        """[modes, items, draws]: what each mode would hold, if its weight were 1."""
        amounts = 0.0 if self.boluses is None else self.boluses
        if self.inflows is not None:
            infused = self.inflows * expm1(rates * self.lengths) / rates
            amounts = infused if self.boluses is None else infused + amounts
        held = amounts * exp(rates * self.waits)
        if self.intervals is None:
            return held
        series = np.where(rates.real < -1e-99, -1 / expm1(rates * self.intervals), np.nan)
        return held * np.where(self.intervals == 0, 1.0, series)


def arrivals_of(given: Given, plan: Tally, pieces: Pieces) -> Arrivals:
    starts, ends, times = given.starts[plan.doses], given.ends[plan.doses], plan.times
    opening, stops = pieces.starts[plan.pieces, None], _earlier(ends, times)
    boluses = inflows = lengths = None
    if given.boluses is not None:
        arrival = starts.real + tie(starts.real)
        boluses = given.boluses[plan.doses] * ((opening <= arrival) & (arrival < times))
    if given.inflows is not None:
        inflows, lengths = given.inflows[plan.doses], stops + _earlier(-starts, -opening)
        lengths = np.where(lengths.real < 0, 0.0, lengths)
    intervals = (given.doses.intervals[plan.doses] * pieces.lead_ups[plan.pieces])[:, None]
    if not intervals.any():
        return Arrivals(boluses, inflows, lengths, times - stops, None)
    late = (intervals > 0) & (ends.real > times + 8 * tie(times))
    return Arrivals(boluses, inflows, lengths, times - stops, np.where(late, np.nan, intervals))


def _earlier(first: Value, second: Floats) -> Value:
    return np.where(first.real < second, first, second)


def exp(value: Value) -> Value:
    """In place. NumPy's own is many times slower on complex numbers."""
    if value.dtype.kind != "c":
        return np.exp(value, out=value)
    value.real = height = np.exp(value.real)
    value.imag *= height
    return value


def expm1(value: Value) -> Value:
    """In place."""
    if value.dtype.kind != "c":
        return np.expm1(value, out=value)
    value.imag *= np.exp(value.real)
    value.real = np.expm1(value.real)
    return value

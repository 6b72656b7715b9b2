"""From values to positions and colours, and the round numbers that label them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nextpoint.arrays import Floats, quietly

# Each gets steadily lighter, so that it reads in grey and to the colour-blind.
_RAMPS = {
    "mean": ["#1d2b5e", "#1f5f8b", "#23958f", "#7cc47a", "#f4ee8a"],
    "sd": ["#20143d", "#66256f", "#b8456a", "#ee8a5a", "#fde7b0"],
    "utility": ["#16263a", "#2c5364", "#7a7f5a", "#d3a63f", "#fff3b8"],
}
SHADES = 48


class Scale(NamedTuple):
    low: float
    high: float
    log: bool
    # The positions of `low` and `high`.
    start: float
    end: float

    @quietly
    def __call__(self, values: ArrayLike) -> Floats:
        """NaN for a value that has no position."""
        low, high, found = (
            np.log(each) if self.log else each
            for each in (self.low, self.high, np.asarray(values, float))
        )
        shares = np.where(np.isfinite(found), (found - low) / (high - low), np.nan)
        return self.start + np.clip(shares, -1, 2) * (self.end - self.start)

    def padded(self, below: float, above: float) -> "Scale":
        """Wider by these shares of its range."""
        if self.log:
            ratio = math.log(self.high) - math.log(self.low)
            low, high = self.low * math.exp(-below * ratio), self.high * math.exp(above * ratio)
        else:
            span = self.high - self.low
            low, high = self.low - below * span, self.high + above * span
        return self._replace(low=low, high=high)

    def ticks(self, most: int, whole: bool = False) -> list[tuple[float, str]]:
        """Up to about `most` round values, with their labels."""
        if self.log and self.high > 10 * self.low:
            first, last = math.floor(math.log10(self.low)), math.ceil(math.log10(self.high))
            leads = (1, 2, 5) if last - first <= 2 else (1, 3) if last - first <= 3 else (1,)
            powers = range(first, last + 1, math.ceil((last - first) / max(most, 3)))
            values = [float(f"{lead}e{power}") for power in powers for lead in leads]
            return [(v, _text(v, 1)) for v in values if self.low <= v <= self.high]
        least = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(least))
        step = max(next(power * lead for lead in (1, 2, 5, 10) if power * lead >= least), whole)
        numbers = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        size = max(abs(self.low), abs(self.high), step)
        digits = math.floor(math.log10(size)) - math.floor(math.log10(step)) + 1
        return [(number * step, _text(number * step, digits)) for number in numbers]


def _text(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    if rounded and not 1e-4 <= abs(rounded) < 1e7 and digits < 6:
        text = np.format_float_scientific(rounded, trim="-", exp_digits=1).replace("e+", "e")
    else:
        text = f"{rounded:.15g}"
    return text.replace("-", "−")


def shades(style: str) -> list[str]:
    """From that of the least value to that of the greatest."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in _RAMPS[style]])
    at = np.linspace(0, len(stops) - 1, SHADES)
    channels = [np.interp(at, np.arange(len(stops)), channel) for channel in stops.T]
    return ["#" + bytes(shade).hex() for shade in np.transpose(channels).astype(np.uint8)]

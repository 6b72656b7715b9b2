"""Counts and estimates as people read them. The command line imports it, so it needs no NumPy."""

import math
from typing import Protocol

METHODS = {
    "prior": "the prior",
    "particles": "particles",
    "nuts": "NUTS",
    "mcmc": "MCMC",
    "conjugate": "conjugate updates",
}


class Summarised(Protocol):
    @property
    def mean(self) -> float: ...
    @property
    def sd(self) -> float: ...
    @property
    def q025(self) -> float: ...
    @property
    def median(self) -> float: ...
    @property
    def q975(self) -> float: ...


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def to_precision(value: float, sd: float) -> str:
    """At least four significant digits, and enough to show a hundredth of the sd."""
    digits = 4
    if 0 < sd < math.inf and 0 < abs(value) < math.inf:
        digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(sd)) + 3
    digits = min(max(digits, 4), 15)
    # Parsing it again turns 5.001e+04 into 50010.
    return f"{float(f'{value:.{digits}g}'):.15g}"


def summary_cells(summary: Summarised) -> list[str]:
    values = summary.mean, summary.sd, summary.q025, summary.median, summary.q975
    return [to_precision(value, summary.sd) for value in values]

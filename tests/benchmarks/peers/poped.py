"""PopED in each of the ways that it may be run."""

from collections.abc import Callable

import numpy as np

from tests.benchmarks.copies import Copies
from tests.benchmarks.timing import Result

_WAYS = {
    "PopED, its default methods": ("FALSE", "ARS", "BFGS", "LS"),
    "PopED, its default methods, on every core": ("TRUE", "ARS", "BFGS", "LS"),
    "PopED, BFGS alone": ("FALSE", "BFGS"),
}
_MOST_REPEATS = 3


def runs(copies: Copies, job: str, repeats: int, describe: Callable) -> list[Result]:
    """`describe` gives the quality of several designs."""
    results = []
    for tool, way in _WAYS.items():
        seconds, designs = copies.designs_in_r("poped.R", job, min(repeats, _MOST_REPEATS), *way)
        results.append(Result(tool, seconds, describe(designs)))
    return results


def fastest_first(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: np.median(result.seconds))

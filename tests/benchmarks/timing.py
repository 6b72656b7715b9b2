"""What is measured, and how."""

import re
import time
from dataclasses import dataclass

import numpy as np

LULL_SECONDS = 4


class Stopwatch:
    """Each `with` block is a lap."""

    def __init__(self, lull: float = 0) -> None:
        self._lull = lull
        self.laps: list[float] = []
        self.running = False

    def __enter__(self) -> None:
        self.running = True
        self._start = time.perf_counter()

    def __exit__(self, *exception: object) -> None:
        self.laps.append(time.perf_counter() - self._start)
        self.running = False

    def settle(self) -> None:
        """Follows a warm-up, so that an idle server may compile what that did not call for."""
        time.sleep(self._lull)

    def mean_laps(self, runs: int) -> list[float]:
        """The mean lap of each of so many equal runs, so that slow steps count in full."""
        return list(np.reshape(self.laps, (runs, -1)).mean(axis=1))


@dataclass(frozen=True)
class Result:
    """One tool on one job."""

    tool: str
    # One for each repeat.
    seconds: list[float]
    quality: str = ""
    # Whether the quality meets the job's target, where this run can tell.
    good_enough: bool | None = None
    # Measured earlier on another two-core machine, and not in this run.
    recorded: bool = False
    # It was stopped after this long, so its true time is longer.
    unfinished: bool = False


def other_priors(spec: dict, repeat: int | None) -> dict:
    """The same model with the first number of each prior changed, so no answer can be recalled.

    For a field it is the length, or the scale of its matrix. A warm-up (`repeat` None) differs
    by 2%. A repeat differs by so little that the oracles of the unchanged model still apply.
    """
    factor = 1.02 if repeat is None else 1 + 1e-7 * (repeat + 1)
    spec = spec | {"seed": 0 if repeat is None else repeat + 1}

    def changed(text: str) -> str:
        return re.sub(
            r"\b\d+(\.\d+)?", lambda number: str(float(number[0]) * factor), text, count=1
        )

    if (field := spec.get("field")) is None:
        return spec | {"parameters": {k: changed(text) for k, text in spec["parameters"].items()}}
    if "covariance" in field:
        matrix = (factor * np.array(field["covariance"])).tolist()
        return spec | {"field": field | {"covariance": matrix}}
    return spec | {"field": field | {"length": changed(str(field["length"]))}}

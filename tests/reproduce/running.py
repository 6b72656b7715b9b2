"""Runs a search on the processor's clock, so that other work on the machine changes nothing."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from nextpoint_client.documents import parse_document
from tests.loop import Loop, example


class Run(NamedTuple):
    points: np.ndarray
    # By the case's own evaluator.
    utility: float
    seconds: float


class Case(NamedTuple):
    name: str
    spec: dict
    # Owes nothing to the product.
    utility: Callable[[np.ndarray], float]
    # For a log det, the size of its matrix.
    size: int = 0

    def with_design(self, seed=0, **design):
        return self.spec | {"seed": seed, "design": self.spec["design"] | design}

    def run(self, search="auto", seed=0, time_limit=600, **settings):
        loop = Loop(
            self.with_design(seed, search=search, search_settings=settings, time_limit=time_limit)
        )
        # The prior's draws are no part of the search.
        loop.draft.posterior()
        with mock.patch("nextpoint.search.task.working_time", time.process_time):
            start = time.process_time()
            points = loop.points()
            seconds = time.process_time() - start
        return Run(points, self.utility(points), seconds)

    def efficiency(self, utility, best):
        if self.size:
            return float(np.exp((utility - best) / self.size))
        return utility / best if best > 0 else best / utility


def spec_of(name, **design):
    spec = dict(parse_document(Path(example(name)).read_text()))
    return spec | {"design": dict(spec["design"]) | design}


def clusters(points, within=0.35):
    """Such as `5 × 0.87, 10 × 3.81`. Times that differ by a smaller share are one cluster."""
    times = np.sort(points[:, 0])
    parts = np.split(times, 1 + np.flatnonzero(np.diff(times) > within * times[:-1]))
    return ", ".join(f"{len(part)} × " * (len(part) > 1) + f"{part.mean():.2f}" for part in parts)


def spread(values, digits=3):
    low, middle, high = (f"{value:.{digits}f}" for value in np.quantile(values, [0, 0.5, 1]))
    return middle if low == high else f"{middle} ({low} to {high})"

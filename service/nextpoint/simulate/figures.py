"""Averages over runs, each with its Monte Carlo standard error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.simulate.scores import COVERED, ERROR, SD, SQUARED_ERROR
from nextpoint.simulate.study import Outcome


@dataclass(frozen=True)
class Figure:
    value: float
    error: float


@dataclass(frozen=True)
class Accuracy:
    """Of one quantity's posterior mean and 95% interval."""

    rmse: Figure
    # Over the adaptive plan's, on the same truths.
    rmse_ratio: Figure
    bias: Figure
    coverage: Figure
    sd: Figure
    # The rmse at each of the plan's `samples_by_stage`.
    rmse_by_stage: list[Figure]


@dataclass(frozen=True)
class Performance:
    samples: Figure
    # Beyond those of the adaptive plan, on the same truths.
    extra_samples: Figure
    # The share of the runs that `design.stop` ended; None if there is no such rule.
    stopped: Figure | None
    samples_by_run: list[int]
    samples_by_stage: list[float]
    quantities: dict[str, Accuracy]


@quietly
def performance(own: Sequence[Outcome], adaptive: Sequence[Outcome], ruled: bool) -> Performance:
    samples, theirs = (np.array([run.samples for run in runs]) for runs in (own, adaptive))
    names = dict.fromkeys(name for run in own for name in run.scores[-1])
    return Performance(
        mean(samples[:, -1]),
        mean(samples[:, -1] - theirs[:, -1]),
        share(np.array([run.stopped for run in own], float)) if ruled else None,
        samples[:, -1].tolist(),
        samples.mean(axis=0).tolist(),
        {name: _accuracy(_table(own, name), _table(adaptive, name)) for name in names},
    )


def mean(values: Floats) -> Figure:
    error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return Figure(float(values.mean()), float(error))


def share(values: Floats) -> Figure:
    """To hits and misses one of each is added, or the error would vanish where all agree."""
    if not np.isin(values, (0, 1)).all():
        return mean(values)
    return Figure(float(values.mean()), mean(np.append(values, [0.0, 1.0])).error)


def root_mean(squares: Floats) -> Figure:
    average = mean(squares)
    root = math.sqrt(average.value)
    return Figure(root, average.error / (2 * root) if root else 0.0)


def root_ratio(squares: Floats, others: Floats) -> Figure:
    """By the delta method, which counts what the pairs have in common."""
    ratio = float(np.sqrt(squares.mean() / others.mean()))
    return Figure(ratio, ratio / 2 * mean(squares / squares.mean() - others / others.mean()).error)


def _table(runs: Sequence[Outcome], name: str) -> Floats:
    """[scores, marks, runs]"""
    return np.array([[at.get(name, np.full(4, np.nan)) for at in run.scores] for run in runs]).T


def _accuracy(table: Floats, adaptive: Floats) -> Accuracy:
    squares = table[SQUARED_ERROR]
    return Accuracy(
        root_mean(squares[-1]),
        root_ratio(squares[-1], adaptive[SQUARED_ERROR, -1]),
        mean(table[ERROR, -1]),
        share(table[COVERED, -1]),
        mean(table[SD, -1]),
        list(map(root_mean, squares)),
    )

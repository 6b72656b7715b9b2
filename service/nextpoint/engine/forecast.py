"""What a formula model predicts at some points, summarised for a block of points at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import call
from typing import Any

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.checkpoints import checkpoint
from nextpoint.cores import on_cores
from nextpoint.criteria.situation import Situation
from nextpoint.engine.summary import summary_of
from nextpoint.model.chain import unlinked, walk
from nextpoint.model.data import Timeline, timeline
from nextpoint.model.laws import Distribution
from nextpoint.model.messages import suggestion
from nextpoint.model.parser import Name
from nextpoint.posterior.intervals import LEVELS
from nextpoint.posterior.particles import quantiles
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import Diagnostics, Prediction, Summary

# The draws at so many points still fit the cache. More share one solution of any equations.
_BLOCK, _SOLVED_BLOCK = 32, 128
# A plot has fewer points than this, and so leaves the other core to the loop.
_MANY = 500
_RUN = 64


@quietly
def predict(
    situation: Situation, points: Floats, name: str, diagnostics: Diagnostics
) -> list[Prediction]:
    """For a response or a definition. Notes on undefined draws are added to `diagnostics`."""
    weights, name = situation.particles.weights, name or situation.model.structure.responses[0]
    rng = np.random.default_rng(0)
    levels = (rng.permutation(len(weights))[:, None] + 0.5) / len(weights)
    live = slice(None) if weights.all() else weights > 0
    weights, predictions = weights[live], []

    def summarised(values: Floats) -> list[Summary]:
        return _summaries(name, np.ascontiguousarray(values[live].T), weights, diagnostics)

    def ends(response: Distribution | None, shape: tuple[int, ...]) -> list[list[float | None]]:
        if response is None:
            return [[None, None]] * shape[1]
        readings = np.broadcast_to(response.quantile(levels), shape)
        return _intervals(np.ascontiguousarray(readings[live].T), weights)

    each: Callable[..., Iterable[Any]] = on_cores if len(points) > _MANY else map
    for values, response in _predicted(situation, points, name, rng):
        halves = partial(summarised, values), partial(ends, response, values.shape)
        for summary, (low, high) in zip(*each(call, halves), strict=True):
            predictions.append(Prediction(value=summary, reading_q025=low, reading_q975=high))
    return predictions


@quietly
def probabilities(
    situation: Situation, points: Floats, name: str, low: float, high: float
) -> Floats:
    """That the noise-free value lies in the range, among the draws for which it is defined."""
    weights, name = situation.particles.weights, name or situation.model.structure.responses[0]
    shares = [
        weights @ ((low <= values) & (values <= high)) / (weights @ ~np.isnan(values))
        for values, _ in _predicted(situation, points, name, np.random.default_rng(0))
    ]
    return np.concatenate([[], *shares]).clip(0, 1)


def row_quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """[rows, levels]: as `quantiles` gives them for each row of finite values."""
    if (weights == weights[0]).all():
        return np.sort(values)[:, np.ceil(levels * len(weights)).astype(int) - 1]
    order, rows = np.argsort(values), np.arange(len(values))[:, None]
    # A running sum is slow, so it goes over the sums of runs, and then within one run.
    starts = np.arange(0, len(weights), _RUN)
    sums = np.add.reduceat(weights.take(order), starts, axis=1)
    totals = sums.cumsum(axis=1)
    wanted = levels * totals[:, -1:]
    run = (totals[:, None] < wanted[..., None]).sum(axis=-1)
    places = np.minimum(starts[run][..., None] + np.arange(_RUN), len(weights) - 1)
    within = weights[order[rows[..., None], places]].cumsum(axis=-1)
    left = wanted - (totals - sums)[rows, run]
    place = starts[run] + (within[..., :-1] < left[..., None]).sum(axis=-1)
    return values[rows, order[rows, np.minimum(place, len(weights) - 1)]]


def _summaries(
    name: str, values: Floats, weights: Floats, diagnostics: Diagnostics
) -> list[Summary]:
    """Of each row of [points, draws]."""
    low, median, high = row_quantiles(values, weights, LEVELS).T
    offsets = values - median[:, None]
    shift = offsets @ weights
    offsets -= shift[:, None]
    table = np.transpose([median + shift, np.sqrt(offsets**2 @ weights), low, median, high])
    return [
        Summary(name=name, mean=mean, sd=sd, q025=q025, median=middle, q975=q975)
        if is_defined
        else summary_of(name, row, weights, diagnostics)
        for row, is_defined, (mean, sd, q025, middle, q975) in zip(
            values, np.isfinite(shift), table.tolist(), strict=True
        )
    ]


def _intervals(readings: Floats, weights: Floats) -> list[list[float | None]]:
    """Of each row of [points, draws], among the draws for which it is defined."""
    ends, known = row_quantiles(readings, weights, LEVELS[::2]).tolist(), np.isfinite(readings)
    for point in np.flatnonzero(~known.all(axis=1)):
        ends[point] = [None, None]
        if (own := known[point]).any():
            ends[point] = quantiles(readings[point, own], weights[own], LEVELS[::2]).tolist()
    return ends


def _predicted(
    situation: Situation, points: Floats, name: str, rng: np.random.Generator
) -> Iterator[tuple[Floats, Distribution | None]]:
    """For a few points at a time: noise-free values [draws, points], and a response's law."""
    model, theta = situation.model, situation.particles.theta
    structure, dynamics = model.structure, model.structure.dynamics
    states = dynamics.states if dynamics else ()
    if name not in (
        known := (*structure.responses, *structure.defined, *structure.parameters, *states)
    ):
        raise InvalidInput(
            f"{name!r} is not a response or a defined quantity{suggestion(name, known)}"
        )
    line = timeline(model, situation.readings, situation.pending) if structure.lagged else None
    size = 1 if line else _SOLVED_BLOCK if dynamics else _BLOCK
    for start in range(0, len(points), size):
        checkpoint("Predicting", start / len(points))
        some, response = points[start : start + size], None
        conditions = _conditions(situation, line, some[0], rng) if line else unlinked(some)
        if name in structure.responses:
            response = model.distributions(theta, conditions)[structure.responses.index(name)]
            centre = response.family.centre(*response.arguments)
            values = np.where(response.defined(), centre, np.nan)
        else:
            values = model.scope(theta, conditions)(Name(name))
        yield np.broadcast_to(values, (theta.shape[1], len(some))), response


def _conditions(
    situation: Situation, line: Timeline, point: Floats, rng: np.random.Generator
) -> Floats:
    """Under `previous`, the point follows the observed and pending points before it."""
    model, theta = situation.model, situation.particles.theta
    end = np.searchsorted(line.settings[:, model.clock], point[model.clock])
    # Nothing matters that came before the last point whose lagged responses are all known.
    lagged = np.isin(model.structure.responses, model.structure.lagged)
    start = np.flatnonzero(~np.isnan(line.values[:end, lagged]).any(axis=1)).max(initial=0)
    steps = np.vstack([line.settings[start:end], point])
    known = np.vstack([line.values[start:end], np.zeros(line.values.shape[1])])
    levels = rng.uniform(1e-12, 1, (*known.shape, theta.shape[1]))
    *_, last = walk(model, theta, steps[:, None], known, levels, None)
    return last.conditions

"""Moves all the points of a design at once, by Newton steps within a trust region.

Replicates move as one. Each point stays in its interval, and on a line it pushes its neighbours
along. Slopes and curvatures are differences, so the model needs no derivatives in its inputs.
"""

import itertools
from collections import Counter
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.objective import Expandable
from nextpoint.search.task import Found, Task
from nextpoint.space.axis import huddled
from nextpoint.space.neighbours import neighbourhoods
from nextpoint.space.space import Space

# Beyond so many coordinates, a Newton step costs more than the small steps that it saves.
_MOST_COORDINATES = 600
_MOST_STEPS = 40
# As shares of all the readings: the gain that is not worth checking, for an exact utility and for a
# mean over draws; and the loss that more draws are not worth mending.
_SETTLED, _ROUGHLY_SETTLED, _NEGLIGIBLE = 1e-9, 1e-4, 1e-5
# Differences span this share of the trust region; or, on a jagged utility, of the pool's spacing.
_NUDGE, _WIDE_NUDGE = 0.02, 0.4


class _Quadratic(NamedTuple):
    """The utility near a design. Arrays are [inputs, points], and flat in the matrix."""

    points: Floats
    value: float
    # What the utility gains for each share by which all the readings are multiplied.
    scale: float
    # The unit of each coordinate, and its limits as steps in that unit.
    units: Floats
    lows: Floats
    highs: Floats
    # [draws, coordinates], their mean, and minus the second derivatives.
    slopes: Floats
    gradient: Floats
    curvature: Floats

    @property
    def usable(self) -> bool:
        return self.scale > 0 and bool(np.isfinite(self.curvature.sum() + self.gradient.sum()))

    def gain(self, step: Floats) -> float:
        return float(step @ (self.gradient - self.curvature @ step / 2))


class Polished(NamedTuple):
    found: Found
    # What valued it: on more draws, if the task's were too few.
    objective: Expandable
    # Whether a constraint that the steps cannot slide along got in their way.
    hindered: bool
    # Whether the design was as good as at its peak already.
    idle: bool = False


def polish(task: Task, design: Floats, final: bool) -> Polished:
    """Only a `final` polish takes more draws."""
    objective, space = cast(Expandable, task.objective), task.space
    points, counts = _distinct(design)
    radius, hindered, unsure = 1.0, False, final and objective.stochastic
    small = len(points) * len(space.axes) <= _MOST_COORDINATES
    if not small or not (here := _expand(task, objective, points, counts, radius)).usable:
        return Polished(Found(design, objective.value(design)), objective, True)
    rough = objective.stochastic or objective.jagged
    settled = here.scale * (_ROUGHLY_SETTLED if rough else _SETTLED)
    # What the steps have shown of the curvature that the expansions leave out.
    learned = np.zeros_like(here.curvature)
    for turn in range(_MOST_STEPS):
        if task.deadline.passed() or not here.usable:
            break
        model = here._replace(curvature=here.curvature + learned * np.outer(here.units, here.units))
        step, whitener = _step(space, model, radius)
        points, taken = _moved(space, here, step)
        hindered |= _is_rugged(space) and bool(np.abs(taken - step).max() > 1e-6)
        gain, length = model.gain(taken), float(np.abs(taken).max())
        # Near the peak, the draws' slopes show how far their noise has moved it.
        if unsure and (gain < 100 * settled or radius < 0.1):
            slopes, unsure = here.slopes @ whitener, False
            steadier = objective.steadier(design, slopes, _NEGLIGIBLE * here.scale, task.rng)
            if steadier is not objective:
                start = points if 0 < gain < 100 * settled else here.points
                objective, radius, learned = steadier, 1.0, 0 * learned
                here = _expand(task, objective, start, counts, radius)
                continue
        # A long step may be the first of many along a ridge.
        if not gain > (settled if length < 0.5 else settled / 20):
            # The last step needs no expansion after it.
            last = points.repeat(counts, axis=0)
            if gain > 0 and (value := objective.value(last)) >= here.value:
                return Polished(Found(last, value), objective, hindered, not turn)
            break
        there = _expand(task, objective, points, counts, min(radius, 4 * length))
        kept = (there.value - here.value) / gain if there.usable else -1.0
        if there.usable and abs(kept - 1) > 0.3:
            learned = learned + _surprise(model, there, taken)
        here = there if kept > 0 else here
        radius = max(radius, 2 * length) if kept > 0.7 else radius if kept > 0.2 else length / 2
    return Polished(
        Found(here.points.repeat(counts, axis=0), here.value), objective, hindered, not turn
    )


def _surprise(here: _Quadratic, there: _Quadratic, step: Floats) -> Floats:
    """The curvature of rank one that explains how far the gradient fell, in the inputs' units."""
    fall = here.gradient - there.gradient * here.units / there.units - here.curvature @ step
    if not abs(fall @ step) > 0.01 * np.linalg.norm(fall) * np.linalg.norm(step):
        return np.zeros_like(here.curvature)
    return np.outer(fall / here.units, fall / here.units) / (fall @ step)


def _distinct(design: Floats) -> tuple[Floats, Indices]:
    """The points, and how often each is measured."""
    counts = Counter(map(tuple, design.tolist()))
    return np.array(list(counts)), np.array(list(counts.values()))


def _is_rugged(space: Space) -> bool:
    return space.obstructed or (space.spacing.counts and space.line is None)


def _expand(
    task: Task, objective: Expandable, points: Floats, counts: Indices, radius: float
) -> _Quadratic:
    space, (size, inputs) = task.space, (len(points), len(task.space.axes))
    units, (lows, highs) = neighbourhoods(space, task.pool, points).T, np.zeros((2, inputs, size))
    for index, axis in enumerate(space.axes):
        starts, ends = axis.intervals_at(values := points[:, index])
        lows[index], highs[index] = (starts - values) / units[index], (ends - values) / units[index]
    # Two nudges for each coordinate: one each way, or else both to the side that has room.
    room = np.maximum(highs, -lows)
    nudge = _WIDE_NUDGE if objective.jagged else _NUDGE * min(max(radius, 0.01), 1)
    nudges = np.minimum(nudge, np.where(room > 1e-4, room / 2, 1))
    first = np.where(highs >= -lows, nudges, -nudges)
    second = np.where(np.minimum(highs, -lows) >= nudges, -first, 2 * first)
    pattern, (one, other) = _pattern(inputs)
    places = np.repeat(points[None], len(pattern), axis=0)
    shifts = np.concatenate([first * units, second * units])
    places[:, :, :inputs] += np.einsum("mji,jk->mki", pattern, shifts)
    value, rates, weights, crowding = objective.expansion(places, counts, inputs)

    rises = rates[:, 1:] - rates[:, :1]
    near, far = rises[:, :inputs] / first, rises[:, inputs : 2 * inputs] / second
    slopes = ((near * second - far * first) / (second - first)).reshape(len(rates), -1)
    rises = (weights @ rises.reshape(len(rates), -1)).reshape(-1, size)
    bends = np.empty((inputs, inputs, size))
    own = np.arange(inputs)
    bends[own, own] = 2 * (rises[inputs : 2 * inputs] / second - rises[:inputs] / first)
    bends[own, own] /= second - first
    mixed = (rises[2 * inputs :] - rises[one] - rises[other]) / (first[one] * first[other])
    bends[one, other] = bends[other, one] = mixed
    curvature = (crowding / np.outer(first, first)).reshape(inputs, size, inputs, size)
    each = np.arange(size)
    curvature[:, each, :, each] -= bends.transpose(2, 0, 1)
    scale, limits = float(weights @ rates[:, 0].sum(axis=1)), (lows.ravel(), highs.ravel())
    curvature = curvature.reshape(lows.size, lows.size)
    return _Quadratic(
        points, value, scale, units.ravel(), *limits, slopes, weights @ slopes, curvature
    )


@cache
def _pattern(inputs: int) -> tuple[Floats, Indices]:
    """[places, nudges, inputs]: no nudge, each first one, each second one, and each pair of first
    ones. And [2, pairs], the inputs of those."""
    pairs = np.array(list(itertools.combinations(range(inputs), 2)), int).reshape(-1, 2)
    single = np.eye(2 * inputs)
    taken = np.vstack([0 * single[0], single, single[pairs].sum(axis=1)])
    return taken[:, :, None] * np.vstack([np.eye(inputs)] * 2), pairs.T


def _step(space: Space, here: _Quadratic, radius: float) -> tuple[Floats, Floats]:
    """And [coordinates, free directions], along which the curvature is one.

    A step of each coordinate by itself shows which constraints bind. Newton's keeps to those.
    """
    gradient, floor = here.gradient, 1e-7 * here.scale
    stiffness = np.maximum(here.curvature.diagonal(), np.abs(gradient) / radius + floor)
    wanted: Floats = gradient / stiffness
    groups = np.arange(len(gradient))
    if space.line is not None:
        wanted, groups = _pushed(space, here, wanted, stiffness)
    lone = wanted.clip(here.lows, here.highs)
    free = np.ones(len(gradient), bool)
    free[groups[(lone == here.lows) | (lone == here.highs)]] = False
    free &= np.bincount(groups, minlength=len(free)) > 0
    # The points of a run all move the same distance, whatever their units.
    moves = (groups[:, None] == free.nonzero()[0]) * (here.units[groups] / here.units)[:, None]
    sizes, axes = np.linalg.eigh(moves.T @ here.curvature @ moves)
    axes = moves @ axes
    pulls = (gradient - here.curvature @ lone) @ axes
    sizes = np.maximum(sizes, np.abs(pulls) / radius + floor)
    joint = lone + axes @ (pulls / sizes)
    joint = (joint / max(np.abs(joint).max() / radius, 1)).clip(here.lows, here.highs)
    lone *= min(max(gradient @ lone, 0) / max(lone @ here.curvature @ lone, 1e-300), 1)
    return max(joint, lone, key=here.gain), axes / np.sqrt(sizes)


def _pushed(
    space: Space, here: _Quadratic, wanted: Floats, stiffness: Floats
) -> tuple[Floats, Indices]:
    """Steps that keep the gap on the line, and for each coordinate the first of its run."""
    line, size = space.line, len(here.points)
    assert line is not None
    order = here.points[:, line].argsort()
    values, own = here.points[order, line], line * size + order
    units, wanted, groups = here.units[own], wanted.copy(), np.arange(len(wanted))
    gap, weights = float(space.separation[line]), stiffness[own] / units**2
    places, runs = huddled(values + wanted[own] * units, weights, gap)
    # A run stops where any of its points would leave its interval.
    shifts, firsts = places - values, runs.searchsorted(np.arange(runs[-1] + 1))
    below = np.maximum.reduceat(here.lows[own] * units - shifts, firsts).clip(0)
    above = np.minimum.reduceat(here.highs[own] * units - shifts, firsts).clip(None, 0)
    steps = (shifts + (below + above)[runs]) / units
    for limits in (here.lows[own], here.highs[own]):
        steps = np.where(np.abs(steps - limits) < 1e-9, limits, steps)
    wanted[own], groups[own] = steps, own[firsts][runs]
    return wanted, groups


def _moved(space: Space, here: _Quadratic, step: Floats) -> tuple[Floats, Floats]:
    """The allowed points that the step comes to, and the step to those."""
    inputs, wanted = len(space.axes), here.points.copy()
    wanted[:, :inputs] += (step * here.units).reshape(inputs, -1).T
    points = space.projected(wanted, here.points)
    return points, (points - here.points)[:, :inputs].T.ravel() / here.units

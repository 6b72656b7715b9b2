"""Where the next stage may go, given the history."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.engine.problem import MAX_PLAN, Known, Problem
from nextpoint.model.messages import listing
from nextpoint.space.hours import during
from nextpoint.space.packing import cheapest, is_exact, movers, packing
from nextpoint.space.space import Space


class Standing(NamedTuple):
    """What the history means for the next stage."""

    # Points of the budget that are pending or measured.
    spent: int
    # The limits of some inputs, by position. The clock's includes `now` and all that is past.
    ranges: Mapping[int, tuple[float, float]]
    unreachable: Floats
    # The covariates of the new points.
    covariates: Floats
    # Counts the points ever handed out, so that each stage has its own random numbers.
    turn: int
    cost_spent: float
    # Where each moving sensor is, and how often it has moved.
    positions: Floats
    moves: Indices
    # [points, 2, inputs]: as planned and as measured, for those that were measured elsewhere.
    displaced: Floats
    # Which readings and pending points are of the subjects that the stage is for.
    own_readings: Mask | slice = slice(None)
    own_pending: Mask | slice = slice(None)
    # [intervals, 2] on the clock in which samples can be taken; None for always.
    hours: Floats | None = None
    # The clock's range obeys it already.
    deadline: float | None = None


class Room(NamedTuple):
    space: Space
    # An allowed design, with as many of the points wanted as fit.
    fallback: Floats
    # The sensor that goes to each point, counted from 0. Empty unless sensors travel.
    sensors: Indices


def stage_space(problem: Problem, situation: Known, standing: Standing) -> Space:
    base = problem.space
    if _is_untouched(problem, standing):
        return problem.open_space
    taken = [situation.pending[standing.own_pending, : len(base.axes)], base.taken]
    if base.separation.any():
        taken.insert(0, situation.readings.settings[standing.own_readings, : len(base.axes)])
    if len(standing.displaced) and not base.gaps.any():
        # A site is used up by a reading beside it, but not by one at another allowed site.
        planned, actual = standing.displaced.transpose(1, 0, 2)
        taken.append(planned[~base.offers(actual)])
    space = base.restricted(
        standing.ranges, np.concatenate(taken), standing.unreachable, standing.covariates
    )
    if standing.hours is not None and problem.model.clock is not None:
        space = during(space, problem.model.clock, standing.hours)
    if base.cost or base.travel:
        return replace(space, funds=base.funds - standing.cost_spent, origins=standing.positions)
    return space


def _is_untouched(problem: Problem, standing: Standing) -> bool:
    """Whether nothing in the history rules a point out."""
    base = problem.space
    limited = standing.ranges or len(standing.unreachable) or standing.hours is not None
    if limited or base.spacing.counts or base.cost or base.travel:
        return False
    return standing.covariates.tobytes() == problem.model.defaults.tobytes()


def make_room(space: Space, standing: Standing, size: int, left: float) -> Room:
    """For a plan of `size` points, with `left` in the budget."""
    sensors = standing.moves.argsort(kind="stable")
    if len(sensors):
        # Those that have waited longest go first, and one that is boxed in stays out.
        able, fallback = movers(replace(space, origins=space.origins[sensors]), size)
        order = np.argsort(sensors[able])
        sensors, fallback = sensors[able][order], fallback[order]
        space = replace(space, origins=space.origins[sensors])
    else:
        fallback = packing(space, size)
    if space.funds < math.inf and 0 < len(fallback) < left < math.inf:
        space = replace(space, funds=_fair_share(space, fallback, int(left)))
    return Room(space, fallback, sensors)


def _fair_share(space: Space, fallback: Floats, left: int) -> float:
    """A stage may spend its least cost, plus its share of what the whole budget can spare."""
    counted = min(left, MAX_PLAN)
    least = cheapest(replace(space, origins=space.origins[:0]), counted) * left / counted
    spare = max(space.funds - least, 0) * len(fallback) / left
    return min(space.funds, (space.costs(fallback).sum() + spare) * (1 + 1e-12))


def no_room(space: Space, wanted: int, room: int) -> str:
    verdict = f"only {room} fit" if is_exact(space) else f"room was found for only {room}"
    limits = {
        "the inputs' limits and gaps": True,
        "the region and what is forbidden": space.ground or len(space.forbidden),
        "the cost budget": space.funds < math.inf,
        "the sensors' travel": len(space.origins),
    }
    within = listing(name for name, applies in limits.items() if applies)
    return f"{wanted} points are infeasible within {within}; {verdict}"

"""What a formula model adds to the plan of a stage: its pool, its notes and its stop rules."""

from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.entropy import Entropy
from nextpoint.criteria.foreseen import Foreseen
from nextpoint.criteria.identifiability import confounded
from nextpoint.criteria.information import INFORMATION
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Criterion, silent
from nextpoint.engine import softening
from nextpoint.engine.checks import bounds_met
from nextpoint.engine.near_doses import breaks_of, jump_times, split_at, with_breaks
from nextpoint.model.messages import listing
from nextpoint.search.auto import AUTO
from nextpoint.search.exchange import EXCHANGE
from nextpoint.search.task import Deadline, Found, Search, Task
from nextpoint.space.pools import Pool, extremes, make_pool, snapped
from nextpoint.space.space import Space
from nextpoint_client.v1.spec_pb2 import Stop


def stage_task(
    situation: Situation,
    criterion: Criterion,
    space: Space,
    fallback: Floats,
    deadline: Deadline,
    rng: np.random.Generator,
) -> Task:
    breaks = breaks_of([situation.model], space)
    space, fallback = split_at(space, fallback, breaks)
    pool = with_breaks(stage_pool(situation, space, fallback, rng), space, breaks, rng)
    objective = criterion.objective(situation, pool.points, len(fallback), rng)
    objective = _timed(objective, deadline, rng)
    return Task(objective, space, pool, fallback, deadline, rng, jump_times(breaks))


def _timed(objective: Objective, deadline: Deadline, rng: np.random.Generator) -> Objective:
    """Holds slow objectives to the deadline, and trains the network if the spec asks for it."""
    if isinstance(objective, Entropy):
        objective.information = _timed(objective.information, deadline, rng)
    if not isinstance(objective, Foreseen):
        return objective
    timed = replace(objective, stop=deadline.passed)
    if timed.prospect.situation.aim.settings.posterior == "network":
        return timed.surrogate(rng, deadline.part(0.5))
    return timed


def run(search: Search, task: Task) -> Found:
    objective = task.objective
    if search in (AUTO, EXCHANGE) and softening.has_kinks(objective):
        return softening.run(task)
    found = search.run(task)
    inner = objective.information if isinstance(objective, Entropy) else objective
    return found._replace(notes=found.notes + inner.notes) if isinstance(inner, Foreseen) else found


def valued(
    criterion: Criterion,
    least: float,
    situation: Situation,
    task: Task,
    points: Floats,
    estimate: float,
) -> tuple[float, float]:
    """The utility to report, and the gain that `least` bounds."""
    objective, pool = task.objective, task.pool.points
    if isinstance(objective, Entropy):
        # An entropy has arbitrary units, so the gain is the information in the readings.
        inner = replace(task, objective=objective.information)
        gain = objective.information.value(points) if least else 0.0
        return estimate, valued(INFORMATION, least, situation, inner, points, gain)[1]
    utility = max(estimate, baseline := objective.baseline)
    if utility - baseline < least and objective.rough and not len(situation.pending):
        return utility, criterion.worth(
            situation, pool, points, task.rng, silent
        ).utility - baseline
    return utility, utility - baseline


def stage_pool(
    situation: Situation, space: Space, fallback: Floats, rng: np.random.Generator
) -> Pool:
    size = 40 if situation.model.structure.lagged else 232 if len(fallback) == 1 else 112
    # Points that cannot share a place need many to choose from.
    pool = make_pool(space, max(size, min(4 * len(fallback), 1024) * space.spacing.counts), rng)
    if pool.spacing and space.table is None:
        pool = _with_hints(pool, space, situation, rng)
    elif pool.spacing:
        pool = pool._replace(points=np.vstack([pool.points, extremes(space)]))
    if not len(pool.points):
        pool = pool._replace(points=fallback)
    return pool


def confounding_notes(situation: Situation, points: Floats, rng: np.random.Generator) -> list[str]:
    names = confounded(situation, points, rng)
    if not names:
        return []
    data = "The points so far and those planned" if len(points) else "The data"
    lack = (
        f"say nothing about {names[0]}"
        if len(names) == 1
        else f"cannot tell {listing(names)} apart"
    )
    return [f"{data} {lack}; the prior fills in what they leave open."]


def _with_hints(pool: Pool, space: Space, situation: Situation, rng: np.random.Generator) -> Pool:
    """Keeps in view a feature that is narrower than the pool's spacing.

    The latest readings may have found it, or a parameter may be its position on the input.
    """
    hints = situation.readings.settings[-6:, : len(space.axes)]
    if len(space.axes) == 1:
        values = situation.theta.take(situation.particles.pick(6, rng), 1)
        narrow = np.ptp(values, axis=1) < 8 * pool.spacing * space.spans[0]
        values = values[narrow].ravel()
        values = values[(values > space.axes[0].starts[0]) & (values < space.axes[0].ends[-1])]
        hints = np.vstack([hints, values[:: 1 + len(values) // 19, None]])
    return pool._replace(points=np.vstack([pool.points, snapped(space, hints)]))


def precise_enough(stop: Stop, situation: Situation) -> str | None:
    weights = situation.particles.weights
    for bounds, relative in ((stop.sd, False), (stop.relative_sd, True)):
        if not bounds:
            continue
        names = [bound.name for bound in bounds]
        values = situation.model.quantities(
            situation.readings.covariates, situation.particles.theta, names
        )
        means = values @ weights
        values -= means[:, None]
        if reason := bounds_met(bounds, np.sqrt(np.square(values) @ weights), means, relative):
            return reason
    return None

"""Choosing, scoring and thinning out the sites of a field."""

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.field.aim import Scene
from nextpoint.criteria.field.objective import FieldObjective, objective_of
from nextpoint.criteria.field.removal import Removal, least_losses
from nextpoint.criteria.worth import Worth
from nextpoint.engine.field_aim import FieldAim, make_aim
from nextpoint.engine.problem import MAX_PLAN
from nextpoint.posterior.field.belief import FieldBelief
from nextpoint.posterior.field.predict import moments
from nextpoint.search.sites import PROOF, check_provable, pool_of
from nextpoint.search.task import Deadline, Task
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput, LimitExceeded

__all__ = [
    "FieldAim",
    "check_search",
    "efficiency",
    "make_aim",
    "make_task",
    "max_sd",
    "removals",
    "worth",
]

# Draws of the kernel parameters, where those are learned: for a search, and for a score.
_QUICK_DRAWS, _CAREFUL_DRAWS = 4, 32
_MOST_CAREFUL_POINTS = 100_000
# In multiplications; about a minute's.
_MOST_REMOVAL_WORK = 1e12


def make_task(
    aim: FieldAim,
    belief: FieldBelief,
    pending: Floats,
    space: Space,
    fallback: Floats,
    deadline: Deadline,
    rng: np.random.Generator,
) -> Task:
    objective = _objective(aim, belief, pending, len(fallback))
    pool = pool_of(space, fallback, objective.scene.known, rng)
    return Task(objective, space, pool, fallback, deadline, rng)


def check_search(aim: FieldAim, belief: FieldBelief, space: Space, fallback: Floats) -> None:
    """Refuses a search that could not serve the first stage."""
    if aim.search is PROOF:
        rng = np.random.default_rng(0)
        check_provable(make_task(aim, belief, fallback[:0], space, fallback, Deadline(0), rng))


@quietly
def worth(aim: FieldAim, belief: FieldBelief, pending: Floats, design: Floats) -> Worth:
    """Exact, but for the draws that stand for kernel parameters that are being learned."""
    draws = _CAREFUL_DRAWS if len(aim.expanse.points) <= _MOST_CAREFUL_POINTS else _QUICK_DRAWS
    return _objective(aim, belief, pending, len(design), draws).worth(aim.name, design)


def efficiency(aim: FieldAim, utility: float, best: float, size: int) -> float:
    return aim.criterion.efficiency(utility, best, aim.targets, size)


@quietly
def max_sd(aim: FieldAim, belief: FieldBelief) -> float:
    return float(moments(belief, aim.expanse.points)[1].max())


@quietly
def removals(aim: FieldAim, belief: FieldBelief, sensors: Floats, count: int) -> list[Removal]:
    """Judges the network as a design for a new field with the kernel that has been learned."""
    if not 0 < count <= len(sensors):
        raise InvalidInput(f"count: it must be from 1 to {len(sensors)}, the number of sensors")
    if len(sensors) > MAX_PLAN:
        raise LimitExceeded(
            f"sensors: a network may have {MAX_PLAN:,} at most; list those to judge"
        )
    draws = [(weight, draw.unread()) for weight, draw in belief.processes(_QUICK_DRAWS)]
    objective = objective_of(aim.criterion, Scene(draws, aim.targets, aim.expanse, len(sensors)))
    most = int(_MOST_REMOVAL_WORK / len(draws) / aim.criterion.removal_work(objective.scene))
    if count > max(most, 1):
        raise LimitExceeded(
            f"count: for this network and criterion it may be {max(most, 1)} at most"
        )
    return least_losses(objective, sensors, count)


def _objective(
    aim: FieldAim, belief: FieldBelief, pending: Floats, size: int, count: int = _QUICK_DRAWS
) -> FieldObjective:
    draws = [(weight, draw.given(pending)) for weight, draw in belief.processes(count)]
    return objective_of(aim.criterion, Scene(draws, aim.targets, aim.expanse, size, aim.focused))

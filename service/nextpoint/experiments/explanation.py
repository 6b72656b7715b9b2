"""Why the next point is where it is: the plan's utility as that one point moves."""

from dataclasses import dataclass, replace

import numpy as np

from nextpoint.arrays import Floats, Mask, quietly
from nextpoint.criteria.objective import Objective
from nextpoint.engine.plan import make_task
from nextpoint.engine.problem import MAX_PLAN
from nextpoint.engine.room import Room, Standing, make_room, stage_space
from nextpoint.experiments.draft import Draft
from nextpoint.history.events import Asked, HandedOut, Released
from nextpoint.history.standing import standing_of
from nextpoint.history.state import History
from nextpoint.space.space import Space

# For planning the points that follow the pending ones, and for a criterion that trains.
_SEARCH_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class Explanation:
    # The pending point that is explained; None if it is about one more point.
    point: HandedOut | None
    subjects: list[str]
    # Where it could go, with the other pending points in place.
    space: Space
    # [points, settings]: the point itself, then those planned to follow the pending ones.
    design: Floats
    objective: Objective

    @quietly
    def values(self, places: Floats) -> Floats:
        return self.objective.exchanger(self.design, places).values(0)

    def allows(self, places: Floats) -> Mask:
        space, later = self.space, self.design[1:]
        allowed = space.clear(places) & space.offers(places[:, : len(space.axes)])
        allowed &= ~space.conflicts(places, later).any(axis=1)
        allowed &= space.costs(places) <= space.funds
        return allowed & space.reaches(places).any(axis=0) if len(space.origins) else allowed


@quietly
def explain(draft: Draft, asked: Asked | None) -> Explanation | None:
    """Of the first pending point, or else of one more. None if there is room for no more.

    `asked` handed that point out. The same random numbers then give the curve that its search saw.
    """
    history, problem = draft.history, draft.history.problem
    point = next(iter(history.pending.values()), None)
    # Subjects on one schedule have the same point, and it moves for them all.
    twins = [p for p in history.pending.values() if point and _same_visit(p, point)]
    subjects = list(dict.fromkeys(p.get("subject", "") for p in twins)) or _next_subjects(history)
    twins = [next(p for p in twins if p.get("subject", "") == s) for s in subjects if point]
    covariates = point["covariates"] if point else {}

    def standing(history: History) -> Standing:
        now = asked["now"] if asked else None
        return standing_of(history, now, covariates, subjects, _deadline(history))

    trial = draft.branch()
    later = _later(trial, standing(history), subjects) if point else None
    if twins:
        trial.record(_withdrawal(twins))
    situation = trial.focused([trial.history.course(name) for name in subjects])
    # The other pending points do not hold the clock for this one, which came first.
    unasked = history.after([_withdrawal(list(history.pending.values()))])
    rules = standing(trial.history)._replace(ranges=standing(unasked).ranges)
    if not point and rules.spent >= (problem.budget or np.inf):
        return None
    space = stage_space(problem, situation, rules)
    if point and point.get("sensor"):
        space = replace(space, origins=space.origins[[point["sensor"] - 1]])
    first = history.settings_of([point]) if point else make_room(space, rules, 1, np.inf).fallback
    if not len(first):
        return None
    room = Room(space, np.vstack([first, *([] if later is None else later)]), rules.moves[:0])
    rules = rules._replace(turn=asked["points"][0]["id"] - 1) if asked else rules
    objective = make_task(problem, situation, room, rules, _SEARCH_SECONDS).objective
    return Explanation(point, subjects, space, room.fallback, objective)


def _deadline(history: History) -> float | None:
    """The spec's, unless a pending point shows that its ask set a later one."""
    design, clock = history.problem.spec.design, history.problem.clock_name or ""
    if not design.HasField("deadline"):
        return None
    is_kept = all(point["inputs"][clock] <= design.deadline for point in history.pending.values())
    return design.deadline if is_kept else None


def _later(draft: Draft, standing: Standing, subjects: list[str]) -> Floats | None:
    """The rest of the plan, which under a clock decides where the earliest point goes."""
    history, problem = draft.history, draft.history.problem
    left = problem.budget - standing.spent if problem.budget else problem.lookahead()
    if problem.model.clock is None or left <= 0:
        return None
    situation = draft.focused([history.course(name) for name in subjects])
    room = make_room(stage_space(problem, situation, standing), standing, min(left, MAX_PLAN), left)
    if not len(room.fallback):
        return None
    return problem.run(make_task(problem, situation, room, standing, _SEARCH_SECONDS)).design


def _next_subjects(history: History) -> list[str]:
    if not history.problem.is_cohort:
        return [""]
    if history.cohort:
        return history.cohort[0]
    design = history.problem.spec.design
    size = design.groups[0].subjects if design.groups else design.subjects or 1
    # A stored name has no space at its start.
    return [f" {number}" for number in range(size)]


def _same_visit(point: HandedOut, other: HandedOut) -> bool:
    return point["inputs"] == other["inputs"] and point.get("group") == other.get("group")


def _withdrawal(points: list[HandedOut]) -> Released:
    return Released(kind="released", points=[p["id"] for p in points], state="withdrawn", reason="")

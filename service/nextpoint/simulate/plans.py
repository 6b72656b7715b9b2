"""The plans that need no readings: the best one under the prior, and an evenly spaced one."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from nextpoint.arrays import Floats, quietly
from nextpoint.engine.build import build_problem
from nextpoint.engine.plan import Plan
from nextpoint.engine.problem import MAX_PLAN, Problem
from nextpoint.engine.room import Room, make_room, stage_space
from nextpoint.experiments import stages
from nextpoint.experiments.draft import Draft
from nextpoint.history.asking import read_ask
from nextpoint.history.events import HandedOut
from nextpoint.history.state import History
from nextpoint.search.guard import Guard
from nextpoint.simulate.truth import Site
from nextpoint.space.pools import cover, dense, snapped
from nextpoint.space.space import Space
from nextpoint_client.errors import Infeasible, LimitExceeded
from nextpoint_client.v1.service_pb2 import AskOptions
from nextpoint_client.v1.spec_pb2 import Spec

# So many points are designed together, and the next ones around them.
_BLOCK = 50
_POOL = 20_000

Stages = list[list[Site]]


class Plans(NamedTuple):
    fixed: Stages
    even: Stages
    notes: list[str]


def make_plans(believed: Problem, size: int, cohorts: int) -> Plans:
    """`size` is the number of points for each subject."""
    if size > MAX_PLAN:
        raise LimitExceeded(f"--budget: a simulated study may have {MAX_PLAN:,} points at most")
    spec = Spec()
    spec.CopyFrom(believed.spec)
    spec.design.ClearField("stop")
    if believed.model.clock is not None:
        spec.design.budget = size
    problem, batch = build_problem(spec), spec.design.batch or 1
    draft, fixed, even, notes = Draft(History(problem)), Stages(), Stages(), list[str]()
    schedule: list[Site] = []
    for _ in range(cohorts):
        earlier = len(draft.history.pending)
        notes += _design(draft, size)
        subjects: dict[str, list[Site]] = {}
        for site in sites_of(draft.history, [*draft.history.pending.values()][earlier:]):
            subjects.setdefault(site.get("subject", ""), []).append(site)
        if not subjects:
            raise Infeasible("the study has no point to measure")
        schedule = schedule or _even_schedule(problem, max(map(len, subjects.values())))
        fixed += _staged([_interleaved(problem, own) for own in subjects.values()], batch)
        # Each subject keeps its name, and the covariates that are its own.
        own = [{n: s[0][n] for n in s[0] if n not in schedule[0]} for s in subjects.values()]
        even += _staged([[{**each, **site} for site in schedule] for each in own], batch)
    return Plans(fixed, even, [f"The fixed plan: {note}" for note in dict.fromkeys(notes)])


def sites_of(history: History, points: Iterable[HandedOut]) -> list[Site]:
    points, names = list(points), history.problem.model.structure.settings
    sites: list[Site] = []
    for point, settings in zip(points, history.settings_of(points).tolist(), strict=True):
        subject = {"subject": point["subject"]} if "subject" in point else {}
        sites.append({**dict(zip(names, settings, strict=True)), **subject})
    return sites


def _design(draft: Draft, size: int) -> list[str]:
    """Asks for one cohort's points, and tells nothing."""
    problem, notes, left = draft.history.problem, list[str](), size
    batch = len(problem.space.origins) or problem.spec.design.batch or 1
    block = size if problem.model.clock is not None else max(_BLOCK, batch)
    block = batch if len(problem.space.origins) else block
    while left > 0:
        options = AskOptions(count=min(block, left), new_cohort=problem.is_cohort and left == size)
        if options.count == batch:
            options.ClearField("count")
        try:
            stage = draft.ask(options)
        except Infeasible:
            # A usual stage takes what fits, where a count insists.
            if not options.count:
                raise
            block = batch if options.count > batch else options.count - 1
            left = left if block else 0
            continue
        notes += stage.notes
        first = [point for point in stage.points if point.subject == stage.points[0].subject]
        left = left - len(first) if first else 0
    return notes


@quietly
def _even_schedule(problem: Problem, size: int) -> list[Site]:
    draft, sensors = Draft(History(problem)), len(problem.space.origins)
    group = read_ask(draft.history, AskOptions()).groups[0]
    group = group._replace(subjects=group.subjects[:1])
    while (left := size - len(draft.history.pending)) > 0:
        history, standing = draft.history, group.standing(draft.history)
        space = stage_space(problem, stages.situation_of(draft, [group]), standing)
        room = make_room(space, standing, min(sensors or left, left), left)
        if not len(room.fallback):
            break
        taken = history.settings_of(history.pending.values())
        points = space.rounded(_spread(room, problem.model.clock, taken))
        if problem.model.clock is not None and not sensors:
            points = points[np.argsort(points[:, problem.model.clock], kind="stable")]
        found = Plan(points, points[:0], sensors=room.sensors.tolist())
        draft.record(stages.asked(history, group, standing, found))
    structure, table = problem.model.structure, problem.space.table
    listed = [] if table is None else np.flatnonzero(~np.isnan(table).all(axis=0)).tolist()
    kept = [*structure.inputs, *(structure.settings[index] for index in listed)]
    sites = sites_of(draft.history, draft.history.pending.values())
    return _interleaved(problem, [{name: site[name] for name in kept} for site in sites])


def _spread(room: Room, clock: int | None, taken: Floats) -> Floats:
    """The allowed points nearest to evenly spaced ones. Moving sensors go where none has been."""
    space, count, inputs = room.space, len(room.fallback), len(room.space.axes)
    pool, spans = dense(space), np.where(space.spans > 0, space.spans, 1.0)
    pool = pool[np.random.default_rng(0).permutation(len(pool))[:_POOL]]
    if moving := bool(len(space.origins)):
        targets = np.vstack([taken[:, :inputs], np.nan_to_num(space.origins, nan=1e9)]) / spans
    else:
        targets = _even_places(space, count, clock, spans)
        pool = np.vstack([pool, snapped(space, targets * spans)] if space.table is None else [pool])
    guard, chosen = Guard(space, room.fallback, pool, placed=False), list[int]()
    places = pool[:, :inputs] / spans
    for slot in range(count):
        if (shut := guard.shut(slot)).all():
            return room.fallback
        if moving:
            misses = -_distances(places, np.vstack([targets, places[chosen]])).min(axis=1)
        else:
            misses = _distances(places, targets[slot % len(targets), None])[:, 0]
        chosen.append(choice := int(np.where(shut, np.inf, misses).argmin()))
        guard.put(slot, choice)
    return pool[chosen]


def _even_places(space: Space, count: int, clock: int | None, spans: Floats) -> Floats:
    """[places, inputs], in units of the spans."""
    if len(space.axes) == 1:
        # Nothing has happened yet at the start of a clock.
        late = clock is not None and space.axes[0].starts[0] <= 0
        levels = np.linspace(1 / count if late else 0, 1, count) if count > 1 else np.array([0.5])
        return space.axes[0].at_levels(levels)[:, None] / spans
    places = cover(space, max(4096, 16 * count))[:, : len(spans)] / spans
    if len(np.unique(places, axis=0)) <= count:
        return places
    # The centres of equal shares of the space, whatever its shape. Each start is far from the rest.
    starts, distances = [0], np.full(len(places), np.inf)
    while len(starts) < count:
        distances = np.minimum(distances, _distances(places, places[starts[-1:]])[:, 0])
        starts.append(int(distances.argmax()))
    return scipy.cluster.vq.kmeans(places, places[starts], thresh=1e-7)[0]


def _interleaved(problem: Problem, sites: Sequence[Site]) -> list[Site]:
    """Where the order is free, one in which the study can stop early with the space covered."""
    if problem.model.clock is not None or len(problem.space.origins) or not problem.space.axes:
        return list(sites)
    places = np.array([[site[n] for n in problem.model.structure.inputs] for site in sites])
    places = places / (np.ptp(places, axis=0) + 1e-300)
    # Each is the one that those before it crowd least.
    nearness, crowding, order = (
        1 / (_distances(places, places) + 1e-3) ** 4,
        np.zeros(len(sites)),
        [],
    )
    for _ in sites:
        order.append(choice := int(crowding.argmin()))
        crowding += nearness[choice]
        crowding[choice] = np.inf
    return [sites[index] for index in order]


def _staged(schedules: Sequence[Sequence[Site]], batch: int) -> Stages:
    starts = range(0, max(map(len, schedules)), batch)
    return [[site for own in schedules for site in own[at : at + batch]] for at in starts]


def _distances(first: Floats, second: Floats) -> Floats:
    return scipy.spatial.distance.cdist(first, second)

"""The searches for a field's sites, by the names that users type. Each follows the objective's
guides from the roughest to the truest, and values only its answer exactly."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.guided import Guide, Guided
from nextpoint.search import ace, branch_and_bound, registry, sgd
from nextpoint.search.climb import Climb
from nextpoint.search.glide import Glide, glides
from nextpoint.search.nearby import Nearby
from nextpoint.search.task import Found, Search, Task, best_of
from nextpoint.space.pools import Pool, every_point, make_pool
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput

# On each guide after the first.
_SGD_STEPS, _ACE_SWEEPS = 150, 3


def pool_of(space: Space, fallback: Floats, known: int, rng: np.random.Generator) -> Pool:
    """Fine enough to see between the new points and the `known` ones."""
    if (points := every_point(space)) is not None:
        return Pool(points, 0.0)
    pool = make_pool(space, 16 * max(len(fallback), min(known, 256), 32), rng)
    return pool._replace(points=np.vstack([pool.points, fallback]))


def check_provable(task: Task) -> None:
    if reason := branch_and_bound.why_not(task):
        raise InvalidInput(f"design.search: branch_and_bound cannot be used: {reason}")


def _auto(task: Task) -> Found:
    if not branch_and_bound.cheap(task):
        return _climb(task, gradients=True)
    quick = _climb(task, gradients=False, persistent=False)
    bounded = branch_and_bound.prove(task, quick, branch_and_bound.AUTO_EFFORT)
    if bounded.proved or bounded.gap is None:
        return bounded
    best = best_of(bounded, _climb(task, gradients=False))
    return best._replace(proved=False, gap=max(bounded.value + bounded.gap - best.value, 0.0))


def _proof(task: Task) -> Found:
    check_provable(task)
    found = _auto(task)
    return found if found.proved else branch_and_bound.prove(task, found)


def _climb(task: Task, gradients: bool, persistent: bool = True) -> Found:
    objective = task.objective
    assert isinstance(objective, Guided)
    nearby = Nearby(task, objective)
    kind = Glide if gradients and glides(task, nearby) else Climb
    climb, designs = kind(task, nearby, gradients), [task.fallback]
    for guide in _guides(task, designs):
        designs.append(climb.follow(guide, persistent))
    return _exactly(task, [task.fallback, *climb.finish()])


def _sgd(task: Task) -> Found:
    def follow(guided: Task, designs: list[Floats]) -> Found:
        if not designs:
            return registry.SEARCHES["sgd"].run(guided)
        start = designs[-1]
        rates = np.full((len(start), 1), 0.03 * len(start) ** (-1 / len(task.space.axes)))
        found = sgd.ascend(guided, start, rates * task.space.spans, _SGD_STEPS, decay=1e-2)
        return best_of(found, Found(start, guided.objective.value(start)))

    return _through_guides(task, follow)


def _ace(task: Task) -> Found:
    def follow(guided: Task, designs: list[Floats]) -> Found:
        if not designs:
            return registry.SEARCHES["ace"].run(guided)
        return ace.from_starts(guided, designs[-1][None], _ACE_SWEEPS)

    return _through_guides(task, follow)


def _through_guides(task: Task, follow: Callable[[Task, list[Floats]], Found]) -> Found:
    designs = [task.fallback]
    notes: tuple[str, ...] = ()
    for guide in _guides(task, designs):
        found = follow(replace(task, objective=guide), designs[1:])
        designs.append(_last_allowed(task, [*designs, found.design]))
        notes = notes or found.notes
    return _exactly(task, designs)._replace(notes=notes)


def _guides(task: Task, designs: list[Floats]) -> Iterator[Guide]:
    """Each is made for the last of the designs, to which the caller adds."""
    assert isinstance(task.objective, Guided)
    for level in itertools.count():
        if level and task.deadline.passed():
            return
        if not (guide := task.objective.guide(level, designs[-1])):
            return
        yield guide


def _last_allowed(task: Task, designs: list[Floats]) -> Floats:
    """Costs that are added in another order can pass the funds in the last digit."""
    return next(filter(task.space.permits, designs[:0:-1]), designs[0])


def _exactly(task: Task, designs: list[Floats]) -> Found:
    design = _last_allowed(task, designs)
    return Found(design, task.objective.value(design))


PROOF = Search(_proof, needs_coordinates=False)
# Those that only value whole designs have no use for a guide's exchanger, and take exact values.
SEARCHES = registry.SEARCHES | {
    "auto": Search(_auto, needs_coordinates=False),
    "sgd": registry.SEARCHES["sgd"]._replace(run=_sgd),
    "ace": registry.SEARCHES["ace"]._replace(run=_ace),
    "exchange": Search(lambda task: _climb(task, gradients=False), needs_coordinates=False),
    "branch_and_bound": PROOF,
}

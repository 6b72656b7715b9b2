"""Small settings for each search, and tasks whose utility is known in closed form."""

from dataclasses import dataclass

import numpy as np

from nextpoint.criteria.objective import WholeDesigns, values_of
from nextpoint.search.task import Deadline, Task
from nextpoint.space.packing import packing
from nextpoint.space.pools import make_pool
from nextpoint_client.v1.searches_pb2 import SearchSettings
from tests.field.sites import field
from tests.loop import Loop, problem_of

QUICK = {
    "sgd": {"iterations": 25, "restarts": 2},
    "ace": {"iterations": 2, "restarts": 1, "emulator_points": 8},
    "muller": {"iterations": 36, "restarts": 2},
    "amzal": {"iterations": 6, "particles": 12},
    "gillespie_boys": {"iterations": 5, "particles": 16},
    "insh": {"iterations": 6, "particles": 16},
}


def quickly(search, **settings):
    """The keys of `design`."""
    return {"search": search, "search_settings": QUICK.get(search, {}) | settings}


@dataclass
class Bump:
    """1 + 4x(1 − x), summed over the points."""

    valued: int = 0

    def value(self, design):
        self.valued += 1
        return float((1 + 4 * design[:, 0] * (1 - design[:, 0])).sum())

    def exchanger(self, design, pool):
        return WholeDesigns(lambda designs: values_of(self, designs), design, pool)


class NoisyBump(Bump):
    """Each draw tilts the curve, and the tilts have mean zero."""

    def samples(self, designs, count, rng):
        tilts = rng.uniform(-1, 1, count)
        return np.array([self.value(design) + tilts * design[:, 0].sum() for design in designs])


def task_of(objective, points=1, inputs=None, **settings):
    space = problem_of(field(inputs or {"x": {"min": 0, "max": 1}}, repeats=True)).open_space
    rng = np.random.default_rng(0)
    pool, fallback = make_pool(space, 32, rng), packing(space, points)
    return Task(
        objective, space, pool, fallback, Deadline(1e6), rng, (), SearchSettings(**settings)
    )


def first_task(spec):
    """What a search is given for the first stage."""
    draft = Loop(spec).draft
    problem, rng = draft.history.problem, np.random.default_rng(spec.get("seed", 0))
    fallback = packing(problem.open_space, spec["design"]["batch"])
    return problem.task(draft.situation(), problem.open_space, fallback, Deadline(1e6), rng)

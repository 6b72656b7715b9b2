"""Gillespie and Boys's particles: a running mean of the utility at each visited design of a grid.

Each stage visits the neighbours of the designs whose means are in the top share, and that share
falls from stage to stage. Draws therefore pile up where the choice is closest.
"""

import heapq
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.search.chart import Chart, reflected
from nextpoint.search.estimates import best_among
from nextpoint.search.powered import Gauge, pilot
from nextpoint.search.task import Found, Task

USES = ("iterations", "particles", "grid", "schedule")
_PARTICLES, _DRAWS, _GRID = 96, 32, 400
# The first stage keeps half of the designs, and the last this many.
_LAST_KEPT = 4
# The sd of the first stage's steps, as a share of the range. That of the last is one grid step.
_FIRST_STEP = 0.2
# The best so many designs of the record are all that a later stage can go back to.
_REMEMBERED = 20_000


@dataclass
class _Visited:
    code: Floats
    design: Floats
    mean: float = 0.0
    visits: int = 0


def run(task: Task, chart: Chart) -> Found:
    settings, rng = task.settings, task.rng
    count, grid = settings.particles or _PARTICLES, settings.grid or _GRID
    stages = settings.iterations or min(8 + 6 * chart.size, 200)
    gauge, codes, _ = pilot(chart, count)
    # A start that the grid would carry across a constraint stays where it is.
    gridded = np.round(codes * grid) / grid
    record: dict[bytes, _Visited] = {}
    _visit(chart, gauge, np.where(chart.designs(gridded)[1][:, None, None], gridded, codes), record)
    for stage in range(stages):
        if task.deadline.passed(stage / stages):
            break
        progress = stage / max(stages - 1, 1)
        top = _best(record, max(round((count / 2) ** (1 - progress) * _LAST_KEPT**progress), 1))
        gauge = gauge.anchored(top[0].design)
        weights = np.array([each.mean for each in top]) / top[0].mean
        codes = np.array(
            [top[i].code for i in rng.choice(len(top), count, p=weights / weights.sum())]
        )
        # A difference of two Poisson counts is a step along the grid.
        rates = (max(_FIRST_STEP * grid, 1) ** (1 - progress) * chart.movers(count)) ** 2 / 2
        steps = np.subtract(*rng.poisson(rates, (2, *codes.shape)))
        moved = np.round(reflected(codes + steps / grid) * grid) / grid
        _visit(chart, gauge, np.where(steps != 0, moved, codes), record)
        if len(record) > 2 * _REMEMBERED:
            record = {_key(each.design): each for each in _best(record, _REMEMBERED)}
    return best_among(task, np.array([each.design for each in _best(record, 16)]))


def _visit(chart: Chart, gauge: Gauge, codes: Floats, record: dict[bytes, _Visited]) -> None:
    designs, allowed = chart.designs(codes)
    if not allowed.any():
        return
    found = gauge.heights(designs[allowed], chart.task.settings.draws or _DRAWS).mean(axis=1)
    # The visits of one stage share their draws, so a design that came up twice counts once.
    visits = zip(codes[allowed], designs[allowed], found.tolist(), strict=True)
    for key, (code, design, mean) in {_key(visit[1]): visit for visit in visits}.items():
        visited = record.setdefault(key, _Visited(code, design))
        visited.visits += 1
        visited.mean += (mean - visited.mean) / visited.visits


def _best(record: dict[bytes, _Visited], count: int) -> list[_Visited]:
    return heapq.nlargest(count, record.values(), key=attrgetter("mean"))


def _key(design: Floats) -> bytes:
    return design[np.lexsort(design.T)].tobytes() if design.size else b""

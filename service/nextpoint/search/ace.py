"""Approximate coordinate exchange (Overstall and Woods).

Its first phase moves one coordinate at a time to the peak of an emulator. Its second turns
clusters into replicates. In both, a change must pass a Bayesian test on many fresh draws.
"""

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.search import estimates
from nextpoint.search.chart import Chart, Free
from nextpoint.search.emulator import emulated
from nextpoint.search.guard import Guard
from nextpoint.search.task import Found, Task
from nextpoint.space.neighbours import beside

USES = ("iterations", "restarts", "emulator_points")
_SWEEPS, _EMULATED, _DRAWS, _TEST_DRAWS = 20, 20, 64, 512
# The places along a coordinate among which the emulator's peak is sought.
_PLACES = 512


def run(task: Task, chart: Chart) -> Found:
    restarts = task.settings.restarts or (2 if chart.size <= 16 else 1)
    starts = chart.designs(chart.random(restarts))[0]
    return from_starts(task, starts, task.settings.iterations or _SWEEPS)


def from_starts(task: Task, starts: Floats, sweeps: int) -> Found:
    chart, designs = Free(task), starts.copy()
    for sweep in range(sweeps):
        for design in designs:
            for slot, coordinate in np.ndindex(chart.shape):
                if task.deadline.passed(sweep / sweeps):
                    return estimates.best_among(task, designs)
                _exchange_coordinate(chart, design, slot, coordinate)
    return estimates.best_among(task, designs)


def _exchange_coordinate(chart: Free, design: Floats, slot: int, coordinate: int) -> None:
    task = chart.task
    codes = np.tile(chart.codes_of(design)[slot], (_PLACES, 1))
    codes[:, coordinate] = (np.arange(_PLACES) + task.rng.random()) / _PLACES
    points = chart.points(codes, slot)
    # Neighbouring places often stand for one point of a grid or a table.
    kept = np.append(True, (points[1:] != points[:-1]).any(axis=1))
    kept &= task.space.clear(points) & ~Guard(task.space, design, points).shut(slot)
    if not kept.any():
        return
    points, count = points[kept], task.settings.emulator_points or _EMULATED
    if len(points) <= count:
        peak = _with_each(task, design, slot, points).argmax()
    else:
        # The ends, and between them one from each of equal strata: a Latin hypercube.
        strata = (np.arange(count - 2) + task.rng.random(count - 2)) / (count - 2)
        tried = np.unique([0, *(1 + strata * (len(points) - 2)).astype(int), len(points) - 1])
        places = codes[kept, coordinate]
        utilities = _with_each(task, design, slot, points[tried])
        peak = emulated(places[tried], utilities, places).argmax()
    proposed = _altered(design, slot, points[peak, None])[0]
    if accepts(task, design, proposed):
        design[slot] = points[peak]


def _with_each(task: Task, design: Floats, slot: int, points: Floats) -> Floats:
    if not estimates.simulates(task):
        return np.fmax(task.objective.exchanger(design, points).values(slot), -np.inf)
    return estimates.means(task, _altered(design, slot, points), task.settings.draws or _DRAWS)


def _altered(design: Floats, slot: int, points: Floats) -> Floats:
    designs = np.tile(design, (len(points), 1, 1))
    designs[:, slot] = points
    return designs


def exchange_points(task: Task, found: Found, rounds: int) -> Found:
    """The second phase: adds the best replicate, then drops the point that is missed least. Under
    a gap, a replicate is one gap away."""
    space, design, count = task.space, found.design, task.settings.draws or _DRAWS
    size, idle = len(design), 0
    if size == 1 or (space.separation.any() and space.line is None):
        return found
    for _ in range(rounds):
        # Without draws, a round that changes nothing would only be repeated.
        if idle == (4 if estimates.simulates(task) else 1) or task.deadline.passed():
            break
        copies = np.unique(beside(space, design), axis=0)
        guard = Guard(space, design, copies)
        fits = ~np.array([guard.shut(slot) for slot in range(size)])
        if not len(useful := np.flatnonzero(fits.any(axis=0))):
            break
        longer = _altered(np.vstack([design, design[:1]]), size, copies[useful])
        best = useful[estimates.means(task, longer, count).argmax()]
        slots = np.flatnonzero(fits[:, best]).tolist()
        options = np.concatenate([_altered(design, slot, copies[best, None]) for slot in slots])
        proposed = options[estimates.means(task, options, count).argmax()]
        design, idle = (proposed, 0) if accepts(task, design, proposed) else (design, idle + 1)
    return found if design is found.design else Found(design, task.objective.value(design))


def accepts(task: Task, current: Floats, proposed: Floats) -> bool:
    if (current == proposed).all() or not task.space.permits(proposed):
        return False
    count = task.settings.test_draws or _TEST_DRAWS
    old, new = estimates.draws(task, np.array([current, proposed]), count)
    return bool(task.rng.random() < probability_better(old, new))


def probability_better(old: Floats, new: Floats) -> float:
    """That the new expected utility is the higher, for normal differences between draws that the
    designs share, and a flat prior on their mean and log variance."""
    if not (np.isfinite(old).all() and np.isfinite(new).all() and np.ptp(new - old)):
        return float(new.mean() > old.mean())
    gains = new - old
    error = gains.std(ddof=1) / len(gains) ** 0.5
    return float(scipy.special.stdtr(len(gains) - 1, gains.mean() / error))

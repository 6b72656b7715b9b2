"""Finds the pending point that a row without an id settles."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from nextpoint.engine.problem import Problem
from nextpoint.history.cells import SAME_MOMENT_SECONDS
from nextpoint.history.events import HandedOut, Reading
from nextpoint.history.state import History

# Points are handed out with six digits; a row that agrees to five means the same place.
_SAME_INPUT = 1e-5


def matches(
    history: History, readings: Sequence[Reading], named: Collection[int]
) -> Iterator[HandedOut | None]:
    """For each reading in turn, the nearest point in the same place that is still unclaimed."""
    subjects = {reading.get("subject") for reading in readings}
    waiting: dict[str | None, list[HandedOut]] = {}
    for number, point in history.pending.items():
        if number not in named and point.get("subject") in subjects:
            waiting.setdefault(point.get("subject"), []).append(point)
    unclaimed = {name: _Unclaimed(history.problem, points) for name, points in waiting.items()}
    for reading in readings:
        own = unclaimed.get(reading.get("subject"))
        yield own.claim(reading) if own else None


class _Unclaimed:
    def __init__(self, problem: Problem, points: list[HandedOut]) -> None:
        self._points, self._left = points, len(points)
        self._names = [axis.name for axis in problem.space.axes]
        self._places = np.array([[p["inputs"][n] for n in self._names] for p in points], float)
        least = np.full(len(self._names), 1e-300)
        if problem.calendar:
            typed = SAME_MOMENT_SECONDS / problem.calendar.unit.total_seconds()
            least[problem.model.clock] = typed / _SAME_INPUT
        spans = [axis.span for axis in problem.space.axes]
        self._scales = np.maximum(np.minimum(np.abs(self._places), spans), least)
        self._barred = np.zeros(len(points))

    def claim(self, reading: Reading) -> HandedOut | None:
        if not self._left:
            return None
        offsets = np.abs(self._places - [reading["inputs"][name] for name in self._names])
        with np.errstate(over="ignore"):
            distances = (offsets / self._scales).max(axis=1, initial=0.0) + self._barred
        if distances[nearest := distances.argmin()] > _SAME_INPUT:
            return None
        self._barred[nearest], self._left = np.inf, self._left - 1
        return self._points[nearest]

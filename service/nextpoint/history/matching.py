"""Finds the pending point that a row without an id settles."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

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
    """In the order of their first input, so that only a few need be compared with a reading."""

    def __init__(self, problem: Problem, points: list[HandedOut]) -> None:
        least = {}
        if problem.calendar:
            typed = SAME_MOMENT_SECONDS / problem.calendar.unit.total_seconds()
            least[problem.clock_name] = typed / _SAME_INPUT
        self._axes = [(a.name, a.span, least.get(a.name, 1e-300)) for a in problem.space.axes]
        self._reach = 2 * _SAME_INPUT * max(self._axes[0][1:]) if self._axes else 0.0
        self._points = sorted(points, key=self._first_input)
        self._firsts = [*map(self._first_input, self._points)]

    def claim(self, reading: Reading) -> HandedOut | None:
        first, best = self._first_input(reading), (_SAME_INPUT, math.inf, -1)
        for place in range(bisect_left(self._firsts, first - self._reach), len(self._firsts)):
            if self._firsts[place] > first + self._reach or not best[0]:
                break
            point = self._points[place]
            best = min(best, (self._distance(point, reading), point["id"], place))
        if (place := best[-1]) < 0:
            return None
        del self._firsts[place]
        return self._points.pop(place)

    def _first_input(self, entry: HandedOut | Reading) -> float:
        return entry["inputs"][self._axes[0][0]] if self._axes else 0.0

    def _distance(self, point: HandedOut, reading: Reading) -> float:
        planned, actual = point["inputs"], reading["inputs"]
        return max(
            (
                abs(planned[name] - actual[name]) / max(min(span, abs(planned[name])), least)
                for name, span, least in self._axes
            ),
            default=0.0,
        )

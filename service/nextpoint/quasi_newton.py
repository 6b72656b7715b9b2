"""Limited-memory BFGS within a box, for functions so quick that SciPy's own work would show."""

from collections.abc import Callable, Iterator

import numpy as np

from nextpoint.arrays import Floats

_MEMORY, _MOST_RETREATS = 16, 8
# The share of the rise that the slope promises, which a step must deliver.
_SUFFICIENT = 1e-4

Slope = Callable[[Floats], tuple[float, Floats]]


def ascent(
    slope: Slope, start: Floats, lows: Floats, highs: Floats, calls: int
) -> Iterator[tuple[Floats, float]]:
    """The start and each better point, with its value, within so many further calls of `slope`.
    The first step moves no coordinate by more than 1."""
    point, (value, gradient) = start, slope(start)
    yield point, value
    curvature = _Curvature(calls, len(start))
    while calls > 0:
        free = np.where(gradient > 0, point < highs, point > lows)
        if not 0 < (steepest := np.abs(pull := gradient * free).max()) < np.inf:
            return
        direction = curvature.solve(pull, 1 / steepest) * free
        for _ in range(_MOST_RETREATS):
            tried = np.minimum(np.maximum(point + direction, lows), highs)
            if (promised := (move := tried - point).dot(gradient)) <= 0:
                # The box has turned the step downhill, which it cannot do to a short one.
                direction *= 0.25
                continue
            (reached, slopes), calls = slope(tried), calls - 1
            if (rise := reached - value) >= _SUFFICIENT * promised:
                break
            direction *= max(0.5 * promised / (promised - rise), 0.1) if rise > -np.inf else 0.1
        else:
            return
        curvature.learn(move, (gradient - slopes) * free)
        point, value, gradient = tried, reached, slopes
        yield point, value


class _Curvature:
    """The two loops of L-BFGS, as products with the inverse of one triangular matrix."""

    def __init__(self, most: int, size: int) -> None:
        self._moves, self._falls = np.empty((2, most, size))
        # The inverse of the upper triangle of moves @ falls.T
        self._inverse = np.zeros((most, most))
        self._count, self._scale = 0, 0.0

    def solve(self, gradient: Floats, first_scale: float) -> Floats:
        self._scale = self._scale or first_scale
        if not self._count:
            return self._scale * gradient
        kept = slice(max(self._count - _MEMORY, 0), self._count)
        moves, falls, inverse = self._moves[kept], self._falls[kept], self._inverse[kept, kept]
        shares = inverse.dot(moves.dot(gradient))
        direction = self._scale * (gradient - shares.dot(falls))
        back = shares / inverse.diagonal() - falls.dot(direction)
        return direction + back.dot(inverse).dot(moves)

    def learn(self, move: Floats, fall: Floats) -> None:
        bend, size, last = float(move.dot(fall)), float(fall.dot(fall)), self._count
        if bend <= 1e-8 * size * self._scale:
            # The slope is no less than it was, so longer steps are due.
            self._scale *= 2
            return
        kept = slice(max(last + 1 - _MEMORY, 0), last)
        crossed = self._moves[kept].dot(fall)
        self._inverse[kept, last] = self._inverse[kept, kept].dot(crossed) / -bend
        self._inverse[last, last], self._moves[last], self._falls[last] = 1 / bend, move, fall
        self._count, self._scale = last + 1, bend / size

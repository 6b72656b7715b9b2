"""The gain from one reading, from a histogram of what the particles predict.

Where the noise has one size, the gain is the entropy of the reading less that of the noise. The
reading's density is the histogram, blurred by the noise. That holds for any number of modes, and
the work grows with the draws, where that of the overlaps grows with their square.
"""

import math
from functools import cache

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import WholeDesigns
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked

_DRAWS = 64
# Bins are one sd of the noise wide. Predictions that span more would each stand alone in theirs.
_BINS, _MARGIN = 32, 4


def applies(situation: Situation, points: int) -> bool:
    structure, aim = situation.model.structure, situation.aim
    alone = points + len(situation.pending) == 1 and len(structure.responses) == 1
    plain = not (aim.targets or situation.local or structure.lagged or structure.dynamics)
    return alone and plain and aim.limits is None


class Binned:
    baseline = 0.0
    rough = True
    cost = float(_DRAWS)
    # Differences this small say more about the draws than about the points.
    resolution = 0.01

    def __init__(self, situation: Situation, rng: np.random.Generator) -> None:
        self._model = situation.model
        self._theta = situation.theta.take(situation.particles.pick(_DRAWS, rng), 1)
        self._tabled: tuple[Floats, Floats | None] | None = None

    def suits(self, pool: Floats) -> bool:
        """Whether the noise has one size, and the predictions span more than it but few bins."""
        levels = self._levels(pool)
        return levels is not None and 2 < levels.max() < _BINS - 2 * _MARGIN

    def value(self, design: Floats) -> float:
        return float(self._gains(design)[0])

    def exchanger(self, design: Floats, pool: Floats) -> WholeDesigns:
        return WholeDesigns(lambda _: self._gains(pool), design, pool)

    def _levels(self, points: Floats) -> Floats | None:
        """[draws, points]: each prediction above the lowest, in sds of the noise."""
        if self._tabled is None or self._tabled[0] is not points:
            (response,) = self._model.distributions(self._theta, unlinked(points))
            location, spread = response.stabilised()
            levels = None
            if np.shape(spread)[:-1] in ((), (1,)) and not response.truncated:
                levels = np.broadcast_to(location, (_DRAWS, len(points)))
                levels = (levels - np.fmin.reduce(levels)) / spread
            self._tabled = points, levels
        return self._tabled[1]

    def _gains(self, points: Floats) -> Floats:
        levels, count = self._levels(points), len(points)
        assert levels is not None
        # A draw whose prediction is undefined is no reason to measure there.
        levels = np.fmin(np.fmax(levels, 0), _BINS - 2 * _MARGIN)
        fine = (levels * _SPLIT + 0.5).astype(np.intp)
        fine += np.arange(count) * len(_blur())
        counts = np.bincount(fine.ravel(), minlength=count * len(_blur()))
        density = counts.reshape(count, -1).astype(np.float32) @ _blur() + np.float32(1e-20)
        entropy = -np.vecdot(density, np.log(density)).astype(float)
        return entropy - 0.5 * math.log(2 * math.pi * math.e)


# Predictions are rounded to this many places in a bin.
_SPLIT = 4


@cache
def _blur() -> Floats:
    """[places, bins]: the density that one draw at each place adds to each bin."""
    places = _MARGIN + np.arange((_BINS - 2 * _MARGIN) * _SPLIT + 1) / _SPLIT
    heights = np.exp(-0.5 * np.minimum((places[:, None] - np.arange(_BINS + 1)) ** 2, 60))
    return (heights / heights.sum(axis=1, keepdims=True) / _DRAWS).astype(np.float32)

"""The gain from one reading, from a histogram of what the particles predict.

Where the noise has one size, the gain is the entropy of the reading less that of the noise. The
reading's density is the histogram, blurred by the noise. That holds for any number of modes, and
the work grows with the draws, where that of the overlaps grows with their square.
"""

import math
from functools import cache

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.objective import WholeDesigns
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked

# One input leaves a small pool, and so time for more draws.
_DRAWS, _DRAWS_ALONG_A_LINE = 96, 256
# In sds of the noise: the most that the predictions may span, and the room left on each side.
# Below `_NARROW` the model is nearly linear, and beyond `_SPAN` each draw would stand alone.
_NARROW, _SPAN, _MARGIN = 2, 24, 4
# Predictions are rounded to this many places in an sd.
_SPLIT = 4


def objective(
    situation: Situation, pool: Floats, points: int, rng: np.random.Generator
) -> "Binned | None":
    """None unless the design is one reading, which is to tell about every parameter."""
    structure, aim = situation.model.structure, situation.aim
    alone = points + len(situation.pending) == 1 and len(structure.responses) == 1
    plain = not (aim.targets or situation.local or structure.lagged or structure.dynamics)
    if not (alone and plain and aim.limits is None) or structure.likelihoods[0][1].limits:
        return None
    binned = Binned(situation, rng)
    return binned if _NARROW < binned.levels(pool).max() < _SPAN else None


class Binned:
    baseline = 0.0
    rough = True
    resolution = 0.02

    def __init__(self, situation: Situation, rng: np.random.Generator) -> None:
        self._model = situation.model
        self._draws = _DRAWS if len(self._model.structure.inputs) > 1 else _DRAWS_ALONG_A_LINE
        self._theta = situation.theta.take(situation.particles.pick(self._draws, rng), 1)
        self.cost = float(self._draws)
        self._tabled: tuple[Floats, Floats] | None = None

    def levels(self, points: Floats) -> Floats:
        """[draws, points]: each prediction above the lowest, in sds of the noise. NaN if the
        draws differ in their noise."""
        if self._tabled is None or self._tabled[0] is not points:
            (response,) = self._model.distributions(self._theta, unlinked(points))
            location, spread = response.stabilised()
            if np.shape(spread)[:-1] == (self._draws,):
                spread = np.where((spread == spread[0]).all(axis=0), spread[0], np.nan)
            location = np.broadcast_to(location, (self._draws, len(points)))
            self._tabled = points, (location - np.fmin.reduce(location)) / spread
        return self._tabled[1]

    def value(self, design: Floats) -> float:
        return float(self._gains(design)[0])

    def values(self, designs: Floats) -> Floats:
        return self._gains(designs[:, 0])

    def error(self, design: Floats) -> float:
        surprisals = -_blur() @ np.log(self._densities(design)[0])
        return float(surprisals[self._places(design)].std() / math.sqrt(self._draws))

    def exchanger(self, design: Floats, pool: Floats) -> WholeDesigns:
        return WholeDesigns(lambda _: self._gains(pool), design, pool)

    def _places(self, points: Floats) -> Indices:
        # A draw whose prediction is undefined is no reason to measure there.
        return (np.fmin(np.fmax(self.levels(points), 0), _SPAN) * _SPLIT + 0.5).astype(np.intp)

    def _densities(self, points: Floats) -> Floats:
        """[points, bins], where a bin is one sd wide."""
        size = len(points) * len(_blur())
        cells = self._places(points) + np.arange(0, size, len(_blur()))
        counts = np.bincount(cells.ravel(), minlength=size).reshape(len(points), -1)
        return counts.astype(np.float32) @ _blur() / self._draws

    def _gains(self, points: Floats) -> Floats:
        densities = self._densities(points)
        entropies = -np.vecdot(densities, np.log(densities)).astype(float)
        return entropies - 0.5 * math.log(2 * math.pi * math.e)


@cache
def _blur() -> Floats:
    """[places, bins]: the probability of each bin, for a draw at each place."""
    places = _MARGIN + np.arange(_SPAN * _SPLIT + 1) / _SPLIT
    distances = places[:, None] - np.arange(_SPAN + 2 * _MARGIN + 1)
    heights = np.exp(-0.5 * np.minimum(distances**2, 60))
    return (heights / heights.sum(axis=1, keepdims=True)).astype(np.float32)

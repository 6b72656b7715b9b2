"""The gain from one reading, as if it and the targets were jointly normal: −½ log(1 − R²).

Unlike a slope, a regression sees a remote mode, and it costs a fraction of the overlaps. It is
blind to what a reading's spread would tell, and to modes whose slopes cancel.
"""

import math

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Seen, WholeDesigns
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked

_DRAWS = 256


def applies(situation: Situation, pool: Floats, points: int) -> bool:
    if points + len(situation.pending) > 1 or situation.aim.limits is not None:
        return False
    responses = situation.model.distributions(situation.theta[:, :2], unlinked(pool[:1]))
    return all(np.size(response.stabilised()[1]) == 1 for response in responses)


def regression_error(gain: float, directions: int, draws: int) -> float:
    """Of a gain in nats from normal draws: √(Σ ρ² / draws) over the canonical correlations, which
    is largest when they are equal."""
    return math.sqrt(-directions * math.expm1(-2 * max(gain, 0) / directions) / draws)


class Regression:
    baseline = 0.0
    rough = True
    cost = float(_DRAWS)

    def __init__(self, situation: Situation, rng: np.random.Generator) -> None:
        chosen = situation.particles.pick(_DRAWS, rng)
        self._model, self._theta = situation.model, situation.theta.take(chosen, 1)
        targets = situation.particles.positions.take(chosen, 1)
        if situation.aim.targets:
            targets = np.nan_to_num(situation.target_values(self._theta), posinf=0, neginf=0)
        self._seen = Seen()
        # Orthonormal rows: the constant, then what the targets add to it.
        self._axes = np.linalg.qr(np.vstack([np.ones(_DRAWS), targets]).T)[0].T

    def value(self, design: Floats) -> float:
        return float(self._value_all(design[None])[0])

    def error(self, design: Floats) -> float:
        seen = self._seen.at(design)
        return regression_error(self.value(design) if seen is None else seen[0], 1, _DRAWS)

    def exchanger(self, design: Floats, pool: Floats) -> WholeDesigns:
        return WholeDesigns(self._value_all, design, pool)

    def _value_all(self, designs: Floats) -> Floats:
        gains = np.zeros(len(designs))
        for response in self._model.distributions(self._theta, unlinked(designs[:, 0])):
            location, spread = response.stabilised()
            location = np.broadcast_to(location, (_DRAWS, len(designs)))
            centred = location - location.mean(axis=0)
            total = np.einsum("dp,dp->p", centred, centred) + _DRAWS * np.ravel(spread) ** 2
            explained = ((self._axes[1:] @ centred) ** 2).sum(axis=0)
            gains -= 0.5 * np.log1p(-np.nan_to_num(explained / total).clip(0, 1 - 1e-15))
        self._seen.add(designs[:, 0], gains[None])
        return gains

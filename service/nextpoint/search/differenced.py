"""Newton's steps for a smooth objective that can only value whole designs."""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.objective import Exchanger, Expansion, Objective, values_of


class Differenced(NamedTuple):
    """An `Expandable`, which moves one point at a time and then two."""

    objective: Objective
    stochastic: bool = False
    rough: bool = False
    jagged: bool = True

    @property
    def cost(self) -> float:
        return self.objective.cost

    @property
    def baseline(self) -> float:
        return self.objective.baseline

    def value(self, design: Floats) -> float:
        return self.objective.value(design)

    def exchanger(self, design: Floats, pool: Floats) -> Exchanger:
        return self.objective.exchanger(design, pool)

    def expansion(self, places: Floats, counts: Indices, firsts: int) -> Expansion:
        steps, points, _ = places.shape
        # [designs, points]: the step that each point takes.
        singly = np.kron(np.arange(1, steps)[:, None], np.eye(points, dtype=int))
        one, other = np.triu_indices(firsts * points, 1)
        one, other = one[apart := (other - one) % points > 0], other[apart]
        taken = np.vstack([0 * singly[0], singly, singly[one] + singly[other]])
        values = values_of(self.objective, places[taken, np.arange(points)].repeat(counts, axis=1))
        rises, crowding = values[1:] - values[0], np.zeros((firsts * points,) * 2)
        crowding[one, other] = rises[one] + rises[other] - rises[len(singly) :]
        # The level of the rates only sets the scale of the tolerances.
        rates = np.append(np.zeros(points), rises[: len(singly)]).reshape(1, steps, points)
        level = abs(values[0] - self.baseline) / points
        return Expansion(float(values[0]), rates + level, np.ones(1), crowding + crowding.T)

    def steadier(
        self, design: Floats, slopes: Floats, tolerance: float, rng: np.random.Generator
    ) -> "Differenced":
        return self

"""Jumps of one population parameter between the bulk of its posterior and its bound.

Readings that cannot tell a small sd from none leave a shelf of probability that reaches down to
zero. On the log scale it is a long thin tail, which a proposal fitted to the chains never finds if
they start outside it. So this proposal does not wait to be shown it.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.posterior.cohort.density import Chains, Density

# A bound that is further from the mean than so many sds is out of reach.
_REACH = 8.0
# A chain that is so many sds out on a shelf picks that one so many times more often.
_STRANDED, _URGENCY = 2.5, 30.0
# A shift of position that takes a bounded parameter all but to its bound.
_FAR = 12.0
# Under a prior whose density falls faster than this power of the distance, there is no shelf.
_STEEPEST_PRIOR = 2.0


class Shelves(NamedTuple):
    """A parameter's *height* is exp(-side * position), which is 0 at that side's bound."""

    parameters: Indices
    sides: Floats
    means: Floats
    sds: Floats
    # [population, shelves]: how the other positions follow the square of the height over its mean.
    slopes: Floats

    @property
    def nearness(self) -> Floats:
        """How much each deserves to be tried."""
        distances = self.means / self.sds
        # Of two bounds, one that is three times as far as the other is no rival.
        remote = (np.bincount(self.parameters)[self.parameters] > 1) & (self.means > 3)
        return np.where((distances < _REACH) & ~remote, np.maximum(distances, 2.0) ** -3.0, 0.0)

    def jump(self, position: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The new position, and the proposal's log ratio. Each chain picks a shelf of its own.

        Half of the heights are drawn from the bulk, and half evenly from below its mean.
        """
        chains = np.arange(position.shape[1])
        heights, chances = self._chances(position)
        chosen = (chances.cumsum(axis=0)[:-1] < rng.random(len(chains))).sum(axis=0)
        before, width = heights[chosen, chains], (self.sds / self.means)[chosen]
        bulk, shelf = np.abs(rng.normal(1, width)), 1 - rng.random(len(chains))
        after = np.where(rng.random(len(chains)) < 0.5, bulk, shelf)
        moved = position + self.slopes[:, chosen] * (after**2 - before**2)
        own = self.parameters[chosen], chains
        moved[own] = position[own] - self.sides[chosen] * np.log(after / before)

        def log_density(height: Floats, chances: Floats) -> Floats:
            folded = sum(np.exp(-0.5 * ((height + end) / width) ** 2) for end in (-1, 1))
            mixed = folded / (width * np.sqrt(2 * np.pi)) + (height <= 1)
            return np.log(chances[chosen, chains] * height * mixed)

        return moved, log_density(before, self._chances(moved)[1]) - log_density(after, chances)

    def _chances(self, position: Floats) -> tuple[Floats, Floats]:
        """[shelves, chains]: heights over their means, and how likely each is to be picked."""
        heights = np.exp(-self.sides[:, None] * position[self.parameters]) / self.means[:, None]
        stranded = heights < (1 - _STRANDED * self.sds / self.means)[:, None]
        weights = np.where(stranded, _URGENCY, 1.0) * self.nearness[:, None]
        return heights, weights / weights.sum(axis=0)


def open_sides(density: Density, start: Chains) -> tuple[Indices, Floats]:
    """Each parameter and side (-1 or 1) at which there is a bound that the prior does not shun."""
    found = []
    for index in range(len(start.position)):
        for side in (-1.0, 1.0):
            position = np.median(start.position, axis=1, keepdims=True) + 0 * start.position
            position[index, :4] += side * np.array([0, 1, _FAR, _FAR + 1])
            theta, log_prior = density.population(position)
            near, far = np.abs(theta[index, [1, 3]] - theta[index, [0, 2]])
            if far < 1e-3 * near and log_prior[2] - log_prior[3] < 1 + _STEEPEST_PRIOR:
                found.append((index, side))
    parameters, sides = np.reshape(found, (-1, 2)).T
    return parameters.astype(int), sides


def shelves_of(parameters: Indices, sides: Floats, positions: Floats) -> Shelves:
    heights = np.exp(-sides[:, None] * positions[parameters])
    means = heights.mean(axis=1)
    squares = (heights / means[:, None]) ** 2
    squares -= squares.mean(axis=1, keepdims=True)
    slopes = positions @ squares.T / (squares**2).sum(axis=1)
    return Shelves(parameters, sides, means, heights.std(axis=1), slopes)

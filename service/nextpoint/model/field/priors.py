"""The prior of a length or a standard deviation, on the unconstrained scale that samplers use."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY
from nextpoint.model.families import FAMILIES
from nextpoint.model.laws import Distribution
from nextpoint.model.model import unconstrain

# Squares and ratios of scales between these stay finite.
SMALLEST, LARGEST = 1e-60, 1e60


class ScalePrior(NamedTuple):
    # Continuous, with no mass below zero.
    distribution: Distribution

    @staticmethod
    def lognormal(median: float, spread: float) -> "ScalePrior":
        arguments = math.log(median), spread
        return ScalePrior(Distribution(NUMPY, FAMILIES["lognormal"], arguments, None, None))

    @property
    def median(self) -> float:
        return float(self.distribution.quantile(0.5))

    def positions(self, levels: Floats) -> Floats:
        """Of the draws at these quantile levels."""
        values = np.clip(self.distribution.quantile(levels), SMALLEST, LARGEST)
        return unconstrain(values, *self.distribution.support())

    def position_near(self, value: float) -> float:
        """That of the value, or of the nearest one that the prior does not rule out."""
        low, high = self.positions(np.array([1e-6, 1 - 1e-6]))
        within = np.clip(value, *self.distribution.support())
        return float(np.clip(unconstrain(within, *self.distribution.support()), low, high))

    def constrain(self, positions: Floats) -> tuple[Floats, Floats]:
        """The value at each position, and the position's log density."""
        prior = self.distribution
        low, high = prior.support()
        if high is None:
            values, log_slope = low + np.exp(positions), positions
        else:
            values = low + (high - low) * scipy.special.expit(positions)
            log_slope = (
                math.log(high - low) - np.abs(positions) - 2 * np.log1p(np.exp(-np.abs(positions)))
            )
        density = prior.log_density(values) + log_slope
        usable = (values > SMALLEST / 2) & (values < 2 * LARGEST) & (density < np.inf)
        return np.clip(values, SMALLEST, LARGEST), np.where(usable, density, -np.inf)

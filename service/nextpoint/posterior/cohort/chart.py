"""Coordinates in which the population's posterior is nearly symmetric.

An sd that may be near zero has a long tail on the log scale, and two that trade off lie along a
bent ridge. A power transform of each coordinate straightens both.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices

# Skewness that is put down to chance, and the most that is undone.
_CHANCE, _MOST = 0.2, 1.5


class Chart(NamedTuple):
    # Each is [population, 1].
    centre: Floats
    scale: Floats
    bend: Floats
    # Of the chart's own coordinates.
    mean: Floats
    precision: Floats

    def coordinates(self, position: Floats) -> Floats:
        return np.expm1(self.bend * (position - self.centre) / self.scale) / self.bend - self.mean

    def whitening(self, block: Indices) -> tuple[Floats, Floats]:
        """From the coordinates to a block's standard ones given the rest, and back for a change."""
        unroot = np.linalg.inv(np.linalg.cholesky(self.precision[np.ix_(block, block)]))
        return unroot @ self.precision[block], unroot.T

    def shift(self, block: Indices, before: Floats, change: Floats) -> tuple[Floats, Floats]:
        """What a change of coordinates does to the position, and to the log volume of a step.

        NaN if it leaves the chart.
        """
        bend = self.bend[block]
        log_ratio = np.log1p(bend * change / (1 + bend * (before[block] + self.mean[block])))
        return self.scale[block] * log_ratio / bend, -log_ratio.sum(axis=0)


def chart_of(positions: Floats, covariance: Floats, trust: float) -> Chart:
    """`covariance` is that of the positions, steadied by the past; `trust` is in these alone."""
    centre, scale = positions.mean(axis=1, keepdims=True), np.sqrt(np.diag(covariance))[:, None]
    skewness = (((positions - centre) / scale) ** 3).mean(axis=1, keepdims=True)
    size = np.clip(np.abs(skewness) - _CHANCE, 1e-6, _MOST)
    plain = Chart(centre, scale, np.copysign(size, -skewness) / 3, 0 * centre, covariance)
    bent = plain.coordinates(positions)
    blended = trust * np.cov(bent) + (1 - trust) * covariance / scale / scale.T
    blended *= 1 + 1e-10 * np.eye(len(blended))
    return plain._replace(mean=bent.mean(axis=1, keepdims=True), precision=np.linalg.inv(blended))

"""A normal approximation to each subject given the population, which shapes the sampler's moves.

A subject's log likelihood is taken as quadratic in its place and in the parameters that reach it
directly. With the population's own normal that gives a *frame* for any population values, in which
the subject is nearly a standard normal whether its readings are many or few. The guide affects
only how fast the chains mix, never what they converge to.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import Value
from nextpoint.model.cohort import triangular
from nextpoint.posterior.cohort.chart import Chart, chart_of
from nextpoint.posterior.cohort.density import Chains, Density, Spread
from nextpoint.posterior.cohort.quadratic import Quadratic, expanded, finite
from nextpoint.posterior.particles import moments

# The weight of the last covariance, or of the identity, beside the chains' own.
_MEMORY = 0.2
# In sds.
_NEAR = 0.18


class Frame(NamedTuple):
    origin: Floats
    # Of the precision.
    root: triangular.Rows
    offset: list[Value]

    def whitened(self, places: Floats) -> Floats:
        turned = triangular.transposed_times(self.root, list(places - self.origin))
        return np.array(turned) - self.offset

    def places(self, white: Floats) -> Floats:
        shifted = list(map(np.add, white, self.offset))
        return self.origin + triangular.transposed_solve(self.root, shifted)

    @property
    def log_volume(self) -> Floats:
        return -triangular.log_determinant(self.root)


class Guide(NamedTuple):
    quadratic: Quadratic
    # Of the population's position: [population, 1], and its covariance.
    mean: Floats
    covariance: Floats
    chart: Chart
    # Of the whitened places: [individual, subjects, 1], and a root of each subject's covariance.
    white_mean: Floats
    white_root: triangular.Rows


def frame(quadratic: Quadratic, position: Floats, spread: Spread) -> Frame:
    slopes, curvature = quadratic.at(position)
    root = triangular.cholesky(np, triangular.plus(triangular.inverse(spread.root), curvature))
    pull = triangular.transposed_solve(spread.root, spread.effects(quadratic.places))
    offset = triangular.solve(root, list(map(np.subtract, slopes, pull)))
    return Frame(quadratic.places, root, offset)


def fitted(density: Density, recent: Chains, power: float, covariance: Floats | None) -> Guide:
    """For the likelihood to this power, from recent states and the last guide's covariance."""
    count = len(recent.log_prior)
    mean, root = moments(recent.position, np.full(count, 1 / count))
    own = root @ root.T
    # There may be more parameters than chains, so the first memory is of independence.
    memory = np.diag(np.diag(own)) if covariance is None else covariance
    covariance = (1 - _MEMORY) * own + _MEMORY * memory
    spread = density.spread(recent.theta)
    quadratic = expanded(density, recent, np.sqrt(np.diag(covariance)), power)

    # The gradient centres a frame on the subject's mode. Where that is far from the bulk, as in a
    # skewed posterior, the slope is changed so as to centre it on the chains.
    level = frame(quadratic, recent.position, spread)
    misses = recent.places - level.places(np.zeros_like(recent.places))
    variances = [list(map(_over_chains, row)) for row in triangular.inverse(level.root)]
    root_of_mean = triangular.cholesky(np, variances)
    miss = np.array(triangular.solve(root_of_mean, list(_over_chains(misses))))
    miss *= np.abs(miss).max(axis=0) > _NEAR
    change = np.array(triangular.transposed_solve(root_of_mean, list(miss)))
    quadratic = quadratic._replace(tilt=finite(change))

    white = finite(frame(quadratic, recent.position, spread).whitened(recent.places))
    white = np.clip(white, -1e4, 1e4)
    centred = white - (white_mean := _over_chains(white))
    products = [
        [
            (1 - _MEMORY) * _over_chains(first * second) + _MEMORY * (i == j)
            for j, second in enumerate(centred[: i + 1])
        ]
        for i, first in enumerate(centred)
    ]
    chart = chart_of(recent.position, covariance, 1 - _MEMORY)
    white_root = triangular.cholesky(np, products)
    return Guide(quadratic, mean[:, None], covariance, chart, white_mean, white_root)


def _over_chains(values: Floats) -> Floats:
    return finite(values).mean(axis=-1, keepdims=True)

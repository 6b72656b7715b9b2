"""A checked field: everything that the layers above may ask of its model.

Points are rows of *settings*: the inputs, then the covariates. A vector of *scales* holds the
lengths, then the process's sd, then the noise's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, quietly
from nextpoint.model.backends import NUMPY
from nextpoint.model.expressions import Scope
from nextpoint.model.field.kernels import SHAPES, Geometry, Kernel, Stationary, Tabulated
from nextpoint.model.field.priors import ScalePrior
from nextpoint.model.parser import Node
from nextpoint.model.structure import Structure
from nextpoint_client.errors import InvalidInput

# Of a difference, as a share of the input's range.
_STEP = 1e-5


class Domain(NamedTuple):
    """Where sites can be."""

    # [points, settings]: a few thousand that cover it evenly, or all if there are fewer.
    points: Floats
    # [inputs]
    lows: Floats
    highs: Floats
    # [sites, settings]: all that there are, or `points` again if the inputs are continuous.
    sites: Floats


class Scale(NamedTuple):
    name: str
    # A number, a prior, or None where the spec leaves the choice to us.
    given: float | ScalePrior | None

    @property
    def known(self) -> bool:
        return isinstance(self.given, float)


class Trend(NamedTuple):
    # Each regressor as the spec wrote it.
    names: tuple[str, ...]
    nodes: tuple[Node, ...]
    mean: Floats
    # None where the spec leaves the choice to us.
    sd: Floats | None


@dataclass(frozen=True, eq=False)
class Field:
    # The names of the inputs, covariates and response, and the definitions.
    structure: Structure
    constants: Floats
    # NaN for a covariate that only the candidates supply.
    defaults: Floats
    # Which input is time.
    clock: int | None
    domain: Domain
    geometry: Geometry
    # A kernel's name, or a covariance matrix.
    covariance: str | Floats
    scales: tuple[Scale, ...]
    # Multiplies the noise's scale, where each reading has its own.
    noise: Node | None
    trend: Trend
    logarithmic: bool
    # The shape and scale of the inverse gamma prior of a factor on every variance.
    variance_scale: tuple[float, float] | None
    basis: str
    rank: int | None
    # What was chosen because the spec did not say, apart from priors.
    assumptions: tuple[str, ...]

    @cached_property
    def spans(self) -> Floats:
        spans = self.domain.highs - self.domain.lows
        return np.where(spans > 0, spans, 1.0)

    @cached_property
    def domain_regressors(self) -> Floats:
        return self.regressors(self.domain.points)

    def site_numbers(self, settings: Floats) -> Indices | None:
        """Which of the domain's sites these are, if all of them are."""
        order, keys = self._site_index
        numbers = order[keys.searchsorted(keys_of(settings)).clip(0, len(keys) - 1)]
        return numbers if np.array_equal(self.domain.sites[numbers], settings) else None

    @cached_property
    def _site_index(self) -> tuple[Indices, Floats]:
        order = (keys := keys_of(self.domain.sites)).argsort()
        return order, keys[order]

    def kernel(self, scales: Floats) -> Kernel:
        if isinstance(self.covariance, str):
            return Stationary(SHAPES[self.covariance], self.geometry, scales[:-2], scales[-2] ** 2)
        return Tabulated(self.covariance, scales[-2] ** 2)

    def regressors(self, settings: Floats) -> Floats:
        """[regressors, points]"""
        if not self.trend.nodes:
            return np.empty((0, len(settings)))
        values = self.evaluate(self.trend.nodes, settings)
        if not (finite := np.isfinite(values)).all():
            regressor, point = divmod(int(finite.argmin()), len(settings))
            name, where = self.trend.names[regressor], self.describe(settings[point])
            raise InvalidInput(f"field.trend: {name} is not a finite number at {where}")
        return values

    def noise_factors(self, settings: Floats) -> Floats:
        """Each point's noise sd, as a multiple of the noise's scale."""
        if self.noise is None:
            return np.ones(len(settings))
        values = self.evaluate((self.noise,), settings)[0]
        if not (valid := (values >= 0) & (values < 1e150)).all():
            raise InvalidInput(
                f"field.noise_sd: it must be zero or more, and is {values[valid.argmin()]:g} "
                f"at {self.describe(settings[valid.argmin()])}"
            )
        return values

    @quietly
    def evaluate(self, nodes: tuple[Node, ...], settings: Floats) -> Floats:
        """[nodes, points], unchecked."""
        known = dict(zip(self.structure.settings, settings.T, strict=True))
        scope = Scope(NUMPY, self.structure.defined, self.constants, known)
        values = np.empty((len(nodes), len(settings)))
        for row, node in zip(values, nodes, strict=True):
            row[:] = scope(node)
        return values

    def slopes(self, nodes: tuple[Node, ...], settings: Floats) -> Floats:
        """[nodes, inputs, points], by central differences; zero at the edge of a domain."""
        moved = (settings + self._shifts[:, None]).reshape(-1, settings.shape[1])
        values = self.evaluate(nodes, moved).reshape(len(nodes), 2, -1, len(settings))
        slopes = (values[:, 0] - values[:, 1]) / (2 * _STEP * self.spans[:, None])
        return np.where(np.isfinite(slopes), slopes, 0)

    @cached_property
    def _shifts(self) -> Floats:
        ahead = np.eye(len(self.spans), len(self.structure.settings)) * self.spans[:, None]
        return _STEP * np.concatenate([ahead, -ahead])

    @cached_property
    def trend_varies(self) -> bool:
        """Whether a regressor depends on an input."""
        return not self.structure.reach(self.trend.nodes).isdisjoint(self.structure.inputs)

    def describe(self, point: Floats) -> str:
        named = zip(self.structure.settings, point, strict=True)
        return ", ".join(f"{name} = {value:.10g}" for name, value in named)


def keys_of(rows: Floats) -> Floats:
    """One number for each row, which other rows are most unlikely to share."""
    return np.sum([column * (index + np.pi) ** 0.5 for index, column in enumerate(rows.T)], axis=0)

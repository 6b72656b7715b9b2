"""One draw of a field, under its exact kernel. Each place is drawn when it is first looked at."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.linalg

from nextpoint.arrays import Floats, quietly
from nextpoint.engine.field_summary import quantities
from nextpoint.engine.problem import Problem
from nextpoint.history.state import History
from nextpoint.model.field.field import Field
from nextpoint.model.field.priors import ScalePrior
from nextpoint.simulate.truth import Instrument, Site, levels, settings_at

# As a share of the variance. It keeps the factor of a smooth kernel from breaking down.
_JITTER = 1e-10


class FieldTruth:
    @quietly
    def __init__(self, problem: Problem, seed: Sequence[int]) -> None:
        field = problem.model
        assert isinstance(field, Field)
        self._field, self._seed, self._rng = field, seed, np.random.default_rng([*seed, 0])
        nothing = History(problem).readings()
        priors = problem.believe(nothing, nothing.settings, None).priors.scales
        self._scales = np.array([self._drawn(prior) for prior in priors])
        unknown = [
            v for scale, v in zip(field.scales, self._scales, strict=True) if not scale.known
        ]
        self._unit = 1.0
        if field.variance_scale:
            shape, scale = field.variance_scale
            unknown.append(scale / self._rng.gamma(shape))
            self._unit = math.sqrt(unknown[-1])
        spread = 0.0 if field.trend.sd is None else self._unit * field.trend.sd
        self._trend = field.trend.mean + spread * self._rng.standard_normal(len(field.trend.mean))
        self._values = dict(zip(quantities(field), [*unknown, *self._trend], strict=True))
        self._kernel = field.kernel(self._scales)
        # The places so far: their inputs, the factor of their covariance, and their normal scores.
        self._known: dict[bytes, float] = {}
        self._settings = np.zeros((0, len(field.structure.settings)))
        self._root, self._scores = np.zeros((0, 0)), np.zeros(0)

    def values(self, site: Site) -> dict[str, float]:
        return self._values

    @quietly
    def surface(self, sites: Sequence[Site]) -> Floats:
        """Without noise, on the transformed scale."""
        settings, inputs = settings_at(self._field, sites), len(self._field.structure.inputs)
        keys = [(point[:inputs] + 0.0).tobytes() for point in settings]
        if new := {k: p for k, p in zip(keys, settings, strict=True) if k not in self._known}:
            self._known.update(zip(new, self._extend(np.array([*new.values()])), strict=True))
        process = self._unit * np.array([self._known[key] for key in keys])
        return self._trend @ self._field.regressors(settings) + process

    def instrument(self) -> Instrument:
        field, rng = self._field, np.random.default_rng([*self._seed, 1])

        @quietly
        def measure(sites: Sequence[Site]) -> list[dict[str, float]]:
            sds = self._unit * self._scales[-1] * field.noise_factors(settings_at(field, sites))
            values = self.surface(sites) + sds * rng.standard_normal(len(sites))
            values = np.exp(values) if field.logarithmic else values
            return [{field.structure.responses[0]: value} for value in values.tolist()]

        return measure

    def _drawn(self, prior: float | ScalePrior) -> float:
        if not isinstance(prior, ScalePrior):
            return prior
        return float(prior.constrain(prior.positions(levels(self._rng, 1)))[0][0])

    def _extend(self, settings: Floats) -> Floats:
        """Draws the process at new places, given all the earlier ones."""
        old, new = map(self._kernel.places, (self._settings, settings))
        own, shared = self._kernel.between(new, new), np.zeros((0, len(settings)))
        if len(self._scores):
            shared = scipy.linalg.solve_triangular(
                self._root, self._kernel.between(old, new), lower=True
            )
        root = np.linalg.cholesky(
            own - shared.T @ shared + np.diag(_JITTER * own.diagonal() + 1e-300)
        )
        self._root = np.block([[self._root, np.zeros_like(shared)], [shared.T, root]])
        self._scores = np.append(self._scores, self._rng.standard_normal(len(settings)))
        self._settings = np.vstack([self._settings, settings])
        return self._root[-len(settings) :] @ self._scores

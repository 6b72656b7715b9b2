"""A structure with its numbers: everything that the layers above may ask of a model.

Parameter draws are arrays of shape [parameters, draws]. Conditions have the shape
[conditions, draws or 1, points], and what is computed from both has [draws, points].
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import scipy.special

from nextpoint.arrays import Floats, Mask, quietly
from nextpoint.model.backends import NUMPY, Dosed, Value
from nextpoint.model.densities import sampler_bounds
from nextpoint.model.dynamics.events import CAPACITY, event_table, has_resets, padded
from nextpoint.model.dynamics.points import Points
from nextpoint.model.dynamics.regimen import NO_DOSES, Regimen, breaks, tie
from nextpoint.model.dynamics.system import TOLERANCE
from nextpoint.model.expressions import Scope
from nextpoint.model.fisher import factor_rank
from nextpoint.model.kernels import Kernels, kernels_for
from nextpoint.model.laws import Distribution
from nextpoint.model.parser import Name
from nextpoint.model.row_densities import Rows
from nextpoint.model.structure import Structure
from nextpoint.model.tiles import ROW_TILE
from nextpoint_client.errors import InvalidInput


@dataclass(frozen=True, eq=False)
class Model:
    structure: Structure
    constants: Floats
    # NaN for a covariate that only the candidates supply.
    defaults: Floats
    # Which input is time.
    clock: int | None
    # The doses of the spec; those in use, and their table.
    plan: Regimen = NO_DOSES
    regimen: Regimen = NO_DOSES
    events: Floats | None = None

    def suited_to(self, regimens: Iterable[Regimen]) -> "Model":
        """Steady states and resets are slow to compile, so a model has them only if it must."""
        dynamics = self.structure.dynamics
        if dynamics is None or dynamics.resets or not any(map(has_resets, regimens)):
            return self
        return self._with_resets

    @cached_property
    def _with_resets(self) -> "Model":
        assert self.structure.dynamics is not None
        dynamics = replace(self.structure.dynamics, resets=True)
        return replace(self, structure=replace(self.structure, dynamics=dynamics))

    def given(self, regimen: Regimen, covariates: Floats) -> "Model":
        """The model of a subject, whose `covariates` hold until the regimen changes them."""
        model = self.suited_to([regimen])
        if (dynamics := model.structure.dynamics) is None:
            return self
        values = dict(zip(self.structure.covariates, covariates, strict=True))
        events = event_table(dynamics, regimen, values)
        if (
            regimen == model.regimen
            and model.events is not None
            and events.tobytes() == model.events.tobytes()
        ):
            return model
        return replace(model, regimen=regimen, events=events)

    def breaks(self, low: float, high: float) -> Floats:
        """The times at which a state may jump or turn, leaving lags aside."""
        return np.array([time for time in breaks(self.regimen) if low <= time <= high], float)

    @cached_property
    def numbers(self) -> Value:
        """What JAX takes to solve equations: the constants, with the events if there are any."""
        if self.structure.dynamics is None or self.events is None:
            return self.constants
        return Dosed(self.constants, padded(self.events, CAPACITY))

    @property
    def table(self) -> Floats:
        """The events, of which a model without `odes` has none."""
        return np.zeros((0, 0)) if self.events is None else self.events

    @cached_property
    def kernels(self) -> Kernels:
        return kernels_for(self.structure, len(self.constants))

    @cached_property
    def subject_covariates(self) -> tuple[str, ...]:
        """The covariates that priors or quantities use, which need one value for the subject."""
        structure = self.structure
        nodes = [node for _, law in structure.priors for node in law.arguments + law.limits]
        used = structure.reach([*nodes, *map(Name, structure.quantities)])
        return tuple(name for name in structure.covariates if name in used)

    @cached_property
    def factor_responses(self) -> list[int]:
        """The response that each column of an information factor belongs to."""
        laws = [law for _, law in self.structure.likelihoods]
        ranks = [factor_rank(self.structure, law) for law in laws]
        return [index for index, rank in enumerate(ranks) for _ in range(rank)] or [0]

    def prior_draws(self, covariates: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Turns uniform `levels` into prior draws: as declared, and on the unconstrained scale."""
        scope = self.structure.covariate_scope(NUMPY, self.constants, covariates)
        positions = np.empty_like(levels)
        for index in self.structure.prior_order:
            name, law = self.structure.priors[index]
            prior = law.evaluate(scope)
            for requirement, holds in prior.requirements():
                if not np.all(holds):
                    rarely = f", and for {1 - np.mean(holds):.2%} of the prior it is not"
                    detail = rarely if np.ndim(holds) else ""
                    raise InvalidInput(f"parameters.{name}: {requirement}{detail}")
            scope.known[name] = value = prior.quantile(levels[index])
            if np.isnan(value).any() or np.isinf(value).all():
                raise InvalidInput(f"parameters.{name}: its limits leave it no probability")
            if prior.family.discrete:
                # The level's far digits are as good as independent of the count.
                value = value + 0.001 + 0.998 * (levels[index] * 65_537 % 1)
            positions[index] = unconstrain(value, *sampler_bounds(prior))
        return np.array([scope.known[name] for name in self.structure.parameters]), positions

    def constrain(self, covariates: Floats, positions: Floats) -> tuple[Floats, Floats]:
        """The parameters at each position, and the log prior density of the position."""
        return self.kernels.prior(self.constants, covariates, positions)

    def log_likelihood(
        self,
        theta: Floats,
        rows: Floats,
        drawn: Floats | None = None,
        weights: Floats | None = None,
    ) -> Floats:
        """`rows` hold conditions, values and kinds. `drawn` fills lagged responses that are NaN.
        Each row counts as many times as its weight, which is more than zero."""
        if not len(rows):
            return np.zeros(theta.shape[1])
        if drawn is None:
            drawn = np.zeros((len(self.structure.lagged_responses), theta.shape[1]))
        if self.structure.dynamics:
            return self._dosed_likelihood(theta, rows, drawn, weights)
        return self.kernels.likelihood(self.constants, theta, rows, drawn, weights)

    def jacobians(
        self, covariates: Floats, positions: Floats, theta: Floats, names: Sequence[str]
    ) -> tuple[Floats, Floats]:
        """For each draw, the slopes of the parameters with respect to the position, and those of
        the named quantities with respect to the parameters."""
        stretch = self.kernels.stretch(self.constants, covariates, positions)
        if not names:
            return stretch, stretch[:, :0]
        slopes = self.kernels.jacobians(self.constants, covariates, theta)
        known = self.structure.parameters + self.structure.plain_quantities
        for name in (name for name in names if name not in known):
            point, kernel = self._point_of(covariates), self.kernels.exposure_slopes[name]
            own = kernel(theta, self._points(point), point[..., None])[0].T
            slopes, known = np.concatenate([slopes, own], axis=1), (*known, name)
        return stretch, slopes[:, [known.index(name) for name in names]]

    def factors(self, theta: Floats, conditions: Floats) -> Floats:
        """[draws, parameters, rank, points]. A point's information is its factor times its
        transpose."""
        if self.structure.dynamics:
            points = self._points(conditions[:, 0])
            found = self.kernels.dosed_factors(theta, points, conditions.swapaxes(1, 2))
            return np.ascontiguousarray(found.transpose(3, 1, 2, 0))
        return self.kernels.factors(self.constants, theta, conditions)

    def slopes(self, theta: Floats, conditions: Floats) -> Floats:
        """[draws, 1 + inputs, parameters, rank, points]: factors, then their slopes."""
        if not self.structure.dynamics:
            return self.kernels.slopes(self.constants, theta, conditions)
        # Second derivatives of a solver are dear, so differences stand in for them.
        inputs = conditions[: len(self.structure.inputs), 0]
        steps = 1e-6 * np.abs(inputs) + 1e-9 * (np.abs(inputs).max(axis=1, keepdims=True) + 1e-3)
        # Backwards, since a sample at a dose precedes it, unless that would cross a dose.
        times, back = inputs[self.clock], steps[self.clock]
        starts = np.array([-math.inf, *self.breaks(0, math.inf)])
        latest = starts[np.searchsorted(starts, times - tie(times)) - 1]
        steps[self.clock] = np.where((times - back <= latest) | (times < back), back, -back)
        nudged = [conditions + 0.0 for _ in range(1 + len(inputs))]
        for index, step in enumerate(steps):
            nudged[1 + index][index] += step
        here, *others = np.split(self.factors(theta, np.concatenate(nudged, -1)), len(nudged), -1)
        slopes = ((other - here) / step for other, step in zip(others, steps, strict=True))
        return np.stack([here, *slopes], axis=1)

    def scope(self, theta: Floats, conditions: Floats) -> Scope:
        scope = self.structure.scope(NUMPY, self.constants, theta[:, :, None], conditions)
        if self.structure.dynamics:
            points, along_with = np.asarray(conditions)[:, 0], self.kernels.solver.along_with
            scope.solver = lambda _, name: self._solved(theta, points, along_with(name))
        return scope

    def unsolved(self, theta: Floats, conditions: Floats) -> Mask:
        """The draws for which the solver fails at any of the points."""
        states = self._solved(theta, conditions[:, 0], self.kernels.solver.states)
        return np.asarray(~np.isfinite(sum(states.values())).all(axis=1))

    def distributions(self, theta: Floats, conditions: Floats) -> list[Distribution]:
        return self.structure.distributions(self.scope(theta, conditions))

    def quantities(self, covariates: Floats, theta: Floats, names: Sequence[str]) -> Floats:
        """[names, draws], for parameters and defined quantities alike."""
        scope = self.structure.covariate_scope(NUMPY, self.constants, covariates)
        scope.known.update(zip(self.structure.parameters, theta, strict=True))
        if self.structure.dynamics:
            point = self._point_of(covariates)
            scope.solver = lambda _, name: {name: self._solved(theta, point, [name])[name][:, 0]}
        return np.array([scope(Name(name)) for name in names])

    def _point_of(self, covariates: Floats) -> Floats:
        """[conditions, 1], for what belongs to no point."""
        point = np.zeros((len(self.structure.conditions), 1))
        point[len(self.structure.inputs) : len(self.structure.settings), 0] = covariates
        return point

    def _points(self, conditions: Floats) -> Points:
        return Points(self.constants, [self.table], np.zeros(conditions.shape[1], int), conditions)

    def _solved(self, theta: Floats, conditions: Floats, names: Sequence[str]) -> dict[str, Floats]:
        """[draws, points] of states or exposures, from [conditions, points]."""
        solved = self.kernels.solver.at(names, self._points(conditions))
        return {name: values.T for name, values in solved.values(theta, TOLERANCE).items()}

    @quietly
    def _dosed_likelihood(
        self, theta: Floats, rows: Floats, drawn: Floats, weights: Floats | None
    ) -> Floats:
        weights = np.ones(len(rows)) if weights is None else weights
        order, total = np.argsort(rows[:, self.clock], kind="stable"), np.zeros(theta.shape[1])
        for start in range(0, len(rows), ROW_TILE):
            some = order[start : start + ROW_TILE]
            prepared = self._prepared(rows[some].tobytes())
            total += weights[some] @ prepared.log_likelihoods(theta, TOLERANCE, drawn)
        return np.fmax(total, -math.inf)

    @cached_property
    def _prepared(self) -> Callable[[bytes], Rows]:
        """A sampler asks about the same rows again and again."""
        formulas, constants, tables = self.kernels.formulas, self.constants, [self.table]
        width = len(self.structure.conditions) + 2 * len(self.structure.responses)

        def prepared(cells: bytes) -> Rows:
            rows = np.frombuffer(cells).reshape(-1, width)
            return Rows(formulas, constants, tables, np.zeros(len(rows), int), rows)

        return lru_cache(8)(prepared)


def unconstrain(value: Floats, low: Value, high: Value) -> Floats:
    """The inverse of `densities.constrain`. Draws that rounded onto a limit move just inside."""
    if low is None and high is None:
        return value
    if low is not None and high is not None:
        return np.clip(scipy.special.logit((value - low) / (high - low)), -700, 36)
    return np.clip(np.log(np.abs(value - (high if low is None else low))), -700, 700)

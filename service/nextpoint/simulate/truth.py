"""A simulated truth, and the readings that an instrument would take of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.engine.problem import Described, Problem
from nextpoint.model.backends import NUMPY
from nextpoint.model.chain import unlinked, walk
from nextpoint.model.model import Model
from nextpoint_client.errors import InvalidInput

# Inputs by name, with any covariates that are not the defaults, and `subject` in a cohort.
Site = Mapping[str, Any]
# Gives the responses at each site. Under `previous`, sites come in the order of the clock.
Instrument = Callable[[Sequence[Site]], list[dict[str, float]]]


class Truth(Protocol):
    def values(self, site: Site) -> dict[str, float]:
        """Every unknown, for the subject of the site."""

    def instrument(self) -> Instrument:
        """Starts a study. Its first reading has the same noise in every study, and so on."""


def draw_truth(problem: Problem, seed: Sequence[int]) -> Truth:
    """From the priors."""
    if problem.spec.HasField("field"):
        from nextpoint.simulate.field_truth import FieldTruth

        return FieldTruth(problem, seed)
    return _FormulaTruth(problem, seed)


def settings_at(model: Described, sites: Sequence[Site]) -> Floats:
    defaults = dict(zip(model.structure.covariates, model.defaults, strict=True))
    names = model.structure.settings
    return np.array([[{**defaults, **site}[name] for name in names] for site in sites], float)


def levels(rng: np.random.Generator, *shape: int) -> Floats:
    """Of quantiles, none of which is infinite."""
    return rng.uniform(1e-16, 1 - 1e-16, shape)


class _FormulaTruth:
    @quietly
    def __init__(self, problem: Problem, seed: Sequence[int]) -> None:
        from nextpoint.engine.cohort import CohortProblem

        assert isinstance(problem.model, Model)
        self._model, self._seed = problem.model, seed
        self._cohort = problem.planner.cohort if isinstance(problem, CohortProblem) else None
        shared = self._cohort.population if self._cohort else self._model
        rng, size = np.random.default_rng([*seed, 0]), len(shared.structure.parameters)
        self._shared = shared.prior_draws(shared.defaults, levels(rng, size, 1))[0]
        # The prior of a cohort excludes correlations that contradict each other.
        while self._cohort and not self._consistent():
            self._shared = shared.prior_draws(shared.defaults, levels(rng, size, 1))[0]

    @quietly
    def values(self, site: Site) -> dict[str, float]:
        model, covariates, theta = self._subject(site)
        names = model.structure.parameters + model.structure.quantities
        found = model.quantities(covariates, theta, names)[:, 0]
        return dict(zip(names, found.tolist(), strict=True))

    def instrument(self) -> Instrument:
        noises: dict[str, np.random.Generator] = {}
        latest: dict[str, Floats] = {}

        def measure(sites: Sequence[Site]) -> list[dict[str, float]]:
            readings: list[dict[str, float]] = [{} for _ in sites]
            groups: dict[str, list[int]] = {}
            for index, site in enumerate(sites):
                groups.setdefault(site.get("subject", ""), []).append(index)
            for name, own in groups.items():
                rng = noises.setdefault(name, self._rng(1, name))
                values, latest[name] = self._read([sites[i] for i in own], rng, latest.get(name))
                for index, row in zip(own, values.tolist(), strict=True):
                    readings[index].update(zip(self._model.structure.responses, row, strict=True))
            return readings

        return measure

    @quietly
    def _read(
        self, sites: Sequence[Site], rng: np.random.Generator, before: Floats | None
    ) -> tuple[Floats, Floats]:
        """[sites, responses] for one subject, and what its next point will see as `previous`."""
        (model, _, theta), settings = self._subject(sites[0]), settings_at(self._model, sites)
        noise = levels(rng, len(sites), len(model.structure.responses))
        conditions, after = unlinked(settings), settings[:0]
        if model.structure.lagged:
            unknown = np.full(noise.shape, np.nan)
            links = list(walk(model, theta, settings[:, None], unknown, noise[..., None], before))
            conditions = np.concatenate([link.conditions for link in links], axis=-1)
            after = links[-1].after
        responses = zip(model.distributions(theta, conditions), noise.T, strict=True)
        values = np.column_stack([law.quantile(level).ravel() for law, level in responses])
        for name, column in zip(model.structure.responses, values.T, strict=True):
            if not np.isfinite(column).all():
                raise InvalidInput(f"the truth leaves {name} undefined at a point of the plan")
        return values, after

    def _subject(self, site: Site) -> tuple[Model, Floats, Floats]:
        """Its model on the planned doses, its covariates, and its parameters."""
        model, theta = self._model, self._shared
        covariates = np.array(
            list(map(site.get, model.structure.covariates, model.defaults)), float
        )
        if self._cohort:
            hierarchy, rng = self._cohort.hierarchy, self._rng(2, site.get("subject", ""))
            effects = rng.standard_normal((len(hierarchy.individual), 1))
            own = hierarchy.individual_values(model.constants, covariates, theta, effects, NUMPY)
            theta = np.vstack([theta, own])
        return model.given(model.plan, covariates), covariates, theta

    def _consistent(self) -> bool:
        assert self._cohort
        hierarchy, model = self._cohort.hierarchy, self._model
        scope = hierarchy.scope(NUMPY, model.constants, model.defaults, self._shared)
        return bool(np.all(hierarchy.correlation_root(scope)[-1][-1] > 0))

    def _rng(self, purpose: int, subject: str) -> np.random.Generator:
        return np.random.default_rng([*self._seed, purpose, *subject.encode()])

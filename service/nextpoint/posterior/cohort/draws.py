"""The posterior of a cohort as weighted draws, and the views of it that the other layers use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY
from nextpoint.model.cohort.cohort import Cohort
from nextpoint.model.data import Readings, settings_of
from nextpoint.model.densities import sampler_bounds
from nextpoint.model.model import Model, unconstrain
from nextpoint.model.subjects import Roster, Subject
from nextpoint.posterior.particles import PARTICLES, Particles, sobol


@dataclass(frozen=True, eq=False)
class Draws:
    # Of the population's parameters, with the sampler's diagnostics.
    population: Particles
    # [subjects with readings, individual, draws]: standard effects, paired with the population's.
    effects: Floats
    # Of the effect that mixed worst.
    effective_for_effects: float = PARTICLES
    # The probability of each separate mode that was found, largest first.
    mode_shares: tuple[float, ...] = (1.0,)


@dataclass(frozen=True, eq=False)
class Knowledge:
    """The draws, with the subjects that they and the new points are about."""

    cohort: Cohort
    readings: Readings
    # [points, settings]
    pending: Floats
    draws: Draws
    # What plans were found to be worth, for as long as this one request lasts.
    worths: dict[bytes, object] = field(default_factory=dict, repr=False)
    _models: dict[int, Model] = field(default_factory=dict, repr=False)
    _particles: dict[int, Particles] = field(default_factory=dict, repr=False)

    @property
    def roster(self) -> Roster:
        assert self.readings.roster is not None
        return self.readings.roster

    @property
    def population(self) -> Particles:
        return self.draws.population

    @property
    def subjects_in_focus(self) -> tuple[int, ...]:
        """With nobody in focus it is a typical new subject, who comes after the roster's last."""
        return self.roster.focus or (len(self.roster.subjects),)

    def subject(self, subject: int) -> Subject:
        if subject < len(self.roster.subjects):
            return self.roster.subjects[subject]
        return Subject("", self.cohort.flat.defaults, self.cohort.flat.plan)

    def model_of(self, subject: int) -> Model:
        """The flat model on that subject's doses."""
        if subject not in self._models:
            self._models[subject] = self.cohort.model_of(self.subject(subject))
        return self._models[subject]

    def readings_of(self, subject: int) -> Readings:
        own, (settings, values, kinds) = self.roster.of_readings == subject, self._table
        ends = (int(own.sum()),) if own.any() else ()
        covariates = self.subject(subject).covariates
        return Readings(settings[own], values[own], kinds[own], ends, covariates)

    @cached_property
    def _table(self) -> tuple[Floats, Floats, Floats]:
        readings = self.readings
        return settings_of(self.cohort.flat, readings), readings.values, readings.kinds

    def pending_of(self, subject: int) -> Floats:
        return self.pending[self.roster.of_pending == subject]

    def effects_of(self, subject: int) -> Floats:
        """[individual, draws]. A subject with no readings has fresh ones."""
        if subject < len(self.draws.effects):
            return self.draws.effects[subject].astype(float)
        return fresh_effects(self.cohort)

    def particles_of(self, subject: int) -> Particles:
        """Draws of the flat model's parameters: the population's, then this subject's."""
        if subject not in self._particles:
            covariates = self.subject(subject).covariates
            self._particles[subject] = joined(
                self.cohort, self.population, covariates, self.effects_of(subject)
            )
        return self._particles[subject]


def fresh_effects(cohort: Cohort) -> Floats:
    """[individual, draws], for a subject of whom nothing is known."""
    return _standard_normals(len(cohort.hierarchy.individual))


@cache
def _standard_normals(count: int) -> Floats:
    rng = np.random.default_rng(0)
    # The population's prior draws are a Sobol sequence too, and must not line up with these.
    return scipy.special.ndtri(sobol(count, PARTICLES, rng).take(rng.permutation(PARTICLES), 1))


def joined(cohort: Cohort, population: Particles, covariates: Floats, effects: Floats) -> Particles:
    hierarchy, constants = cohort.hierarchy, cohort.flat.constants
    values = hierarchy.individual_values(constants, covariates, population.theta, effects, NUMPY)
    scope = hierarchy.scope(NUMPY, constants, covariates, population.theta)
    scope.known.update(zip(hierarchy.individual, values, strict=True))
    positions: Sequence[Floats] = [
        unconstrain(value, *sampler_bounds(law.evaluate(scope)))
        for value, law in zip(values, hierarchy.laws, strict=True)
    ]
    return replace(
        population,
        positions=np.vstack([population.positions, *positions]),
        theta=np.vstack([population.theta, values]),
    )

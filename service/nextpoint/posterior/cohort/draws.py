"""The posterior of a cohort as weighted draws, and the views of it that the other layers use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY
from nextpoint.model.cohort.cohort import Cohort
from nextpoint.model.data import Readings
from nextpoint.model.densities import sampler_bounds
from nextpoint.model.model import Model, unconstrain
from nextpoint.model.subjects import Roster
from nextpoint.posterior.particles import Particles, sobol


@dataclass(frozen=True, eq=False)
class Draws:
    # Of the population's parameters, with the sampler's diagnostics.
    population: Particles
    # [subjects with readings, individual, draws]: standard effects, paired with the population's.
    effects: Floats
    # The share of the sampler's proposals at which the model could not be computed.
    failed_share: float = 0.0


@dataclass(frozen=True, eq=False)
class Knowledge:
    """The draws, with the subjects that they and the new points are about."""

    cohort: Cohort
    readings: Readings
    # [points, settings]
    pending: Floats
    draws: Draws
    _particles: dict[int, Particles] = field(default_factory=dict, repr=False)

    @property
    def roster(self) -> Roster:
        assert self.readings.roster is not None
        return self.readings.roster

    @property
    def population(self) -> Particles:
        return self.draws.population

    def model_of(self, subject: int) -> Model:
        """The flat model on that subject's doses."""
        return self.cohort.flat

    def readings_of(self, subject: int) -> Readings:
        own, (settings, values, kinds) = self.roster.of_readings == subject, self.readings[:3]
        ends = (int(own.sum()),) if own.any() else ()
        covariates = self.roster.subjects[subject].covariates
        return Readings(settings[own], values[own], kinds[own], ends, covariates)

    def pending_of(self, subject: int) -> Floats:
        return self.pending[self.roster.of_pending == subject]

    def effects_of(self, subject: int) -> Floats:
        """[individual, draws]. A subject with no readings has fresh ones."""
        if subject < len(self.draws.effects):
            return self.draws.effects[subject].astype(float)
        return self._fresh_effects

    def particles_of(self, subject: int) -> Particles:
        """Draws of the flat model's parameters: the population's, then this subject's."""
        if subject not in self._particles:
            covariates = self.roster.subjects[subject].covariates
            self._particles[subject] = joined(
                self.cohort, self.population, covariates, self.effects_of(subject)
            )
        return self._particles[subject]

    @cached_property
    def _fresh_effects(self) -> Floats:
        rng, count = np.random.default_rng(0), len(self.population.weights)
        levels = sobol(len(self.cohort.hierarchy.individual), count, rng)
        # The population's prior draws are a Sobol sequence too, and must not line up with these.
        return scipy.special.ndtri(levels[:, rng.permutation(count)])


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

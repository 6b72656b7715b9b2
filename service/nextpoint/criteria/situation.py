"""All that is known when a stage is designed, and the spec's statement of what to learn."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Mask
from nextpoint.criteria.assay import Assay
from nextpoint.criteria.settings import DEFAULTS, Settings
from nextpoint.model.data import Readings, data_of
from nextpoint.model.model import Model
from nextpoint.model.parser import Name
from nextpoint.posterior.density import Density
from nextpoint.posterior.foreseen.results import Sequel
from nextpoint.posterior.particles import Particles, moments
from nextpoint.posterior.quadrature import Quadrature


class Aim(NamedTuple):
    # Parameters or defined quantities; empty for every parameter.
    targets: tuple[str, ...]
    # A value for each parameter, NaN where the posterior supplies it.
    at: Floats
    # [responses, lower or upper] limits of quantification, infinite where there is none.
    limits: Floats | None = None
    settings: Settings = DEFAULTS
    # [combinations, targets]. Its Gram matrix is `design.weights`.
    combinations: Floats | None = None
    # [points, settings]: where predictions matter. NaN for a covariate that is the subject's.
    over: Floats | None = None


@dataclass(frozen=True, eq=False)
class Situation:
    model: Model
    aim: Aim
    readings: Readings
    # [points, settings]
    pending: Floats
    particles: Particles
    # Whether the particles rest on more than these readings, as those of a cohort's subject do.
    borrowed: bool = False
    # Whether the criterion's matrices are for the parameters as declared, even without `at`; or,
    # for those that are marked, for their logs.
    declared: bool = False
    logged: Mask | None = None

    @property
    def as_declared(self) -> bool:
        return self.declared or self.local

    @property
    def assay(self) -> Assay:
        return Assay(self.model, self.aim.limits)

    @cached_property
    def theta(self) -> Floats:
        """The particles' parameters, with those of `at` in their place."""
        at = self.aim.at[:, None]
        return (
            np.where(np.isnan(at), self.particles.theta, at) if self.local else self.particles.theta
        )

    @cached_property
    def local(self) -> bool:
        return not np.isnan(self.aim.at).all()

    @cached_property
    def certain(self) -> bool:
        return not np.isnan(self.aim.at).any()

    @cached_property
    def covariance_root(self) -> Floats:
        """Of the posterior: on the unconstrained scale, unless `as_declared`."""
        if not self.as_declared:
            return self.particles.moments[1]
        theta = self.particles.theta
        if self.logged is not None:
            theta = np.where(self.logged[:, None], np.log(np.maximum(theta, 1e-300)), theta)
        return moments(theta, self.particles.weights)[1]

    @cached_property
    def smooth(self) -> bool:
        """Whether derivatives show all that the responses say about the targets."""
        structure, targets = self.model.structure, self.aim.targets
        return structure.smooth and not (targets and structure.jumps(list(map(Name, targets))))

    @cached_property
    def density(self) -> Density:
        return Density(data_of(self.model, self.readings, self.pending))

    @cached_property
    def quadrature(self) -> Quadrature:
        return Quadrature(self.density, self.particles)

    @cached_property
    def sequel(self) -> Sequel:
        return Sequel.of(self.model, self.readings, self.pending, self.aim.limits)

    def target_values(self, theta: Floats) -> Floats:
        return self.model.quantities(self.readings.covariates, theta, self.aim.targets)

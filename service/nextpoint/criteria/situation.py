"""All that is known when a stage is designed, and the spec's statement of what to learn."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.assay import Assay
from nextpoint.model.data import Readings
from nextpoint.model.model import Model
from nextpoint.posterior.particles import Particles, moments


class Aim(NamedTuple):
    # Parameters or defined quantities; empty for every parameter.
    targets: tuple[str, ...]
    # A value for each parameter, NaN where the posterior supplies it.
    at: Floats
    # [responses, lower or upper] limits of quantification, infinite where there is none.
    limits: Floats | None = None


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
        """Of the posterior: on the unconstrained scale, or on the declared one under `at`."""
        particles = self.particles
        return (moments(particles.theta, particles.weights) if self.local else particles.moments)[1]

    def target_values(self, theta: Floats) -> Floats:
        return self.model.quantities(self.readings.covariates, theta, self.aim.targets)

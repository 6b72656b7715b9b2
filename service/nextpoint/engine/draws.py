"""Equally weighted draws of each kind of model's quantities, by name."""

from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.situation import Situation
from nextpoint.engine.belief import for_reporting
from nextpoint.engine.problem import Known
from nextpoint.posterior.cohort.draws import Knowledge
from nextpoint.posterior.particles import PARTICLES, Particles, from_prior, shuffled_picks

if TYPE_CHECKING:
    from nextpoint.engine.field import FieldSituation

Drawn = dict[str, Floats]


@quietly
def posterior_draws(situation: Known, count: int, seed: int) -> Drawn:
    """Of the quantities that a summary lists."""
    if isinstance(situation, Situation):
        return _of_formula(situation, for_reporting(situation, seed).particles, count, seed)
    if isinstance(situation, Knowledge):
        new_subject = len(situation.roster.subjects)
        return _of_subject(situation, new_subject, situation.cohort.hierarchy.shared, count, seed)
    from nextpoint.engine import field_draws

    return field_draws.posterior_draws(cast("FieldSituation", situation).belief, count, seed)


@quietly
def prior_draws(situation: Known, count: int, seed: int) -> Drawn:
    """Under the prior in force, which may follow a covariate or the units of a field's readings."""
    if isinstance(situation, Situation):
        covariates, rng = situation.readings.covariates, np.random.default_rng(seed)
        particles = from_prior(situation.model, covariates, PARTICLES, rng)
        return _of_formula(situation, particles, count, seed)
    if isinstance(situation, Knowledge):
        from nextpoint.posterior.cohort import fit

        draws = fit.prior_draws(situation.cohort, seed)
        before = Knowledge(situation.cohort, situation.readings, situation.pending, draws)
        return posterior_draws(before, count, seed)
    from nextpoint.engine import field_draws

    return field_draws.prior_draws(cast("FieldSituation", situation).belief, count, seed)


def subject_draws(
    situation: Known, count: int, seed: int, only: Container[str] | None = None
) -> Iterator[tuple[str, Drawn]]:
    """In a cohort: each subject's own quantities, in step with `posterior_draws`."""
    if isinstance(situation, Knowledge):
        hierarchy = situation.cohort.hierarchy
        everything = hierarchy.individual + hierarchy.structure.quantities
        names = [name for name in everything if name not in hierarchy.shared]
        for index, subject in enumerate(situation.roster.subjects):
            if only is None or subject.name in only:
                yield subject.name, _of_subject(situation, index, names, count, seed)


def _of_formula(situation: Situation, particles: Particles, count: int, seed: int) -> Drawn:
    model, theta = (
        situation.model,
        particles.theta[:, shuffled_picks(particles.weights, count, seed)],
    )
    names = model.structure.parameters + model.structure.quantities
    values = model.quantities(situation.readings.covariates, theta, names)
    return dict(zip(names, values, strict=True))


@quietly
def _of_subject(
    knowledge: Knowledge, subject: int, names: Sequence[str], count: int, seed: int
) -> Drawn:
    particles, covariates = knowledge.particles_of(subject), knowledge.subject(subject).covariates
    theta = particles.theta[:, shuffled_picks(particles.weights, count, seed)]
    values = knowledge.model_of(subject).quantities(covariates, theta, names)
    return dict(zip(names, values, strict=True))

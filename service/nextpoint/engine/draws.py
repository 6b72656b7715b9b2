"""Equally weighted draws of each kind of model's quantities, by name."""

from collections.abc import Container, Iterator, Sequence

import numpy as np

from nextpoint.arrays import Floats, Indices, quietly
from nextpoint.criteria.situation import Situation
from nextpoint.engine.belief import for_reporting
from nextpoint.engine.field import FieldSituation
from nextpoint.engine.field_summary import quantities
from nextpoint.engine.problem import Known
from nextpoint.model.field.priors import ScalePrior
from nextpoint.posterior.cohort import fit
from nextpoint.posterior.cohort.draws import Knowledge
from nextpoint.posterior.field.belief import FieldBelief
from nextpoint.posterior.field.process import Process
from nextpoint.posterior.field.thinning import REPRESENTATIVES
from nextpoint.posterior.particles import PARTICLES, Particles, from_prior, systematic

Drawn = dict[str, Floats]


@quietly
def posterior_draws(situation: Known, count: int, seed: int) -> Drawn:
    """Of the quantities that a summary lists."""
    if isinstance(situation, FieldSituation):
        belief, rng = situation.belief, np.random.default_rng(seed)
        scales = belief.learned.draws[_picks(belief.learned.weights, count, seed)]
        processes = [process for _, process in belief.processes(REPRESENTATIVES)]
        return _of_field(belief, scales, processes, rng)
    if isinstance(situation, Knowledge):
        new_subject = len(situation.roster.subjects)
        return _of_subject(situation, new_subject, situation.cohort.hierarchy.shared, count, seed)
    assert isinstance(situation, Situation)
    return _of_formula(situation, for_reporting(situation, seed).particles, count, seed)


@quietly
def prior_draws(situation: Known, count: int, seed: int) -> Drawn:
    """Under the prior in force, which may follow a covariate or the units of a field's readings."""
    rng = np.random.default_rng(seed)
    if isinstance(situation, FieldSituation):
        belief = situation.belief
        scales = [
            prior.distribution.quantile((rng.permutation(count) + 0.5) / count)
            if isinstance(prior, ScalePrior)
            else np.full(count, prior)
            for prior in belief.priors.scales
        ]
        unread = Process.of(belief.processes(1)[0][1].unread().fit, belief.trend_prior)
        return _of_field(belief, np.transpose(scales), [unread], rng)
    if isinstance(situation, Knowledge):
        draws = fit.prior_draws(situation.cohort, seed)
        before = Knowledge(situation.cohort, situation.readings, situation.pending, draws)
        return posterior_draws(before, count, seed)
    assert isinstance(situation, Situation)
    particles = from_prior(situation.model, situation.readings.covariates, PARTICLES, rng)
    return _of_formula(situation, particles, count, seed)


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


def _picks(weights: Floats, count: int, seed: int) -> Indices:
    """Shuffled, so that any run of them is a fair sample."""
    rng = np.random.default_rng(seed)
    return rng.permutation(systematic(weights, count, rng))


def _of_formula(situation: Situation, particles: Particles, count: int, seed: int) -> Drawn:
    model, theta = situation.model, particles.theta[:, _picks(particles.weights, count, seed)]
    names = model.structure.parameters + model.structure.quantities
    values = model.quantities(situation.readings.covariates, theta, names)
    return dict(zip(names, values, strict=True))


@quietly
def _of_subject(
    knowledge: Knowledge, subject: int, names: Sequence[str], count: int, seed: int
) -> Drawn:
    particles, covariates = knowledge.particles_of(subject), knowledge.subject(subject).covariates
    theta = particles.theta[:, _picks(particles.weights, count, seed)]
    values = knowledge.model_of(subject).quantities(covariates, theta, names)
    return dict(zip(names, values, strict=True))


def _of_field(
    belief: FieldBelief, scales: Floats, processes: Sequence[Process], rng: np.random.Generator
) -> Drawn:
    """Only a few draws of the scales have been fitted. Each other one borrows the conjugate
    posterior of the nearest of those, which keeps the trend's dependence on the scales."""
    field, count = belief.field, len(scales)
    learned = [index for index, scale in enumerate(field.scales) if not scale.known]
    logs = np.log(scales[:, learned])
    fitted = np.log([process.fit.scales[learned] for process in processes])
    offsets = (logs[:, None] - fitted) / (logs.std(axis=0) + 1e-12)
    nearest = np.square(offsets).sum(axis=2).argmin(axis=1)
    variances, trend = np.ones(count), np.empty((len(field.trend.names), count))
    for index, process in enumerate(processes):
        own = np.flatnonzero(nearest == index)
        if process.variance_scale:
            shape, scale = process.variance_scale
            variances[own] = scale / rng.gamma(shape, size=len(own))
        if len(trend):
            normals = rng.standard_normal((len(trend), len(own))) * np.sqrt(variances[own])
            trend[:, own] = process.trend_mean[:, None] + process.trend_spread @ normals
    rows = [*scales.T[learned], *[variances] * (field.variance_scale is not None), *trend]
    return dict(zip(quantities(field), rows, strict=True))

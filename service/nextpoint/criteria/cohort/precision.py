"""What a population's schedule is worth, with the predicted standard errors and shrinkage."""

import math
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.cohort.members import members_of
from nextpoint.criteria.cohort.population import Population, population_objective
from nextpoint.criteria.cohort.study import Sample, Study
from nextpoint.criteria.fisher_log_det import Part, worth_of_parts
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.model.backends import NUMPY
from nextpoint.model.parser import Name

# Parts, the draws in each, and the subjects that are simulated for each draw under limits.
CAREFUL, QUICK = (16, 32, 32), (1, 16, 16)


def population_worth(
    study: Study,
    pool: Floats,
    design: Floats,
    effort: tuple[int, int, int],
    rng: np.random.Generator,
    progress: Progress,
) -> Worth:
    fisher, (parts, draws, simulated) = replace(study, criterion="fisher_log_det"), effort
    if study.situation.certain:
        # Only the simulated subjects are left to vary.
        parts, draws, simulated = 1 if study.aim.limits is None else parts, 1, 16 * simulated
    root, hierarchy = fisher.root(pool, rng), study.knowledge.cohort.hierarchy
    names = hierarchy.population + hierarchy.population_quantities
    scored, shrinkages, gains = [], [], []
    for chosen in study.situation.particles.pick(parts * draws, rng).reshape(draws, parts).T:
        objective = population_objective(Sample(fisher, chosen, simulated, rng), root)
        scored.append(_part(objective, design, names))
        shrinkages.append(_unexplained(objective, design))
        if not study.fisher and effort is CAREFUL:
            sample = Sample(study, chosen, simulated, rng)
            gains.append(population_objective(sample, study.root(pool, rng)).value(design))
        progress("Scoring", len(scored) / parts)
    percents = 100 * (1 - np.sqrt(np.maximum(1 - np.mean(shrinkages, axis=0), 0)))
    shrinkage = {n: float(p) for n, p in zip(hierarchy.individual, percents, strict=True) if p >= 0}
    worth = replace(worth_of_parts(scored, names), shrinkage=shrinkage)
    if not gains:
        return worth
    error = float(np.std(gains)) / math.sqrt(max(parts - 1, 1))
    note = "For a population, this is the worth under the model linearised in its effects."
    return Worth(study.criterion, float(np.mean(gains)), error, worth.rse, [note], False, shrinkage)


def _part(objective: Population, design: Floats, names: tuple[str, ...]) -> Part:
    sample, cohort = objective.sample, objective.sample.study.knowledge.cohort
    size, draws = sample.theta.shape
    slopes = sample.slopes(names)[1] if len(names) > size else np.tile(np.eye(size), (draws, 1, 1))
    scope = cohort.hierarchy.scope(NUMPY, cohort.flat.constants, cohort.flat.defaults, sample.theta)
    values = np.array([scope(Name(name)) for name in names])
    return Part(objective.draws, objective.information(design), slopes, values)


def _unexplained(objective: Population, design: Floats) -> Floats:
    """The share of each individual parameter's variance that a subject's own readings leave,
    averaged over the subjects who are still to be sampled."""
    sample, knowledge = objective.sample, objective.sample.study.knowledge
    waiting = {*knowledge.roster.of_pending.tolist()} - {*knowledge.roster.focus}
    plans = [(member, design) for member in objective.members]
    plans += [(member, design[:0]) for member in members_of(knowledge, sorted(waiting))]
    shares = []
    for member, points in plans:
        table = sample.with_points(member, member.placed(points))
        covariance = sample.averaged(sample.sampled(member, table).covariance)
        loadings = sample.linearised(member).loadings[: len(covariance)]
        left = (loadings * (covariance @ loadings)).sum(axis=1) / (loadings**2).sum(axis=1)
        shares.append(left.mean(axis=0))
    return np.average(shares, axis=0, weights=[member.subjects for member, _ in plans])

"""How far a posterior is from the truth."""

from collections.abc import Iterable, Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.situation import Situation
from nextpoint.engine.belief import for_reporting
from nextpoint.engine.problem import Problem
from nextpoint.engine.summary import summary_of
from nextpoint.experiments.draft import Draft
from nextpoint.model.field.field import Field
from nextpoint.simulate.field_truth import FieldTruth
from nextpoint.simulate.truth import Site, Truth
from nextpoint.space.sites import read_sites
from nextpoint_client.v1.results_pb2 import Diagnostics, Posterior, Summary

# A quantity's scores are averages, where it has a value for each subject or each place.
ERROR, SQUARED_ERROR, COVERED, SD = range(4)
_PLACES = 256


def interim_posterior(draft: Draft) -> Posterior:
    """With the means of `draft.posterior()`, whose work goes mostly into sharper quantiles."""
    problem, situation = draft.history.problem, draft.situation()
    if not isinstance(situation, Situation):
        return draft.posterior()
    particles, model = for_reporting(situation, problem.spec.seed).particles, situation.model
    names, notes = model.structure.parameters + model.structure.quantities, Diagnostics()
    rows = zip(
        names, model.quantities(situation.readings.covariates, particles.theta, names), strict=True
    )
    return Posterior(parameters=[summary_of(*row, particles.weights, notes) for row in rows])


def scores(
    draft: Draft, posterior: Posterior, truth: Truth, subjects: Sequence[Site]
) -> dict[str, Floats]:
    """For each quantity that the truth has too."""
    problem = draft.history.problem
    pairs: dict[str, list[tuple[Summary, float]]] = {}

    def add(summaries: Iterable[Summary], site: Site) -> None:
        values = truth.values(site)
        for summary in (each for each in summaries if each.name in values):
            pairs.setdefault(summary.name, []).append((summary, values[summary.name]))

    if isinstance(truth, FieldTruth):
        points, names = _places(problem), problem.model.structure.settings
        predicted = problem.predict(draft.situation(), points, "", False, draft.history.counted)
        surface = truth.surface([dict(zip(names, point, strict=True)) for point in points])
        pairs["field"] = [(p.value, v) for p, v in zip(predicted.predictions, surface, strict=True)]
    add(posterior.parameters, {})
    for site in subjects:
        known = site["subject"] in draft.history.courses
        add(draft.posterior(site["subject"]).parameters if known else (), site)
    return {name: _scored(own) for name, own in pairs.items()}


def _scored(pairs: Sequence[tuple[Summary, float]]) -> Floats:
    mean, sd, low, high, true = np.array([(s.mean, s.sd, s.q025, s.q975, v) for s, v in pairs]).T
    errors = mean - true
    return np.mean([errors, errors**2, (low <= true) & (true <= high), sd], axis=1)


def _places(problem: Problem) -> Floats:
    """Where a field is judged: over `design.over`, or else wherever a site can be."""
    field = problem.model
    assert isinstance(field, Field)
    points = field.domain.points
    if over := problem.spec.design.over:
        points = read_sites(problem.space, over, field.structure.covariates)
        points[:, len(field.structure.inputs) :] = np.where(
            np.isnan(own := points[:, len(field.structure.inputs) :]), field.defaults, own
        )
    return points[np.sort(np.random.default_rng(0).permutation(len(points))[:_PLACES])]

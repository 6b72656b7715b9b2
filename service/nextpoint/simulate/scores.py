"""How far a posterior is from the truth."""

from collections.abc import Iterable, Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.engine.problem import Problem
from nextpoint.experiments.draft import Draft
from nextpoint.model.field.field import Field
from nextpoint.simulate.field_truth import FieldTruth
from nextpoint.simulate.truth import Site, Truth
from nextpoint.space.sites import read_sites
from nextpoint_client.v1.results_pb2 import Summary

# A quantity's scores are averages, where it has a value for each subject or each place.
ERROR, SQUARED_ERROR, COVERED, SD = range(4)
_PLACES = 256


def scores(draft: Draft, truth: Truth, subjects: Sequence[Site]) -> tuple[dict[str, Floats], bool]:
    """For each quantity that the truth has too; and whether the posterior passed its own checks."""
    problem, posterior = draft.history.problem, draft.posterior()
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
    return {name: _scored(own) for name, own in pairs.items()}, posterior.diagnostics.reliable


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

"""The criteria that are about a field's trend alone, against dense computation."""

import itertools

import numpy as np
import pytest

from tests.field.criteria_cases import LENGTH, SD, TREND_SD, Survey, correlation, log_det, task_of
from tests.loop import Loop

SCALES = {"trend[1]": 2, "trend[x]": 0.5, "trend[y]": 4}
SLOPES = ["trend[x]", "trend[y]"]


def about_slopes(information):
    return np.linalg.inv(np.linalg.inv(information)[1:, 1:])


AIMS = {
    "log det": ({"criterion": "fisher_log_det"}, log_det),
    "slopes": (
        {"criterion": "fisher_log_det", "targets": SLOPES},
        lambda each: log_det(about_slopes(each)),
    ),
    "adversarial": (
        {"criterion": "fisher_adversarial"},
        lambda each: 3 * np.linalg.det(each) ** (1 / 3),
    ),
    "adaptive": ({"criterion": "fisher_scaled"}, lambda each: 3 * np.diag(each).prod() ** (1 / 3)),
    "fixed": (
        {"criterion": "fisher_scaled", "criterion_settings": {"scales": SCALES}},
        lambda each: (np.diag(each) / list(SCALES.values())).sum(),
    ),
    "precision": (
        {"criterion": "posterior_precision", "targets": SLOPES},
        lambda each: np.linalg.det(about_slopes(each + np.eye(3) / TREND_SD**2)),
    ),
}


@pytest.mark.parametrize(("aim", "measure"), AIMS.values(), ids=AIMS)
def test_the_utility_is_the_dense_one_and_the_best_sites_are_found(aim, measure):
    survey = Survey.random(14, aim)

    def utility(chosen):
        sites = survey.sites[[*survey.read, *chosen]]
        errors = SD**2 * correlation("matern32", sites, sites, LENGTH)
        errors += np.diag((0.1 + 0.3 * sites[:, 0]) ** 2)
        regressors = np.column_stack([np.ones(len(sites)), sites])
        return measure(regressors.T @ np.linalg.solve(errors, regressors))

    value = task_of(survey.loop(), 3).objective.value(survey.sites[[2, 7, 9]])
    assert value == pytest.approx(utility([2, 7, 9]), 1e-6)
    unread = sorted(set(range(14)) - set(survey.read))
    found = survey.positions(survey.loop(batch=3).points())
    assert utility(found) == pytest.approx(max(map(utility, itertools.combinations(unread, 3))))


def test_information_is_d_optimal():
    stages = [
        Survey.random(14, {"criterion": c}).loop().ask() for c in ("information", "d_optimal")
    ]
    assert stages[0].utility == stages[1].utility > 0
    assert stages[0].HasField("utility_error")


def test_too_few_sites_for_the_trend_are_called_singular():
    survey = Survey.random(14, {"criterion": "fisher_log_det"})
    objective = task_of(Loop(survey.spec()), 3).objective
    assert objective.worth("fisher_log_det", survey.sites[:2]).singular
    assert not objective.worth("fisher_log_det", survey.sites[:3]).singular

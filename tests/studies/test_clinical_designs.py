"""Whole clinical studies on simulated patients, scored by independent oracles."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize

from tests.oracles import infusions
from tests.oracles.population import WARFARIN, log_det, oral, warfarin_information
from tests.pk.design_cases import vancomycin, warfarin
from tests.studies.checks import sizes
from tests.studies.harness import column, run_to_end

_PATIENTS, _STUDIES = 2000, 5


@pytest.mark.parametrize("adaptive", sizes(False, True))
def test_four_designed_samples_beat_four_troughs(client, report, adaptive):
    """The quick run asks for all four at once. The full one runs the loop for each patient."""
    scores, errors = np.split(np.random.default_rng(0).normal(size=(_PATIENTS, 7)), [3], axis=1)
    truths, estimate = infusions.patients(scores), infusions.Estimator()

    def readings(times, who=slice(None), which=slice(None)):
        levels = infusions.concentrations(truths[who], times)
        return levels + infusions.noise(levels) * errors[who, which]

    def in_the_loop(patient):
        def assay(index, point):
            return {"DV": float(readings([point["TIME"]], [patient], [index]).item())}

        rows = run_to_end(client.create(vancomycin() | {"seed": patient}), assay)
        return estimate(column(rows, "TIME"), column(rows, "DV")[None])[0]

    if adaptive:
        ours = np.array([in_the_loop(patient) for patient in range(_PATIENTS)])
    else:
        times = column(client.create(vancomycin()).ask(count=4).points, "TIME")
        ours = estimate(times, readings(times))
    troughs = estimate(infusions.TROUGHS, readings(infusions.TROUGHS))
    squares = (np.array([ours, troughs]) - infusions.log_exposures(truths)) ** 2
    designed, usual = np.sqrt(means := squares.mean(axis=1))
    spread = np.subtract(*(squares / means[:, None])).std() / 2 / _PATIENTS**0.5
    report(
        f"error in log auc24: {designed:.3f} designed, {usual:.3f} from troughs;"
        f" ratio {designed / usual:.3f} ± {designed / usual * spread:.3f}"
    )
    assert designed <= 0.93 * usual


def best_log_det(information, known, start):
    """Of eight times, which may repeat: exchange on a grid, then a climb, from two starts."""

    def loss(logs):
        return -log_det(known + information(np.exp(logs)))

    grid, found = np.log(np.geomspace(0.25, 120, 16)), []
    for logs in (np.log(start), grid[1::2].copy()):
        for slot in range(8):
            options = [np.where(np.arange(8) == slot, value, logs) for value in (logs[slot], *grid)]
            logs = min(options, key=loss)
        climb = {"bounds": [grid[[0, -1]]] * 8, "options": {"eps": 1e-3, "maxiter": 15}}
        found.append(-optimize.minimize(loss, logs, **climb).fun)
    return max(found)


@pytest.mark.study
@pytest.mark.parametrize("floor", [0, 0.5])
@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_a_second_cohort_recovers_from_a_wrong_prior_clearance(client, report, factor, floor):
    """Under proportional error alone the best times hardly depend on the clearance. An additive
    error (`floor`) makes the late ones follow it."""
    truth, spec = WARFARIN | {"tvCL": 0.15 * factor}, warfarin(at=None, subjects=16)
    if floor:
        spec["responses"] = {"DV": f"normal(c, sqrt(varprop * c^2 + {floor**2}))"}
    information = partial(warfarin_information, values=truth, subjects=16, floor=floor)
    values, efficiencies, best = np.array(list(truth.values())), [], None
    for seed in range(_STUDIES):
        rng, subjects = np.random.default_rng(seed), {}
        experiment = client.create(spec | {"seed": seed})
        first, rows = experiment.ask().points, []
        for point in first:
            own = values[:3] * np.exp(np.sqrt(values[3:6]) * rng.normal(size=3))
            level = oral(point["TIME"], *subjects.setdefault(point["subject"], own))
            rows.append({**point, "DV": float(rng.normal(level, np.hypot(0.1 * level, floor)))})
        experiment.tell(rows)
        second = np.unique(column(experiment.ask(new_cohort=True).points, "TIME"))
        before, after = information(np.unique(column(first, "TIME"))), information(second)
        best = best or best_log_det(information, 0, second)
        together = log_det(before + after) - best_log_det(information, before, second)
        shortfalls = np.array([log_det(before) - best, log_det(after) - best, together])
        efficiencies.append(np.exp(shortfalls / 7))
    unadapted, alone, together = np.min(efficiencies, axis=0)
    report(
        f"true clearance {factor:.2g} times the prior's, additive sd {floor}; least"
        f" D-efficiency at the truth: first schedule {unadapted:.1%}, second {alone:.1%},"
        f" both together {together:.1%}"
    )
    assert alone >= 0.9
    assert together >= 0.9
    if floor and factor > 1:
        assert unadapted < 0.9, "the first schedule must leave something to recover from"

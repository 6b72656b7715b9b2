"""Whole clinical studies on simulated patients, scored by independent oracles."""

import numpy as np
import pytest
from scipy import optimize

from tests.oracles import infusions
from tests.oracles.population import WARFARIN, log_det, oral, warfarin_information
from tests.pk.design_cases import vancomycin, warfarin
from tests.studies.checks import sizes
from tests.studies.harness import column, run_to_end

_PATIENTS = 2000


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


def best_second_schedule(first, truth):
    """The largest log det at the truth, from the information `first` and eight more times."""

    def loss(logs):
        return -log_det(first + warfarin_information(np.exp(logs), truth, subjects=16))

    starts = [np.repeat([0.25, t, 120], n) for t in (3, 10) for n in ([2, 3, 3], [3, 3, 2])]
    bounds = [(np.log(0.25), np.log(120))] * 8
    options = {"eps": 1e-3, "maxiter": 30}
    return -min(
        optimize.minimize(loss, np.log(start), bounds=bounds, options=options).fun
        for start in starts
    )


@pytest.mark.parametrize("runs", sizes(1, 10))
@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_a_second_cohort_recovers_from_a_wrong_prior_clearance(client, report, factor, runs):
    truth = WARFARIN | {"tvCL": 0.15 * factor}
    values, efficiencies = np.array(list(truth.values())), []
    # The best schedule here may repeat a time, which ours may not.
    best = best_second_schedule(0, truth)
    for seed in range(runs):
        rng, subjects = np.random.default_rng(seed), {}
        experiment = client.create(warfarin(at=None, subjects=16) | {"seed": seed})
        first, rows = experiment.ask().points, []
        for point in first:
            own = values[:3] * np.exp(np.sqrt(values[3:6]) * rng.normal(size=3))
            level = oral(point["TIME"], *subjects.setdefault(point["subject"], own))
            rows.append({**point, "DV": float(level * (1 + 0.1 * rng.normal()))})
        experiment.tell(rows)
        schedules = first, experiment.ask(new_cohort=True).points
        before, after = (
            warfarin_information(np.unique(column(points, "TIME")), truth, subjects=16)
            for points in schedules
        )
        together = log_det(before + after) - best_second_schedule(before, truth)
        efficiencies.append(
            np.exp(np.array([log_det(before) - best, log_det(after) - best, together]) / 7)
        )
    unadapted, alone, together = np.min(efficiencies, axis=0)
    report(
        f"true clearance {factor:.2g} times the prior's; least D-efficiency at the truth: first"
        f" schedule {unadapted:.1%}, second {alone:.1%}, both together {together:.1%}"
    )
    assert alone >= 0.9
    assert together >= 0.9

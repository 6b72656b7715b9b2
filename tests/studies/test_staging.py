"""Adapting the sampling times to each patient beats the best plan made beforehand."""

import numpy as np
import pytest
from scipy import stats

from tests.oracles import pk
from tests.oracles.pk_posterior import advantage_over_fixed_plan
from tests.studies.checks import sizes
from tests.studies.harness import column, example, pk_assay, run_to_end

LEAST_ADVANTAGE = 0.04
FULL_SIZE = 200


@pytest.mark.parametrize("count", sizes(quick=50, full=FULL_SIZE))
@pytest.mark.parametrize("batch", [pytest.param(3, id="five-stages"), pytest.param(1, id="singly")])
def test_staging_pays(client, report, batch, count):
    advantages = []
    for seed in range(count):
        patient = pk.draw_patient(np.random.default_rng(seed))
        experiment = client.create(example("pk-staged", seed, batch=batch))
        times = column(run_to_end(experiment, pk_assay(patient)), "t")
        assert pk.is_feasible(times), f"Patient {seed} was sampled at {times}."
        advantages.append(advantage_over_fixed_plan(patient, times))

    mean, error = np.mean(advantages), stats.sem(advantages)
    report(
        f"pk-staged, {batch} at a time, {count} patients: the log det is {mean:.4f} ± {error:.4f}"
        " below the best fixed plan's"
    )
    allowance = 0 if count == FULL_SIZE else 2 * error
    assert mean >= LEAST_ADVANTAGE - allowance

"""Real concentrations, told in stages.

The data are R. Upton's, as published by Boeckmann, Sheiner and Beal 1994.
"""

import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from numpyro import distributions

from tests.oracles import pk
from tests.oracles.long_run import long_run
from tests.studies.checks import assert_moments_agree
from tests.studies.harness import column, example, read_numbers

# Name: the median and the sd of the log.
PRIORS = {"ka": (1.5, 0.7), "ke": (0.08, 0.4), "V": (0.46, 0.3), "sigma": (0.7, 0.5)}
# Name: the mean and the sd.
SUBJECT_1 = {
    "ka": (1.769, 0.277),
    "ke": (0.0566, 0.0091),
    "V": (0.3674, 0.0210),
    "sigma": (0.768, 0.181),
}
# The largest dose, and the fastest absorption with the smallest dose.
QUICK_SUBJECTS = (5, 9)


def model(dose, time, conc):
    ka, ke, volume, sigma = (
        numpyro.sample(name, distributions.LogNormal(np.log(median), log_sd))
        for name, (median, log_sd) in PRIORS.items()
    )
    level = pk.concentration(time, ke, ka, volume, dose, exp=jnp.exp)
    numpyro.sample("conc", distributions.Normal(level, sigma), obs=conc)


def reference_moments(rows):
    data = tuple(column(rows, name) for name in ("Dose", "Time", "conc"))
    start = {name: median for name, (median, _) in PRIORS.items()}
    marginals = long_run(model, data, start, draws=10_000)
    return {name: (marginal.mean, marginal.sd) for name, marginal in marginals.items()}


def tell_in_stages(client, rows):
    experiment = client.create(example("theophylline"))
    for first in range(0, len(rows), 2):
        experiment.tell(rows[first : first + 2])
        # Reading the posterior forces an update at each stage, where one at the end would do.
        posterior = experiment.posterior()
    assert posterior.observation_count == len(rows) == 11
    return posterior


def test_subject_1_gives_the_reference_posterior(client, shared_data, report):
    posterior = tell_in_stages(client, read_numbers(shared_data("pk/theoph_subject1.csv")))
    assert_moments_agree(posterior, SUBJECT_1, "theophylline, subject 1", report)


def test_the_long_run_gives_the_reference_posterior(shared_data):
    moments = reference_moments(read_numbers(shared_data("pk/theoph_subject1.csv")))
    for name, (mean, sd) in SUBJECT_1.items():
        assert moments[name] == pytest.approx((mean, sd), abs=0.04 * sd)


@pytest.mark.parametrize(
    "subject",
    [
        *(pytest.param(subject, id=f"quick-{subject}") for subject in QUICK_SUBJECTS),
        *(pytest.param(n, id=f"full-{n}", marks=pytest.mark.study) for n in range(1, 13)),
    ],
)
def test_each_subject_agrees_with_a_long_run(client, shared_data, report, subject):
    rows = [row for row in read_numbers(shared_data("pk/theoph.csv")) if row["Subject"] == subject]
    label = f"theophylline, subject {subject}"
    assert_moments_agree(tell_in_stages(client, rows), reference_moments(rows), label, report)

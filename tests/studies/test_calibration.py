"""Simulation-based calibration (Talts et al. 2018), through the whole adaptive loop.

Where the truth is drawn from the prior, the posterior probability below it is uniform, however
the points were chosen.
"""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats

from tests.oracles import pk
from tests.studies.checks import FALSE_ALARM, sizes, uniformity_p_values
from tests.studies.harness import Instrument, example, pk_assay, run_to_end, with_probabilities


class Simulation(NamedTuple):
    spec: dict
    truth: dict[str, float]
    instrument: Instrument


def pk_study(rng: np.random.Generator) -> Simulation:
    """A clock, and noise that grows with the level."""
    patient = pk.draw_patient(rng)
    truth = dict(zip(pk.NAMES, np.exp(patient.log_parameters), strict=True))
    return Simulation(example("pk-staged"), truth, pk_assay(patient))


def dose_response(rng: np.random.Generator) -> Simulation:
    """Binomial responses, and a prior whose spread depends on another parameter."""
    spec = {
        "inputs": {"dose": {"min": -6, "max": 6}},
        "parameters": {"slope": "gamma(4, 2)", "midpoint": "normal(0, 3 / slope)"},
        "responses": {"responders": "binomial(6, sigmoid(slope * (dose - midpoint)))"},
        "design": {"budget": 8},
    }
    slope = rng.gamma(4, 1 / 2)
    midpoint = rng.normal(0, 3 / slope)

    def instrument(_, point):
        chance = special.expit(slope * (point["dose"] - midpoint))
        return {"responders": int(rng.binomial(6, chance))}

    return Simulation(spec, {"slope": slope, "midpoint": midpoint}, instrument)


def decay(rng: np.random.Generator) -> Simulation:
    """Poisson counts, one target, and a prior whose support depends on another parameter."""
    spec = {
        "inputs": {"delay": {"min": 0, "max": 20}},
        "parameters": {
            "amplitude": "lognormal(log(60), 0.6)",
            "lifetime": "loguniform(0.5, 8)",
            "background": "uniform(0, amplitude / 4)",
        },
        "responses": {"photons": "poisson(background + amplitude * exp(-delay / lifetime))"},
        "design": {"budget": 10, "batch": 2, "targets": ["lifetime"]},
    }
    amplitude = rng.lognormal(np.log(60), 0.6)
    lifetime = np.exp(rng.uniform(np.log(0.5), np.log(8)))
    background = rng.uniform(0, amplitude / 4)

    def instrument(_, point):
        rate = background + amplitude * np.exp(-point["delay"] / lifetime)
        return {"photons": int(rng.poisson(rate))}

    truth = {"amplitude": amplitude, "lifetime": lifetime, "background": background}
    return Simulation(spec, truth, instrument)


@pytest.mark.parametrize("runs", sizes(quick=60, full=400))
@pytest.mark.parametrize("simulate", [pk_study, dose_response, decay])
def test_the_loop_is_calibrated(client, report, simulate, runs):
    truths, medians, probabilities = [], [], []
    for seed in range(runs):
        spec, truth, instrument = simulate(np.random.default_rng([seed, 1]))
        cuts = {f"below_{name}": (name, value) for name, value in truth.items()}
        experiment = client.create(with_probabilities(spec, cuts) | {"seed": seed})
        assert len(run_to_end(experiment, instrument)) == spec["design"]["budget"]
        summaries = experiment.posterior().parameters
        truths.append(list(truth.values()))
        medians.append([summaries[name].median for name in truth])
        probabilities.append([summaries[name].mean for name in cuts])

    p_values = {
        f"{name} {aspect}": p_value
        for name, values in zip(truth, np.transpose(probabilities), strict=True)
        for aspect, p_value in uniformity_p_values(values).items()
    }
    correlations = stats.pearsonr(truths, medians, axis=0).statistic
    listed = ", ".join(f"{name} {p_value:.3f}" for name, p_value in p_values.items())
    report(f"calibration of {simulate.__name__}, {runs} runs: p-values {listed}")
    assert min(p_values.values()) > FALSE_ALARM / len(p_values)
    # A posterior that ignored the data would be calibrated too.
    assert correlations.min() > stats.norm.isf(FALSE_ALARM) / np.sqrt(runs), correlations

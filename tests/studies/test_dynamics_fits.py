"""Differential equations, against posteriordb's reference posteriors."""

import pytest

from tests.studies import checks
from tests.studies.harness import read_numbers, read_table, with_probabilities

RATE, SMALL_RATE = "truncated(normal(1, 0.5), 0, inf)", "truncated(normal(0.05, 0.05), 0, inf)"
SPECS = {
    "one_comp_mm_elim_abs": {
        "inputs": {"t": {"min": 0, "max": 10, "clock": True}},
        "parameters": dict.fromkeys(["k_a", "K_m", "V_m", "sigma"], "halfcauchy(1)"),
        "odes": {"C": {"rate": "exp(-k_a * t) * 30 * k_a / 2 - V_m / 2 * C / (K_m + C)"}},
        "responses": {"C_hat": "lognormal(log(C), sigma)"},
    },
    # The data are the Hudson's Bay Company's counts of pelts.
    "lotka_volterra": {
        "inputs": {"t": {"min": 0, "max": 20, "clock": True}},
        "parameters": {"theta1": RATE, "theta2": SMALL_RATE, "theta3": RATE, "theta4": SMALL_RATE}
        | dict.fromkeys(["z_init1", "z_init2"], "lognormal(log(10), 1)")
        | dict.fromkeys(["sigma1", "sigma2"], "lognormal(-1, 1)"),
        "odes": {
            "u": {"rate": "(theta1 - theta2 * v) * u", "initial": "z_init1"},
            "v": {"rate": "(-theta3 + theta4 * u) * v", "initial": "z_init2"},
        },
        "responses": {"hare": "lognormal(log(u), sigma1)", "lynx": "lognormal(log(v), sigma2)"},
    },
}
LEVELS = {"q05": 0.05, "q50": 0.5, "q95": 0.95}


@pytest.mark.study
@pytest.mark.parametrize("name", SPECS)
def test_the_posterior_matches_its_reference(client, shared_data, report, name):
    reference = {
        row["parameter"].replace("[", "").replace("]", ""): row
        for row in read_table(shared_data("posteriors/reference.csv"))
        if row["posterior"].endswith(name)
    }
    cuts = {f"{p}_{q}": (p, float(row[q])) for p, row in reference.items() for q in LEVELS}
    experiment = client.create(with_probabilities(SPECS[name], cuts))
    experiment.tell(read_numbers(shared_data(f"posteriors/{name}.csv")))
    posterior = experiment.posterior()
    draws = 1 / (1 / checks.trusted_draws(posterior) + 1 / 10_000)
    scores = {
        cut: checks.probability_z(posterior.parameters[cut].mean, LEVELS[cut[-3:]], draws)
        for cut in cuts
    }
    checks.assert_within_monte_carlo_error(scores, f"{name}'s quantiles", report)
    # The tails of K_m and V_m are so heavy that their sample moments mean little.
    moments = {
        p: (float(row["draws_mean"]), float(row["draws_sd"]))
        for p, row in reference.items()
        if p not in ("K_m", "V_m")
    }
    checks.assert_moments_agree(posterior, moments, name, report)

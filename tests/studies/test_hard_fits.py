"""Public data sets whose posteriors are a tiny, tilted part of the prior."""

import pytest

from tests.oracles.long_run import long_run
from tests.studies import checks
from tests.studies.harness import column, read_numbers, read_table, with_probabilities
from tests.studies.nist import PROBLEMS

# The data are the Finnish Meteorological Institute's, and the reference is posteriordb's.
KILPISJARVI = {
    "inputs": {"x": {"min": 3950, "max": 4020}},
    # The reference's prior for sigma is flat; this bound is some 900 sds above its posterior.
    "parameters": {
        "alpha": "normal(9.3129, 100)",
        "beta": "normal(0, 1 / 30)",
        "sigma": "uniform(0, 100)",
    },
    "responses": {"y": "normal(alpha + beta * x, sigma)"},
}
KILPISJARVI_LEVELS = {"q05": 0.05, "q50": 0.5, "q95": 0.95}


def fit(client, spec, rows):
    experiment = client.create(spec)
    experiment.tell(rows)
    return experiment.posterior()


@pytest.mark.parametrize("seeds", checks.sizes(quick=range(1), full=range(5)))
def test_kilpisjarvi_matches_its_reference_posterior(client, shared_data, report, seeds):
    rows = read_numbers(shared_data("posteriors/kilpisjarvi.csv"))
    reference = {
        row["parameter"]: row
        for row in read_table(shared_data("posteriors/reference.csv"))
        if row["posterior"].startswith("kilpisjarvi")
    }
    moments = {
        name: (float(row["draws_mean"]), float(row["draws_sd"])) for name, row in reference.items()
    }
    cuts = {
        f"{name}_{field}": (name, float(row[field]))
        for name, row in reference.items()
        for field in KILPISJARVI_LEVELS
    }
    scores = {}
    for seed in seeds:
        posterior = fit(client, with_probabilities(KILPISJARVI, cuts) | {"seed": seed}, rows)
        checks.assert_moments_agree(posterior, moments, f"kilpisjarvi, seed {seed}", report)
        for name, row in reference.items():
            draws = 1 / (1 / checks.trusted_draws(posterior) + 1 / float(row["ndraws"]))
            for field, level in KILPISJARVI_LEVELS.items():
                share = posterior.parameters[f"{name}_{field}"].mean
                scores[f"seed {seed}, {name}.{field}"] = checks.probability_z(share, level, draws)
    checks.assert_within_monte_carlo_error(scores, "kilpisjarvi's quantiles", report)


def certified_values(shared_data, name):
    """The least-squares estimates, then the residual sd."""
    estimates = {
        row["parameter"]: float(row["certified"])
        for row in read_table(shared_data("nist/certified.csv"))
        if row["dataset"] == name
    }
    problems = {row["dataset"]: row for row in read_table(shared_data("nist/problems.csv"))}
    return estimates | {"sigma": float(problems[name]["residual_sd"])}


def fit_nist(client, shared_data, name, reference_draws):
    """Our posterior, which must hold the certified values, and a long run that starts at them."""
    problem, certified = PROBLEMS[name], certified_values(shared_data, name)
    rows = read_numbers(shared_data(f"nist/{name}.csv"))
    x, y = column(rows, "x"), column(rows, "y")
    posterior = fit(client, problem.spec(float(x.min()), float(x.max())), rows)
    checks.trusted_draws(posterior)
    for parameter, value in certified.items():
        summary = posterior.parameters[parameter]
        assert summary.q025 <= value <= summary.q975, parameter
    others = [dict(zip(certified, mode, strict=True)) for mode in problem.other_modes]
    return posterior, long_run(problem.model, (x, y), certified, reference_draws, others)


@pytest.mark.parametrize("name", ["Eckerle4", "Misra1a", "Thurber"])
def test_nist_is_within_monte_carlo_error_of_a_long_run(client, shared_data, report, name):
    posterior, reference = fit_nist(client, shared_data, name, reference_draws=5000)
    checks.assert_within_monte_carlo_error(checks.summary_z(posterior, reference), name, report)


@pytest.mark.study
@pytest.mark.parametrize("name", PROBLEMS)
def test_nist_quantiles_are_close_to_a_long_runs(client, shared_data, report, name):
    posterior, reference = fit_nist(client, shared_data, name, PROBLEMS[name].reference_draws)
    errors = {
        f"{parameter}.{field}": abs(
            getattr(posterior.parameters[parameter], field) - marginal.quantile(level)
        )
        / marginal.sd
        for parameter, marginal in reference.items()
        for field, level in checks.QUANTILES.items()
    }
    worst = max(errors, key=errors.get)
    report(
        f"{name}: quantiles within {errors[worst]:.3f} sd ({worst}), from"
        f" {posterior.diagnostics.effective_draws:.0f} effective draws"
        f" ({posterior.diagnostics.method}) against the reference's"
        f" {min(marginal.effective_draws for marginal in reference.values()):.0f}"
    )
    assert not {label: round(error, 3) for label, error in errors.items() if not error <= 0.15}

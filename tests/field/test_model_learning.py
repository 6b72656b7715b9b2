"""Learned lengths and standard deviations, against quadrature over dense likelihoods."""

import numpy as np
import pytest
from scipy import special, stats

from nextpoint.engine.field_summary import diagnose, summarise
from nextpoint.posterior.field import belief as beliefs
from nextpoint.posterior.field import likelihood
from nextpoint.posterior.field.predict import moments, predict
from nextpoint.posterior.field.thinning import REPRESENTATIVES
from tests.field.model_cases import (
    UNIT,
    correlation,
    make_field,
    matrix_field,
    readings_of,
    simulate,
    told,
)
from tests.studies.checks import critical_z

PRIORS = {
    "length": "lognormal(log(0.3), 0.7)",
    "sd": "gamma(3, 2)",
    "noise_sd": "truncated(normal(0.2, 0.2), 0.02, 0.6)",
}
KEYS = PRIORS | {"kernel": "matern32", "trend": [1], "trend_mean": 1, "trend_sd": 2}


def survey(count, seed=0, noise_sd=0.2):
    rng = np.random.default_rng(seed)
    settings = rng.random((count, 2))
    truth = simulate("matern32", settings, 0.25, rng)
    return settings, 2 + truth + noise_sd * rng.standard_normal(count)


def quadrature(settings, values, probes):
    """The grid's scales and weights, the log evidence, and each one's predictions."""
    axes = [np.geomspace(0.02, 4, 30), np.geomspace(0.15, 9, 30), np.linspace(0.02, 0.6, 31)]
    axes[2] = (axes[2][1:] + axes[2][:-1]) / 2
    priors = stats.lognorm(0.7, scale=0.3), stats.gamma(3, scale=0.5)
    masses = [p.pdf(a) * a * np.log(a[1] / a[0]) for p, a in zip(priors, axes, strict=False)]
    masses.append(stats.truncnorm(-0.9, 2, 0.2, 0.2).pdf(axes[2]) * (axes[2][1] - axes[2][0]))
    sd, noise = (a.reshape(-1, 1, 1) for a in np.meshgrid(*axes[1:], indexing="ij"))
    densities, means, variances = [], [], []
    for length in axes[0]:
        within = sd**2 * correlation("matern32", settings, settings, length) + 4
        within += noise**2 * np.eye(len(values))
        cross = sd**2 * correlation("matern32", settings, probes, length) + 4
        inverse = np.linalg.inv(within)
        solved = inverse @ (values - 1)
        densities.append(-(solved @ (values - 1) + np.linalg.slogdet(2 * np.pi * within)[1]) / 2)
        means.append(1 + np.einsum("gn,gnp->gp", solved, cross))
        variances.append(sd[:, 0] ** 2 + 4 - (cross * (inverse @ cross)).sum(axis=1))
    joint = np.concatenate(densities) + np.log(np.einsum("i,j,k->ijk", *masses)).ravel()
    grid = np.stack(np.meshgrid(*axes, indexing="ij")).reshape(3, -1)
    evidence = special.logsumexp(joint)
    return grid, np.exp(joint - evidence), evidence, np.vstack(means), np.vstack(variances)


@pytest.mark.parametrize("count", [4, 30])
def test_the_posterior_and_the_map_match_quadrature(count):
    settings, values = survey(count)
    probes = np.vstack([np.random.default_rng(1).random((20, 2)), settings[:2]])
    grid, weights, evidence, means, variances = quadrature(settings, values, probes)
    belief = told(make_field(KEYS), settings, values)
    posterior = summarise(belief, range(count))
    draws = posterior.diagnostics.effective_draws
    assert (posterior.diagnostics.method, posterior.diagnostics.reliable) == ("mcmc", True)
    for summary, scale in zip(posterior.parameters, grid, strict=False):
        sd = np.sqrt(np.cov(scale, aweights=weights, ddof=0))
        assert abs(summary.mean - scale @ weights) < critical_z(6) * sd / np.sqrt(draws)
    assert posterior.diagnostics.log_evidence == pytest.approx(evidence, abs=4 / np.sqrt(draws))

    found, mean = predict(belief, probes), weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    errors = (np.abs([found.mean - mean, found.sd - sd]) / sd).max(axis=1)
    print(f"{count} readings: mean {errors[0]:.3f} sd, sd {errors[1]:.1%}")
    assert errors.max() < 0.05
    below = weights @ special.ndtr((found.q025 - means) / np.sqrt(variances))
    np.testing.assert_allclose(below, 0.025, atol=0.005)


@pytest.mark.parametrize("kind", ["two lengths", "unknown variance", "globe", "matrix"])
def test_the_samplers_likelihood_is_the_conjugate_evidence(kind):
    settings, values = survey(150)
    if kind == "matrix":
        matrix = correlation("matern32", settings, settings, 0.3)
        field = matrix_field(matrix, sd=PRIORS["sd"], noise_sd=PRIORS["noise_sd"])
        settings = field.domain.points
    elif kind == "globe":
        field = make_field({}, {"x": UNIT | {"longitude": True}, "y": UNIT | {"latitude": True}})
    elif kind == "two lengths":
        field = make_field(KEYS | {"length": [0.2, "halfnormal(1)"], "noise_sd": "0.1 + x / 5"})
    else:
        field = make_field(KEYS | {"variance_scale": "inverse_gamma(3, 2)"})
    belief = told(field, settings, values)
    density = likelihood.Likelihood(belief.field, belief.observed, belief.trend_prior)
    expected = [process.log_evidence for _, process in belief.processes(3)]
    np.testing.assert_allclose(density(belief.learned.representatives[:3]), expected, atol=1e-8)


def test_the_blocked_likelihood_leads_to_the_exact_posterior(monkeypatch):
    """The draws are reweighted to the exact density, which should hardly move them."""
    settings, values = survey(700)
    belief = told(make_field(KEYS), settings, values)
    draws, parts = (
        belief.learned.representatives,
        (belief.field, belief.observed, belief.trend_prior),
    )
    blocked = likelihood.Likelihood(*parts)(draws)
    monkeypatch.setattr(likelihood, "MOST_EXACT", 700)
    weights = special.softmax(likelihood.Likelihood(*parts)(draws) - blocked)
    shift = (weights @ draws - draws.mean(axis=0)) / draws.std(axis=0)
    print("shift in sds", shift)
    assert 0 < np.abs(shift).max() < 0.5


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_readings_far_from_the_prior_are_reached(unit):
    """With the length known and no noise, the sd's posterior is one integral."""
    settings, values = survey(40, noise_sd=0)
    keys = {"length": 0.25, "sd": "lognormal(0, 0.5)", "noise_sd": 0}
    posterior = summarise(told(make_field(keys), settings, unit * values), range(40))
    misfit = values @ np.linalg.solve(correlation("matern32", settings, settings, 0.25), values)
    logs = np.linspace(-12, 12, 20_000)
    weights = special.softmax(-2 * logs**2 - 40 * logs - unit**2 * misfit * np.exp(-2 * logs) / 2)
    (sd,), diagnostics = posterior.parameters, posterior.diagnostics
    assert diagnostics.reliable
    error = sd.sd / np.sqrt(diagnostics.effective_draws)
    assert sd.mean == pytest.approx(np.exp(logs) @ weights, abs=critical_z(2) * error)


def test_both_explanations_of_rough_readings_keep_their_share():
    """Unrelated readings are a short length with little noise, or any length with much."""
    rng = np.random.default_rng(0)
    settings, values = rng.random((20, 2)), 0.6 * rng.standard_normal(20)
    keys = {"length": "loguniform(0.001, 1)", "sd": 0.5, "noise_sd": "loguniform(0.01, 2)"}
    learned = told(make_field(keys), settings, values).learned
    lengths, noises = (np.geomspace(*ends, 121)[1::2] for ends in ((0.001, 1), (0.01, 2)))
    densities = []
    for length in lengths:
        variances, axes = np.linalg.eigh(0.25 * correlation("matern32", settings, settings, length))
        densities.append(
            stats.norm.logpdf(values @ axes, 0, np.sqrt(variances + noises[:, None] ** 2)).sum(1)
        )
    share = special.softmax(densities)[30:].sum()
    found = learned.weights[learned.draws[:, 0] > np.sqrt(0.001)].sum()
    assert 0.05 < share < 0.95
    assert abs(found - share) < critical_z(1) * np.sqrt(
        share * (1 - share) / learned.effective_draws
    )


def test_designs_get_a_few_draws_of_a_prior_that_nothing_has_narrowed():
    belief = told(make_field(KEYS), *survey(0))
    weights, processes = zip(*belief.processes(REPRESENTATIVES), strict=True)
    offsets = np.log([process.fit.scales[0] / 0.3 for process in processes])
    assert [weights @ offsets, weights @ offsets**2] == pytest.approx([0, 0.7**2], abs=0.02)
    assert [weight for weight, _ in belief.processes(4)] == [0.25] * 4


def test_a_restart_gives_the_same_belief_and_a_snapshot_spares_the_sampler(monkeypatch):
    settings, values = survey(209)
    field, ends = make_field(KEYS | {"sd": 1}), [20, 203, 206, 209]
    staged, readings = told(field, settings, values, ends), readings_of(settings, values, ends)
    expected = moments(staged, settings[:5])
    np.testing.assert_array_equal(
        moments(beliefs.believe(field, readings, None, 0), settings[:5]), expected
    )
    assert "learned from 203 of the 209" in diagnose(staged, range(209)).notes[0]

    snapshot, other = beliefs.to_snapshot(staged), readings_of(settings[:30], values[:30])
    np.testing.assert_array_equal(
        beliefs.from_snapshot(snapshot, field, other, 0).learned.draws,
        beliefs.believe(field, other, None, 0).learned.draws,
    )
    monkeypatch.delattr(beliefs, "learn")
    restored = beliefs.from_snapshot(snapshot, field, readings, 0)
    np.testing.assert_array_equal(moments(restored, settings[:5]), expected)


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ({}, 25),
        ({"length": 0.25, "sd": 1, "noise_sd": 0.2, "trend": [1]}, 25),
        (
            {
                "length": 0.25,
                "noise_sd": 0.2,
                "trend": [1],
                "variance_scale": "inverse_gamma(2, 1)",
            },
            25,
        ),
        ({"length": 0.25, "sd": 1, "noise_sd": 0.2, "trend": [1], "rank": 100}, 300),
    ],
    ids=str,
)
def test_a_mistyped_reading_is_called_surprising(keys, count):
    settings, values = survey(count)
    assert told(make_field(keys), settings, values).surprises == ()
    values[-3] = 410
    assert told(make_field(keys), settings, values).surprises == (count - 3,)


def ridge(points):
    return np.sin(4 * points[:, 0]) + points[:, -1] ** 2


@pytest.mark.parametrize(
    ("keys", "inputs", "count"),
    [
        (dict.fromkeys(PRIORS, "gamma(0.01, 0.01)"), 2, 50),
        (dict.fromkeys(PRIORS, "inverse_gamma(0.01, 0.01)"), 2, 50),
        ({}, 20, 120),
    ],
    ids=str,
)
def test_a_signal_is_found_under_vague_priors_and_among_many_inputs(keys, inputs, count):
    """Calling it all noise is a wide plateau of the posterior, with errors of 0.6."""
    rng = np.random.default_rng(0)
    points = rng.random((count + 100, inputs))
    values = ridge(points[:count]) + 0.05 * rng.standard_normal(count)
    belief = told(make_field(keys, {f"x{i}": UNIT for i in range(inputs)}), points[:count], values)
    assert diagnose(belief, range(count)).reliable
    assert np.std(moments(belief, points[count:])[0] - ridge(points[count:])) < 0.1


def test_a_rare_draw_of_the_sd_does_not_set_the_mean_on_the_original_scale():
    settings, values = survey(3)
    belief = told(make_field({"transform": "log"}), settings, values)
    found = predict(belief, belief.field.domain.points[:50], original_scale=True)
    assert ((found.q025 < found.mean) & (found.mean < found.q975)).all()

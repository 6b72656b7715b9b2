"""Both conjugate updates, in both representations, against dense linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from nextpoint.engine.field_summary import summarise
from nextpoint.posterior.field.belief import believe
from nextpoint.posterior.field.fit import Fit
from nextpoint.posterior.field.predict import moments, predict
from nextpoint.posterior.field.process import Pull
from tests.field.model_cases import (
    KERNELS,
    condition,
    correlation,
    make_field,
    matrix_field,
    readings_of,
    simulate,
    told,
)

LENGTHS, SD = np.array([0.3, 0.15]), 1.3
TREND_MEAN, TREND_SD = np.array([1.0, -2.0]), np.array([2.0, 0.5])
KEYS = {
    "length": LENGTHS.tolist(),
    "sd": SD,
    "noise_sd": "0.1 + 0.2 * y",
    "trend": [1, "x^2"],
    "trend_mean": TREND_MEAN.tolist(),
    "trend_sd": TREND_SD.tolist(),
}


def regressors(points):
    return np.column_stack([np.ones(len(points)), points[:, 0] ** 2])


def noise(points):
    return (0.1 + 0.2 * points[:, 1]) ** 2


def joint_prior(kernel, points):
    """Of the field at the points, and then of the trend's coefficients."""
    loadings = np.vstack([regressors(points), np.eye(2)])
    covariance = loadings * TREND_SD**2 @ loadings.T
    covariance[:-2, :-2] += SD**2 * correlation(kernel, points, points, LENGTHS)
    return covariance, loadings @ TREND_MEAN


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("basis", ["exact", "nystrom"])
@pytest.mark.parametrize("unknown_variance", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_updates_equal_a_dense_computation(kernel, unknown_variance, basis):
    rng = np.random.default_rng(1)
    sites, count = rng.random((60, 2)), 300
    settings, values = sites[rng.integers(0, 50, count)], rng.normal(1, 0.3, count)
    keys = KEYS | {"kernel": kernel, "basis": basis} | ({"rank": 60} if basis != "exact" else {})
    keys |= {"variance_scale": "inverse_gamma(3, 2)"} if unknown_variance else {}
    field = make_field(keys, points=sites)
    ends = [*np.unique(rng.integers(1, count, 6)).tolist(), count]
    belief = told(field, settings, values, ends)

    covariance, prior_mean = joint_prior(kernel, np.vstack([settings, sites]))
    mean, spread = condition(covariance, prior_mean, noise(settings), values)
    marginal = covariance[:count, :count] + np.diag(noise(settings))
    standard, unit = stats.norm(), 1.0
    evidence = stats.multivariate_normal(prior_mean[:count], marginal)
    if unknown_variance:
        offsets = values - prior_mean[:count]
        shape, scale = 3 + count / 2, 2 + offsets @ np.linalg.solve(marginal, offsets) / 2
        standard, unit = stats.t(2 * shape), scale / shape
        evidence = stats.multivariate_t(prior_mean[:count], marginal * 2 / 3, df=6)
    variance = unit * standard.var()

    ((_, process),) = belief.processes()
    view, found = process.at(sites), predict(belief, sites)
    assert (process.fit.reduced is None) == (basis == "exact")
    close(view.between(view), variance * spread[:-2, :-2])
    close(process.trend_covariance @ view.levers, variance * spread[-2:, :-2])
    close(found.mean, mean[:-2])
    close(found.sd, np.sqrt(variance * spread.diagonal()[:-2]))
    upper = standard.ppf(0.975) * np.sqrt(unit)
    close(found.q025, mean[:-2] - upper * np.sqrt(spread.diagonal()[:-2]))
    close(found.reading_q975, mean[:-2] + upper * np.sqrt(spread.diagonal()[:-2] + noise(sites)))

    posterior = summarise(belief, range(count))
    summaries = {summary.name: summary for summary in posterior.parameters}
    close(posterior.diagnostics.log_evidence, evidence.logpdf(values))
    close(summaries["trend[x^2]"].mean, mean[-1])
    close(summaries["trend[x^2]"].sd, np.sqrt(variance * spread[-1, -1]))
    if unknown_variance:
        exact, summary = stats.invgamma(shape, scale=scale), summaries["variance_scale"]
        close(
            [summary.mean, summary.sd, summary.q975], [exact.mean(), exact.std(), exact.ppf(0.975)]
        )


@pytest.mark.parametrize("seed", range(6))
def test_batches_and_voided_rows_leave_no_trace(seed):
    """Across whole blocks, a change of representation, and readings that leave the domain."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(520, 1200))
    settings, values = rng.random((count, 2)), rng.standard_normal(count)
    settings[rng.integers(count)] = 1.3
    keys = {"kernel": "squared_exponential", "length": rng.uniform(0.2, 0.8), "noise_sd": 0.3}
    field, probes = make_field(keys | {"sd": 1, "trend": [1]}), rng.random((20, 2))
    ends = [*np.unique(rng.integers(1, count, 12)).tolist(), count]
    staged = told(field, settings, values, ends)
    np.testing.assert_array_equal(
        moments(staged, probes), moments(told(field, settings, values), probes)
    )

    kept = np.arange(count) != rng.choice([rng.integers(count), count - 1])
    voided = believe(field, readings_of(settings[kept], values[kept]), staged, 0)
    fresh = told(field, settings[kept], values[kept])
    np.testing.assert_array_equal(moments(voided, probes), moments(fresh, probes))


@pytest.mark.parametrize(("length", "update"), [(0.02, "with_exact"), (0.6, "with_reduced")])
def test_a_batch_updates_the_factor_and_refits_nothing(monkeypatch, length, update):
    rng = np.random.default_rng(2)
    settings, values = rng.random((1030, 2)), rng.standard_normal(1030)
    field = make_field({"kernel": "squared_exponential", "length": length, "sd": 1, "noise_sd": 1})
    earlier, sizes, original = told(field, settings[:1025], values[:1025]), [], getattr(Fit, update)
    monkeypatch.setattr(Fit, update, lambda *a: sizes.append(len(a[2])) or original(*a))
    believe(field, readings_of(settings, values, [1025, 1030]), earlier, 0)
    assert sizes == [1030 - 1024]


@pytest.mark.parametrize("basis", [{"basis": "exact"}, {"rank": 200}])
def test_pending_sites_count_like_readings(basis):
    rng = np.random.default_rng(3)
    sites = rng.random((200, 2))
    field = make_field(KEYS | {"kernel": "matern32"} | basis, points=sites)
    ((_, process),) = told(field, sites[:20], rng.standard_normal(20)).processes()
    ahead = process.given(sites[20:170])
    view, counted = ahead.at(sites[170:]), sites[:170]
    spread = condition(*joint_prior("matern32", sites), noise(counted), np.zeros(170))[1]
    close(view.between(view), spread[:-2, :-2])
    close(view.variances, spread.diagonal()[:-2])
    close(view.mean, process.at(sites[170:]).mean)
    close(ahead.trend_covariance, spread[-2:, -2:])
    close(view.between(view, trend=False) + view.levers.T @ spread[-2:, :-2], spread[:-2, :-2])
    readings = SD**2 * correlation("matern32", counted, counted, LENGTHS) + np.diag(noise(counted))
    trend = regressors(counted)
    close(ahead.trend_information, trend.T @ np.linalg.solve(readings, trend))
    close(ahead.fit.plain_information, trend.T / noise(counted) @ trend)
    prior = process.unread().at(sites[170:])
    close(prior.between(prior), joint_prior("matern32", sites[170:])[0][:-2, :-2])


@pytest.mark.parametrize("basis", [{}, {"rank": 30}])
@pytest.mark.parametrize("kernel", KERNELS)
def test_slopes_equal_differences(kernel, basis):
    rng = np.random.default_rng(4)
    field = make_field(KEYS | {"kernel": kernel, "variance_scale": "inverse_gamma(3, 5)"} | basis)
    ((_, process),) = told(field, rng.random((15, 2)), rng.standard_normal(15)).processes()
    process = process.given(rng.random((3, 2)))
    points, others, weights = rng.random((5, 2)), process.at(rng.random((7, 2))), rng.random((5, 7))
    view, on_levers = process.at(points), rng.random((2, 5))
    push = view.sloped(others.places, process.scale)[1]
    pull = Pull(push(weights), others.factors * process.signs @ weights.T, on_levers)
    for index, step in enumerate(1e-6 * np.eye(2)):
        above, below = (
            (at.between(others, trend=False) * weights).sum(1) + (at.levers * on_levers).sum(0)
            for at in (process.at(points + step), process.at(points - step))
        )
        np.testing.assert_allclose(view.gradient(pull)[:, index], (above - below) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("basis", ["auto", "nystrom"])
def test_a_given_matrix_is_conditioned_on(basis):
    rng = np.random.default_rng(5)
    matrix, read = np.cov(rng.standard_normal((12, 40))), [3, 7, 7, 0]
    field, values = matrix_field(matrix, noise_sd=0.2, basis=basis), rng.standard_normal(4)
    order = [*read, *range(12)]
    mean, spread = condition(matrix[np.ix_(order, order)], np.zeros(16), np.full(4, 0.04), values)
    found = moments(told(field, np.array(read)[:, None], values), field.domain.points)
    close(found, [mean, np.sqrt(spread.diagonal())])


def test_a_log_field_is_predicted_on_both_scales():
    rng = np.random.default_rng(6)
    settings, probes = rng.random((12, 2)), rng.random((4, 2))
    logs, keys = simulate("matern32", settings, 0.3, rng), KEYS | {"kernel": "matern32"}
    belief = told(make_field(keys | {"transform": "log"}), settings, np.exp(logs))
    plain, undone = predict(belief, probes), predict(belief, probes, original_scale=True)
    close(plain, predict(told(make_field(keys), settings, logs), probes))
    exact = stats.lognorm(plain.sd, scale=np.exp(plain.mean))
    close(undone[:5], [exact.mean(), exact.std(), *map(exact.ppf, (0.025, 0.5, 0.975))])
    close(undone.reading_q975, np.exp(plain.reading_q975))
    close(moments(belief, probes, original_scale=True), undone[:2])


def test_factors_that_are_kept_equal_fresh_ones_whatever_was_kept_before():
    rng, field = np.random.default_rng(7), make_field(KEYS | {"kernel": "matern32"})
    settings, values = rng.random((300, 2)), rng.standard_normal(300)
    sites = rng.permutation(field.domain.sites)[:100]
    earlier = told(field, settings[:270], values[:270])
    earlier.processes()[0][1].at(sites)
    ((_, cold),) = told(field, settings, values).processes()
    ((_, warm),) = believe(field, readings_of(settings, values), earlier, 0).processes()
    assert [bool(block.kept) for block in warm.fit.blocks] == [True, True, False]
    np.testing.assert_array_equal(warm.at(sites).factors, cold.at(sites).factors)
    afresh = replace(cold, keeps=False)
    close(cold.at(sites).between(cold.at(sites)), afresh.at(sites).between(afresh.at(sites)))
    np.testing.assert_array_equal(cold.at(sites + 1e-3).mean, afresh.at(sites + 1e-3).mean)

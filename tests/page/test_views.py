"""The plots' numbers and the draws against closed forms, and what drawing may cost the loop."""

import math
import threading
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.api.service import Service
from nextpoint.report import series, svg
from nextpoint.report.scales import Scale
from nextpoint.web import studio
from nextpoint_client import InvalidInput, LimitExceeded
from nextpoint_client.v1 import views_pb2 as views
from tests.loop import decay, example, line, line_posterior, single
from tests.page.cases import cohort
from tests.page.direct import Direct

# Four standard errors, in sds, for 1,500 effective draws: of a mean, and of a 2.5% quantile.
MEAN_ERROR, TAIL_ERROR = 4 / 1500**0.5, 4 * 2.67 / 1500**0.5


@pytest.fixture(scope="module")
def direct(tmp_path_factory, private_cache):
    service = Service(f"sqlite:///{tmp_path_factory.mktemp('views')}/experiments.db")
    yield Direct(service)
    service.close()


def named(plot, name):
    return next(each for each in plot.series if each.name == name)


def matrix(columns):
    return np.array([column.values for column in columns])


def assert_normal(draws, mean, covariance):
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), draws - mean[:, None])
    assert np.abs(whitened.mean(axis=1)).max() < MEAN_ERROR
    assert np.abs(np.cov(whitened) - np.eye(len(mean))).max() < MEAN_ERROR * 2**0.5


def test_bands_densities_and_draws_of_a_line(direct):
    experiment, x, y = direct.client.create(line()), [1, 4, 12], [2, 3.5, 7]
    experiment.tell([{"x": a, "y": b} for a, b in zip(x, y, strict=True)])
    mean, covariance = line_posterior(x, y)
    (plot,) = direct.plots(experiment, "FIT").plots
    assert (named(plot, "observed").x, named(plot, "observed").y, plot.x.max) == (x, y, 12)
    for name, noise in ("true value", 0), ("new reading", 1):
        band = named(plot, name)
        regressors = np.column_stack([np.ones(len(band.x)), band.x])
        sd = np.sqrt((regressors @ covariance * regressors).sum(axis=1) + noise)
        for edge, score in (band.low, -1.96), (band.high, 1.96):
            assert np.abs((edge - regressors @ mean) / sd - score).max() < TAIL_ERROR

    reply = direct.draws(experiment)
    assert_normal(matrix(reply.posterior), mean, covariance)
    assert_normal(matrix(reply.prior), np.zeros(2), 4 * np.eye(2))
    density = named(direct.plots(experiment, "PARAMETER").plots[0], "posterior")
    exact = np.exp(-((np.array(density.x) - mean[0]) ** 2) / covariance[0, 0] / 2)
    # A smoothed bin near the peak rests on some 400 draws, and so does the peak that scales it.
    assert np.abs(density.high - exact).max() < 4 * (2 / 400) ** 0.5


def test_the_utility_curve_is_the_information_with_the_other_points_kept(direct):
    experiment = direct.client.create(line({"min": -5, "max": 10}, noise=8, batch=2))
    first, second = experiment.ask().points
    (plot,) = direct.plots(experiment, "UTILITY").plots
    curve = named(plot, "utility")

    def information(*places):
        covariance = line_posterior(places, np.zeros(len(places)), noise=8)[1]
        return -np.linalg.slogdet(covariance / 4)[1] / 2

    exact = np.array([information(x, second["x"]) for x in curve.x])
    assert np.ptp(curve.y - exact) < 0.15 * np.ptp(exact)
    assert named(plot, "next").x == [first["x"]] == [curve.x[np.argmax(curve.y)]]
    assert experiment.status().revision == 1


def test_the_curve_is_the_one_that_the_search_saw(direct):
    """Where the estimate is noisy, fresh random numbers would put the peak elsewhere."""
    experiment = direct.client.create(example("resonance"))
    for _ in range(4):
        (point,) = (stage := experiment.ask()).points
        (plot,) = direct.plots(experiment, "UTILITY").plots
        assert named(plot, "next").y == pytest.approx([stage.utility])
        assert max(named(plot, "utility").y) == pytest.approx(stage.utility)
        experiment.tell([{**point, "counts": 50_000}])


def test_under_a_clock_the_next_point_is_the_best_that_is_allowed(direct):
    experiment = direct.client.create(decay({"min_gap": 1}, budget=5, batch=2))
    first, second = experiment.ask(now=2).points
    (plot,) = direct.plots(experiment, "UTILITY").plots
    x, y = np.array(named(plot, "utility").x), np.array(named(plot, "utility").y)
    assert x.min() == 2
    assert np.isnan(y[np.abs(x - second["t"]) < 0.99]).all()
    assert len(named(plot, "planned").x) == 3
    assert named(plot, "next").x == [first["t"]]
    assert named(plot, "next").y[0] > np.nanmax(y) - 0.02 * (np.nanmax(y) - np.nanmin(y))


def test_the_utility_curve_keeps_the_deadline(direct):
    experiment = direct.client.create(decay({"min_gap": 1}, budget=5, batch=2, deadline=8))
    experiment.ask(now=2)
    (plot,) = direct.plots(experiment, "UTILITY").plots
    x, y = np.array(named(plot, "utility").x), np.array(named(plot, "utility").y)
    assert np.isnan(y[x > 8]).all()
    assert max(named(plot, "planned").x) <= 8


@pytest.mark.parametrize("is_watched", [False, True])
def test_uncertainty_stage_by_stage(direct, is_watched):
    experiment, x = direct.client.create(line()), np.linspace(0, 10, 40)
    for stage, place in enumerate(x):
        experiment.tell([{"x": place, "y": 1 + place}])
        if is_watched and stage % 5 == 0:
            direct.plots(experiment, "PROGRESS")
    slope = named(direct.plots(experiment, "PROGRESS").plots[0], "b")
    assert slope.x[:13] == list(range(13))
    assert slope.x[-1] == 40
    assert len(slope.x) < 20
    exact = [50 * line_posterior(x[: int(n)], x[: int(n)])[1][1, 1] ** 0.5 for n in slope.x]
    assert slope.y == pytest.approx(exact, rel=TAIL_ERROR * 2**0.5 / 3.92)


def test_a_fields_maps_and_draws(direct):
    axis, rng = {"min": 0, "max": 1, "grid": 12}, np.random.default_rng(0)
    field = {"response": "z", "kernel": "matern12", "length": 0.4, "sd": 1, "noise_sd": 0.2}
    field |= {"trend": [1, "x"], "trend_sd": 3, "variance_scale": "inverse_gamma(20, 40)"}
    experiment = direct.client.create({"inputs": {"x": axis, "y": axis}, "field": field})
    sites, z = rng.random((9, 2)), rng.normal(2, 1, 9)
    experiment.tell([{"x": a, "y": b, "z": c} for (a, b), c in zip(sites, z, strict=True)])

    def kernel(a, b):
        distances = np.linalg.norm(a[:, None] - b, axis=2)
        return np.exp(-distances / 0.4) + 9 * (1 + np.outer(a[:, 0], b[:, 0]))

    inverse = np.linalg.inv(kernel(sites, sites) + 0.04 * np.eye(9))
    shape, scale = 20 + 9 / 2, 40 + z @ inverse @ z / 2
    means, sds = (plot.series[0] for plot in direct.plots(experiment, "FIT").plots)
    places = np.column_stack([means.x, means.y])
    cross = kernel(places, sites)
    variances = kernel(places, places).diagonal() - (cross @ inverse * cross).sum(axis=1)
    assert len(places) == 144
    assert means.values == pytest.approx(cross @ inverse @ z)
    assert sds.values == pytest.approx(np.sqrt(variances * scale / (shape - 1)))

    reply, levers = direct.draws(experiment), 9 * np.vstack([np.ones(9), sites[:, 0]])
    factor, trend = matrix(reply.posterior)[0], matrix(reply.posterior)[1:]
    assert scipy.stats.kstest(factor, scipy.stats.invgamma(shape, scale=scale).cdf).pvalue > 1e-4
    standard = (trend - (levers @ inverse @ z)[:, None]) / np.sqrt(factor)
    assert_normal(standard, np.zeros(2), 9 * np.eye(2) - levers @ inverse @ levers.T)
    assert_normal(matrix(reply.prior)[1:], np.zeros(2), 9 * 40 / 19 * np.eye(2))


def test_a_cohorts_draws_are_joint_and_a_purge_leaves_no_trace(direct):
    experiment = direct.client.create(cohort())
    experiment.tell([{"subject": "Quill", "x": 1, "y": 3}, {"subject": "Reed", "x": 1, "y": 1}])
    reply = direct.draws(experiment)
    assert [each.subject for each in reply.subjects] == ["Quill", "Reed"]
    prior = 4 + np.diag([0, 1, 1])
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.diag([0, 4, 4]))
    draws = matrix([*reply.posterior, *(each.posterior[0] for each in reply.subjects)])
    assert_normal(draws, covariance @ [0, 12, 4], covariance)

    def everything():
        plots = direct.plots(experiment, "SUBJECT", paced=True)
        return (
            f"{plots}{direct.table(experiment, 'SUBJECTS', paced=True)}{direct.report(experiment)}"
        )

    assert "Quill" in everything()
    experiment.purge_subject("Quill", "consent withdrawn")
    direct.studio.allowance.spend(1000)
    try:
        assert "Quill" not in everything()
        assert "Reed" in everything()
    finally:
        direct.studio.allowance = studio.Allowance()


def test_a_page_that_has_spent_its_share_gets_older_plots(direct, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(direct.studio, "allowance", studio.Allowance(lambda: now[0]))
    experiment = direct.client.create(line())
    assert not direct.plots(experiment, "FIT", paced=True).HasField("retry_seconds")
    direct.studio.allowance.spend(studio.BURST_SECONDS + 1)
    experiment.tell([{"x": 1, "y": 1}])
    older = direct.plots(experiment, "FIT", paced=True)
    assert (older.revision, older.retry_seconds) == (0, 10)
    assert direct.plots(experiment, "FIT").revision == 1
    experiment.tell([{"x": 2, "y": 1}])
    now[0] += direct.studio.allowance.wait() + 1
    assert direct.plots(experiment, "FIT", paced=True).revision == 2


def test_the_loop_goes_on_while_a_plot_is_drawn(direct):
    experiment = direct.client.create(line())
    started, may_end = threading.Event(), threading.Event()

    def slow(order):
        started.set()
        return may_end.wait(300), True

    drawing = threading.Thread(target=direct.studio.make, args=(experiment.id, "slow", slow))
    drawing.start()
    try:
        assert started.wait(300)
        assert experiment.step([{"x": 1, "y": 1}]).points
        assert direct.table(experiment, "OBSERVATIONS").table.total == 1
        assert drawing.is_alive()
    finally:
        may_end.set()
        drawing.join()
    assert experiment.status().observation_count == 1


def test_a_large_experiment_makes_small_replies(direct):
    experiment, x = direct.client.create(line()), np.linspace(0, 10, 5000)
    experiment.tell([{"x": place, "y": math.sin(99 * place)} for place in x])
    (plot,) = direct.plots(experiment, "FIT").plots
    assert len(named(plot, "observed").x) == series.MOST_DOTS
    assert "1,500 of the 5,000" in plot.caption
    table = direct.table(experiment, "OBSERVATIONS", skip=4990).table
    assert (table.total, [row.id for row in table.rows]) == (5000, list(range(10, 0, -1)))
    assert direct.table(experiment, "HISTORY").ByteSize() < 1000
    with pytest.raises(LimitExceeded, match="count"):
        direct.table(experiment, "OBSERVATIONS", count=1001)
    with pytest.raises(InvalidInput, match="kind"):
        direct.table(experiment, "SUBJECTS")


FIELD = {"response": "z", "length": 1, "sd": 1, "noise_sd": 0.1}
UNIT = {"min": 0, "max": 1}


@pytest.mark.parametrize(
    "spec",
    [
        single("cauchy(0, 1)", "normal(theta, 1)"),
        {"inputs": {"x": UNIT}, "field": {"response": "z"}},
        {"field": {"response": "z", "covariance": np.eye(4).tolist(), "noise_sd": 0.1}},
        {"inputs": {"x": UNIT, "y": UNIT, "t": UNIT | {"clock": True}}, "field": FIELD},
        {"inputs": {"x": UNIT, "y": {"values": [3]}}, "field": FIELD},
        {
            "inputs": {"x": {}, "y": {}},
            "candidates": [{"x": math.sin(i), "y": math.cos(3 * i), "h": i} for i in range(30)],
            "field": FIELD | {"trend": ["h"], "trend_sd": 1},
        },
    ],
    ids=["no input", "unknown scales", "matrix", "in time", "one value", "scattered"],
)
def test_every_shape_of_experiment_is_drawn(direct, spec):
    experiment, response = direct.client.create(spec), "z" if "field" in spec else "y"
    for value in 1, 2, 4:
        assert "cannot be drawn" not in direct.report(experiment)
        (point,) = experiment.ask().points
        assert "cannot be drawn" not in direct.report(experiment)
        experiment.tell([{**point, response: value}])
    assert all(plot.svg for plot in direct.plots(experiment, "FIT").plots)
    assert "nan" not in direct.plots(experiment, "FIT").plots[0].svg


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.floats(), st.floats()), min_size=1, max_size=5), st.text(), st.booleans()
)
def test_any_numbers_and_text_make_a_well_formed_drawing(points, text, log):
    x, y = np.transpose(points)
    layers = [
        series.cells(text, "sd", x, y, y),
        series.band(text, "prior", x, y, y),
        series.dots(text, "next", x, y, [text] * len(x)),
    ]
    plot = series.plot(views.PLOT_KIND_FIT, text, text, (text, text), layers, log=(False, log))
    drawing = fromstring(svg.draw(plot))
    assert not [e for e in drawing.iter() if "nan" in e.get("d", "") + e.get("points", "")]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.floats(-1e9, 1e9), st.floats(1e-3, 1e9))
def test_ticks_say_where_they_are(low, span):
    ticks = Scale(low, low + span, False, 0, 1).ticks(6)
    assert 2 <= len(ticks) <= 7
    for value, text in ticks:
        assert abs(float(text.replace("−", "-")) - value) < 1e-3 * span

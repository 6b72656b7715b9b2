"""Whole simulated studies, against closed forms."""

import itertools

import numpy as np
import pytest

from nextpoint.simulate import figures
from nextpoint.simulate.plans import make_plans
from nextpoint.simulate.scores import interim_posterior
from nextpoint.simulate.simulation import Request, simulate
from nextpoint_client import InvalidInput
from nextpoint_client.spec_file import load_spec
from tests.loop import Loop, decay, example, problem_of, single
from tests.studies.checks import critical_z

FIELD = {"response": "z", "kernel": "matern32", "length": 3, "sd": 1, "noise_sd": 0.1}
PLANE = {name: {"min": 0, "max": 8, "step": 1} for name in "xy"}


def slope(**design):
    """The posterior precision of theta is 1 + Σx²."""
    inputs = {"x": {"min": 0, "max": 1}}
    return single("normal(0, 1)", "normal(theta * x, 1)", inputs=inputs, design=design)


def run(spec, runs, **options):
    return simulate(Request(load_spec(spec), runs, **options))


def assert_near(figure, exact):
    assert abs(figure.value - exact) < critical_z(10) * figure.error, (figure, exact)


def test_error_and_coverage_are_those_of_the_closed_form():
    result = run(slope(budget=4, batch=2), 60)
    assert [site["x"] for site in result.points["fixed"]] == [1] * 4
    assert sorted(site["x"] for site in result.points["even"]) == pytest.approx(
        [0, 1 / 3, 2 / 3, 1]
    )
    for plan, precision in {"adaptive": 5, "fixed": 5, "even": 1 + 14 / 9}.items():
        theta = result.plans[plan].quantities["theta"]
        assert theta.sd.value == pytest.approx(precision**-0.5, rel=0.02)
        assert_near(theta.rmse, precision**-0.5)
        assert_near(theta.coverage, 0.95)
        assert result.plans[plan].samples_by_stage == [2, 4]
    # The same points, truths and noise.
    assert result.plans["fixed"].quantities["theta"].rmse_ratio.value == pytest.approx(1, abs=0.02)
    assert_near(result.plans["even"].quantities["theta"].rmse_ratio, (45 / 23) ** 0.5)


@pytest.mark.study
def test_a_wrong_prior_costs_what_it_should():
    result = run(slope(budget=2, batch=2), 30, changes={"theta": "3"})
    theta = result.plans["adaptive"].quantities["theta"]
    assert_near(theta.bias, -1)
    # The error is normal(-1, √2/3), and the interval reaches 1.96/√3 each way.
    assert_near(theta.coverage, 0.61)


@pytest.mark.parametrize("stop", [{"sd": {"theta": 0.54}}, {"gain": 0.127}])
def test_each_plan_takes_the_samples_that_the_stop_rule_needs(stop):
    """Both rules hold from a precision of about 3.45."""
    result = run(slope(budget=10, stop=stop), 2)
    precisions = 1 + np.cumsum([site["x"] ** 2 for site in result.points["even"]])
    needed = {"adaptive": 3, "fixed": 3, "even": 1 + int(np.argmax(precisions > 3.45))}
    assert np.abs(precisions - 3.45).min() > 0.1
    for plan, own in result.plans.items():
        assert (own.samples_by_run, own.stopped.value) == ([needed[plan]] * 2, 1)
    assert result.plans["even"].extra_samples.value == needed["even"] - 3 > 0


def test_a_rule_that_is_out_of_reach_is_not_counted_as_met():
    result = run(slope(budget=2, stop={"sd": {"theta": 0.1}}), 2)
    assert {(own.samples.value, own.stopped.value) for own in result.plans.values()} == {(2, 0)}


def test_runs_that_cannot_be_finished_are_counted():
    spec = slope(budget=1)
    other = load_spec(spec | {"responses": {"y": "normal(sqrt(theta) * x, 1)"}})
    result = run(spec, 8, world=other)
    assert (result.runs + result.failed, min(result.runs, result.failed) > 0) == (8, True)
    assert any("leaves y undefined" in note for note in result.notes)
    with pytest.raises(InvalidInput, match="no run could be finished"):
        run(
            spec,
            2,
            world=load_spec(spec | {"responses": {"y": "normal(theta, x - 0.5)"}}),
            budget=2,
        )


def test_a_field_is_as_wrong_as_kriging_says():
    spec = {"inputs": PLANE, "field": FIELD, "design": {"budget": 6, "batch": 3}}
    result = run(spec, 30)
    grid = np.array([*itertools.product(range(9), repeat=2)])

    def kernel(first, second):
        distances = 3**0.5 * np.linalg.norm(first[:, None] - second, axis=2) / 3
        return (1 + distances) * np.exp(-distances)

    for plan, sites in result.points.items():
        sites = np.array([[site["x"], site["y"]] for site in sites])
        shared = kernel(sites, grid)
        explained = shared * np.linalg.solve(kernel(sites, sites) + 0.01 * np.eye(6), shared)
        field = result.plans[plan].quantities["field"]
        assert_near(field.rmse, np.sqrt(1 - explained.sum(axis=0).mean()))
        assert_near(field.coverage, 0.95)


def test_the_even_plan_obeys_the_constraints():
    windows = [{"min": 1, "max": 3}, {"min": 20, "max": 24}]
    plans = make_plans(problem_of(decay({"windows": windows, "min_gap": 1}, budget=7)), 7, 1)
    times = np.array([site["t"] for (site,) in plans.even])
    assert len(times) == 7
    assert (np.diff(times) >= 1).all()
    assert (((times >= 1) & (times <= 3)) | ((times >= 20) & (times <= 24))).all()

    design = {"travel": 2, "start": [{"x": 0, "y": 0}], "cost": "1 + x", "cost_budget": 20}
    plans = make_plans(problem_of({"inputs": PLANE, "field": FIELD, "design": design}), 10, 1)
    path = np.array([[0, 0], *([site["x"], site["y"]] for (site,) in plans.even)])
    assert len(np.unique(path[1:], axis=0)) == len(path) - 1 > 3
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() <= 2
    assert (1 + path[1:, 0]).sum() <= 20


def test_the_stated_errors_are_the_spread_of_the_figures():
    rng = np.random.default_rng(0)
    shared, own = rng.standard_normal((2, 1000, 400))
    for figure in (
        lambda a, b: figures.root_mean(a**2),
        lambda a, b: figures.root_ratio((a + b / 2) ** 2, a**2),
        lambda a, b: figures.share(1.0 * (a < 1)),
    ):
        values, errors = np.transpose([(f.value, f.error) for f in map(figure, shared, own)])
        assert errors.mean() == pytest.approx(values.std(), rel=4 / 2000**0.5)


@pytest.mark.study
def test_every_plan_gives_each_group_of_a_cohort_its_covariates():
    groups = [{"subjects": 2, "covariates": {"w": 1}}, {"subjects": 1, "covariates": {"w": 30}}]
    spec = slope(budget=2, groups=groups) | {"covariates": {"w": 0}}
    spec["individual"] = {"own": "normal(theta + w, 0.5)"}
    spec["responses"] = {"y": "normal(own * x, 0.1)"}
    result = run(spec, 2, cohorts=2)
    for sites in result.points.values():
        assert sorted({(s["subject"], s["w"]) for s in sites}) == list(
            zip("123456", [1, 1, 30] * 2, strict=True)
        )
    for plan in result.plans.values():
        assert plan.samples_by_run == [12, 12]
        assert plan.quantities["own"].rmse.value < 0.2
        assert plan.quantities["theta"].rmse.value < 0.6


@pytest.mark.study
@pytest.mark.parametrize(
    ("name", "runs", "options"),
    [("cohort", 6, {"cohorts": 2}), ("one-compartment", 40, {}), ("lake", 20, {})],
)
def test_the_intervals_of_each_kind_of_model_cover(name, runs, options):
    result = run(example(name), runs, **options)
    assert result.runs == runs
    for plan in result.plans.values():
        assert plan.quantities
        for quantity in plan.quantities.values():
            assert quantity.coverage.value > 0.95 - 4 * quantity.coverage.error


def test_scores_on_the_way_use_the_reported_means():
    loop = Loop(decay() | {"define": {"half_life": "log(2) / k"}})
    loop.tell({"t": 2, "y": 7})
    interim, whole = interim_posterior(loop.draft), loop.draft.posterior()
    assert {s.name: s.mean for s in interim.parameters} == {
        s.name: s.mean for s in whole.parameters
    }

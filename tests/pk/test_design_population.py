"""Schedules for cohorts, against published values and dense first-order matrices."""

import itertools

import numpy as np
import pytest
from scipy import stats

from nextpoint_client.errors import InvalidInput
from tests.loop import Loop, problem_of, score
from tests.oracles.population import (
    PUBLISHED_TIMES,
    WARFARIN,
    log_det,
    log_slopes,
    normal_information,
    oral,
    warfarin_information,
)
from tests.pk.design_cases import figures, growth, times_of, warfarin

PUBLISHED_RSE = [4.738, 2.756, 13.926, 25.627, 30.344, 25.777, 11.171]
VALUES = np.array(list(WARFARIN.values()))


def rows(times, name="TIME", **others):
    return [{name: time, **others} for time in times]


def rse_of(information):
    return 100 * np.sqrt(np.diag(np.linalg.inv(information))) / VALUES


def test_the_published_warfarin_design_has_the_published_worth():
    worth = score(warfarin(), rows(PUBLISHED_TIMES)).worth
    assert worth.utility == pytest.approx(52.448, abs=5e-4)
    assert [worth.rse[name] for name in WARFARIN] == pytest.approx(PUBLISHED_RSE, rel=0.003)

    effects = log_slopes(PUBLISHED_TIMES, VALUES[:3]) * np.sqrt(VALUES[3:6, None])
    effects /= 0.1 * oral(PUBLISHED_TIMES, *VALUES[:3])
    left = np.diag(np.linalg.inv(np.eye(3) + effects @ effects.T))
    assert list(worth.shrinkage.values()) == pytest.approx(100 * (1 - np.sqrt(1 - left)))


def test_our_warfarin_design_beats_the_target_through_the_server(client):
    stage = client.create(warfarin()).ask()
    assert len(stage.points) == 32 * 8
    times = sorted({point["TIME"] for point in stage.points})
    information = warfarin_information(times)
    assert len(times) == 8
    assert np.diff(times).min() >= 0.25 - 1e-9
    assert log_det(information) >= 52.755
    assert stage.utility == pytest.approx(log_det(information), abs=1e-4)
    assert [stage.rse[name] for name in WARFARIN] == pytest.approx(rse_of(information), rel=1e-4)


def test_the_full_information_matches_differences_of_the_covariance():
    worth = score(warfarin(information="full"), rows(PUBLISHED_TIMES)).worth
    exact = warfarin_information(PUBLISHED_TIMES, full=True)
    assert worth.utility == pytest.approx(log_det(exact), abs=1e-4)
    assert [worth.rse[name] for name in WARFARIN] == pytest.approx(rse_of(exact), rel=1e-4)


@pytest.mark.parametrize("form", ["block", "full"])
def test_two_responses_and_a_correlation_match_dense_matrices(form):
    at = {"level": 5.0, "rate": 0.3, "sdA": 0.4, "sdK": 0.2, "rho": 0.3, "cv": 0.1, "noise": 0.5}
    spec = {
        "inputs": {"t": {"min": 0, "max": 10}},
        "parameters": {name: f"uniform({value / 2}, {2 * value})" for name, value in at.items()},
        "individual": {"A": "lognormal(log(level), sdA)", "K": "lognormal(log(rate), sdK)"},
        "correlations": [{"between": ["A", "K"], "value": "rho"}],
        "responses": {"y": "lognormal(log(A) - K * t, cv)", "z": "normal(A * K * t, noise)"},
        "design": {"criterion": "fisher_log_det", "information": form, "at": at, "subjects": 9},
    }
    times = np.array([0.5, 3, 9])

    def moments(theta):
        level, rate, first, second, rho, cv, noise = theta
        decay, growth = -rate * times, level * rate * times
        effects = np.array([[*np.ones(3), *growth], [*decay, *growth]]) * [[first], [second]]
        covariance = effects.T @ [[1, rho], [rho, 1]] @ effects
        return np.append(np.log(level) + decay, growth), covariance + np.diag(
            np.repeat([cv, noise], 3) ** 2
        )

    exact = 9 * normal_information(moments, np.array([*at.values()]), 2 * (form == "block"))
    assert score(spec, rows(times, "t")).worth.utility == pytest.approx(log_det(exact), abs=1e-4)


def test_targets_take_the_determinant_of_their_own_block():
    stage = Loop(warfarin(targets=["tvka", "varka"], budget=5, batch=5)).ask()

    def precision(times):
        return -log_det(np.linalg.inv(warfarin_information(times))[np.ix_([2, 5], [2, 5])])

    assert stage.utility == pytest.approx(precision(times_of(stage)), abs=1e-4)
    assert stage.utility > precision(times_of(Loop(warfarin(budget=5, batch=5)).ask())) + 0.01


def test_groups_that_are_too_sparse_alone_get_schedules_that_complete_each_other():
    groups = [{"subjects": 20}, {"subjects": 12}]
    stage = Loop(warfarin(subjects=None, groups=groups, budget=2, batch=2)).ask()
    ours = sum(
        warfarin_information(times_of(stage, number), subjects=size)
        for number, size in ((1, 20), (2, 12))
    )
    assert stage.utility == pytest.approx(log_det(ours), abs=1e-3)
    grid = [0.25, 0.5, 1, 2, 4, 8, 12, 24, 48, 120]
    each = np.array([warfarin_information(t, subjects=1) for t in itertools.combinations(grid, 2)])
    assert log_det(ours) >= log_det(20 * each[:, None] + 12 * each).max()


def test_pending_subjects_and_earlier_readings_count():
    loop = Loop(warfarin(subjects=6, budget=3, batch=3))
    told = {"A": [1, 30, 100], "B": [2, 50]}
    loop.tell(
        *(
            {"subject": name, "TIME": time, "DV": float(oral(time, *VALUES[:3]))}
            for name, times in told.items()
            for time in times
        )
    )
    known = sum(warfarin_information(times, subjects=1) for times in told.values())
    for _ in range(2):
        stage = loop.ask(new_cohort=True)
        known += warfarin_information(times_of(stage), subjects=6)
        assert stage.utility == pytest.approx(log_det(known), abs=1e-4)
    # A subject's new points share its effects with its earlier ones.
    stage = loop.ask(subjects=["B"])
    known -= warfarin_information(told["B"], subjects=1)
    known += warfarin_information([*told["B"], *times_of(stage)], subjects=1)
    assert stage.utility == pytest.approx(log_det(known), abs=1e-4)


def test_a_schedule_that_leaves_parameters_open_says_so():
    stage = Loop(warfarin(budget=1, batch=1)).ask()
    assert np.isfinite(stage.utility)
    assert not figures(stage.rse)
    assert any("do not determine" in note for note in stage.notes)


def test_a_limit_of_quantification_keeps_samples_where_they_can_be_measured():
    limit, effects = 2.0, np.random.default_rng(0).normal(size=(3, 4000, 1))
    subjects = VALUES[:3, None, None] * np.exp(np.sqrt(VALUES[3:6, None, None]) * effects)

    def lost(times):
        exact = oral(times, *subjects)
        return stats.norm.cdf(limit, exact, 0.1 * exact).mean()

    blind, aware = Loop(warfarin()).ask(), Loop(warfarin() | {"lloq": {"DV": limit}}).ask()
    assert lost(times_of(aware)) < lost(times_of(blind)) / 2
    scored = score(warfarin() | {"lloq": {"DV": limit}}, rows(times_of(blind)))
    assert scored.worth.utility < blind.utility - 1
    assert scored.efficiency < 0.9
    harmless = score(warfarin() | {"lloq": {"DV": -50}}, rows(PUBLISHED_TIMES)).worth
    assert harmless.utility == pytest.approx(52.448, abs=1e-3)


def growth_covariances(times, arm=0):
    """The readings' slopes along the population and along a and b; the covariance of a and b."""
    own = np.column_stack([np.ones(len(times)), times])
    return own @ [[1, 0, 0], [0, 1, arm]], own, np.array([[1, 0.3], [0.3, 0.25]])


def growth_information(times, arm=0):
    shared, own, between = growth_covariances(times, arm)
    return shared.T @ np.linalg.solve(own @ between @ own.T + 0.49 * np.eye(len(own)), shared)


def test_the_gain_about_a_population_is_exact_for_a_linear_model_with_two_arms():
    groups = [{"subjects": 5}, {"subjects": 3, "covariates": {"arm": 1}}]
    points = rows([0, 4], "t", group=1) + rows([1, 2], "t", group=2)
    worth = score(growth(groups=groups, budget=2, batch=2), points).worth
    first, second = 5 * growth_information([0, 4]), 3 * growth_information([1, 2], arm=1)
    assert worth.utility == pytest.approx(log_det(np.eye(3) + 4 * (first + second)) / 2, abs=0.02)


@pytest.mark.parametrize("targets", [[], ["b"]])
def test_the_gain_for_one_subject_is_exact_for_a_linear_model(targets):
    _, own, between = growth_covariances([1, 3])
    prior = between + 4 * np.eye(2)
    after = np.linalg.inv(np.linalg.inv(prior) + own.T @ own / 0.49)
    exact = np.log(prior[1, 1] / after[1, 1]) if targets else log_det(prior) - log_det(after)
    worth = score(growth(targets=targets, budget=2, batch=2), rows([1, 3], "t")).worth
    # The stand-in for the posterior rests on 4,096 draws.
    assert worth.utility == pytest.approx(exact / 2, abs=0.03 + 4 * worth.error)


def test_one_schedule_serves_subjects_who_each_want_their_own_slope():
    loop = Loop(growth(targets=["b"], budget=1))
    loop.tell({"subject": "A", "t": 0, "y": 1.0}, {"subject": "B", "t": 0.5, "y": -1.0})
    assert times_of(loop.ask(subjects=["A", "B"])).tolist() == [4]


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"targets": ["CL"]}, "design.targets: CL differs between subjects"),
        (
            {"criterion": None, "subjects": None, "groups": [{"subjects": 2}], "targets": ["CL"]},
            "design.groups: it is for a population's design",
        ),
        ({"at": {"varCL": -1}}, "design.at: for CL, its sd of log must be positive"),
        ({"information": "dense"}, "design.information: 'dense' is unknown"),
        ({"at": {"CL": 0.1}}, "design.at.CL: it differs between subjects"),
    ],
)
def test_what_a_population_design_cannot_use_is_refused(design, message):
    with pytest.raises(InvalidInput, match=message):
        problem_of(warfarin(**design))

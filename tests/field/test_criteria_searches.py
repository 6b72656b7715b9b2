"""The searches for sites, against brute force, closed forms and their own constraints."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from nextpoint.engine import field_plan
from nextpoint_client.errors import InvalidInput
from tests.field.criteria_cases import AIMS, FIELD, Survey, rows, task_of
from tests.loop import Loop
from tests.oracles import placement

UNIT = {"min": 0, "max": 1}
SQUARE = {"response": "z", "kernel": "matern52", "length": 0.2, "sd": 1, "noise_sd": 0.1}
each_aim = pytest.mark.parametrize("aim", AIMS.values(), ids=AIMS)


def square(axis=UNIT, field=SQUARE, **design):
    return {"inputs": {"x": axis, "y": axis}, "field": field, "design": design}


@each_aim
def test_exchange_finds_the_best_subset(aim):
    survey = Survey.random(13, aim, seed=4)
    chosen = survey.positions(survey.loop(batch=4, search="exchange").points())
    assert survey.utility(chosen) == pytest.approx(survey.best(4), 1e-4)


@pytest.mark.parametrize("name", ["entropy", "mean", "fisher"])
def test_a_cost_budget_is_spent_as_well_as_by_brute_force(name):
    survey = Survey.random(15, AIMS[name], seed=5)
    costs = 1 + 9 * survey.sites[:, 1] ** 2
    loop = survey.loop(batch=4, search="exchange", cost="1 + 9 * y^2", cost_budget=11)
    chosen = survey.positions(loop.points())
    best = survey.best(4, lambda subset: costs[list(subset)].sum() <= 11)
    assert best < survey.best(4)
    assert survey.utility(chosen) == pytest.approx(best)


def test_moving_sensors_go_to_the_best_sites_that_they_reach():
    survey = Survey.random(20, AIMS["mean"], seed=6)
    starts = np.array([[0.1, 0.1], [0.2, 0.3], [0.8, 0.5]])
    reaches = np.linalg.norm(starts[:, None] - survey.sites, axis=2) <= 0.4
    survey.read = ()
    chosen = survey.positions(survey.loop(batch=3, travel=0.4, start=rows(starts)).points())
    assert reaches[range(3), chosen].all()
    best = survey.best(
        3, lambda s: any(reaches[range(3), p].all() for p in itertools.permutations(s))
    )
    assert survey.utility(chosen) == pytest.approx(best)


@pytest.mark.parametrize("search", ["auto", "exchange", "sgd"])
def test_three_sites_on_a_markov_line_are_its_ends_and_its_middle(search):
    field = SQUARE | {"kernel": "matern12", "length": 1, "noise_sd": 0}
    spec = {"inputs": {"x": UNIT}, "field": field, "design": {"batch": 3, "search": search}}
    stage = Loop(spec).ask()
    assert [p.inputs[0].value for p in stage.points] == pytest.approx([0, 0.5, 1], abs=2e-3)
    assert stage.utility == pytest.approx(2 * np.log(1 - np.exp(-1)), abs=1e-5)


@pytest.mark.parametrize("search", ["auto", "exchange", "sgd"])
@pytest.mark.parametrize("criterion", ["mean_variance", "max_variance", "e_optimal"])
def test_one_site_for_a_square_is_its_centre(criterion, search):
    over = rows(placement.grid(8))
    spec = square(field=SQUARE | {"length": 2}, criterion=criterion, search=search, over=over)
    assert Loop(spec).points()[0] == pytest.approx([0.5, 0.5], abs=0.02)


def test_a_fine_grid_does_as_well_as_a_coarse_one_that_it_contains():
    coarse, fine = (Loop(square(UNIT | {"grid": side}, batch=12)).points() for side in (13, 301))
    assert np.abs(fine * 300 - np.round(fine * 300)).max() < 1e-9
    assert placement.log_det(fine) > placement.log_det(coarse) - 0.01


def test_the_one_quiet_candidate_among_very_many_is_found():
    x, y = np.random.default_rng(0).random((2, 30_000))
    noise = np.where(np.arange(30_000) == 12_345, 1e-3, 1.0)
    spec = square({}, SQUARE | {"noise_sd": "noise"}, criterion="d_optimal", batch=30)
    spec["candidates"] = {"x": x.tolist(), "y": y.tolist(), "noise": noise.tolist()}
    assert [x[12_345], y[12_345]] in Loop(spec).points().tolist()


@pytest.mark.parametrize("criterion", ["entropy", "mean_variance", "max_variance", "d_optimal"])
def test_a_vague_trend_on_huge_coordinates_loses_no_digits(criterion):
    """With a flat prior on a plane, moving the origin changes nothing."""
    designs = []
    for origin in (0, 330_000):
        axis = {"min": origin, "max": origin + 1000, "grid": 7}
        field = SQUARE | {"length": 300, "trend": ["1", "x", "y"], "trend_sd": [1e9, 1e3, 1e3]}
        loop = Loop(square(axis, field, criterion=criterion, batch=6))
        judge = designs[0][1] if designs else task_of(loop, 6).objective
        designs.append((loop.points() - origin, judge))
    near, far = (judge.value(design) for design, judge in designs)
    assert far == pytest.approx(near, 1e-3)


@pytest.mark.parametrize("criterion", ["entropy", "mean_variance"])
def test_more_noise_free_sites_than_a_smooth_field_needs_are_still_distinct(criterion):
    field = SQUARE | {"kernel": "squared_exponential", "length": 2, "noise_sd": 0}
    stage = Loop(square(UNIT | {"grid": 30}, field, criterion=criterion, batch=40)).ask()
    assert len({str(point.inputs) for point in stage.points}) == 40
    assert np.isfinite(stage.utility)


@pytest.mark.parametrize("seed", range(8))
def test_random_constraints_hold_exactly_and_answers_repeat(seed):
    rng = np.random.default_rng(seed)
    axis = UNIT | {"min_gap": 0.15} | ({"grid": int(rng.choice([9, 80]))} if seed % 2 else {})
    design = list(AIMS.values())[rng.integers(len(AIMS))] | {"batch": 3}
    design |= {"cost": "1 + x", "cost_budget": 3.9} if seed & 2 else {}
    design |= {"travel": 0.4, "start": [{"x": 0.5, "y": 0.5}]} if seed & 4 else {}
    if design["criterion"] in ("mean_variance", "max_variance") or design.get("targets") is None:
        spatial = design["criterion"] not in ("entropy", "d_optimal", "fisher_trace")
        design |= {"over": rows(placement.grid(6))} if spatial and "weights" not in design else {}
    points, again = (Loop(square(axis, FIELD, **design)).points() for _ in range(2))
    assert (points == again).all()
    assert pdist(points).min() >= 0.15 - 1e-9
    assert (1 + points[:, 0]).sum() <= design.get("cost_budget", np.inf) + 1e-9
    assert np.linalg.norm(points - 0.5, axis=1).max() <= design.get("travel", np.inf) + 1e-9


@pytest.mark.parametrize("search", ["auto", "exchange", "sgd"])
def test_a_time_limit_still_gives_an_allowed_design(search):
    axis = UNIT | {"min_gap": 0.1}
    stage = Loop(square(axis, batch=9, time_limit=1e-9, search=search)).ask()
    points = np.array([[i.value for i in point.inputs] for point in stage.points])
    assert pdist(points).min() >= 0.1 - 1e-9
    assert stage.utility == pytest.approx(placement.log_det(points), abs=1e-3)
    assert "time limit" in stage.notes[0]


@each_aim
def test_the_sensors_to_remove_are_the_set_of_least_loss(aim):
    survey = Survey(Survey.random(9, aim, seed=7).sites, aim, read=())
    loop = survey.loop()
    problem, belief = loop.draft.history.problem, loop.draft.situation().belief
    for count in (1, 3):
        removals = field_plan.removals(problem.aim, belief, survey.sites, count)
        kept = set(range(9)) - {removal.sensor for removal in removals}
        assert removals[-1].utility == pytest.approx(survey.utility(kept))
        assert removals[-1].utility == pytest.approx(survey.best(9 - count), 1e-4)
        lost = survey.utility(range(9)) - survey.utility(kept)
        assert sum(removal.loss for removal in removals) == pytest.approx(lost)
    assert len(field_plan.removals(problem.aim, belief, survey.sites, 9)) == 9
    with pytest.raises(InvalidInput, match="count"):
        field_plan.removals(problem.aim, belief, survey.sites, 10)


@pytest.mark.parametrize("axis", [UNIT, UNIT | {"grid": 401}], ids=["continuous", "grid"])
def test_places_that_matter_are_found_however_short_the_range(axis):
    over = np.array([[0.1225, 0.87], [0.5, 0.3125], [0.9325, 0.64]])
    field = SQUARE | {"kernel": "squared_exponential", "length": 0.0005}
    spec = square(axis, field, criterion="mean_variance", batch=3, over=rows(over))
    assert Loop(spec).points() == pytest.approx(over, abs=1e-5)


def test_a_gap_among_many_readings_gets_the_next_site():
    grid = placement.grid(25)
    gap = np.abs(grid - [0.75, 0.25]).max(axis=1) < 1e-9
    loop = Loop(square(UNIT | {"grid": 97}, SQUARE | {"length": 0.04}, batch=2))
    loop.tell(*(row | {"z": 0} for row in rows(grid[~gap])))
    assert [0.75, 0.25] in loop.points().tolist()

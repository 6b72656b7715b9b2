"""The loop's rules, through a real server."""

import math

import pytest

from nextpoint_client import Conflict, Infeasible, InvalidInput, NotFound
from tests.loop import assert_moments, decay, line, line_posterior, single


def states(experiment):
    return [record.state for record in experiment.points()]


def test_rows_count_as_told_and_new_points_stay_on_the_grid(client):
    experiment = client.create(line({"min": 0, "max": 10, "step": 0.5}))
    (point,) = experiment.ask().points
    assert point["x"] == 10
    receipt = experiment.tell([{**point, "x": 10.03, "y": 6}, {"x": 3.27, "y": 2}])
    assert (list(receipt.settled), experiment.pending()) == ([1], [])
    assert [observation.row["x"] for observation in experiment.observations()] == [10.03, 3.27]
    assert experiment.points()[0].inputs["x"] == 10
    mean, covariance = line_posterior([10.03, 3.27], [6, 2])
    assert_moments(experiment.posterior().parameters["b"], mean[1], covariance[1, 1] ** 0.5)
    assert all(point["x"] % 0.5 == 0 for point in experiment.ask(count=6).points)


def test_a_voided_reading_is_as_if_it_had_never_come(client):
    spec = single("normal(4, 3)", "normal(theta, 5)")
    experiment, clean = client.create(spec), client.create(spec)
    for y in (4.1, 3.9):
        for each in (experiment, clean):
            each.tell([{"y": y}])
    assert "surprising" in experiment.tell([{"y": 410}]).notes[0]
    with pytest.raises(InvalidInput, match="reason"):
        experiment.void(3, " ")
    experiment.void(3, "a slipped decimal point")
    assert experiment.posterior() == clean.posterior()
    everything = experiment.observations(include_voided=True)
    assert [(o.row["y"], o.voided) for o in everything] == [(4.1, False), (3.9, False), (410, True)]
    assert [event.kind for event in experiment.history()] == ["told"] * 3 + ["voided"]
    with pytest.raises(Conflict):
        experiment.void(3, "again")
    with pytest.raises(NotFound):
        experiment.void(4, "no such")


def test_a_mistyped_time_can_be_corrected(client):
    experiment, clean = (client.create(decay(budget=4)) for _ in range(2))
    for each, t in ((experiment, 240), (clean, 2.4)):
        each.tell([{**each.ask().points[0], "t": t, "y": 6}])
        each.tell([{"t": 3, "y": "<9"}])
    assert experiment.ask().done
    experiment.correct(1, {"t": 2.4}, "mistyped")
    assert experiment.posterior() == clean.posterior()
    assert experiment.ask().points == clean.ask().points
    assert states(experiment) == ["measured", "pending"]
    with pytest.raises(InvalidInput, match="no column 'tt'"):
        experiment.correct(2, {"tt": 1}, "mistyped")


def test_released_and_voided_points_free_the_clock_and_the_budget(client):
    experiment = client.create(decay(budget=2))
    (late,) = experiment.ask(now=20).points
    experiment.withdraw(late)
    first, second = experiment.ask(count=2).points
    assert first["t"] == 0
    assert experiment.ask().waiting
    experiment.fail(second, "clotted")
    experiment.tell([{**first, "t": 15, "y": 0.5}])
    experiment.void(1, "wrong patient")
    assert experiment.ask().points[0]["t"] == 0
    assert states(experiment) == ["withdrawn", "voided", "failed", "pending"]
    assert experiment.status().budget_spent == 1


def test_a_result_that_comes_after_all_is_kept(client):
    experiment = client.create(line())
    (point,) = experiment.ask().points
    experiment.fail(point)
    experiment.tell([{"point": point["point"], "y": 3}])
    assert states(experiment) == ["measured"]
    assert experiment.observations()[0].row["x"] == point["x"]


@pytest.mark.parametrize("axis", [{"min": 0, "max": 10}, {"min": 0, "max": 10, "grid": 11}])
def test_a_failed_place_returns_and_an_unreachable_one_does_not(client, axis):
    experiment = client.create(line(axis))
    experiment.fail(experiment.ask().points)
    (point,) = experiment.ask().points
    assert point["x"] == 10
    experiment.mark_unreachable(point, "past the end stop")
    assert 9 <= max(point["x"] for point in experiment.ask(count=4).points) <= 9.9


def test_narrowing_keeps_the_posterior_and_binds_new_points(client):
    experiment = client.create(line({"min": 0, "max": 10, "step": 0.5}))
    experiment.tell([{"x": x, "y": x / 2} for x in (0, 2, 5, 8, 10)])
    before, outside = experiment.posterior(), experiment.ask(count=2).points[0]
    assert f"point {outside['point']}" in experiment.narrow("x", min=6)[0]
    assert experiment.posterior() == before
    assert outside["x"] < 6 <= min(point["x"] for point in experiment.ask(count=8).points)
    with pytest.raises(InvalidInput, match="within 0 to 10"):
        experiment.narrow("x", max=11)
    with pytest.raises(Infeasible):
        experiment.narrow("x", 6.1, 6.2)


def test_a_row_without_an_id_settles_the_point_at_its_inputs(client):
    experiment = client.create(decay(budget=4, batch=4))
    points = experiment.ask().points
    typed = float(f"{points[3]['t']:.6g}")
    rows = [{"t": 0, "y": 9.9}, {"t": typed, "y": 4}, {**points[0], "y": 10}, {"t": 1, "y": 8}]
    assert list(experiment.tell(rows).settled) == [2, 3, 1]
    assert experiment.pending() == [points[3]]


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ({"x": 1, "y": -1}, InvalidInput, "row 2: the model calls y = -1 impossible"),
        ({"x": 1, "y": math.nan}, InvalidInput, "row 2: y is nan"),
        ({"x": math.inf, "y": 1}, InvalidInput, "row 2: x is inf"),
        ({"x": 1, "y": "NaN"}, InvalidInput, "row 2: y is 'NaN'"),
        ({"x": 1, "y": "BLQ"}, InvalidInput, "write the limit itself"),
        ({"x": "<1", "y": 1}, InvalidInput, "only a response can be censored"),
        ({"y": 1}, InvalidInput, "row 2: it has no value for the input x"),
        ({"x": 1, "yy": 1}, InvalidInput, "row 2: it has no column for the response y.*'yy'"),
        ({"x": 1, "y": 1, "Subject": 2}, InvalidInput, "several subjects"),
        ({"point": 7, "y": 1}, NotFound, "row 2: there is no point 7"),
        ({"point": 1, "y": 1}, Conflict, "row 2: row 1 settles point 1"),
    ],
)
def test_a_bad_row_stores_nothing_of_its_batch(client, row, error, message):
    spec = single("lognormal(0, 1)", "poisson(theta * x)", inputs={"x": {"min": 0, "max": 1}})
    experiment = client.create(spec)
    (point,) = experiment.ask().points
    with pytest.raises(error, match=message):
        experiment.step([{**point, "y": 2, "Subject": 1}, row])
    assert (experiment.observations(), experiment.pending()) == ([], [point])


def test_empty_responses_and_unused_columns_are_listed(client, tmp_path):
    experiment = client.create(line() | {"covariates": {"noise": 1}})
    (path := tmp_path / "rows.csv").write_text("X,Y,nosie\n1,2,3\n2,NA,3\n3,,3\n4,<5,3\n")
    receipt = experiment.tell(path)
    assert list(receipt.skipped_rows) == [3, 4]
    assert list(receipt.ignored_columns) == ["nosie"]
    assert "did you mean 'noise'" in receipt.notes[0]
    assert [o.row for o in experiment.observations()] == [{"x": 1, "y": 2}, {"x": 4, "y": "<5.0"}]


def test_covariates_come_from_the_row_then_the_ask_then_the_default(client):
    experiment = client.create(
        single("normal(0, 1)", "normal(theta, noise)", covariates={"noise": 1})
    )
    first, second = experiment.ask(count=2, covariates={"noise": 0.5}).points
    experiment.tell([{**first, "y": 0}, {**second, "y": 0, "noise": 0.25}, {"y": 0}])
    assert_moments(experiment.posterior().parameters["theta"], 0, (1 + 4 + 16 + 1) ** -0.5)
    with pytest.raises(InvalidInput, match="'nois' is not a covariate"):
        experiment.ask(covariates={"nois": 1})

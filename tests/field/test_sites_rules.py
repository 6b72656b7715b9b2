"""The loop's rules, for fields."""

import itertools

import numpy as np
import pytest

from nextpoint.experiments import offline
from nextpoint.history import amendments
from nextpoint_client.errors import Infeasible, InvalidInput, LimitExceeded
from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import to_row, to_rows
from nextpoint_client.v1.service_pb2 import AskOptions, GetMapRequest, ListRemovalsRequest
from nextpoint_client.v1.spec_pb2 import Window
from tests.field.sites import covariance, field, globe, kriged, polygon, ring, rows, square
from tests.loop import Loop, line, problem_of

ROAD = {"x": {"min": 0, "max": 10, "step": 1}}
MATRIX = {"response": "z", "covariance": [[2, 1, 0], [1, 2, 0], [0, 0, 1]]}
UNIT = polygon(ring(0, 0, 1, 1))


def release(loop, point, state):
    loop.draft.amend(amendments.release(loop.draft.history, [point], state, ""))


def test_an_existing_sensor_counts_once_whether_read_or_not():
    sites = [(0.0, 0.0), (0.5, 0.5)]
    unread, read, told = (Loop(field(square(grid=5), existing=e)) for e in [rows(sites)] * 2 + [[]])
    for loop in (read, told):
        loop.tell(*({"x": x + 1e-7, "y": y, "z": 1} for x, y in sites))
    stages = [loop.ask(count=23) for loop in (unread, read, told)]
    assert [stage.utility for stage in stages] == pytest.approx([stages[2].utility] * 3, abs=1e-5)
    assert unread.draft.history.spent == 23
    assert unread.ask().reason == "no allowed point is left; 23 pending"


def test_a_reading_takes_its_covariates_from_the_existing_sensor():
    spec = field(existing=[{"x": 0.5, "y": 0.5, "wear": 3}]) | {"covariates": {"wear": 1}}
    spec["field"]["noise_sd"] = "0.1 * wear"
    loop = Loop(spec)
    loop.tell({"x": 0.5, "y": 0.5, "z": 0}, {"x": 0.6, "y": 0.5, "z": 0})
    assert loop.draft.history.readings().settings[:, 2].tolist() == [3, 1]


def test_a_reading_beside_its_site_uses_it_up_and_one_at_another_site_does_not():
    loop = Loop(field({"x": {"values": [0, 1, 2]}}))
    first, second = loop.points(count=2)[:, 0]
    assert (first, second) == (0, 2)
    loop.tell({"point": 1, "x": 0.03, "z": 0}, {"point": 2, "x": 1, "z": 0})
    assert loop.points().tolist() == [[2]]
    assert loop.ask().waiting


def test_void_and_correct_leave_no_trace_in_the_map():
    loop, sites = Loop(field(square(grid=6))), [(0.1, 0.2), (0.7, 0.7), (0.4, 0.9)]
    loop.tell(*({"x": x, "y": y, "z": z} for (x, y), z in zip(sites, [1, 41, 410], strict=True)))
    loop.draft.amend(amendments.void(loop.draft.history, 3, "a fault"))
    loop.draft.correct(2, to_row({"z": -0.5}, "changes"), "mistyped")
    found = loop.draft.map(GetMapRequest())
    places = np.transpose([column.values for column in found.inputs])
    assert len(places) == 36
    np.testing.assert_allclose((found.mean, found.sd), kriged(places, sites[:2], [1, -0.5]))


def test_unreachable_and_narrowed_places_are_avoided():
    loop = Loop(field(ROAD, 3))
    assert loop.points(count=2)[:, 0].tolist() == [0, 10]
    release(loop, 1, "unreachable")
    release(loop, 2, "failed")
    assert loop.points(count=2)[:, 0].tolist() == [1, 10]
    loop.draft.record(amendments.narrow(loop.draft.history, "x", Window(min=7), "")[0])
    assert loop.points(count=3)[:, 0].tolist() == [7, 8, 9]


def test_a_clock_moves_forward_and_the_budget_is_planned_whole():
    inputs = {"t": {"min": 0, "max": 12, "step": 1, "clock": True}}
    loop = Loop(field(inputs, 3, budget=4))
    assert [point.inputs[0].value for point in loop.ask().later] == [4, 8, 12]
    assert loop.points(now=6)[0, 0] == 6


def test_a_site_is_forbidden_at_all_times_unless_it_names_one():
    inputs = {"x": {"values": [0, 1]}, "t": {"values": [0, 1], "clock": True}}
    always = Loop(field(inputs, forbidden=[{"x": 0}], batch=2, budget=2))
    assert always.points().tolist() == [[1, 0], [1, 1]]
    once = Loop(field(inputs, forbidden=[{"x": 0, "t": 0}], batch=3, budget=3))
    assert once.points().tolist() == [[1, 0], [0, 1], [1, 1]]


def test_max_sd_ends_the_experiment_when_the_readings_are_in():
    loop, sites = Loop(field(square(grid=6), batch=4, stop={"max_sd": 0.6})), np.zeros((0, 2))
    places = list(itertools.product(np.linspace(0, 1, 6), repeat=2))
    while len(points := loop.points()):
        assert kriged(places, sites, np.zeros(len(sites)))[1].max() > 0.6
        loop.tell(*({**row, "z": 0} for row in rows(points)))
        sites = np.vstack([sites, points])
    worst = kriged(places, sites, np.zeros(len(sites)))[1].max()
    assert loop.ask().reason == f"the field's sd is {worst:.3g} at most, within 0.6"


def test_gain_and_sd_end_a_field_too():
    loop = Loop(field(ROAD, 30, criterion="mean_variance", stop={"gain": 0.3}))
    loop.tell({"x": loop.points()[0, 0], "z": 0})
    assert "less than 0.3" in loop.ask().reason
    spec = field(ROAD, stop={"sd": {"trend[1]": 0.6}})
    spec["field"] |= {"trend": [1], "trend_sd": 10}
    loop = Loop(spec)
    loop.tell({"x": 0, "z": 1}, {"x": 5, "z": 1})
    assert not loop.ask().done
    loop.tell({"x": 10, "z": 1})
    assert loop.ask().reason.startswith("the sd of trend[1] is 0.579")


def test_the_best_affordable_sites_are_chosen():
    rng = np.random.default_rng(2)
    sites, prices = rng.random((12, 2)), rng.integers(1, 6, 12)
    table = rows(np.column_stack([sites, prices]).tolist(), ["x", "y", "fee"])
    stage = Loop(field(candidates=table, cost="fee", cost_budget=9, batch=4)).ask()
    affordable = [list(s) for s in itertools.combinations(range(12), 4) if prices[[*s]].sum() <= 9]
    logs = [
        np.linalg.slogdet(covariance(sites[s], sites[s]) + np.eye(4) / 100)[1] for s in affordable
    ]
    assert stage.utility == pytest.approx(max(logs))
    assert stage.cost == prices[affordable[np.argmax(logs)]].sum()


def test_money_is_kept_for_later_stages_and_comes_back_from_a_withdrawal():
    loop = Loop(field(ROAD, 3, cost="x", cost_budget=12, budget=4))
    spent = [loop.ask().cost for _ in range(4)]
    assert sum(spent) == loop.draft.history.cost_spent <= 12
    assert loop.draft.history.spent == 4

    loop = Loop(field(ROAD, 3, cost="0.1", cost_budget=0.3, batch=2))
    assert (len(loop.points()), len(loop.points())) == (2, 1)
    assert loop.ask().reason == "the cost budget has 0 left, too little for any site; 3 pending"
    release(loop, 1, "withdrawn")
    assert len(loop.points()) == 1


def test_a_sensor_moves_on_from_where_it_really_was():
    loop = Loop(field(ROAD, 30, travel=2, start=[{"x": 0}], existing=[{"x": 0}]))
    assert loop.points()[0, 0] == 2
    release(loop, 1, "unreachable")
    assert loop.points()[0, 0] == 1
    loop.tell({"point": 2, "x": 7, "z": 0})
    assert loop.points()[0, 0] == 9
    with pytest.raises(InvalidInput, match="moves 1 sensor"):
        loop.ask(count=2)


def test_sensors_take_turns_and_one_that_is_boxed_in_stays_out():
    inputs = {"x": {"values": [0, 10, 11, 12]}}
    loop = Loop(field(inputs, 3, travel=1, start=[{"x": 0}, {"x": 9}]))
    assert [loop.ask(count=1).points[0].sensor for _ in range(2)] == [1, 2]
    (point,) = (stage := loop.ask()).points
    assert (point.sensor, point.inputs[0].value) == (2, 11)
    assert "Only 1 of the 2" in stage.notes[0]


def test_no_sensor_takes_the_only_site_that_another_can_reach():
    loop = Loop(field({"x": {"values": [1, 2]}}, travel=1, start=[{"x": 1}, {"x": 0}]))
    assert loop.points()[:, 0].tolist() == [2, 1]


def test_with_no_server_the_rows_move_the_sensors_and_spend_the_money():
    spec = load_spec(field(ROAD, 30, travel=2, start=[{"x": 0}], cost="x", cost_budget=17))
    data = to_rows([{"x": 3, "z": 0}, {"x": 6, "z": 0}])
    (point,) = offline.design(spec, data, AskOptions(), lambda *_: None).stage.points
    assert point.inputs[0].value == 8
    spec.design.cost_budget = 12
    assert offline.design(spec, data, AskOptions(), lambda *_: None).stage.done


def test_removals_default_to_every_site_in_use_and_name_the_redundant_one():
    loop = Loop(field(existing=rows([(0, 0), (0.51, 0.5)]), criterion="mean_variance"))
    loop.tell(*[{"x": 0.5, "y": 0.5, "z": 0}] * 2, {"x": 1, "y": 1, "z": 0})
    removals = loop.draft.removals(ListRemovalsRequest(count=4))
    assert removals[0].inputs[0].value in (0.5, 0.51)
    assert removals[-1].utility == pytest.approx(-1)
    with pytest.raises(InvalidInput, match="from 1 to 4"):
        loop.draft.removals(ListRemovalsRequest(count=5))


def test_a_map_covers_forbidden_places_but_not_holes_and_can_hold_an_input():
    region = polygon(ring(0, 0, 1, 1), ring(0.4, 0.4, 0.6, 0.6))
    loop = Loop(field(region=region, forbidden=polygon(ring(0, 0, 0.3, 1))))
    assert len(loop.draft.map(GetMapRequest(grid=5)).mean) == 24
    found = loop.draft.map(GetMapRequest(grid=5, at=[{"name": "y", "value": 0.5}]))
    assert [column.values for column in found.inputs] == [[0, 0.25, 0.75, 1], [0.5] * 4]
    with pytest.raises(LimitExceeded):
        loop.draft.map(GetMapRequest(grid=1001))
    with pytest.raises(InvalidInput, match="a map needs a `field`"):
        Loop(line()).draft.map(GetMapRequest())


def test_a_response_and_a_region_are_enough():
    loop = Loop({"field": {"response": "z"}, "region": polygon(ring(10, 50, 11, 51))})
    assert [entry.name for entry in loop.ask().points[0].inputs] == ["longitude", "latitude"]
    assert len(np.unique(loop.points(count=5), axis=0)) == 5


@pytest.mark.parametrize(
    ("spec", "row", "message"),
    [
        (field(), {"x": 0, "y": 0, "z": "<1"}, "row 1: z is censored, but a field needs exact"),
        ({"field": MATRIX}, {"site": 3, "z": 0}, "site"),
        ({"field": MATRIX}, {"site": 0.5, "z": 0}, "site"),
        ({"field": MATRIX | {"transform": "log"}}, {"site": 0, "z": 0}, "row 1: .* z = 0 imposs"),
    ],
)
def test_rows_that_are_refused(spec, row, message):
    with pytest.raises(InvalidInput, match=message):
        Loop(spec).tell(row)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (field() | {"parameters": {"a": "normal(0, 1)"}}, "parameters: a `field` takes its place"),
        (field(at={"a": 1}), "design.at"),
        (field(stop={"sd": {"length": 1}}), "design.stop.sd: the field has no 'length'"),
        (field(stop={"max_sd": 0}), "design.stop.max_sd"),
        (field(cost_budget=3), "design.cost_budget: it needs design.cost"),
        (field(cost="x - 0.5"), "design.cost: .* not at x = 0"),
        (field(cost="fee"), "design.cost: 'fee' is not defined"),
        (field(start=rows([(0, 0)])), "design.start: it needs design.travel"),
        (field(travel=1, start=rows([(0, 0)] * 2), batch=3), "design.start: give one row"),
        (field(square() | {"t": {"values": [1], "clock": True}}, travel=1), "design.travel"),
        ({"field": MATRIX, "design": {"travel": 1}}, "design.travel"),
        ({"field": MATRIX, "existing": [{"site": 3}]}, "existing: the matrix has no site 3"),
        ({"field": MATRIX, "forbidden": [{"site": 3}]}, "forbidden: the matrix has no site 3"),
        ({"field": MATRIX, "region": UNIT}, "region: an area needs two inputs"),
        ({"field": {"response": "z"}}, "inputs: a field needs some"),
        (field(existing=[{"x": 0}]), "existing: row 1: it has no value for y"),
        (field(candidates=rows([(0, 0)]), forbidden=rows([(0, 1)])), "row 1: no candidate"),
        (field(region=polygon(ring(5, 5, 6, 6))), "region: it lies outside"),
        (field(forbidden=polygon(ring(5, 5, 6, 6))), "forbidden: it lies outside"),
        (field(region=polygon([[0, 0], [1, 1], [1, 0], [0, 1]])), "region: .* Self-intersection"),
        (field(globe(), region=polygon(ring(179, 0, -179, 1))), "either way round"),
        (field(globe(), region=polygon(ring(18e4, 33e4, 19e4, 34e4))), "not .longitude, latitude"),
        (field(globe(min=179, max=-179), region=UNIT), "write max: 181"),
        (field(square(longitude=True)), "inputs.y.longitude: x is the longitude already"),
        (field(globe() | {"lat": {}}, region=UNIT), "latitude: true"),
        (
            field(globe(min_gap=1) | {"lat": {"latitude": True, "min_gap": 2}}, region=UNIT),
            "share one gap",
        ),
        (line(cost="x"), "design.cost: it needs a `field`"),
        (line() | {"existing": [{"x": 1}]}, "existing: it needs a `field`"),
        (line(stop={"max_sd": 1}), "design.stop.max_sd: it needs a `field`"),
    ],
)
def test_specs_that_are_refused(spec, message):
    with pytest.raises(InvalidInput, match=message):
        problem_of(spec)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (field(cost="1 + x", cost_budget=2.5, batch=3), "design.batch: .* the cost budget"),
        (field(travel=1, start=rows([(5, 5)])), "design.start: .* travel"),
        (field(forbidden=polygon(ring(-1, -1, 2, 2))), "design.batch: .* forbidden"),
        (field(square(grid=2), region=polygon(ring(0.2, 0.2, 0.8, 0.8))), "region: none"),
    ],
)
def test_specs_that_are_infeasible(spec, message):
    with pytest.raises(Infeasible, match=message):
        problem_of(spec)

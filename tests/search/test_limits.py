"""Every named search obeys every constraint and the time limit, and checks its settings."""

import itertools
import math

import numpy as np
import pytest

from nextpoint_client.errors import InvalidInput, LimitExceeded
from tests.field.sites import field, globe, least, metres, polygon, ring, rows, square
from tests.loop import Loop, decay, line, score
from tests.pk.design_cases import growth, times_of
from tests.search.cases import QUICK, quickly

WALKS = ["muller", "amzal", "gillespie_boys", "insh"]
VARIANTS = [
    *(quickly(search) for search in QUICK),
    quickly("sgd", step="plain", penalty=0.01),
    quickly("sgd", step="momentum", penalty=5, penalty_form="multiplicative"),
    quickly("muller", delayed_acceptance=True),
    quickly("gillespie_boys", trees=1, tree_designs=32, grid=7),
]
SCHEDULED = [
    quickly(s, schedule=kind) for s, kind in zip(WALKS, ["geometric", "beta"] * 2, strict=True)
]
TABLED = [keys for keys in VARIANTS if keys["search"] != "sgd"]


def each(variants):
    return pytest.mark.parametrize("keys", variants, ids=lambda keys: keys["search"])


def stages(spec):
    loop, found = Loop(spec), []
    while len(points := loop.points()):
        found.append(points)
    return found


@each([*VARIANTS, *SCHEDULED])
@pytest.mark.parametrize("step", [{}, {"step": 0.25}])
def test_windows_gaps_and_the_clock(keys, step):
    """Seven points fit, and six are wanted."""
    windows = [{"min": 1, "max": 4}, {"min": 9, "max": 10}, {"min": 20, "max": 20}]
    times = np.concatenate(
        stages(decay({"windows": windows, "min_gap": 1, **step}, budget=6, batch=4, **keys))
    )[:, 0]
    assert len(times) == 6
    assert np.diff(times).min() >= 1
    assert all(any(w["min"] <= t <= w["max"] for w in windows) for t in times)
    assert not step or (times % 0.25 == 0).all()


@each(VARIANTS)
def test_a_region_with_a_hole_gaps_and_a_cost_budget(keys):
    region = polygon(ring(0, 0, 1, 0.8), ring(0.3, 0.2, 0.7, 0.6))
    limits = {"cost": "1 + 3 * x", "cost_budget": 11, "budget": 6, "batch": 3}
    points = np.vstack(stages(field(square(min_gap=0.2), region=region, **limits, **keys)))
    x, y = points.T
    assert len(points) == 6
    assert least(points, math.dist) >= 0.2 * (1 - 1e-9)
    assert (1 + 3 * x).sum() <= 11
    assert ((x >= 0) & (x <= 1) & (y >= 0) & (y <= 0.8)).all()
    assert not ((x > 0.3) & (x < 0.7) & (y > 0.2) & (y < 0.6)).any()


@each(VARIANTS)
def test_sensors_travel_on_the_globe(keys):
    inputs = {
        "lon": {"longitude": True, "min": 10, "max": 11},
        "lat": {"latitude": True, "min": 60, "max": 61},
    }
    start = [(10.2, 60.2), (10.2, 60.201)]
    spec = field(inputs, 2000, travel=500, start=rows(start, ["lon", "lat"]), budget=4, **keys)
    for before, after in itertools.pairwise([start, *stages(spec)]):
        assert all(0 < metres(a, b) <= 500.001 for a, b in zip(before, after, strict=True))


@each(TABLED)
def test_candidates_across_the_date_line(keys):
    candidates = rows([(179.995, 60), (-179.995, 60), (179.9, 60)], ["lon", "lat"])
    spec = field(globe(), 500, candidates=candidates, travel=600, start=candidates[:1], **keys)
    assert Loop(spec | {"existing": candidates[:1]}).points().tolist() == [[-179.995, 60]]


@each(TABLED)
def test_a_table_is_used_up_exactly(keys):
    sites = np.random.default_rng(0).random((9, 2)).tolist()
    spec = field(
        {"x": {}, "y": {}}, candidates=rows(sites), forbidden=rows(sites[:1]), batch=4, **keys
    )
    assert sorted(np.vstack(stages(spec)).tolist()) == sorted(sites[1:])


@each(TABLED)
def test_candidates_are_told_apart_by_their_covariates(keys):
    spec = line({"unit": "m"}, **keys) | {"responses": {"y": "normal(a + b * depth, 1)"}}
    spec["candidates"] = [{"x": x, "depth": depth} for x, depth in [(1, 2), (2, 9), (3, 1)]]
    assert Loop(spec).points()[0, 0] == 2


@each(VARIANTS)
def test_a_lattice_that_only_just_fits(keys):
    points = Loop(field(square(min_gap=0.5), batch=9, **keys)).points()
    assert (len(points), least(points, math.dist)) == (9, pytest.approx(0.5))


@each([*VARIANTS, SCHEDULED[0]])
def test_a_cohorts_slope_is_best_seen_from_both_ends(keys):
    spec = growth(criterion="fisher_log_det", subjects=4, budget=2, batch=2, **keys)
    spec["inputs"]["t"] |= {"step": 0.5, "min_gap": 1}
    first, last = times_of(Loop(spec).ask())
    assert first in (0, 0.5)
    assert last in (3.5, 4)


@each([*VARIANTS, *SCHEDULED])
def test_no_time_still_gives_an_allowed_design(keys):
    keys = keys | {"search_settings": keys["search_settings"] | {"iterations": 10_000_000}}
    for spec in (line, lambda x, **design: field({"x": x}, **design)):
        stage = Loop(
            spec({"min": 0, "max": 10, "min_gap": 1}, batch=6, time_limit=1e-9, **keys)
        ).ask()
        values = [point.inputs[0].value for point in stage.points]
        assert (len(values), np.diff(values).min() >= 1) == (6, True)
        assert "time limit" in stage.notes[0]


@each(VARIANTS[: len(QUICK)])
def test_a_search_that_would_never_end_stops_at_the_limit(keys):
    keys = keys | {"search_settings": {"iterations": 10_000_000}}
    stage = Loop(field(batch=3, time_limit=0.1, **keys)).ask()
    assert (len(stage.points), "time limit" in stage.notes[0]) == (3, True)


@each(VARIANTS)
def test_the_same_seed_gives_the_same_design(keys):
    first, again = (Loop(decay(budget=3, batch=3, **keys)).points() for _ in range(2))
    assert first.tolist() == again.tolist()


def test_a_geometric_schedule_is_one_and_is_nearly_as_good():
    keys = {"criterion": "fisher_log_det", "budget": 4, "batch": 4}
    spec = decay(search="insh", search_settings={"schedule": "geometric"}, **keys)
    times = Loop(spec).points()[:, 0]
    # Times are rounded to six digits, and to 13 decimals at most.
    expected = times[3] * (times[2] / times[3]) ** np.arange(3, -1, -1)
    assert times == pytest.approx(expected, rel=1e-4, abs=1e-13)
    even = [{"t": t} for t in (0, 8, 16, 24)]
    assert score(spec, [{"t": t} for t in times]).worth.utility > score(spec, even).worth.utility


def test_where_no_schedule_fits_the_stage_says_so():
    sites = [{"x": x} for x in (0, 1e-4, 2e-4, 0.5, 0.5001, 0.5002, 0.9999, 1)]
    stage = Loop(field({"x": {}}, candidates=sites, batch=8, **SCHEDULED[0])).ask()
    assert (len(stage.points), "No geometric schedule" in stage.notes[0]) == (8, True)


def test_draws_that_a_stage_has_no_use_for_are_noted():
    spec = growth(criterion="fisher_log_det", subjects=4, budget=2, **quickly("insh", draws=5))
    assert "search_settings.draws had no effect" in Loop(spec).ask().notes[0]


@pytest.mark.parametrize(
    ("search", "settings", "message"),
    [
        ("auto", {"iterations": 5}, "iterations: auto does not use it; it is for sgd, ace"),
        ("sgd", {"particles": 5}, "particles: sgd does not use it; it is for amzal"),
        ("amzal", {"delayed_acceptance": False}, "it is for muller"),
        ("sgd", {"step": "Adam"}, "step: 'Adam' is unknown"),
        ("sgd", {"step": ""}, "step: '' is unknown"),
        ("sgd", {"step": "plain", "momentum": 0.5}, "momentum: plain steps have none"),
        ("sgd", {"step": "momentum", "square_momentum": 0.5}, "only adam steps"),
        ("sgd", {"momentum": 1}, "momentum: must be at least 0 and less than 1"),
        ("sgd", {"learning_rate": 0}, "learning_rate: must be more than 0"),
        ("sgd", {"penalty": -1}, "penalty: must be more than zero"),
        ("sgd", {"penalty_form": "additive"}, "it needs a `penalty`"),
        ("sgd", {"exchanges": 0, "test_draws": 9}, "test_draws: it needs `exchanges`"),
        ("ace", {"iterations": 0}, "iterations: must be from 1"),
        ("ace", {"tree_share": 0.5}, "tree_share: it needs `trees`"),
        ("muller", {"draws": 9, "exchanges": 0}, "as many draws as its `power`"),
        ("insh", {"particles": 4, "survivors": 4}, "fewer than `particles`"),
        ("insh", {"schedule": "beta", "exchanges": 3}, "off the schedule"),
        ("branch_and_bound", {}, "exact log det"),
    ],
)
def test_refusals_for_a_formula_model(search, settings, message):
    with pytest.raises(InvalidInput, match=f"design.search.*{message}"):
        Loop(line(search=search, search_settings=settings))


@pytest.mark.parametrize(
    ("search", "settings", "error", "message"),
    [
        ("insh", {"schedule": "beta"}, InvalidInput, "along one input, and there are 2"),
        ("ace", {"exchanges": 3}, InvalidInput, "no two may coincide"),
        ("ace", {"draws": 3}, InvalidInput, "a field's utility needs no draws"),
        ("branch_and_bound", {"power": 3}, InvalidInput, "power: branch_and_bound does not use"),
        ("amzal", {"particles": 10**6}, LimitExceeded, "particles: must be from 2 to 2,048"),
    ],
)
def test_refusals_for_a_field(search, settings, error, message):
    with pytest.raises(error, match=message):
        Loop(field(search=search, search_settings=settings))


def test_settings_travel_through_the_service(client):
    spec = decay(budget=3, batch=3, **SCHEDULED[0])
    first, second, third = (point["t"] for point in client.create(spec).ask().points)
    assert second / first == pytest.approx(third / second, rel=1e-4)
    with pytest.raises(InvalidInput, match=r"search_settings\.power: insh does not use it"):
        client.create(decay(**quickly("insh", power=2)))

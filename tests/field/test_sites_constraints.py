"""Regions, forbidden sites, gaps, costs and travel hold exactly in what is handed out."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nextpoint.space.ruler import Globe, Ruler
from nextpoint_client.errors import Infeasible, InvalidInput
from tests.field.sites import WGS84, field, globe, least, metres, polygon, ring, rows, square
from tests.loop import Loop, line, score

CELLS = list(itertools.product(range(5), repeat=2))
FIVE = {name: {"min": 0, "max": 4, "grid": 5} for name in "xy"}


@pytest.mark.parametrize("keys", [{"inputs": FIVE}, {"candidates": rows(CELLS)}])
@pytest.mark.parametrize("criterion", ["entropy", "mean_variance"])
def test_four_legal_cells_of_twenty_five(keys, criterion):
    legal = [(0, 3), (1, 1), (1, 2), (4, 0)]
    keys = {"inputs": {"x": {}, "y": {}}, **keys, "criterion": criterion}
    keys["forbidden"] = rows(cell for cell in CELLS if cell not in legal)
    loop = Loop(field(**keys))
    with pytest.raises(Infeasible, match=r"5 points are infeasible.*forbidden; only 4 fit"):
        loop.ask(count=5)
    assert sorted(map(tuple, loop.points(count=4))) == legal
    assert loop.ask().waiting
    with pytest.raises(Infeasible, match=r"design.batch: 5 points .* only 4 fit"):
        Loop(field(**keys, batch=5))


@pytest.mark.parametrize("funds", [None, 5.5])
@pytest.mark.parametrize("seed", range(8))
def test_whatever_fits_among_few_candidates_is_found(seed, funds):
    sites = np.random.default_rng(seed).random((12, 2))
    most = max(
        size
        for size in range(1, 7)
        for chosen in itertools.combinations(sites.tolist(), size)
        if least(chosen, math.dist) >= 0.45 and sum(1 + x for x, _ in chosen) <= (funds or 99)
    )
    keys = {"candidates": rows(sites)} | ({"cost": "1 + x", "cost_budget": funds} if funds else {})
    assert len(Loop(field(square(min_gap=0.45), batch=most, **keys)).points()) == most
    with pytest.raises(Infeasible, match=f"only {most}$"):
        Loop(field(square(min_gap=0.45), batch=most + 1, **keys))


def test_a_square_lattice_that_just_fits_is_found():
    points = Loop(field(square(min_gap=0.2), batch=36, search="exchange")).points()
    assert (len(points), least(points, math.dist)) == (36, pytest.approx(0.2))


def test_a_site_typed_with_few_digits_forbids_its_cell():
    spec = field({"x": {"min": 0, "max": 1, "grid": 4}}, forbidden=[{"x": 0.33}, {"x": 0}], batch=2)
    assert Loop(spec).points()[:, 0] == pytest.approx([2 / 3, 1])


@pytest.mark.parametrize(
    ("other", "distance"),
    [((10, 60.01), 1114.1), ((10.01, 60), 558.0)],
)
def test_a_hundredth_of_a_degree_at_sixty_north(other, distance):
    """On a sphere they are 1,112 m and 556 m; the ellipsoid is a little wider there."""
    candidates = rows([(10, 60), other], ["lon", "lat"])
    spec = field(globe(min_gap=distance - 0.1), 500, candidates=candidates, batch=2)
    assert len(Loop(spec).points()) == 2
    with pytest.raises(Infeasible):
        Loop(spec | {"inputs": globe(min_gap=distance + 0.1)})


def test_the_date_line_separates_nothing():
    candidates = rows([(179.995, 60), (-179.995, 60), (179.9, 60)], ["lon", "lat"])
    with pytest.raises(Infeasible, match="only 2"):
        Loop(field(globe(min_gap=600), 500, candidates=candidates, batch=3))
    spec = field(globe(), 500, candidates=candidates, travel=600, start=candidates[:1])
    loop = Loop(spec | {"existing": candidates[:1]})
    assert loop.points().tolist() == [[-179.995, 60]]


@pytest.mark.parametrize(
    "region",
    [
        polygon(ring(179.9, 60, 180.1, 60.1)),
        {
            "type": "MultiPolygon",
            "coordinates": [[ring(179.9, 60, 180, 60.1)], [ring(-180, 60, -179.9, 60.1)]],
        },
    ],
)
def test_a_region_across_the_date_line(region):
    points = Loop(field(globe(min_gap=2000), 4000, region=region, batch=9)).points()
    east = points[:, 0] % 360
    assert 179.9 <= east.min() < 179.92
    assert 180.08 < east.max() <= 180.1
    assert least(points, metres) >= 2000


def test_latitude_118_is_refused_wherever_it_comes():
    swapped, region = [{"lon": 34, "lat": 118}], polygon(ring(117, 33, 119, 35))
    for keys in ({"candidates": swapped}, {"existing": swapped}, {"forbidden": swapped}):
        with pytest.raises(InvalidInput, match="lat is 118, but a latitude lies between -90 and"):
            Loop(field(globe(), 5000, region=region, **keys))
    with pytest.raises(InvalidInput, match=r"inputs.lat: 118 is not a latitude"):
        Loop(field(globe(min=0, max=1) | {"lat": {"latitude": True, "min": 0, "max": 118}}))
    loop = Loop(field(globe(), 5000, region=region))
    with pytest.raises(InvalidInput, match="row 2: lat is 118"):
        loop.tell({"lon": 118, "lat": 34, "z": 0}, {**swapped[0], "z": 0})
    assert not loop.draft.history.observations


@pytest.mark.parametrize("gap", [30, 8e4, 3e6, 1.5e7])
def test_the_ruler_agrees_with_geodesics_at_the_threshold(gap):
    rng = np.random.default_rng(0)
    sites = rng.uniform([-180, -90], [180, 90], (3, 2))
    sources = sites[rng.integers(3, size=400)]
    lengths = gap * (1 + rng.choice([-1, 1], 400) * 10 ** rng.uniform(-7, -1, 400))
    points = np.column_stack(WGS84.fwd(*sources.T, rng.uniform(0, 360, 400), lengths)[:2])
    expected = np.array([[metres(point, site) < gap for site in sites] for point in points])
    ruler = Ruler(np.full(2, gap), Globe(0, 1))
    np.testing.assert_array_equal(ruler.close(points, sites), expected)
    np.testing.assert_array_equal(ruler.far_from(sites)(points), ~expected.any(axis=1))


def test_a_thin_region_is_used_from_end_to_end():
    river = polygon([[0, 0], [0.002, 0], [1, 0.998], [1, 1], [0, 0]])
    x, y = Loop(field(region=river, batch=6)).points().T
    assert np.all((x - y >= 0) & (x - y <= 0.002))
    assert np.diff(np.sort(x)) == pytest.approx(0.2, abs=0.04)


def test_a_formula_keeps_to_a_region_too():
    spec = line(batch=3) | {"region": polygon([[0, 0], [4, 0], [0, 2], [0, 0]])}
    spec |= {"inputs": {"x": {}, "w": {}}, "responses": {"y": "normal(a * x + b * w, 1)"}}
    x, w = Loop(spec).points().T
    assert np.all((x >= 0) & (w >= 0) & (x / 4 + w / 2 <= 1))
    assert (x.max(), w.max()) == pytest.approx((4, 2), abs=0.01)


@settings(max_examples=14, derandomize=True, deadline=None)
@example(
    kind="continuous",
    on_globe=False,
    search="sgd",
    criterion="entropy",
    gap=0.12,
    travel=0.3,
    funds=8.5,
)
@given(
    kind=st.sampled_from(["continuous", "grid", "table"]),
    on_globe=st.booleans(),
    search=st.sampled_from(["auto", "exchange"]),
    criterion=st.sampled_from(["entropy", "mean_variance"]),
    gap=st.sampled_from([0, 0.12]),
    travel=st.sampled_from([None, 0.3]),
    funds=st.sampled_from([None, 8.5]),
)
def test_every_constraint_at_once(kind, on_globe, search, criterion, gap, travel, funds):
    """A unit of distance is 100 km on the globe, where x and y are degrees near the equator."""
    unit, distance = (1e5, metres) if on_globe else (1, math.dist)
    inputs = square(min_gap=gap * unit, **({"grid": 14} if kind == "grid" else {}))
    inputs["x"]["longitude"] = inputs["y"]["latitude"] = on_globe
    keys = {"criterion": criterion, "search": search, "batch": 2, "budget": 6}
    if kind == "table":
        keys["candidates"] = rows(np.random.default_rng(1).random((200, 2)).tolist())
    starts, existing = [(0.1, 0.1), (0.2, 0.6)], (0.8, 0.05)
    keys |= {"travel": travel * unit, "start": rows(starts)} if travel else {}
    keys |= {"cost": "1 + 2 * x", "cost_budget": funds} if funds else {}
    region = polygon([[0, 0], [1, 0], [0, 1], [0, 0]], ring(0.25, 0.25, 0.45, 0.45))
    forbidden = polygon(ring(-1, 0.8, 2, 2))
    loop = Loop(
        field(
            inputs,
            0.3 * unit,
            region=region,
            forbidden=forbidden,
            existing=rows([existing]),
            **keys,
        )
    )
    stages = [loop.points() for _ in range(3)]
    x, y = (points := np.vstack(stages)).T
    assert len(points) == 6
    assert np.all((x >= 0) & (y >= 0) & (x + y <= 1 + 1e-15) & (y < 0.8))
    assert not np.any((abs(x - 0.35) < 0.1) & (abs(y - 0.35) < 0.1))
    assert least([*points, existing], distance) >= max(gap, 1e-6) * unit * (1 - 1e-9)
    assert not funds or (1 + 2 * x).sum() <= funds + 1e-9
    for before, after in itertools.pairwise([starts, *stages] if travel else []):
        assert max(map(distance, before, after)) <= travel * unit * (1 + 1e-9)


def test_score_names_what_a_design_breaks():
    spec = field(square(grid=4), forbidden=rows([(0, 0)]), cost="1 + x", cost_budget=4)
    notes = score(spec, rows([(0, 0), (0.333333, 1), (0.5, 1), (1, 1)])).notes
    assert notes == [
        "Outside the spec's constraints: point 1 and 3.",
        "The points cost 5.83333, and the cost budget has 4.",
    ]

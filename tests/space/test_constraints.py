"""Whatever the search, what is handed out obeys every constraint exactly."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from nextpoint.space.axis import Axis
from nextpoint_client.errors import Infeasible
from tests.loop import Loop, decay, line

TENTHS = st.integers(0, 100).map(lambda n: n / 10)


@st.composite
def inputs(draw):
    kinds = [{}, {"grid": 21}, {"step": 0.3}, {"values": [0, 0.1, 0.4, 0.7, 2, 5.5, 9, 10]}]
    windows = draw(st.lists(st.tuples(TENTHS, TENTHS).map(sorted), max_size=3))
    return {
        "min": 0,
        "max": 10,
        "windows": [{"min": low, "max": high} for low, high in windows],
        "min_gap": draw(st.sampled_from([0, 0.1, 0.3, 1.7])),
        "clock": draw(st.booleans()),
        **draw(st.sampled_from(kinds)),
    }


def allowed_values(axis):
    """Enough of them to find the capacity, since every limit is a whole number of tenths."""
    step = 5 if "grid" in axis else 3 if "step" in axis else 1
    values = axis.get("values", [n / 10 for n in range(0, 101, step)])
    windows = axis["windows"] or [{"min": 0, "max": 10}]
    return [v for v in values if any(w["min"] <= v <= w["max"] for w in windows)]


def capacity(axis):
    packed = []
    for value in allowed_values(axis):
        if not packed or value - packed[-1] > axis["min_gap"] - 1e-9:
            packed.append(value)
    return len(packed) if axis["min_gap"] else np.inf


@pytest.mark.parametrize(("search", "examples"), [("auto", 80), ("exchange", 40), ("sgd", 10)])
def test_one_input(search, examples):
    @settings(max_examples=examples, derandomize=True, deadline=None)
    @given(inputs(), st.integers(1, 7))
    def check(axis, budget):
        assume(allowed_values(axis))
        spec = line(axis, budget=budget, batch=3 if axis["clock"] else budget, search=search)
        if capacity(axis) < budget:
            with pytest.raises(Infeasible, match=f"only {capacity(axis)} fit"):
                Loop(spec)
            return
        loop, values = Loop(spec), []
        while len(stage := loop.points()):
            values.extend(stage[:, 0])
        assert len(values) == budget
        assert not axis["clock"] or values == sorted(values)
        assert np.all(np.diff(sorted(values)) >= axis["min_gap"] * (1 - 1e-9))
        for value in values:
            assert any(w["min"] <= value <= w["max"] for w in axis["windows"] or [axis])
            if axis.keys() & {"grid", "step", "values"}:
                assert value in allowed_values(axis)

    check()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(TENTHS, min_size=1, max_size=5), st.sampled_from([0.25, 0.5, 1.5]))
def test_holes_around_taken_values(taken, gap):
    axis = Axis("x", 0, 10, np.array([0.0, 4.0]), np.array([3.0, 10.0]), continuous=True)
    probes = np.linspace(0.013, 9.993, 400)
    expected = axis.allows(probes) & (np.abs(probes[:, None] - taken).min(axis=1) >= gap)
    np.testing.assert_array_equal(axis.away_from(np.array(taken), gap).allows(probes), expected)


def test_gaps_hold_in_floating_point_too():
    times = Loop(decay({"min_gap": 0.1}, batch=12)).points()[:, 0]
    assert np.diff(times).min() >= 0.1
    assert np.diff(times).min() == pytest.approx(0.1)


def plane(x, z, **design):
    spec = line(x, **design)
    spec["inputs"]["z"] = z
    spec["responses"] = {"y": "normal(a * z + b * x, 1)"}
    return spec


@pytest.mark.parametrize("search", ["auto", "exchange", "sgd"])
def test_gaps_on_two_inputs_are_euclidean(search):
    x, z = {"min": 0, "max": 10, "min_gap": 2}, {"min": 0, "max": 1, "min_gap": 0.1}
    loop = Loop(plane(x, z, batch=4, search=search))
    points = np.vstack([loop.points(), loop.points()])
    assert len(points) == 8
    assert np.all((points >= 0) & (points <= [10, 1]))
    for first, second in itertools.combinations(points / [2, 0.1], 2):
        assert np.linalg.norm(first - second) >= 1 - 1e-9


def test_without_repeats_a_grid_runs_out():
    loop = Loop(plane({"values": [1, 2]}, {"values": [1, 2]}, repeats=False))
    with pytest.raises(Infeasible, match="only 4 fit"):
        loop.ask(count=5)
    assert sorted(map(tuple, loop.points(count=4))) == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert loop.ask().waiting


def test_candidates_bring_their_covariates():
    spec = line({"unit": "m"}) | {"responses": {"y": "normal(a + b * depth, 1)"}}
    spec["candidates"] = [{"x": x, "Depth": d, "site": "east"} for x, d in [(1, 2), (2, 9), (3, 1)]]
    loop = Loop(spec)
    assert loop.points()[0, 0] == 2
    loop.tell({"point": 1, "y": 1}, {"x": 3, "y": 0})
    assert loop.draft.history.readings().settings.tolist() == [[2, 9], [3, 1]]


def test_the_best_of_many_candidates_is_found():
    values = np.random.default_rng(0).uniform(0, 10, 20_000)
    spec = line({"unit": "m"}) | {"candidates": [{"x": x} for x in values]}
    assert Loop(spec).points()[0, 0] == values.max()

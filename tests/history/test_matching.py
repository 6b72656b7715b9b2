"""Rows without ids settle the points that a comparison with every one would choose."""

import numpy as np

from tests.pk.loop_cases import Chart
from tests.work.cases import plot


def test_each_row_takes_the_nearest_point_that_is_left():
    rng, chart = np.random.default_rng(0), Chart(plot())

    def scattered(count):
        return rng.integers(1, 4, (count, 2)) / 3 * (1 + rng.choice([0, 4e-6, 3e-5], (count, 2)))

    planned, told = scattered(120), scattered(150).tolist()
    points = [
        {"id": number, "inputs": {"x": x, "y": y}, "covariates": {}}
        for number, (x, y) in enumerate(planned.tolist(), 1)
    ]
    chart.record({"kind": "asked", "points": points, "now": None})
    chart.tell([*({"x": x, "y": y, "z": 1} for x, y in told), {"point": 1, "z": 1}])
    expected, is_left = [], np.arange(120) > 0
    for place in told:
        distances = (np.abs(planned - place) / np.minimum(planned, 1)).max(axis=1)
        nearest = np.where(is_left, distances, np.inf).argmin()
        is_near = is_left[nearest] and distances[nearest] <= 1e-5
        is_left[nearest] &= not is_near
        expected.append((nearest + 1) * is_near)
    assert [reading["point"] for reading in chart.readings] == [*expected, 1]
    assert 20 < expected.count(0) < 130

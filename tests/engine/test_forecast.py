"""Predictions for blocks of points equal those for one point at a time."""

import numpy as np
import pytest

from nextpoint.engine import forecast
from nextpoint.engine.summary import summary_of
from nextpoint.model.chain import unlinked
from nextpoint.posterior.particles import quantiles
from nextpoint_client.v1.results_pb2 import Diagnostics
from tests.loop import Loop, single

FIGURES = "mean", "sd", "q025", "median", "q975"


@pytest.mark.parametrize("draws", [1, 63, 64, 1001, 4096])
@pytest.mark.parametrize("spread", [0, 0.5, 8])
def test_quantiles_by_the_row(draws, spread):
    rng, levels = np.random.default_rng(draws), np.array([1e-6, 0.025, 0.5, 0.975, 1 - 1e-9])
    values = np.vstack([rng.normal(size=(20, draws)), rng.poisson(2, (5, draws))])
    weights = rng.lognormal(0, spread, draws)
    expected = [quantiles(row, weights, levels) for row in values]
    assert np.array_equal(forecast.row_quantiles(values, weights, levels), expected)


def test_a_block_with_undefined_draws_is_summarised_as_each_point_is():
    inputs = {"x": {"min": -8, "max": 8}}
    loop = Loop(single("normal(0, 1)", "normal(sqrt(x + theta), 1)", inputs=inputs))
    loop.tell({"x": 8, "y": 3})
    situation, points = loop.draft.situation(), np.linspace(-8, 8, 601)[:, None]
    theta, weights = situation.particles.theta, situation.particles.weights
    with np.errstate(invalid="ignore"):
        values = situation.model.distributions(theta, unlinked(points))[0].arguments[0]
    noted, expected_notes = Diagnostics(), Diagnostics()
    found = forecast.predict(situation, points, "", noted)
    for prediction, column in zip(found, values.T, strict=True):
        expected = summary_of("y", column, weights, expected_notes)
        assert [getattr(prediction.value, key) for key in FIGURES] == pytest.approx(
            [getattr(expected, key) for key in FIGURES], rel=1e-10, nan_ok=True
        )
        assert prediction.HasField("reading_q025") == np.isfinite(column[weights > 0]).any()
    assert noted.notes
    assert noted == expected_notes


def test_under_previous_only_the_reading_before_a_point_counts():
    clock = {"t": {"min": 0, "max": 50, "clock": True}}
    loop = Loop(single("normal(0, 0.001)", "normal(previous(y, 7) + theta, 1)", inputs=clock))
    loop.tell(*({"t": t, "y": 7 + t / 10} for t in (30, 10, 20)))
    found = loop.predict([{"t": t} for t in (5, 10, 15, 25, 40)])
    assert [each.value.mean for each in found] == pytest.approx([7, 7, 8, 9, 10], abs=0.001)

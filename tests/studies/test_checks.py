"""The statistical checks pass a right answer and catch one that is a little wrong."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from tests.oracles.marginal import cell_centres, grid_posterior
from tests.studies import checks

DRAWS = 4096


@pytest.mark.parametrize(
    ("shift", "scale", "passes"), [(0, 1, True), (0.1, 1, False), (0, 1.15, False)]
)
def test_summaries_are_held_to_monte_carlo_error(shift, scale, passes):
    draws = np.random.default_rng(0).normal(shift, scale, DRAWS)
    quantiles = {field: np.quantile(draws, level) for field, level in checks.QUANTILES.items()}
    posterior = SimpleNamespace(
        parameters={"theta": SimpleNamespace(mean=draws.mean(), **quantiles)},
        diagnostics=SimpleNamespace(reliable=True, effective_draws=DRAWS),
    )
    exact = grid_posterior(lambda theta: -(theta**2) / 2, {"theta": cell_centres(-6, 6, 1000)})
    scores = checks.summary_z(posterior, exact)
    assert (max(scores.values()) <= checks.critical_z(len(scores))) == passes


@pytest.mark.parametrize(
    ("shift", "scale", "passes"), [(0, 1, True), (0.3, 1, False), (0, 0.8, False)]
)
def test_calibration_catches_a_biased_or_narrow_posterior(shift, scale, passes):
    truths = np.random.default_rng(0).standard_normal(400)
    p_values = checks.uniformity_p_values(stats.norm.cdf(truths, shift, scale))
    assert (min(p_values.values()) > checks.FALSE_ALARM) == passes

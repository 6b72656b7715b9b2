"""Each measure's rank updates and slopes, against valuing whole matrices."""

import numpy as np
import pytest

from nextpoint.criteria.fisher_traces import adversarial, balanced
from nextpoint.criteria.measures import Determinant, LogDet, Trace, Variances

DRAWS, SIZE = 5, 4
SHARES = np.arange(1, DRAWS + 1) / 15


def measures(rng):
    loadings = rng.standard_normal((DRAWS, 6, SIZE))
    for nuisances in (0, 2):
        units = rng.standard_normal((DRAWS, SIZE - nuisances, SIZE - nuisances))
        yield LogDet(nuisances, 0.5)
        yield Determinant(LogDet(nuisances, 1.0), rng.standard_normal(DRAWS))
        for weighting in (balanced, adversarial, lambda each: 0 * each + np.eye(each.shape[-1])):
            yield Trace(weighting, nuisances, units, SHARES)
    for size in ("total", "largest", "widest"):
        for squarings in (0, 3):
            yield Variances.of(size, loadings)._replace(squarings=squarings)


def information(rng):
    factors = rng.standard_normal((DRAWS, SIZE, 7))
    return factors @ factors.mT


@pytest.mark.parametrize("rank", [1, 2, 5])
def test_rank_updates_equal_valuing_each_matrix_afresh(rank):
    rng = np.random.default_rng(rank)
    for measure in measures(rng):
        known, added = information(rng), rng.standard_normal((3, DRAWS, SIZE, rank))
        root = np.linalg.cholesky(known)
        white = np.linalg.solve(root, added).transpose(1, 2, 3, 0)
        afresh = measure.utilities(known + added @ added.mT) @ SHARES
        assert SHARES @ measure.updated(root, white) == pytest.approx(afresh, 1e-9), measure


def test_slopes_equal_central_differences():
    rng = np.random.default_rng(0)
    for measure in measures(rng):
        known, change = information(rng), information(rng) - information(rng)
        above, below = (measure.utilities(known + h * change) @ SHARES for h in (1e-6, -1e-6))
        slope = SHARES @ (measure.slopes(known) * change).sum(axis=(1, 2))
        assert slope == pytest.approx((above - below) / 2e-6, 1e-5), measure


def test_no_weights_of_determinant_one_give_a_smaller_trace_than_the_adversary():
    rng = np.random.default_rng(0)
    matrix, others = information(rng)[0], np.concatenate([information(rng) for _ in range(40)])
    others /= np.linalg.det(others)[:, None, None] ** (1 / SIZE)
    least = (adversarial(matrix) * matrix).sum()
    assert np.linalg.det(adversarial(matrix)) == pytest.approx(1)
    assert least == pytest.approx(SIZE * np.linalg.det(matrix) ** (1 / SIZE))
    assert (others * matrix).sum(axis=(1, 2)).min() > least

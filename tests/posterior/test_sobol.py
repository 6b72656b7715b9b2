import numpy as np
import pytest
from scipy.stats import qmc

from nextpoint.posterior import sobol as module
from nextpoint.posterior.sobol import sobol


class Unscrambling:
    def integers(self, _, size, dtype):
        return np.zeros(size, dtype)


@pytest.mark.parametrize(("dimensions", "doublings"), [(1, 0), (5, 10), (130, 6), (2, 15)])
def test_unscrambled_points_are_scipys_fresh_or_from_the_disk(dimensions, doublings):
    expected = qmc.Sobol(dimensions, scramble=False).random_base2(doublings)
    for _ in range(2):
        module._digits.cache_clear()
        ours = sobol(dimensions, 2**doublings, Unscrambling()).T - 2.0**-31
        np.testing.assert_array_equal(np.unique(ours, axis=0), np.unique(expected, axis=0))


def test_each_aligned_run_is_a_net():
    x, y = sobol(2, 1024, np.random.default_rng(0)).reshape(2, 16, 64)
    for columns in (1, 2, 4, 8, 16, 32, 64):
        boxes = np.floor(x * columns) * (64 // columns) + np.floor(y * (64 // columns))
        assert (np.sort(boxes, axis=1) == np.arange(64)).all()


def test_integrals_are_unbiased_and_as_precise_as_scipys():
    rng, runs = np.random.default_rng(0), 300

    def errors(points):
        return np.array([np.prod(0.5 + points(), axis=0).mean() - 1 for _ in range(runs)])

    ours = errors(lambda: sobol(6, 256, rng))
    theirs = errors(lambda: qmc.Sobol(6, rng=rng).random(256).T)
    assert abs(ours.mean()) < 4 * ours.std() / np.sqrt(runs)
    # Under a linear scramble the errors have heavy tails, so their medians are compared.
    assert np.median(np.abs(ours)) < 1.5 * np.median(np.abs(theirs))
    assert sobol(3, 100, rng).shape == (3, 100)

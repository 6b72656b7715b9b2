"""Batches that aim at one parameter of a wide posterior, with noisy readings."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import special

from tests.loop import Loop

NOISE, LOW, HIGH, CELLS = 0.7, 0.3, 6, 50
HALVES = LOW + (HIGH - LOW) * (np.arange(CELLS) + 0.5) / CELLS
MEANS, VARIANCES = np.array([0, 5.0]), np.array([1, 4.0])


def log_densities(doses, readings):
    """[cells, data sets]. Given the half dose the readings are normal, so the rest integrates."""
    doses = np.asarray(doses, float)
    design = np.stack([np.ones((CELLS, len(doses))), doses / (HALVES[:, None] + doses)], axis=-1)
    root = np.linalg.cholesky(design * VARIANCES @ design.mT + NOISE**2 * np.eye(len(doses)))
    white = np.linalg.inv(root) @ (readings.T - (design @ MEANS)[..., None])
    return -(white**2).sum(axis=1) / 2 - np.log(root.diagonal(0, 1, 2)).sum(axis=1)[:, None]


def gain(doses, readings, batch):
    """About the half dose, from two more readings, by a grid over what they may be."""
    grid = np.stack(np.meshgrid(*[np.arange(-5, 13, 0.5)] * 2), axis=-1).reshape(-1, 2)
    together = np.hstack([np.tile(readings, (len(grid), 1)), grid])
    joint = special.softmax(log_densities([*doses, *batch], together))
    entropies = (special.entr(p).sum() for p in (joint.sum(axis=0), joint.sum(axis=1), joint))
    return np.dot(list(entropies), [1, 1, -1])


@pytest.mark.parametrize("seed", range(6))
def test_a_pair_of_doses_is_nearly_the_best_for_the_half_dose(seed):
    rng, allowed = np.random.default_rng(seed), [0, 0.4, 0.8, 1.2, 2, 3, 5, 8, 12]
    doses = rng.uniform(0, 12, (3, 10)[seed % 2])
    readings = rng.normal(5 * doses / (rng.uniform(LOW, HIGH) + doses), NOISE)
    priors = {"half": f"uniform({LOW}, {HIGH})", "base": "normal(0, 1)", "top": "normal(5, 2)"}
    loop = Loop(
        {
            "inputs": {"dose": {"values": allowed}},
            "parameters": priors,
            "responses": {"y": f"normal(base + top * dose / (half + dose), {NOISE})"},
            "design": {"targets": ["half"], "batch": 2},
        }
    )
    loop.tell(
        *({"dose": x, "y": y} for x, y in zip(doses.tolist(), readings.tolist(), strict=True))
    )
    best = max(gain(doses, readings, pair) for pair in combinations_with_replacement(allowed, 2))
    assert gain(doses, readings, loop.points()[:, 0]) > 0.9 * best

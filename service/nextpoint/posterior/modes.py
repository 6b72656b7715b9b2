"""Hunts for modes that tempering may have passed by, with Fisher scoring from many starts.

Tempering follows the probability, so it can miss a narrow mode that wins only at the very end.
An optimiser follows the slope, and does not mind how narrow a mode is.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.data import Data
from nextpoint.posterior.mixture import Mixture
from nextpoint.posterior.particles import Particles, at_positions
from nextpoint.posterior.repeats import likelihood_of

_STARTS, _FEWEST_STARTS = 256, 32
_MOST_ITERATIONS = 150
# Starts times rows times parameters, for one iteration.
_WORK = 600_000
# Each iteration tries these multiples of a start's last damping.
_DAMPINGS = 4.0 ** np.arange(-3, 5)
_MOST_MODES = 4


class Mode(NamedTuple):
    # Laplace's approximation, and the log of its mass.
    normal: Mixture
    log_mass: float


def applies(data: Data, end: int) -> bool:
    structure = data.model.structure
    affordable = _FEWEST_STARTS * end * len(structure.parameters) <= 4 * _WORK
    return structure.smooth and not data.gaps and affordable


def hunt(prior: Particles, data: Data, end: int, rng: np.random.Generator) -> list[Mode]:
    """The distinct modes of the posterior given the first `end` rows, heaviest first."""
    size = len(prior.positions)
    count = int(np.clip(_WORK // (end * size), _FEWEST_STARTS, _STARTS))
    height = partial(_height, data, likelihood_of(data, slice(end)))
    heights = height(prior.positions)
    promising = np.argsort(-heights)[: len(heights) // 4]
    chosen = rng.choice(promising, count, replace=False)
    positions, heights = prior.positions.T[chosen], heights[chosen]
    # The prior's own curvature keeps a direction that the data ignore from running away.
    units = np.subtract(*np.quantile(prior.positions, [0.84, 0.16], axis=1)) / 2 + 1e-150
    curvatures, dampings = np.zeros((count, size, size)), np.ones(count)
    active = np.flatnonzero(np.isfinite(heights))
    for _ in range(_MOST_ITERATIONS):
        if not len(active):
            break
        curvatures[active] = _curvature(data, end, positions[active], units)
        before = heights[active]
        positions[active], heights[active], dampings[active] = _climb(
            height, positions[active], curvatures[active], dampings[active]
        )
        active = active[heights[active] > before + 1e-3]
    found = np.isfinite(heights)
    return _distinct(positions[found], heights[found], curvatures[found])


def _height(data: Data, likelihood: Callable[[Floats], Floats], positions: Floats) -> Floats:
    """For positions of [parameters, ...]."""
    flat = at_positions(data.model, data.covariates, positions.reshape(len(positions), -1))
    heights = flat.log_density + likelihood(flat.theta)
    return heights.reshape(positions.shape[1:])


def _curvature(data: Data, end: int, positions: Floats, units: Floats) -> Floats:
    """[starts, parameters, parameters]: the Fisher information plus the prior's."""
    model = data.model
    theta = model.constrain(data.covariates, positions.T)[0]
    stretch = model.jacobians(data.covariates, positions.T, theta, ())[0]
    conditions = data.rows[:end, : len(model.structure.conditions)].T[:, None]
    factors = model.factors(theta, conditions).reshape(*positions.shape, -1)
    factors = np.nan_to_num(stretch.transpose(0, 2, 1) @ factors).clip(-1e100, 1e100)
    information = factors @ factors.transpose(0, 2, 1)
    return information * (1 + 1e-12 * np.eye(len(units))) + np.diag(units**-2.0)


def _climb(
    height: Callable[[Floats], Floats], positions: Floats, curvatures: Floats, dampings: Floats
) -> tuple[Floats, Floats, Floats]:
    """One Levenberg–Marquardt step from each start. Gives positions, heights and dampings."""
    starts, size = positions.shape
    scales = np.diagonal(curvatures, 0, 1, 2) ** -0.5
    nudges = 1e-4 * scales[:, None] * np.eye(size)
    above, below = height((positions[:, None] + [nudges, -nudges]).transpose(3, 0, 1, 2))
    slopes = np.nan_to_num((above - below) / 2e-4, posinf=0, neginf=0)
    sizes, axes = np.linalg.eigh(curvatures * scales[:, :, None] * scales[:, None])
    tried = dampings[:, None] * _DAMPINGS
    along = (slopes[:, None] @ axes) / (sizes[:, None] + tried[:, :, None])
    steps = along @ axes.transpose(0, 2, 1) * scales[:, None]
    # Staying put is among the choices, so that no start ever descends.
    choices = positions[:, None] + np.concatenate([steps, np.zeros((starts, 1, size))], axis=1)
    heights = height(choices.transpose(2, 0, 1))
    best = np.arange(starts), heights.argmax(axis=1)
    return choices[best], heights[best], np.hstack([tried, tried[:, -1:]])[best].clip(1e-12)


def _distinct(positions: Floats, heights: Floats, curvatures: Floats) -> list[Mode]:
    size = positions.shape[1]
    roots = np.linalg.cholesky(curvatures)
    log_masses = heights - np.log(np.diagonal(roots, 0, 1, 2) / np.sqrt(2 * np.pi)).sum(axis=1)
    modes: list[Mode] = []
    while len(modes) < _MOST_MODES and np.isfinite(log_masses).any():
        best = log_masses.argmax()
        spread = np.linalg.inv(roots[best])
        root = np.linalg.qr(spread).R.T
        normal = Mixture(np.ones(1), positions[best, None], (root * np.sign(np.diag(root)))[None])
        modes.append(Mode(normal, float(log_masses[best])))
        distances = (((positions - positions[best]) @ roots[best]) ** 2).sum(axis=1)
        log_masses[distances < 4 * size + 9] = -np.inf
    return modes

"""Each subject's log likelihood, as a quadratic in its place and in the direct parameters.

It is a sum over the subject's readings, and each of them sharpens as its own noise falls.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.cohort import triangular
from nextpoint.posterior.cohort.density import Chains, Density

# Finite differences, in units of the chains' spread.
_NUDGE = 0.01
# Values sharpen as one if their shares of the noise agree to about one part in so many.
_GRADES = 12


class Quadratic(NamedTuple):
    # Where it is expanded: [population, 1] and [individual, subjects, 1].
    position: Floats
    places: Floats
    direct: Indices
    # Each direct parameter has a share of each grade's noise variance ([grades, direct]), which
    # goes as a power of it ([direct, 1]).
    noise_shares: Floats
    noise_powers: Floats
    # For the values of each grade. [individual × subjects, (1 + direct) × grades]: their slopes,
    # and how those follow each direct parameter.
    slopes: Floats
    # [triangle × subjects, grades]: the lower triangle of their Fisher information among places.
    curvatures: Floats
    # Added to the slopes: [individual, subjects, 1].
    tilt: Floats

    def at(self, position: Floats) -> tuple[Floats, triangular.Rows]:
        """The slopes and the curvature. Each entry is [subjects, chains]."""
        change = (position - self.position)[self.direct]
        growth = np.expm1(np.maximum(np.minimum(self.noise_powers * change, 12), -12))
        (count, subjects, _), chains = self.places.shape, position.shape[1]
        sharpness = 1 / (1 + self.noise_shares @ growth)
        pulls = np.concatenate([sharpness, (change[:, None] * sharpness).reshape(-1, chains)])
        slopes = (self.slopes @ pulls).reshape(count, subjects, chains) + self.tilt
        entries = iter((self.curvatures @ sharpness).reshape(-1, subjects, chains))
        return slopes, [[next(entries) for _ in range(row + 1)] for row in range(count)]


def expanded(density: Density, recent: Chains, sds: Floats, power: float) -> Quadratic:
    """Of the likelihood to this power, at the chains' median. `sds` are the population's."""
    position = np.median(recent.position, axis=-1, keepdims=True)
    low, places, high = np.quantile(recent.places, [0.25, 0.5, 0.75], axis=-1, keepdims=True)
    place_steps = np.maximum(_NUDGE * (high - low), 1e-6 * np.abs(places) + 1e-300)
    count, direct, panel = len(places), density.direct, density.panel
    position_steps = _NUDGE * sds[direct]
    measured = panel.exact | panel.censored
    owners = panel.owners[measured.nonzero()[0]]
    # [location, spread and log likelihood; values; differences]
    nudged = _nudged(density, position, places, position_steps, place_steps)[:, measured]
    own_steps = place_steps[:, owners, 0].T
    steps = np.hstack([own_steps, position_steps + np.zeros((len(owners), 1))])
    slopes = finite((nudged[..., :-1] - nudged[..., -1:]) / steps)
    # In units of the spread. A censored value is given no curvature.
    changes = finite(slopes[:2] / nudged[1, :, -1:]) * panel.exact[measured][:, None]
    shares, powers = _noise(changes[..., count:])
    changes[1] *= np.sqrt(2)
    information = np.einsum("avi,avj->vij", changes, changes[..., :count])
    # Rounding must not leave a subject's precision indefinite.
    curvature = information[:, :count] * (1 + 1e-9 * np.eye(count))
    # A forward difference gives the slope half a step away.
    slope = slopes[2, :, :count] + np.einsum("vii->vi", curvature) * own_steps / 2
    shares, grades = _graded(shares)

    def summed(values: Floats) -> Floats:
        """[..., subjects, grades] from [values, ...]"""
        sums = np.zeros((places.shape[1], len(shares), *values.shape[1:]))
        np.add.at(sums, (owners, grades), power * finite(values))
        return np.moveaxis(sums, (0, 1), (-2, -1))

    pulls = summed(np.concatenate([slope[:, None], -information[:, count:]], axis=1))
    pulls = np.moveaxis(pulls, 0, 2).reshape(places.size, -1)
    triangles = summed(curvature[:, *np.tril_indices(count)]).reshape(-1, len(shares))
    noise = shares, powers[:, None]
    return Quadratic(position, places, direct, *noise, pulls, triangles, 0 * places)


def _nudged(
    density: Density, position: Floats, places: Floats, position_steps: Floats, place_steps: Floats
) -> Floats:
    """The shapes with each place moved, each direct parameter, and nothing: a chain for each."""
    count = len(places)
    moved = np.eye(size := count + len(position_steps), size + 1)
    positions = position + np.zeros(size + 1)
    positions[density.direct] += position_steps[:, None] * moved[count:]
    theta, _ = density.population(positions)
    return density.shapes(theta, density.spread(theta), places + place_steps * moved[:count, None])


def _graded(shares: Floats) -> tuple[Floats, Indices]:
    """The mean shares of each grade, and the grade of each value. They are finest at the ends."""
    levels = np.rint(np.arcsin(np.sqrt(np.minimum(shares, 1))) * (2 * _GRADES / np.pi))
    # Roots of unlike numbers make a key that only equal levels share.
    keys = (levels * np.sqrt(np.pi + np.arange(levels.shape[1]))).sum(axis=1)
    _, grades, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), shares.shape[1]))
    np.add.at(sums, grades, shares)
    return sums / counts[:, None], grades


def _noise(changes: Floats) -> tuple[Floats, Floats]:
    """Shares and powers, from the slopes of each value's location and spread, in its spreads."""
    noise = changes[1] * ~changes[0].any(axis=0)
    low, high = noise.min(axis=0), noise.max(axis=0)
    steepest = np.where(high > -low, high, low)
    # If the variance is a sum of one power of each, their shares of it add up to 1.
    total = np.abs(noise).sum(axis=1).max()
    steepest = np.sign(steepest) * np.clip(total, np.abs(steepest), 1.0 + np.abs(steepest))
    shares = np.maximum(finite(noise / steepest), 0)
    return shares / np.maximum(1, shares.sum(axis=1, keepdims=True)), 2 * steepest


def finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)

"""Each subject's log likelihood, as a quadratic in its place and in the direct parameters.

It is a sum over the subject's readings, and each of them sharpens as its own noise falls.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from nextpoint.arrays import Floats, Indices
from nextpoint.model.cohort import triangular
from nextpoint.model.cohort.kernels import CHAINS
from nextpoint.posterior.cohort.density import Chains, Density

# Finite differences, in units of the chains' spread.
_NUDGE = 0.01


class Quadratic(NamedTuple):
    # Where it is expanded: [population, 1] and [individual, subjects, 1].
    position: Floats
    places: Floats
    direct: Indices
    # From the sharpness of each measured value to each subject's sums: its slopes, its Fisher
    # information between places and direct parameters, and the lower triangle of that among places.
    sums: scipy.sparse.csr_array
    # Each direct parameter has a share of each value's noise variance ([values, direct]), which
    # goes as a power of it ([direct, 1]).
    noise_shares: Floats
    noise_powers: Floats
    # Added to the slopes: [individual, subjects, 1].
    tilt: Floats

    def at(self, position: Floats) -> tuple[Floats, triangular.Rows]:
        """The slopes and the curvature. Each entry is [subjects, chains]."""
        change = (position - self.position)[self.direct]
        growth = np.expm1(np.clip(self.noise_powers * change, -12, 12))
        count, subjects, _ = self.places.shape
        sums = (self.sums @ (1 / (1 + self.noise_shares @ growth))).reshape(
            -1, subjects, position.shape[1]
        )
        slopes = sums[:count] + self.tilt
        for index, moved in enumerate(change, 1):
            slopes -= sums[index * count : (index + 1) * count] * moved
        entries = iter(sums[count * (1 + len(change)) :])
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
    nudged = _nudged(density, position, places, position_steps, place_steps).swapaxes(0, 1)
    nudged = nudged[:, measured]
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
    coupling = information[:, count:].reshape(len(owners), -1)
    entries = power * finite(np.hstack([slope, coupling, curvature[:, *np.tril_indices(count)]]))
    rows = owners[:, None] + places.shape[1] * np.arange(entries.shape[1])
    columns = np.arange(len(owners)).repeat(entries.shape[1])
    shape = places.shape[1] * entries.shape[1], len(owners)
    sums = scipy.sparse.csr_array((entries.ravel(), (rows.ravel(), columns)), shape=shape)
    sums.eliminate_zeros()
    return Quadratic(position, places, direct, sums, shares, powers[:, None], 0 * places)


def _nudged(
    density: Density, position: Floats, places: Floats, position_steps: Floats, place_steps: Floats
) -> Floats:
    """The shapes with each place moved, each direct parameter, and nothing: a chain for each."""
    count = len(places)
    size = count + len(position_steps)
    moved = np.eye(size, CHAINS * (1 + size // CHAINS))
    positions = position + np.zeros(moved.shape[1])
    positions[density.direct] += position_steps[:, None] * moved[count:]
    all_places = places + place_steps * moved[:count, None]
    parts = []
    for start in range(0, moved.shape[1], CHAINS):
        lanes = slice(start, start + CHAINS)
        theta, _ = density.population(positions[:, lanes])
        parts.append(density.fits(theta, density.spread(theta), all_places[..., lanes]).shapes())
    return np.concatenate(parts, axis=-1)[..., : size + 1]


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

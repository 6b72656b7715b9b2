"""A normal approximation to each subject given the population, which shapes the sampler's moves.

A subject's log likelihood is taken as quadratic in its place and in the parameters that reach it
directly. With the population's own normal that gives a *frame* for any population values, in which
the subject is nearly a standard normal whether its readings are many or few. The guide affects
only how fast the chains mix, never what they converge to.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import Value
from nextpoint.model.cohort import triangular
from nextpoint.model.cohort.kernels import CHAINS
from nextpoint.model.cohort.panel import Panel
from nextpoint.posterior.cohort.chart import Chart, chart_of
from nextpoint.posterior.cohort.density import Chains, Density, Spread
from nextpoint.posterior.particles import moments

# Finite differences, in units of the chains' spread.
_NUDGE = 0.01
# The weight of the last covariance, or of the identity, beside the chains' own.
_MEMORY = 0.2
# In sds.
_NEAR = 0.18


class Quadratic(NamedTuple):
    # Where it is expanded: [population, 1] and [individual, subjects, 1].
    position: Floats
    places: Floats
    # Fisher information: [individual, individual, subjects, 1], [individual, subjects, population].
    curvature: Floats
    coupling: Floats
    # [individual, subjects, 1]
    slope: Floats
    # The likelihood sharpens as the noise falls. Each parameter has a share of each subject's noise
    # variance ([subjects, population]), which goes as a power of it ([population, 1]).
    noise_shares: Floats
    noise_powers: Floats

    def sharpness(self, position: Floats) -> Floats:
        """[subjects, chains], relative to that where it is expanded."""
        growth = np.expm1(np.clip(self.noise_powers * (position - self.position), -20, 20))
        return 1 / (1 + self.noise_shares @ growth)


class Frame(NamedTuple):
    origin: Floats
    # Of the precision.
    root: triangular.Rows
    offset: list[Value]

    def whitened(self, places: Floats) -> Floats:
        turned = triangular.transposed_times(self.root, list(places - self.origin))
        return np.array(turned) - self.offset

    def places(self, white: Floats) -> Floats:
        return self.origin + triangular.transposed_solve(self.root, list(white + self.offset))

    @property
    def log_volume(self) -> Floats:
        return -triangular.log_determinant(self.root)


class Guide(NamedTuple):
    quadratic: Quadratic
    # Of the population's position: [population, 1], and its covariance.
    mean: Floats
    covariance: Floats
    chart: Chart
    # Of the whitened places: [individual, subjects, 1], and a root of each subject's covariance.
    white_mean: Floats
    white_root: triangular.Rows


def frame(quadratic: Quadratic, position: Floats, spread: Spread) -> Frame:
    precision, sharpness = triangular.inverse(spread.root), quadratic.sharpness(position)
    total = [
        [entry + sharpness * quadratic.curvature[i, j] for j, entry in enumerate(row)]
        for i, row in enumerate(precision)
    ]
    root = triangular.cholesky(np, total)
    pull = triangular.transposed_solve(spread.root, spread.effects(quadratic.places))
    push = quadratic.slope - quadratic.coupling @ (position - quadratic.position)
    offset = triangular.solve(root, [sharpness * a - b for a, b in zip(push, pull, strict=True)])
    return Frame(quadratic.places, root, offset)


def fitted(density: Density, recent: Chains, power: float, covariance: Floats | None) -> Guide:
    """For the likelihood to this power, from recent states and the last guide's covariance."""
    count = len(recent.log_prior)
    mean, root = moments(recent.position, np.full(count, 1 / count))
    own = root @ root.T
    # There may be more parameters than chains, so the first memory is of independence.
    memory = np.diag(np.diag(own)) if covariance is None else covariance
    covariance = (1 - _MEMORY) * own + _MEMORY * memory
    spread = density.spread(recent.theta)
    quadratic = _expanded(density, recent, np.sqrt(np.diag(covariance)), power)

    # The gradient centres a frame on the subject's mode. Where that is far from the bulk, as in a
    # skewed posterior, the slope is changed so as to centre it on the chains.
    level = frame(quadratic, recent.position, spread)
    misses = recent.places - level.places(np.zeros_like(recent.places))
    sharpness, inverse = quadratic.sharpness(recent.position), triangular.inverse(level.root)
    variances = [[_over_chains(sharpness * entry) for entry in row] for row in inverse]
    root_of_mean = triangular.cholesky(np, variances)
    miss = np.array(triangular.solve(root_of_mean, list(_over_chains(misses))))
    miss *= np.abs(miss).max(axis=0) > _NEAR
    change = np.array(triangular.transposed_solve(root_of_mean, list(miss)))
    quadratic = quadratic._replace(slope=quadratic.slope + _finite(change))

    white = _finite(frame(quadratic, recent.position, spread).whitened(recent.places))
    white = np.clip(white, -1e4, 1e4)
    centred = white - (white_mean := _over_chains(white))
    products = [
        [
            (1 - _MEMORY) * _over_chains(first * second) + _MEMORY * (i == j)
            for j, second in enumerate(centred[: i + 1])
        ]
        for i, first in enumerate(centred)
    ]
    chart = chart_of(recent.position, covariance, 1 - _MEMORY)
    white_root = triangular.cholesky(np, products)
    return Guide(quadratic, mean[:, None], covariance, chart, white_mean, white_root)


def _expanded(density: Density, recent: Chains, sds: Floats, power: float) -> Quadratic:
    """At the chains' median, with one chain of the kernel for each finite difference."""
    position = np.median(recent.position, axis=-1, keepdims=True)
    low, places, high = np.quantile(recent.places, [0.25, 0.5, 0.75], axis=-1, keepdims=True)
    count, direct = len(places), density.direct
    place_steps = np.maximum(_NUDGE * (high - low), 1e-6 * np.abs(places) + 1e-300)
    position_steps = _NUDGE * sds[direct]
    size = count + len(direct)
    # The column after the last difference, and any padding, is the unmoved point.
    moved = np.eye(size, CHAINS * (1 + size // CHAINS))
    positions = position + np.zeros(moved.shape[1])
    positions[direct] += position_steps[:, None] * moved[count:]
    all_places = places + place_steps * moved[:count, None]
    parts = []
    for start in range(0, moved.shape[1], CHAINS):
        lanes = slice(start, start + CHAINS)
        theta, _ = density.population(positions[:, lanes])
        parts.append(density.fits(theta, density.spread(theta), all_places[..., lanes]))
    # [readings, location and spread, responses, differences]
    shapes = np.concatenate([part.shapes() for part in parts], axis=-1)
    changes = (shapes[..., :size] - shapes[..., size, None]) / shapes[:, 1:, :, size, None]
    changes = _finite(changes * density.panel.exact[:, None, :, None])
    shares, powers = np.zeros((places.shape[1], len(position))), np.zeros_like(position)
    shares[:, direct], powers[direct, 0] = _noise(
        density.panel, changes[..., count:] / position_steps
    )
    changes[:, 1] *= np.sqrt(2)
    products = np.einsum("rasi,rasj->rij", changes[..., :count], changes)
    information = power * density.panel.by_subject(products)
    steps = place_steps[..., 0].T
    information /= steps[:, :, None]
    curvature = _finite(information[..., :count] / steps[:, None, :])
    coupling = np.zeros((count, len(steps), len(position)))
    coupling[..., direct] = _finite(information[..., count:] / position_steps).transpose(1, 0, 2)
    # Rounding must not leave a subject's precision indefinite.
    curvature *= 1 + 1e-9 * np.eye(count)
    heights = density.panel.by_subject(np.hstack([part.log_likelihood for part in parts]))
    slope = power * (heights[:, :count] - heights[:, size, None]) / steps
    # A forward difference gives the slope half a step away.
    slope = _finite(slope + np.einsum("sii->si", curvature) * steps / 2).T[..., None]
    curvature = curvature.transpose(1, 2, 0)[..., None]
    return Quadratic(position, places, curvature, coupling, slope, shares, powers)


def _noise(panel: Panel, slopes: Floats) -> tuple[Floats, Floats]:
    """Shares and powers, from the slopes of each reading's location and spread, in its spreads."""
    noise = slopes[:, 1] * ~slopes[:, 0].any(axis=(0, 1))
    low, high = noise.min(axis=(0, 1)), noise.max(axis=(0, 1))
    steepest = np.where(high > -low, high, low)
    shares = np.maximum(_finite(panel.by_subject(noise.sum(axis=1)) / steepest), 0)
    counts = panel.by_subject(panel.exact.sum(axis=1))[:, None]
    return _finite(shares / np.maximum(counts, shares.sum(axis=1, keepdims=True))), 2 * steepest


def _over_chains(values: Floats) -> Floats:
    return _finite(values).mean(axis=-1, keepdims=True)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)

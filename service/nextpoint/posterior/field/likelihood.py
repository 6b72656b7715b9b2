"""The density of the readings as a function of the scales, with the field integrated out.

It is exact for some hundreds of readings. Beyond that, each block of neighbouring readings is
conditioned on the nearest earlier ones alone (Vecchia's approximation), at linear cost.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.spatial import KDTree

from nextpoint.arrays import Floats, Indices
from nextpoint.checkpoints import checkpoint
from nextpoint.model.field.field import Field
from nextpoint.model.field.kernels import SHAPES
from nextpoint.posterior.field.fit import NUGGET
from nextpoint.posterior.field.observed import Observed
from nextpoint.posterior.field.process import TrendPrior, log_density

MOST_EXACT = 500
# Of more readings, a random subset of this size is used.
MOST_USED = 4000
# The first block is spread over the domain, so that every block has distant readings to lean on.
_SPREAD, _BLOCK, _NEAR, _DISTANT = 128, 80, 80, 16
# Entries of covariance matrices that are made at once, to stay in the processor's cache.
_AT_ONCE = 2**17


class Group(NamedTuple):
    """Readings whose joint density is computed. Only those after the first `given` count."""

    given: int
    # For each pair of a packed triangle: [lengths, pairs] squared distances, or the covariance.
    pairs: Floats
    # Where the triangle's diagonal is.
    diagonal: Indices
    noise_factors: Floats
    # [readings, regressors + 1]: the regressors, and the values less their prior mean.
    columns: Floats


class Likelihood:
    def __init__(self, field: Field, observed: Observed, trend_prior: TrendPrior) -> None:
        self._field, self._trend_root = field, trend_prior.root
        settings, regressors = observed.settings, field.regressors(observed.settings)
        columns = np.vstack([regressors, observed.values - trend_prior.mean @ regressors]).T
        noise_factors = field.noise_factors(settings)
        self._groups = []
        for given, own in _partition(field, settings):
            rows = np.concatenate([given, own])
            earlier, later = np.triu_indices(len(rows))
            self._groups.append(
                Group(
                    len(given),
                    _pairs(field, settings[rows], later, earlier),
                    np.flatnonzero(later == earlier),
                    noise_factors[rows],
                    np.asfortranarray(columns[rows]),
                )
            )
        self.count = sum(len(group.columns) - group.given for group in self._groups)

    def __call__(self, scales: Floats) -> Floats:
        """The log density for each row of `scales`."""
        size, entries = len(self._trend_root), [group.pairs.shape[1] for group in self._groups]
        step = max(_AT_ONCE // max(entries), 1)
        parts = [scales[start : start + step] for start in range(0, len(scales), step)]
        whitened, log_det = map(np.concatenate, zip(*map(self._whiten, parts), strict=True))
        prior = np.zeros((len(scales), size + 1, size + 1))
        prior[:, :size, :size] = self._trend_root
        summaries = np.asarray(np.linalg.qr(np.hstack([prior, whitened]), mode="r"))
        log_det -= 2 * np.log(np.abs(self._trend_root.diagonal())).sum()
        pivots = np.abs(np.diagonal(summaries, 0, 1, 2))
        log_det += 2 * np.log(pivots[:, :-1]).sum(axis=1)
        density = log_density(self.count, log_det, pivots[:, -1] ** 2, self._field.variance_scale)
        return np.where(np.isfinite(density), density, -np.inf)

    def _whiten(self, scales: Floats) -> tuple[Floats, Floats]:
        """For each draw, the columns in standard units, and the log det of the covariance."""
        whitened = np.zeros((len(scales), self.count, len(self._trend_root) + 1))
        pivots, done = np.full((len(scales), self.count), np.inf), 0
        for group in self._groups:
            checkpoint()
            size, given = len(group.columns), group.given
            own, done = slice(done, done + size - given), done + size - given
            for draw, packed in enumerate(self._packed(group, scales)):
                lower, failed = lapack.dpotrf(lapack.dtpttr(size, packed, "L")[0], 1, 0, 1)
                if not failed:
                    whitened[draw, own] = blas.dtrsm(1.0, lower, group.columns, 0, 1)[given:]
                    pivots[draw, own] = lower.diagonal()[given:]
        if len(self._groups) > 1:
            whitened = np.asarray(np.linalg.qr(whitened, mode="r"))
        return whitened, 2 * np.log(pivots).sum(axis=1)

    def _packed(self, group: Group, scales: Floats) -> Floats:
        variance = np.square(scales[:, -2:-1])
        if isinstance(self._field.covariance, str):
            shape = SHAPES[self._field.covariance]
            packed, _ = shape.parts(np.dot(np.square(shape.stretch / scales[:, :-2]), group.pairs))
            packed *= variance
        else:
            packed = variance * group.pairs
        noise = np.square(scales[:, -1:] * group.noise_factors)
        packed[:, group.diagonal] += np.maximum(noise, NUGGET * packed[:, group.diagonal])
        return packed


def _pairs(field: Field, settings: Floats, later: Indices, earlier: Indices) -> Floats:
    if not isinstance(field.covariance, str):
        kernel = field.kernel(np.ones(2))
        return kernel.between(*[kernel.places(settings)] * 2)[None, later, earlier]
    squares = np.zeros((len(field.scales) - 2, len(later)))
    coordinates = field.geometry.coordinates(settings).T
    for length, values in zip(field.geometry.length_of_coordinate, coordinates, strict=True):
        squares[length] += np.square(values[later] - values[earlier])
    return squares


def _partition(field: Field, settings: Floats) -> list[tuple[Indices, Indices]]:
    """For each block, the rows that it is conditioned on, and its own."""
    if len(settings) <= MOST_EXACT:
        return [(np.arange(0), np.arange(len(settings)))]
    rng = np.random.default_rng(0)
    spread, rest = np.split(rng.permutation(len(settings))[:MOST_USED], [_SPREAD])
    coordinates = field.geometry.coordinates(settings)
    lengths, variances = field.geometry.length_of_coordinate, coordinates.var(axis=0)
    coordinates /= np.sqrt(np.bincount(lengths, variances)[lengths]) + 1e-300
    blocks, earlier = [(spread[:0], spread)], spread
    for own in _compact_blocks(coordinates, rest):
        distances = KDTree(coordinates[own]).query(coordinates[earlier])[0]
        near, others = np.split(earlier[np.argsort(distances, kind="stable")], [_NEAR])
        blocks.append((np.concatenate([rng.choice(others, _DISTANT, replace=False), near]), own))
        earlier = np.concatenate([earlier, own])
    return blocks


def _compact_blocks(coordinates: Floats, rows: Indices) -> list[Indices]:
    if len(rows) <= _BLOCK:
        return [rows]
    widest = coordinates[rows].var(axis=0).argmax()
    ordered = rows[np.argsort(coordinates[rows, widest], kind="stable")]
    count = -(-len(rows) // _BLOCK)
    halves = np.split(ordered, [len(rows) * (count // 2) // count])
    return [block for half in halves for block in _compact_blocks(coordinates, half)]

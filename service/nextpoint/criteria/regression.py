"""The gain from one reading, from the share of its variance that the targets explain.

That is −½ log(1 − R²), as if the reading were normal both with and without the targets. It is
exact for a linear model, and to first order for any reading that tells little, however many modes
there are. Unlike a slope, a regression sees a remote mode. It is blind to what a spread would tell.

Readings only reweight the particles until these are renewed, so the predictions are fitted once
for each cloud. The fit's moments then come from every particle, and only what it leaves over from
a sample of them.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked
from nextpoint.model.families import FAMILIES
from nextpoint.model.model import Model
from nextpoint.posterior.particles import Particles, moments, squared_lengths

# Without targets there is no order to spread the sample along, so it needs more.
_DRAWS, _UNORDERED_DRAWS = 256, 512
# The straight pieces of the curves that are fitted along the targets, among them all.
_PIECES = 12
# Added to the variance of each feature, which is 1, since some repeat others.
_RIDGE = 1e-5
# In units of the noise: how far a prediction may lie from a plane, and the variance of that.
_MOST_BEND, _MOST_BENT_VARIANCE = 6.0, 3.0
# Beyond the first variance a reading is only as normal as the posterior. Beyond the second the
# ridge shows.
_BLURRED_VARIANCE, _MOST_VARIANCE = 4.0, 1000.0
# A kept table holds two numbers for each draw and point.
_MOST_POINTS, _CLOUDS_KEPT = 1024, 32
# A design differs from the point that was valued by no more than its rounding.
_is_close = partial(math.isclose, rel_tol=1e-4)


class _Table(NamedTuple):
    """Of the predictions for some points, in units of the noise. Columns are the responses and
    points."""

    points: Floats
    # [features, columns], then [draws, columns] twice.
    coefficients: Floats
    residuals: Floats
    squares: Floats
    # The largest among the columns: the variance, that about a plane, and a distance from it.
    variance: float
    bent_variance: float
    bend: float


@dataclass(frozen=True)
class _Cloud:
    """Two are equal if they differ only in their weights. It keeps alive the objects whose
    identities it compares."""

    key: tuple[int, int, bytes]
    targets: tuple[str, ...]
    model: Model = field(compare=False)
    covariates: Floats = field(compare=False)
    particles: Particles = field(compare=False)


class _Fit:
    """Features of one cloud of particles, whatever its weights: 1, curves along the targets, and
    the positions."""

    def __init__(self, cloud: _Cloud) -> None:
        self._model, particles, positions = cloud.model, cloud.particles, cloud.particles.positions
        count, curves = positions.shape[1], positions[:0]
        draws = _DRAWS if cloud.targets else _UNORDERED_DRAWS
        self.chosen = (np.arange(draws) * count + count // 2) // draws
        if cloud.targets:
            targets = cloud.model.quantities(cloud.covariates, particles.theta, cloud.targets)
            targets = np.nan_to_num(targets, posinf=0, neginf=0)
            self.chosen = targets[0].argsort()[self.chosen]
            pieces = max(_PIECES // len(targets), 1)
            curves = np.vstack([_pieces(row, row[self.chosen], pieces) for row in targets])
        mean, root = moments(positions, np.full(count, 1 / count))
        white = np.linalg.inv(root) @ (positions - mean[:, None])
        self.features = np.vstack([np.ones(count), curves, white], dtype=np.float32)
        self.sampled = self.features.take(self.chosen, 1)
        self.targeted = 1 + len(curves) if len(curves) else None
        self._ridge = _RIDGE * np.eye(len(self.features), dtype=np.float32)
        self._theta = particles.theta.take(self.chosen, 1)
        self._plane = self.sampled[[0, *range(-len(white), 0)]]
        self._solvers = _solver(self.sampled), _solver(self._plane)
        self.responses = len(cloud.model.structure.responses)
        self.ragged = particles.richness > 0
        self._kept: _Table | None = None

    def root(self, weights: Floats) -> Floats:
        """Of the features' weighted products."""
        products = (self.features * weights) @ self.features.T
        return np.linalg.cholesky(products + self._ridge * (1 + products))

    def kept_table(self, pool: Floats) -> _Table:
        table = self._kept
        if table is None or not (table.points is pool or np.array_equal(table.points, pool)):
            table = self._kept = self.table(pool)
        return table

    def table(self, points: Floats) -> _Table:
        responses = self._model.distributions(self._theta, unlinked(points))
        draws = len(self.chosen)
        levels: Floats = np.empty((draws, len(responses), len(points)), np.float32)
        for index, response in enumerate(responses):
            location, spread = response.stabilised()
            location = np.broadcast_to(location, (draws, len(points)))
            # Single precision is enough once each point's predictions are centred.
            np.subtract(location, location[draws // 2], out=levels[:, index])
            levels[:, index] /= np.asarray(spread, np.float32)
        levels = levels.reshape(draws, -1)
        coefficients, slopes = (solver @ levels for solver in self._solvers)
        residuals = levels - self.sampled.T @ coefficients
        levels -= self._plane.T @ slopes
        bent = float(squared_lengths(levels).max()) / draws
        variance, bend = float(squared_lengths(slopes[1:]).max()) + bent, np.abs(levels).max()
        return _Table(points, coefficients, residuals, residuals**2, variance, bent, float(bend))


@lru_cache(maxsize=_CLOUDS_KEPT)
def _fit_of(cloud: _Cloud) -> _Fit | None:
    structure = cloud.model.structure
    if 4 * (len(structure.parameters) + _PIECES) > _DRAWS:
        return None
    for _, law in structure.likelihoods:
        family = FAMILIES[law.family]
        varying = {index for index, node in enumerate(law.arguments) if structure.varies(node)}
        shaping = {*family.spread_arguments, *family.support_arguments}
        if law.limits or len(varying) > 1 or varying & shaping:
            return None
    return _Fit(cloud)


def objective(situation: Situation, points: int, remote: bool) -> "Regression | None":
    """None unless the design is one reading, whose noise is known. If `remote`, particles count as
    they were sampled."""
    model, aim, particles = situation.model, situation.aim, situation.particles
    if points + len(situation.pending) > 1 or aim.limits is not None:
        return None
    if situation.local or model.structure.lagged or particles.effective_draws < _DRAWS:
        return None
    # Slopes do better for responses that tell the same, and need fewer solutions of equations.
    if not remote and (model.structure.dynamics or len(model.structure.responses) > 1):
        return None
    covariates = situation.readings.covariates
    key = id(particles.theta), id(model), covariates.tobytes()
    if (fit := _fit_of(_Cloud(key, aim.targets, model, covariates, particles))) is None:
        return None
    return Regression(fit, (particles.emphasised() if remote else particles).weights)


def regression_error(gain: float, directions: int, draws: int) -> float:
    """Of a gain in nats from normal draws: √(Σ ρ² / draws) over the canonical correlations, which
    is largest when they are equal."""
    return math.sqrt(-directions * math.expm1(-2 * max(gain, 0) / directions) / draws)


class Regression:
    baseline = 0.0
    rough = True
    cost = float(_DRAWS)

    def __init__(self, fit: _Fit, weights: Floats) -> None:
        self._fit = fit
        self._table: tuple[Floats, _Table] | None = None
        # The best point so far, with its gain and its two variances.
        self._best: tuple[list[float], float, list[float]] = [], -1.0, []
        weights = weights.astype(np.float32)
        try:
            root = fit.root(weights)
        except np.linalg.LinAlgError:
            # Rounding seldom outweighs the ridge.
            root = fit.root(weights.astype(float)).astype(np.float32)
        self._root, self._noise = root.T, float(weights @ weights)
        self._weights = weights.take(fit.chosen)
        self._weights /= self._weights.sum()
        self._projection = np.linalg.inv(root) @ (fit.sampled * self._weights)

    def resolves(self, pool: Floats) -> bool:
        """Whether the pool can be tabled, and single precision sees the noise in its readings."""
        if len(pool) > _MOST_POINTS or self._fit.responses > 1:
            return False
        table = self._fit.kept_table(pool)
        self._table, self.rough = (pool, table), table.bent_variance > 0.05 * table.variance
        return table.variance < _MOST_VARIANCE

    @property
    def is_near_normal(self) -> bool:
        """Of the readings in a pool that it resolves."""
        assert self._table is not None
        table = self._table[1]
        blurred = table.variance < _BLURRED_VARIANCE or not self._fit.ragged
        return blurred and table.bend < _MOST_BEND and table.bent_variance < _MOST_BENT_VARIANCE

    def value(self, design: Floats) -> float:
        return float(self.gains(design)[0])

    def values(self, designs: Floats) -> Floats:
        return self.gains(designs[:, 0])

    def error(self, design: Floats) -> float:
        point, _, variances = self._best
        if not (point and all(map(_is_close, point, design[0].tolist()))):
            variances = self._variances(design).sum(axis=(1, 2)).tolist()
        explained, left = variances
        spread = math.sqrt(explained * (explained + 2 * left) * 2 * (self._weights @ self._weights))
        return spread / (1 + explained + left) / 2

    def exchanger(self, design: Floats, pool: Floats) -> "Alone":
        return Alone(self.gains(pool))

    def gains(self, points: Floats) -> Floats:
        explained, left = variances = self._variances(points)
        gains = 0.5 * np.log1p(explained / (1 + left)).sum(axis=0, dtype=float)
        if len(gains) and gains[best := gains.argmax()] > self._best[1]:
            self._best = (
                points[best].tolist(),
                gains[best],
                variances[..., best].sum(axis=1).tolist(),
            )
        return gains

    def _variances(self, points: Floats) -> Floats:
        """[2, responses, points]: what the targets explain, and what they leave."""
        fit, kept = self._fit, self._table
        table = kept[1] if kept and kept[0] is points else fit.table(points)
        # Along features that are orthonormal under the present weights.
        drift = self._projection @ table.residuals
        squares = np.square(self._root @ table.coefficients + drift)
        variances = np.empty((2, squares.shape[1]), np.float32)
        explained, left = variances
        unfitted = self._weights @ table.squares - squared_lengths(drift)
        squares[1 : fit.targeted].sum(axis=0, out=explained)
        if fit.targeted:
            np.add(squares[fit.targeted :].sum(axis=0), unfitted, out=left)
            # Each curve explains a little of the rest by chance.
            explained -= (fit.targeted - 1) * self._noise * left
        else:
            explained += unfitted
            left[:] = 0
        # A draw whose prediction is undefined is no reason to measure there.
        return np.fmax(variances, 0).reshape(2, fit.responses, len(points))


class Alone(NamedTuple):
    """The exchanger of a design of one point."""

    gains: Floats

    def values(self, slot: int) -> Floats:
        return self.gains

    def put(self, slot: int, choice: int) -> None:
        """No other point's worth depends on it."""


def _pieces(values: Floats, sample: Floats, count: int) -> Floats:
    """Ramps whose sums are the broken lines with corners at the sample's quantiles."""
    corners = np.sort(sample)[np.arange(1, count) * len(sample) // count]
    ends = np.concatenate([[-np.inf], corners, [np.inf]])[:, None]
    ramps = values.clip(ends[:-1], ends[1:])
    ramps -= ramps.mean(axis=1, keepdims=True)
    sds = np.sqrt(np.vecdot(ramps, ramps) / len(values))[:, None]
    return np.divide(ramps, sds, out=np.zeros_like(ramps), where=(sds > 0) & (sds < np.inf))


def _solver(features: Floats) -> Floats:
    """From values at the draws to their least-squares coefficients."""
    features = features.astype(float)
    gram = features @ features.T + _RIDGE * features.shape[1] * np.eye(len(features))
    return (np.linalg.inv(gram) @ features).astype(np.float32)

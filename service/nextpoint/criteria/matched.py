"""The gain about targets, if they and the readings were normal with the posterior's moments.

The Laplace form takes each draw's own slopes as if the whole posterior had them. Where readings
are noisy and the posterior is wide, that misjudges how well nuisances can be told from a target.
Moments are right there, and need no derivatives. They fail once curvature shows above the noise.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.assay import is_normal
from nextpoint.criteria.regression import regression_error
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked

_DRAWS, _POINTS_KEPT = 256, 8192
# The shares of variance that may be left over by straight lines: in the targets, in the readings,
# and of each sd as a function of its mean.
_TARGET_CURVATURE, _READING_CURVATURE, _SD_SCATTER = 0.03, 0.5, 0.02
# Where slopes agree there is one mode, and a target's curvature is mostly that of its bounds.
_AGREED_TARGET_CURVATURE, _MOST_POINTS = 0.25, 32


class Matched:
    """Each reading is a vector, and the products of two vectors are their covariance. First come
    its slopes along the posterior's whitened axes, then what they leave at each draw."""

    baseline = 0.0
    rough = False
    cost = float(_DRAWS)

    def __init__(self, situation: Situation, rng: np.random.Generator) -> None:
        particles = situation.particles
        chosen, (mean, root) = particles.pick(_DRAWS, rng), particles.moments
        self._model, self._theta = situation.model, particles.theta.take(chosen, 1)
        white = np.linalg.solve(root, particles.positions.take(chosen, 1) - mean[:, None])
        self._regressors = np.vstack([np.ones(_DRAWS), white])
        self._fit = np.linalg.pinv(self._regressors)
        targets = np.nan_to_num(situation.target_values(self._theta), posinf=0, neginf=0)
        # The gain is the same on any monotone scale, so each takes the more symmetric one.
        logs = np.log(targets)
        symmetric = _skewness(logs) < _skewness(targets)
        self._targets = self._vectors(np.where(symmetric[:, None], logs, targets))
        self._axes = np.linalg.qr(self._targets.T)[0]
        self._known: dict[bytes, Floats] = {}
        self._pool: tuple[Floats, _Pool] | None = None
        self._scatter = 0.0
        self._pending, self._assay = situation.pending, situation.assay
        self._pending_rows = len(self._pending) * len(self._model.structure.responses)

    def suits(self, pool: Floats, points: int) -> bool:
        """Whether the model is straight enough for designs of so many points from the pool."""
        return self._is_straight(pool, points, _TARGET_CURVATURE)

    def betters_slopes(self, pool: Floats, points: int) -> bool:
        """Whether it should replace a Laplace form whose slopes agree. That is exact for a linear
        model, and improves with many points."""
        if points + len(self._pending) > _MOST_POINTS or len(pool) > _POINTS_KEPT:
            return False
        squares = self.readings(pool) ** 2
        is_linear = squares[..., len(self._theta) :].sum() <= 1e-9 * squares.sum()
        return not is_linear and self._is_straight(pool, points, _AGREED_TARGET_CURVATURE)

    def _is_straight(self, pool: Floats, points: int, target_curvature: float) -> bool:
        size, squares = len(self._theta), self.readings(pool) ** 2
        curved, targets = squares[..., size:].sum(axis=-1), self._targets**2
        return bool(
            self._scatter < _SD_SCATTER
            and (targets[:, size:].sum(axis=1) < target_curvature * targets.sum(axis=1)).all()
            and curved.sum() < _READING_CURVATURE * squares.sum()
            and curved.max() * (points + len(self._pending)) < 4
        )

    def readings(self, points: Floats) -> Floats:
        """[points, responses, vector], in units of the noise."""
        keys = [point.tobytes() for point in points]
        if not all(key in self._known for key in keys):
            # A search that roams would fill the memory.
            if len(self._known) > _POINTS_KEPT:
                self._known.clear()
            conditions = unlinked(points)
            responses = self._model.distributions(self._theta, conditions)
            levels = [self._levelled(*each.stabilised(), len(points)) for each in responses]
            if self._assay.limits is not None:
                # Censoring counts as noise that costs as much information, on average.
                for index, shares in self._assay.retained(self._theta, conditions).items():
                    levels[index] *= np.sqrt(shares[0].mean(axis=0))[:, None]
            self._known.update(zip(keys, self._vectors(np.stack(levels, axis=1)), strict=True))
        shape = len(points), len(self._model.structure.responses), len(self._axes)
        return np.array([self._known[key] for key in keys]).reshape(shape)

    def value(self, design: Floats) -> float:
        rows = self._rows(np.vstack([self._pending, design]))
        return _gain(_root(rows)[:, self._pending_rows :, self._pending_rows :])

    def error(self, design: Floats) -> float:
        return regression_error(self.value(design), len(self._targets), _DRAWS)

    def exchanger(self, design: Floats, pool: Floats) -> "_Exchanger":
        # One pool is looked at many times.
        if self._pool is None or self._pool[0] is not pool:
            width = len(self._model.structure.responses)
            vectors = self._rows(pool).reshape(2, len(pool), width, len(self._axes))
            self._pool = pool, _Pool(vectors, np.eye(vectors.shape[2]) + vectors @ vectors.mT)
        rows = self._rows(np.vstack([self._pending, design]))
        return _Exchanger(rows, self._pending_rows, self._pool[1])

    def _rows(self, points: Floats) -> Floats:
        """[2, readings, vector]: the readings, and what is left of them given the targets."""
        rows = self.readings(points).reshape(-1, len(self._axes))
        return np.array([rows, rows - rows @ self._axes @ self._axes.T])

    def _vectors(self, values: Floats) -> Floats:
        rows = values.reshape(-1, _DRAWS)
        fitted = rows @ self._fit
        left = (rows - fitted @ self._regressors) / np.sqrt(_DRAWS - len(self._regressors))
        return np.hstack([fitted[:, 1:], left]).reshape(*values.shape[:-1], -1)

    def _levelled(self, mean: Floats, sd: Floats, points: int) -> Floats:
        """[points, draws]: the means on the scale that makes an sd of a + b·mean constant."""
        mean, sd = (np.broadcast_to(each, (_DRAWS, points)) for each in (mean, sd))
        offsets, usual = mean - mean.mean(axis=0), sd.mean(axis=0)
        slope = np.vecdot(offsets.T, sd.T - usual[:, None]) / (
            np.vecdot(offsets.T, offsets.T) + 1e-300
        )
        slope = np.where(np.abs(slope) < 1e-9, 1e-9, slope)
        growth = slope * offsets / usual
        scatter = ((sd / usual / (1 + growth) - 1) ** 2).mean(axis=0)
        # The sd tells something of the mean too.
        levels = np.log1p(growth) * np.sqrt(1 + 2 * slope**2) / slope
        # Without noise, as before any dose, every draw predicts the same.
        scatter = np.where(np.isfinite(levels).all(axis=0), scatter, np.inf)[usual != 0]
        self._scatter = max(self._scatter, scatter.max(initial=0))
        return np.nan_to_num(levels.T, posinf=0, neginf=0)


def _skewness(rows: Floats) -> Floats:
    """Its size. SciPy's takes a tenth of a bedside step."""
    offsets = rows - rows.mean(axis=1, keepdims=True)
    squares = offsets * offsets
    return np.abs(np.vecdot(squares, offsets)) / squares.sum(axis=1) ** 1.5


def applies(situation: Situation) -> bool:
    structure, aim = situation.model.structure, situation.aim
    plain = all(is_normal(law) for _, law in structure.likelihoods) and not structure.lagged
    wanted = bool(aim.targets) and not situation.local
    return wanted and plain and len(situation.theta) <= _DRAWS // 16


def _root(rows: Floats) -> Floats:
    """Of the readings' covariance, noise included."""
    return np.linalg.cholesky(np.eye(rows.shape[1]) + rows @ rows.mT)


def _gain(root: Floats) -> float:
    """The entropy of the readings, less that which is left given the targets."""
    whole, left = np.log(root.diagonal(0, 1, 2)).sum(axis=1)
    return float(whole - left)


class _Pool(NamedTuple):
    # [2, points, responses, vector], and each point's covariance.
    vectors: Floats
    covariances: Floats


class _Exchanger:
    def __init__(self, rows: Floats, pending: int, pool: _Pool) -> None:
        """The first rows are those of the pending points, and the rest the design's."""
        self._rows, self._pending, self._pool = rows, pending, pool

    def values(self, slot: int) -> Floats:
        vectors, covariances = self._pool
        others = self._with(slot, self._rows[:, :0])
        root = _root(others)
        shared = vectors.reshape(2, -1, vectors.shape[3]) @ others.mT @ np.linalg.inv(root).mT
        shared = shared.reshape(*vectors.shape[:3], others.shape[1])
        if vectors.shape[2] == 1:
            # LAPACK is slow on so many matrices of one number.
            whole, left = np.log(covariances[..., 0] - np.vecdot(shared, shared))[..., 0]
        else:
            whole, left = np.linalg.slogdet(covariances - shared @ shared.mT).logabsdet
        return _gain(root[:, self._pending :, self._pending :]) + (whole - left) / 2

    def put(self, slot: int, choice: int) -> None:
        self._rows = self._with(slot, self._pool.vectors[:, choice])

    def _with(self, slot: int, rows: Floats) -> Floats:
        width = self._pool.vectors.shape[2]
        start = self._pending + slot * width
        return np.concatenate([self._rows[:, :start], rows, self._rows[:, start + width :]], axis=1)

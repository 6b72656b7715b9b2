"""The gain about targets, if they and the readings were normal with the posterior's moments.

The Laplace form takes each draw's own slopes as if the whole posterior had them. Where readings
are noisy and the posterior is wide, that misjudges how well nuisances can be told from a target.
Moments are right there, and need no derivatives. They fail once curvature shows above the noise.
"""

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
        self._scatter = 0.0
        self._pending, self._assay = situation.pending, situation.assay

    def suits(self, pool: Floats, points: int) -> bool:
        """Whether the model is straight enough for designs of so many points from the pool."""
        size, squares = len(self._theta), self.readings(pool) ** 2
        curved, targets = squares[..., size:].sum(axis=-1), self._targets**2
        return bool(
            self._scatter < _SD_SCATTER
            and (targets[:, size:].sum(axis=1) < _TARGET_CURVATURE * targets.sum(axis=1)).all()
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
        return float(self.exchanger(design[:-1], design[-1:]).values(len(design) - 1)[0])

    def error(self, design: Floats) -> float:
        return regression_error(self.value(design), len(self._targets), _DRAWS)

    def exchanger(self, design: Floats, pool: Floats) -> "_Exchanger":
        return _Exchanger(self._axes, *map(self.readings, (self._pending, design, pool)))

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
    """It is for a patient on doses, whose assays are noisy and whose priors are wide."""
    structure, aim = situation.model.structure, situation.aim
    plain = all(is_normal(law) for _, law in structure.likelihoods) and not structure.lagged
    wanted = bool(structure.dynamics and aim.targets) and not situation.local
    return wanted and plain and len(situation.theta) <= _DRAWS // 16


class _Exchanger:
    """The gain is the entropy of the readings, less that which is left given the targets."""

    def __init__(self, axes: Floats, pending: Floats, design: Floats, pool: Floats) -> None:
        self._axes, self._pending, self._design = axes, list(pending), list(design)
        self._pools = self._both(pool)
        self._own = [np.eye(pool.shape[1]) + each @ each.mT for each in self._pools]
        self._baseline = self._gains(self._pending, slice(0))[0] if len(pending) else 0.0

    def values(self, slot: int) -> Floats:
        others = [*self._pending, *self._design[:slot], *self._design[slot + 1 :]]
        gain, added = self._gains(others, slice(None))
        return gain + added - self._baseline

    def put(self, slot: int, choice: int) -> None:
        self._design[slot : slot + 1] = [self._pools[0][choice]]

    def _both(self, vectors: Floats) -> tuple[Floats, Floats]:
        rows = vectors.reshape(-1, len(self._axes))
        return vectors, (rows - rows @ self._axes @ self._axes.T).reshape(vectors.shape)

    def _gains(self, others: list[Floats], chosen: slice) -> tuple[float, Floats]:
        """That of the others, and what each chosen point of the pool would add."""
        known, added = [], []
        stacked = np.reshape(others, (-1, len(self._axes)))
        for rows, pool, own in zip(self._both(stacked), self._pools, self._own, strict=True):
            root = np.linalg.cholesky(np.eye(len(rows)) + rows @ rows.T)
            shared = pool[chosen].reshape(-1, rows.shape[1]) @ np.linalg.solve(root, rows).T
            shared = shared.reshape(*own[chosen].shape[:2], len(rows))
            known.append(np.log(np.diag(root)).sum())
            left = own[chosen] - shared @ shared.mT
            # LAPACK is slow on so many matrices of one number.
            lone = left.shape[1] == 1
            added.append((np.log(left[:, 0, 0]) if lone else np.linalg.slogdet(left)[1]) / 2)
        return known[0] - known[1], added[0] - added[1]

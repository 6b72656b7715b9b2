"""Information gain from the particles' own predictions, for posteriors with several modes.

Two draws *overlap* by a = exp(−D), where D is the Rényi divergence of order ½ between the readings
that they predict. The gain is close to −E log E a: equal to first order when it is small, and
within 0.16 nats for each direction learned when it is large. Overlaps multiply over points, and no
reading is simulated. With targets, the same figure among draws that share the targets' values is
subtracted. Where a design separates every pair of draws, the Laplace gain takes over.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.log_det import local_frames, make_draws
from nextpoint.criteria.matrix_objective import Expectation, Independent, Setup
from nextpoint.criteria.objective import Seen
from nextpoint.criteria.pairs import Predicted, predict
from nextpoint.criteria.rank_updates import RankUpdates
from nextpoint.criteria.situation import Situation

# For one point: outer draws, inner draws, and alike draws for each outer one.
OUTER, INNER, ALIKE = 64, 128, 8
# The most overlaps that are kept for a pool.
_KEPT = 2**24


class _Table:
    """A pool's overlaps do not depend on the design, so they are kept for use again."""

    def __init__(self, predicted: Predicted, again: bool) -> None:
        self.predicted, self._alike = predicted, predicted.alike_overlaps()
        size = predicted.outer[0, 0].size * predicted.inner.shape[3]
        self._inner = list(predicted.inner_overlaps()) if again and size <= _KEPT else None

    def sums(self, inner_weights: Floats, alike_weights: Floats) -> tuple[Floats, Floats]:
        """Weights are [outer draws, other draws], and the sums [outer draws, points]."""
        blocks = self._inner or self.predicted.inner_overlaps()
        inner = np.concatenate([np.vecdot(block, inner_weights) for block in blocks], dtype=float)
        return inner.T, np.vecdot(self._alike, alike_weights).T


class Overlap:
    baseline = 0.0
    rough = True

    def __init__(
        self, situation: Situation, root: Floats, points: int, rng: np.random.Generator
    ) -> None:
        """`points` is the size of the design: more of them tell more draws apart."""
        particles = situation.particles
        scale = 1 if points + len(situation.pending) == 1 else 2
        outer, inner = (particles.pick(count, rng) for count in (OUTER * scale, INNER * scale**2))
        alike = _alike(situation, outer, root, ALIKE * scale**2, rng)
        theta = np.hstack([particles.theta.take(outer, 1), particles.theta.take(inner, 1), alike])
        self._predict = partial(predict, situation.assay, theta, len(outer), len(inner))
        self._pending = self._pairs(situation.pending)
        draws = make_draws(situation, outer, root, None, rng)
        self._laplace = Independent(Setup(situation, root, None), Expectation(draws))
        self._tabled: tuple[Floats, _Table] | None = None
        self._several = points > 1
        self._seen = Seen()
        self.cost = 100.0 * scale**3

    def exchanger(self, design: Floats, pool: Floats) -> "OverlapExchanger":
        if self._tabled is None or self._tabled[0] is not pool:
            self._tabled = pool, _Table(self._predict(pool), self._several)
        laplace = self._laplace.exchanger(design, pool)
        return OverlapExchanger(
            self._tabled[1],
            self._pairs(design),
            self._pending,
            laplace,
            partial(self._seen.add, pool),
        )

    def value(self, design: Floats) -> float:
        return float(self.exchanger(design[:-1], design[-1:]).values(len(design) - 1)[0])

    def error(self, design: Floats) -> float:
        if (gains := self._seen.at(design)) is None:
            gains = self.exchanger(design[:-1], design[-1:]).gains(len(design) - 1)
        return float(gains.std() / len(gains) ** 0.5)

    def _pairs(self, points: Floats) -> list[Floats]:
        if not len(points):
            return []
        return list(map(self._predict(points).log_overlaps, range(len(points))))


class OverlapExchanger:
    """Its values are gains beyond that of the pending points."""

    def __init__(
        self,
        table: _Table,
        design: list[Floats],
        pending: list[Floats],
        laplace: RankUpdates,
        alone: Callable[[Floats], None],
    ) -> None:
        self._alone = alone
        self._table = table
        self._design = design
        self._laplace = laplace
        self._inner, self._alike = table.predicted.inner.shape[3], table.predicted.alike.shape[4]
        shape = table.predicted.outer.shape[3], self._inner + self._alike
        self._total = sum(pending, np.zeros(shape))
        self._baseline: Floats | float = 0.0
        if pending:
            inner, alike = (part.sum(axis=1)[:, None] for part in self._weights(0.0))
            self._baseline = self._gain(inner, alike, *laplace.known_log_dets())
        self._total = sum(design, self._total)

    def values(self, slot: int) -> Floats:
        gains = self.gains(slot)
        if not slot and len(self._design) <= 1:
            self._alone(gains)
        return gains.mean(axis=0)

    def gains(self, slot: int) -> Floats:
        """[outer draws, pool]"""
        sums = self._table.sums(*self._weights(self._own(slot)))
        return self._gain(*sums, *self._laplace.log_dets(slot)) - self._baseline

    def put(self, slot: int, choice: int) -> None:
        added = self._table.predicted.log_overlaps(choice)
        self._total = self._total - self._own(slot) + added
        self._design[slot : slot + 1] = [added]
        self._laplace.put(slot, choice)

    def _own(self, slot: int) -> Floats | float:
        return self._design[slot] if slot < len(self._design) else 0.0

    def _weights(self, left_out: Floats | float) -> list[Floats]:
        """How much each pair still overlaps after the other points."""
        return np.split(np.exp((self._total - left_out).astype(np.float32)), [self._inner], 1)

    def _gain(self, inner: Floats, alike: Floats, whole: Floats, nuisance: Floats) -> Floats:
        gain = _surprisal(inner, self._inner, whole)
        if self._alike:
            gain -= _surprisal(alike, self._alike, nuisance)
        return gain


def _surprisal(sums: Floats, count: int, log_det: Floats) -> Floats:
    """−log of the mean overlap, which cannot fall below what the Laplace gain implies."""
    floor = 1 / (count + np.exp(np.minimum(log_det / 2, 300)))
    return -0.5 * np.log(((sums / count) ** 2 + floor**2) / (1 + 1 / (count + 1) ** 2))


def _alike(
    situation: Situation, outer: Indices, root: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """For each outer draw, its nearest neighbours in the targets, nudged onto its own values."""
    particles = situation.particles
    if not situation.aim.targets:
        return particles.theta[:, :0]
    # Independent picks: in an even spread, neighbours in one direction are far in the rest.
    others = rng.choice(len(particles.weights), 64 * count, p=particles.weights)
    own, theirs = (situation.target_values(particles.theta.take(i, 1)) for i in (outer, others))
    offsets = np.nan_to_num(own[:, :, None] - theirs[:, None], posinf=0, neginf=0)
    distances = (offsets**2 / (np.median(offsets[:, 0] ** 2, axis=1) + 1e-300)[:, None, None]).sum(
        0
    )
    distances[outer[:, None] == others] = np.inf
    nearest = np.argpartition(distances, count, axis=1)[:, :count]
    steering = root @ np.linalg.pinv(local_frames(situation, outer, root)[1])
    nudges = steering @ np.take_along_axis(offsets, nearest[None], 2).transpose(1, 0, 2)
    positions = particles.positions[:, others[nearest.T]] + nudges.transpose(1, 2, 0)
    return situation.model.constrain(
        situation.readings.covariates, positions.reshape(len(root), -1)
    )[0]

"""Information gain from the particles' own predictions, for posteriors with several modes.

Two draws *overlap* by a = exp(−D), where D is the Rényi divergence of order ½ between the readings
that they predict. The gain is close to −E log E a: equal to first order when it is small, and
within 0.16 nats for each direction learned when it is large. Overlaps multiply over points, and no
reading is simulated. With targets, the same figure among draws that share the targets' values is
subtracted. Where a design separates every pair of draws, the Laplace gain takes over.
"""

from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.log_det import LogDet, RankUpdates, local_frames, make_draws
from nextpoint.criteria.situation import Situation
from nextpoint.model.backends import Value
from nextpoint.model.chain import unlinked
from nextpoint.model.kernels import Program
from nextpoint.model.model import Model

_POINTS, _OUTER, _INNER, _ALIKE = 64, 64, 128, 8


def _overlaps(xp: Value, first: Value, second: Value) -> Value:
    """Each argument is [responses, location or variance, ...]."""
    total = 1.0
    for (location, variance), (other_location, other_variance) in zip(first, second, strict=True):
        inverse = 1 / (variance + other_variance)
        closeness = xp.exp(-0.5 * (location - other_location) ** 2 * inverse)
        total = total * closeness * (2 * inverse * xp.sqrt(variance) * xp.sqrt(other_variance))
    # A draw whose prediction is undefined is no reason to measure there.
    return xp.where(xp.isnan(total), 1.0, total)


def _summed_overlaps(outer: Value, inner: Value, weights: Value) -> Value:
    return (_overlaps(jnp, outer[..., None], inner[..., None, :]) * weights).sum(axis=-1)


@cache
def overlap_program(responses: int) -> Program:
    shapes = (responses, 2, _POINTS, _OUTER), (responses, 2, _POINTS, _INNER), (_OUTER, _INNER)
    return Program(_summed_overlaps, *shapes, dtype=np.float32)


class Predicted(NamedTuple):
    """[responses, location or variance, points, draws...], on the stabilised scale."""

    outer: Floats
    inner: Floats
    # For each outer draw, draws that share its targets' values.
    alike: Floats

    def log_overlaps(self, point: int) -> Floats:
        """[outer draws, inner draws + alike draws]"""
        outer = self.outer[:, :, point, :, None]
        others = self.inner[:, :, point, None], self.alike[:, :, point]
        return np.log(np.hstack([_overlaps(np, outer, other) for other in others]) + 1e-30)


class Overlap:
    baseline = 0.0
    rough = True

    def __init__(
        self, situation: Situation, root: Floats, points: int, rng: np.random.Generator
    ) -> None:
        """`points` is the size of the design: more of them tell more draws apart."""
        particles = situation.particles
        scale = 1 if points + len(situation.pending) == 1 else 2
        outer = particles.pick(_OUTER * scale, rng)
        inner = particles.pick(_INNER * scale**2, rng)
        alike = _alike(situation, outer, root, _ALIKE * scale**2, rng)
        self._model = situation.model
        self._theta = np.hstack(
            [particles.theta.take(outer, 1), particles.theta.take(inner, 1), alike]
        )
        self._splits = len(outer), len(outer) + len(inner)
        self._pending = self._pairs(situation.pending)
        draws = make_draws(situation, outer, root, None, rng)
        self._laplace = LogDet(draws, lambda count, rng: draws)
        self._tabled: tuple[Floats, Predicted] | None = None
        self.cost = 100.0 * scale**3

    def predicted(self, points: Floats) -> Predicted:
        values = _stabilised(self._model, self._theta, points, self._splits[0])
        outer, inner, alike = np.split(values, self._splits, axis=-1)
        return Predicted(
            outer, inner, alike.reshape(*outer.shape, alike.shape[-1] // outer.shape[-1])
        )

    def exchanger(self, design: Floats, pool: Floats) -> "OverlapExchanger":
        if self._tabled is None or self._tabled[0] is not pool:
            self._tabled = pool, self.predicted(pool)
        laplace = self._laplace.exchanger(design, pool)
        return OverlapExchanger(self._tabled[1], self._pairs(design), self._pending, laplace)

    def value(self, design: Floats) -> float:
        return float(self.exchanger(design[:-1], design[-1:]).values(len(design) - 1)[0])

    def _pairs(self, points: Floats) -> list[Floats]:
        if not len(points):
            return []
        return list(map(self.predicted(points).log_overlaps, range(len(points))))


class OverlapExchanger:
    """Its values are gains beyond that of the pending points."""

    def __init__(
        self, table: Predicted, design: list[Floats], pending: list[Floats], laplace: RankUpdates
    ) -> None:
        self._table = table
        self._design = design
        self._laplace = laplace
        self._inner, self._alike = table.inner.shape[-1], table.alike.shape[-1]
        self._total = sum(pending, np.zeros((table.outer.shape[-1], self._inner + self._alike)))
        self._baseline = 0.0
        if pending:
            inner, alike = (part.sum(axis=1)[None] for part in self._weights(0.0))
            self._baseline = self._gain(inner, alike, *laplace.known_log_dets())[0]
        self._total = sum(design, self._total)

    def _own(self, slot: int) -> Floats | float:
        return self._design[slot] if slot < len(self._design) else 0.0

    def _weights(self, left_out: Floats | float) -> list[Floats]:
        """How much each pair still overlaps after the other points."""
        return np.split(np.exp((self._total - left_out).astype(np.float32)), [self._inner], axis=1)

    def values(self, slot: int) -> Floats:
        table, (inner, alike) = self._table, self._weights(self._own(slot))
        alike_sums = np.einsum(
            "com,om->co", _overlaps(np, table.outer[..., None], table.alike), alike
        )
        log_dets = self._laplace.log_dets(slot)
        return self._gain(_inner_sums(table, inner), alike_sums, *log_dets) - self._baseline

    def _gain(self, inner: Floats, alike: Floats, whole: Floats, nuisance: Floats) -> Floats:
        gain = _surprisal(inner, self._inner, whole)
        if self._alike:
            gain -= _surprisal(alike, self._alike, nuisance)
        return gain.mean(axis=1)

    def put(self, slot: int, choice: int) -> None:
        added = self._table.log_overlaps(choice)
        self._total = self._total - self._own(slot) + added
        self._design[slot : slot + 1] = [added]
        self._laplace.put(slot, choice)


def _surprisal(sums: Floats, count: int, log_det: Floats) -> Floats:
    """−log of the mean overlap, which cannot fall below what the Laplace gain implies."""
    floor = 1 / (count + np.exp(np.minimum(log_det.T / 2, 300)))
    return -0.5 * np.log(((sums / count) ** 2 + floor**2) / (1 + 1 / (count + 1) ** 2))


def _inner_sums(table: Predicted, weights: Floats) -> Floats:
    program = overlap_program(len(table.outer))
    points, outers = table.outer.shape[2:]
    sums = np.zeros((-(-points // _POINTS) * _POINTS, outers))
    for first in range(0, points, _POINTS):
        rows = np.arange(first, first + _POINTS)
        outer, inner = (side.take(rows, 2, mode="clip") for side in table[:2])
        for o in (slice(start, start + _OUTER) for start in range(0, outers, _OUTER)):
            for i in (slice(start, start + _INNER) for start in range(0, inner.shape[-1], _INNER)):
                sums[first : first + _POINTS, o] += program(
                    outer[..., o], inner[..., i], weights[o, i]
                )
    return sums[:points]


def _stabilised(model: Model, theta: Floats, points: Floats, sample: int) -> Floats:
    """Single precision is enough once each point's predictions are centred and scaled."""
    responses = model.distributions(theta, unlinked(points))
    values = np.empty((len(responses), 2, len(points), theta.shape[1]), np.float32)
    for response, (locations, variances) in zip(responses, values, strict=True):
        location, spread = np.broadcast_arrays(*response.stabilised(), locations.T)[:2]
        centre, unit = (
            np.nan_to_num(part[sample // 2], posinf=0, neginf=0) for part in (location, spread)
        )
        unit = 1 / np.where(unit > 0, unit, 1.0)
        locations.T[:] = (location - centre) * unit
        variances.T[:] = np.clip((spread * unit) ** 2, 1e-18, 1e18)
    return values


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
    positions = particles.positions[:, others[nearest]] + nudges.transpose(1, 0, 2)
    return situation.model.constrain(
        situation.readings.covariates, positions.reshape(len(root), -1)
    )[0]

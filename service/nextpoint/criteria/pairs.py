"""How much the readings that two parameter draws predict overlap: 1 if alike, 0 if far apart."""

from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.assay import Assay, pooled
from nextpoint.model.backends import Value
from nextpoint.model.chain import unlinked
from nextpoint.model.kernels import Program

# The sizes of one tile: points, outer draws, inner draws, and alike draws for each outer one.
POINTS, OUTER, INNER, ALIKE = 64, 64, 128, 8


class Predicted(NamedTuple):
    """[responses, location or spread, draws..., points], on the stabilised scale."""

    outer: Floats
    inner: Floats
    # [..., alike draws, outer draws, points]: draws that share each outer draw's targets.
    alike: Floats

    def log_overlaps(self, point: int) -> Floats:
        """[inner draws + alike draws, outer draws]"""
        outer = self.outer[:, :, None, :, point]
        others = self.inner[:, :, :, None, point], self.alike[..., point]
        return np.log(np.vstack([_overlaps(np, outer, other) for other in others]) + 1e-30)

    def summed_overlaps(
        self, inner_weights: Floats, alike_weights: Floats
    ) -> tuple[Floats, Floats]:
        """Weights are [other draws, outer draws], and the sums [outer draws, points]."""
        alike = _overlaps(np, self.outer[:, :, None], self.alike)
        program = overlap_program(len(self.outer))
        outers, points = self.outer.shape[2:]
        sums = np.zeros((outers, -(-points // POINTS) * POINTS))
        for p in _slices(points, POINTS):
            columns = np.arange(p.start, p.stop)
            outer, inner = (side.take(columns, -1, mode="clip") for side in self[:2])
            for o in _slices(outers, OUTER):
                for i in _slices(inner.shape[2], INNER):
                    sums[o, p] += program(outer[:, :, o], inner[:, :, i], inner_weights[i, o])
        return sums[:, :points], np.einsum("moc,mo->oc", alike, alike_weights)


def predict(assay: Assay, theta: Floats, outer: int, inner: int, points: Floats) -> Predicted:
    """`theta` holds the outer draws, the inner ones and then the alike ones."""
    responses = assay.model.distributions(theta, unlinked(points))
    # Single precision is enough once each point's predictions are centred and scaled.
    values = np.empty((len(responses), 2, theta.shape[1], len(points)), np.float32)
    for index, (response, (locations, spreads)) in enumerate(zip(responses, values, strict=True)):
        location, spread = np.broadcast_arrays(*response.stabilised(), locations)[:2]
        if assay.limits is not None and np.isfinite(assay.limits[index]).any():
            location, spread = pooled(response, assay.limits[index], location, spread)
        centre = np.where(np.isfinite(location[outer // 2]), location[outer // 2], 0.0)
        unit = np.where(spread[outer // 2] > 0, spread[outer // 2], 1.0)
        np.divide(location - centre, unit, out=locations)
        np.clip(np.divide(spread, unit, out=spreads), 1e-9, 1e9, out=spreads)
    first, second, rest = np.split(values, [outer, outer + inner], axis=2)
    alike = rest.reshape(len(responses), 2, rest.shape[2] // outer, outer, len(points))
    return Predicted(first, second, alike)


@cache
def overlap_program(responses: int) -> Program:
    shapes = (responses, 2, OUTER, POINTS), (responses, 2, INNER, POINTS), (INNER, OUTER)
    return Program(_summed_overlaps, *shapes, dtype=np.float32)


def _summed_overlaps(outer: Value, inner: Value, weights: Value) -> Value:
    return (_overlaps(jnp, outer[:, :, None], inner[:, :, :, None]) * weights[..., None]).sum(
        axis=0
    )


def _overlaps(xp: Value, first: Value, second: Value) -> Value:
    """The squared Bhattacharyya coefficient of two normals, multiplied over the responses."""
    total: Value = None
    for (location, spread), (other_location, other_spread) in zip(first, second, strict=True):
        inverse = 0.5 / (spread * spread + other_spread * other_spread)
        closeness = xp.exp((location - other_location) ** 2 * -inverse)
        overlap = closeness * inverse * other_spread * (4 * spread)
        total = overlap if total is None else total * overlap
    # A draw whose prediction is undefined is no reason to measure there.
    return xp.fmin(total, 1.0)


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]

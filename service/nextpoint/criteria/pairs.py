"""How much the readings that two parameter draws predict overlap: 1 if alike, 0 if far apart."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.checkpoints import checkpoint
from nextpoint.criteria.assay import Assay, pooled
from nextpoint.model.chain import unlinked

# The numbers in one block, which stays within the processor's cache.
_BLOCK = 2**15


class Predicted(NamedTuple):
    """[responses, location or spread, points, draws...], on the stabilised scale."""

    outer: Floats
    inner: Floats
    # [..., outer draws, alike draws]: draws that share each outer draw's targets.
    alike: Floats
    # Whether every spread is 1.
    even: bool

    def log_overlaps(self, point: int) -> Floats:
        """[outer draws, inner draws + alike draws]"""
        outer = self.outer[:, :, point, :, None]
        others = self.inner[:, :, point, None], self.alike[:, :, point]
        return np.log(np.hstack([_overlaps(outer, other, self.even) for other in others]) + 1e-30)

    def inner_overlaps(self) -> Iterator[Floats]:
        """[points, outer draws, inner draws], for a few points at a time."""
        points, step = (
            self.outer.shape[2],
            _BLOCK // self.outer.shape[3] // self.inner.shape[3] or 1,
        )
        for start in range(0, points, step):
            checkpoint()
            outer, inner = (side[:, :, start : start + step] for side in self[:2])
            yield _overlaps(outer[..., None], inner[..., None, :], self.even)

    def alike_overlaps(self) -> Floats:
        return _overlaps(self.outer[..., None], self.alike, self.even)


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
    first, second, rest = (
        np.ascontiguousarray(part.mT) for part in np.split(values, [outer, outer + inner], axis=2)
    )
    alike = rest.reshape(*rest.shape[:3], rest.shape[3] // outer, outer).mT.copy()
    return Predicted(first, second, alike, bool((values[:, 1] == 1).all()))


def _overlaps(first: Floats, second: Floats, even: bool) -> Floats:
    """The squared Bhattacharyya coefficient of two normals, multiplied over the responses."""
    overlaps = []
    for (location, spread), (other_location, other_spread) in zip(first, second, strict=True):
        overlap = location - other_location
        overlap *= overlap
        inverse = -0.25 if even else -0.5 / (spread * spread + other_spread * other_spread)
        overlap *= inverse
        np.exp(overlap, out=overlap)
        if not even:
            overlap *= inverse
            overlap *= other_spread
            overlap *= -4 * spread
        overlaps.append(overlap)
    total = reduce(np.multiply, overlaps)
    # A draw whose prediction is undefined is no reason to measure there.
    if math.isnan(total.max(initial=0)):
        total[np.isnan(total)] = 1.0
    return total

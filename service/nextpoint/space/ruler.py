"""Distances between points: Euclidean, and along the ground between longitudes and latitudes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from nextpoint.arrays import Floats, Mask
from nextpoint.space.axis import SLACK
from nextpoint_client.errors import InvalidInput

if TYPE_CHECKING:
    import pyproj

# No curve of the WGS 84 ellipsoid is tighter than a circle of this radius, in metres.
_LEAST_RADIUS = 6_335_439.0
METRES_PER_DEGREE = math.radians(_LEAST_RADIUS)
# Comparing so many pairs takes no longer than looking them up in a tree.
_MOST_PAIRS = 2**18


class Globe(NamedTuple):
    """The positions of the inputs that are degrees east and north."""

    longitude: int
    latitude: int


def check_degrees(globe: Globe | None, names: Sequence[str], points: Floats) -> None:
    for kind, index, limit in zip(Globe._fields, globe or (), (360, 90), strict=False):
        if (wrong := np.abs(points[:, index]) > limit).any():
            row = f"row {wrong.argmax() + 1}: " if len(points) > 1 else ""
            raise InvalidInput(
                f"{row}{names[index]} is {points[wrong.argmax(), index]:.10g}, but a {kind} lies "
                f"between -{limit} and {limit}; are these degrees, in the right columns?"
            )


@dataclass(frozen=True, eq=False)
class Ruler:
    """Says whether distances are below, at or above one unit."""

    # For each input, its unit; zero if it does not count. The globe's two share one, in metres.
    units: Floats
    globe: Globe | None

    @cached_property
    def counts(self) -> bool:
        """Whether any input does."""
        return bool(self.units.any())

    @cached_property
    def _globe(self) -> Globe | None:
        return self.globe if self.globe and self.units[self.globe.latitude] else None

    @cached_property
    def _flat(self) -> list[int]:
        return [int(i) for i in np.flatnonzero(self.units) if i not in (self._globe or ())]

    @cached_property
    def _surely_within(self) -> float:
        """A straight line this short joins points that are under one unit apart on the ground."""
        if not self._globe:
            return 1 - SLACK
        angle = self.units[self._globe.latitude] / (2 * _LEAST_RADIUS)
        return math.sin(min(angle, 1.0)) / angle * (1 - 1e-6)

    def placed(self, points: Floats, origin: Floats) -> Floats:
        """Coordinates in which straight lines are, in units, no longer than the distances."""
        flat = points.T[self._flat] - origin[self._flat, None]
        flat = (flat / self.units[self._flat, None]).T.copy()
        if not self._globe:
            return flat
        east, north = self._globe
        solid = _cartesian(points[:, east], points[:, north]) / self.units[north]
        return np.hstack([flat, solid])

    def squares(self, points: Floats, others: Floats) -> Floats:
        """[points, others]: squared distances, exact near 1 and on the right side of it always."""
        if not (len(points) and len(others) and self.counts):
            return np.zeros((len(points), len(others)))
        here, there = self.placed(points, points[0]), self.placed(others, points[0])
        return self._squares(points, others, here, there)

    def _squares(self, points: Floats, others: Floats, here: Floats, there: Floats) -> Floats:
        squares = scipy.spatial.distance.cdist(here, there, "sqeuclidean")
        if self._globe:
            rows, columns = np.nonzero((squares >= self._surely_within**2) & (squares < 1.001))
            if len(rows):
                one, other, globe = points[rows], others[columns], list(self._globe)
                metres = _ellipsoid().inv(*one[:, globe].T, *other[:, globe].T)[2]
                flat = ((here[rows] - there[columns])[:, : len(self._flat)] ** 2).sum(axis=1)
                squares[rows, columns] = flat + (metres / self.units[globe[1]]) ** 2
        return squares

    def close(self, points: Floats, others: Floats) -> Mask:
        """[points, others]: which pairs are less than one unit apart."""
        if not self.counts:
            return np.zeros((len(points), len(others)), bool)
        if len(self._flat) == 1 and not self._globe:
            (only,) = self._flat
            return np.abs(points[:, only, None] - others[:, only]) < (1 - SLACK) * self.units[only]
        return self.squares(points, others) < 1 - 2 * SLACK

    def among(self, points: Floats) -> Callable[[int], Mask]:
        """A test of which of these points are close to one of them, for many calls."""
        if len(self._flat) < 2 and not self._globe:
            return lambda index: self.close(points[index : index + 1], points)[0]
        placed = self.placed(points, points[0])

        def close(index: int) -> Mask:
            one = slice(index, index + 1)
            return self._squares(points[one], points, placed[one], placed)[0] < 1 - 2 * SLACK

        return close

    def far_from(self, others: Floats) -> Callable[[Floats], Mask]:
        """A test of which points are close to none of the others."""
        if not (len(others) and self.counts):
            return lambda points: np.ones(len(points), bool)

        @cache
        def tree() -> "scipy.spatial.KDTree":
            return scipy.spatial.KDTree(self.placed(others, others[0]), balanced_tree=False)

        def far(points: Floats) -> Mask:
            if len(points) * len(others) <= _MOST_PAIRS:
                return np.asarray(~self.close(others, points).any(axis=0))
            distances, _ = tree().query(self.placed(points, others[0]), distance_upper_bound=1)
            beyond = distances >= 1 - SLACK
            if len(unsure := np.flatnonzero(~beyond & (distances >= self._surely_within))):
                for part in np.array_split(unsure, 1 + len(unsure) * len(others) // 1_000_000):
                    beyond[part] = ~self.close(points[part], others).any(axis=1)
            return beyond

        return far

    def extents(self, centre: Floats) -> Floats:
        """For each input, a change that one unit from `centre` cannot exceed."""
        extents = self.units.copy()
        if self._globe:
            east, north = self._globe
            extents[north] /= METRES_PER_DEGREE
            poleward = math.radians(min(abs(centre[north]) + extents[north], 90))
            extents[east] = min(extents[north] / math.cos(poleward), 180)
        return extents


@cache
def _ellipsoid() -> "pyproj.Geod":
    import pyproj

    return pyproj.Geod(ellps="WGS84")


def _cartesian(longitudes: Floats, latitudes: Floats) -> Floats:
    east, north, shape = np.radians(longitudes), np.radians(latitudes), _ellipsoid()
    normal = shape.a / np.sqrt(1 - shape.es * np.sin(north) ** 2)
    across = normal * np.cos(north)
    up = normal * (1 - shape.es) * np.sin(north)
    return np.column_stack([across * np.cos(east), across * np.sin(east), up])

"""The area in which points may lie: a region with its holes, less the forbidden areas."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
import shapely.affinity
from shapely.geometry.base import BaseGeometry

from nextpoint.arrays import Floats, Mask
from nextpoint.space.axis import Axis
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Polygon

MAX_CORNERS = 200_000
# As a share of the ranges: how far inside an edge a point is put, so that it survives rounding.
_MARGIN = 1e-5
# A prepared shape builds its index on first use, and is not safe to share between threads.
_PREPARED = threading.Lock()
_COORDINATES = "are both in the same coordinates, and in the same order?"


@dataclass(frozen=True, eq=False)
class Ground:
    # The positions of the two inputs that the shapes are drawn in.
    plane: list[int]
    region: BaseGeometry
    forbidden: BaseGeometry

    @property
    def limits(self) -> dict[int, Floats]:
        """The region's least and greatest value of each of its inputs."""
        if self.region.is_empty:
            return {}
        return dict(zip(self.plane, np.reshape(self.region.bounds, (2, 2)).T, strict=True))

    def laid_on(self, axes: Sequence[Axis], on_globe: bool) -> "Ground":
        """Cut to the axes' ranges. With no region given, they are the region."""
        region, forbidden = (
            _around_the_globe(shape) if on_globe else shape
            for shape in (self.region, self.forbidden)
        )
        box = self._box(axes)
        if (region := box if region.is_empty else region & box).is_empty:
            raise InvalidInput(f"region: it lies outside the inputs' ranges; {_COORDINATES}")
        if not (forbidden.is_empty or forbidden.intersects(box)):
            raise InvalidInput(f"forbidden: it lies outside the inputs' ranges; {_COORDINATES}")
        # Cutting moves an edge by a rounding error, so the region is kept as drawn where it can be.
        return Ground(self.plane, self.region if box.covers(self.region) else region, forbidden)

    def holds(self, points: Floats) -> Mask:
        x, y = points[:, self.plane].T
        with _PREPARED:
            shapely.prepare([self.region, self.forbidden])
            inside = shapely.intersects_xy(self.region, x, y)
            return inside & ~shapely.intersects_xy(self.forbidden, x, y)

    def unrestricted(self) -> "Ground":
        return Ground(self.plane, self.region, shapely.Polygon())

    def within(self, axes: Sequence[Axis]) -> "Ground":
        return Ground(self.plane, self.region & self._box(axes), self.forbidden)

    def share(self, axes: Sequence[Axis]) -> float:
        """Of the box that the axes span."""
        box = self._box(axes)
        return (self._allowed & box).area / box.area if box.area else 1.0

    def edge(self, count: int) -> Floats:
        """[points, 2]: about `count` points just inside the edges, with the sharper corners."""
        if self._inner.is_empty:
            return np.zeros((0, 2))
        step = self._inner.length / count
        corners = shapely.get_coordinates(self._inner.simplify(step / 4))
        edges = shapely.multilinestrings(shapely.get_rings(shapely.get_parts(self._inner)))
        even = shapely.line_interpolate_point(edges, np.arange(count) * step)
        return np.vstack([corners[:: 1 + len(corners) // count], shapely.get_coordinates(even)])

    def pulled_in(self, points: Floats) -> Floats:
        """Moves the points that are outside to the nearest place inside."""
        outside = np.flatnonzero(~self.holds(points))
        if not len(outside) or self._inner.is_empty:
            return points
        cells, points = (outside[:, None], np.array(self.plane)), points.copy()
        lines = shapely.shortest_line(shapely.points(points[cells]), self._inner)
        points[cells] = shapely.get_coordinates(lines)[1::2]
        return points

    @cached_property
    def _allowed(self) -> BaseGeometry:
        return self.region - self.forbidden

    @cached_property
    def _inner(self) -> BaseGeometry:
        if self._allowed.is_empty:
            return self._allowed
        west, south, east, north = self.region.bounds
        margin = _MARGIN * max(east - west, north - south)
        return self._allowed.buffer(-margin, join_style="mitre")

    def _box(self, axes: Sequence[Axis]) -> BaseGeometry:
        x, y = (axes[index] for index in self.plane)
        return shapely.envelope(
            shapely.multipoints([(x.starts[0], y.starts[0]), (x.ends[-1], y.ends[-1])])
        )


def shape_of(polygons: Sequence[Polygon], on_globe: bool) -> BaseGeometry:
    """The union of the polygons, each checked."""
    if sum(len(ring.values) for polygon in polygons for ring in polygon.rings) > 2 * MAX_CORNERS:
        raise LimitExceeded(f"there may be {MAX_CORNERS:,} corners at most; simplify the outline")
    shapes = []
    for number, polygon in enumerate(polygons, 1):
        rings = [np.array(ring.values) for ring in polygon.rings]
        if not rings or any(len(r) < 6 or len(r) % 2 or not (abs(r) < 1e100).all() for r in rings):
            raise InvalidInput(f"polygon {number}: each ring needs three or more finite corners")
        outline, *holes = (ring.reshape(-1, 2) for ring in rings)
        if on_globe:
            _check_degrees(outline, number)
        if not (shape := shapely.Polygon(outline, holes)).is_valid:
            raise InvalidInput(f"polygon {number} is not valid: {shapely.is_valid_reason(shape)}")
        shapes.append(shape)
    return shapely.union_all(shapes) if shapes else shapely.Polygon()


def _around_the_globe(shape: BaseGeometry) -> BaseGeometry:
    """The shape under each of its longitudes, since 181° is −179°."""
    if shape.is_empty:
        return shape
    return shapely.union_all([shapely.affinity.translate(shape, turn) for turn in (-360, 0, 360)])


def _check_degrees(outline: Floats, number: int) -> None:
    if (np.abs(outline) > [360, 90]).any():
        raise InvalidInput(
            f"polygon {number}: its corners are not [longitude, latitude] in degrees; "
            "for other coordinates, name two plain inputs"
        )
    jumps = np.abs(np.diff(outline[:, 0], append=outline[0, 0]))
    if ((jumps > 180) & (jumps < 360)).any():
        raise InvalidInput(
            f"polygon {number}: an edge spans over 180° of longitude, so it could go either way "
            "round; write −179 as 181, cut the polygon at 180, or add a corner along the edge"
        )

"""The constraints on a design, and how to satisfy them exactly."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.optimize
import scipy.spatial

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.space.axis import SLACK, Axis

# As a share of a continuous input's range: what counts as the same place for `repeats: false`,
# and how much of an unreachable point's surroundings is given up with it.
_SAME_PLACE, _UNREACHABLE_REACH = 1e-3, 1e-2


@dataclass(frozen=True, eq=False)
class Space:
    axes: tuple[Axis, ...]
    # [candidates, settings], or None if any combination of the axes' values is allowed.
    table: Floats | None
    # The covariates of a new point. They are NaN where the table supplies them.
    covariates: Floats
    # For each input, its `min_gap` or zero.
    gaps: Floats
    repeats: bool
    # [points, inputs]: what is measured or pending, and what is unreachable.
    taken: Floats
    unreachable: Floats

    @cached_property
    def spans(self) -> Floats:
        return np.array([axis.span for axis in self.axes])

    def _resolution(self, share: float) -> Floats:
        """For each input, a distance within which two values are the same place."""
        return np.array(
            [
                share * axis.span if axis.continuous and self.table is None else 1e-9 * axis.span
                for axis in self.axes
            ]
        )

    @cached_property
    def separation(self) -> Floats:
        """Two points conflict if they are less than 1 apart in these units. Zeros do not count."""
        return self.gaps if self.repeats or self.gaps.any() else self._resolution(_SAME_PLACE)

    @cached_property
    def _separated(self) -> Indices:
        return np.flatnonzero(self.separation)

    @property
    def line(self) -> int | None:
        """The input that alone keeps points apart, if there is one and points move freely on it."""
        return int(self._separated[0]) if len(self._separated) == 1 and self.table is None else None

    def restricted(
        self,
        ranges: Mapping[int, tuple[float, float]],
        taken: Floats,
        unreachable: Floats,
        covariates: Floats,
    ) -> "Space":
        """The space for one stage. `ranges` holds the limits of some inputs, by position."""
        size = len(self.axes)
        axes = [a.within(*ranges[i]) if i in ranges else a for i, a in enumerate(self.axes)]
        space = replace(self, taken=taken[:, :size], unreachable=unreachable[:, :size])
        if self.table is not None:
            table = self.table[space.clear(self.table)]
            for index, (low, high) in ranges.items():
                table = table[(table[:, index] >= low) & (table[:, index] <= high)]
            given = np.concatenate([np.full(size, np.nan), covariates])
            return replace(space, table=np.where(np.isnan(table), given, table), axes=tuple(axes))
        # On a line, the constraints become holes in the axis, where packing is exact.
        if (line := self.line) is not None and len(taken):
            axes[line] = axes[line].away_from(taken[:, line], self.separation[line])
            space = replace(space, taken=space.taken[:0])
        if size == 1 and len(unreachable):
            axes[0] = axes[0].away_from(unreachable[:, 0], self._resolution(_UNREACHABLE_REACH)[0])
            space = replace(space, unreachable=space.unreachable[:0])
        return replace(space, axes=tuple(axes), covariates=covariates)

    @property
    def empty(self) -> bool:
        if self.table is not None:
            return not len(self.table)
        return not all(len(axis.starts) for axis in self.axes)

    def with_covariates(self, inputs: Floats) -> Floats:
        points = np.empty((len(inputs), len(self.axes) + len(self.covariates)))
        points[:, : len(self.axes)], points[:, len(self.axes) :] = inputs, self.covariates
        return points

    def clear(self, points: Floats) -> Mask:
        """Which points keep their distance from everything taken or unreachable."""
        clear = np.ones(len(points), bool)
        if len(self.taken) and len(self._separated):
            clear &= self._far(points, self.taken, self.separation)
        if len(self.unreachable) and self.axes:
            clear &= self._far(points, self.unreachable, self._resolution(_UNREACHABLE_REACH))
        return clear

    def _far(self, points: Floats, others: Floats, units: Floats) -> Mask:
        used = np.flatnonzero(units)
        origin = others[0, used]
        tree = scipy.spatial.KDTree((others[:, used] - origin) / units[used])
        distances, _ = tree.query((points[:, used] - origin) / units[used], distance_upper_bound=1)
        return distances >= 1 - SLACK

    def conflicts(self, points: Floats, others: Floats) -> Mask:
        """[points, others]: which pairs are too close."""
        if not len(self._separated):
            return np.zeros((len(points), len(others)), bool)
        squares = sum(
            ((points[:, index, None] - others[:, index]) / self.separation[index]) ** 2
            for index in self._separated
        )
        return np.less(squares, 1 - 2 * SLACK)

    def projected(self, wanted: Floats, current: Floats) -> Floats:
        """An allowed design near `wanted`. A point that cannot move stays as in `current`, which
        must be allowed."""
        design = wanted.copy()
        for index, axis in enumerate(self.axes):
            if index != self.line:
                design[:, index] = axis.nearest(wanted[:, index])
        if (line := self.line) is not None:
            axis, gap = self.axes[line], float(self.separation[line])
            order = np.argsort(wanted[:, line], kind="stable")
            # With the gaps taken out, the nearest separated design is an isotonic regression.
            offsets = gap * np.arange(len(order))
            spread = wanted[order, line]
            if (np.diff(spread) < gap).any():
                spread = scipy.optimize.isotonic_regression(spread - offsets).x + offsets
            design[order, line] = axis.separated(axis.nearest(spread).tolist(), gap)
            return design if self.clear(design).all() else current
        stuck = ~self.clear(design)
        while True:
            design[stuck] = current[stuck]
            clashing = (self.conflicts(design, design) & ~np.eye(len(design), dtype=bool)).any(
                axis=1
            )
            if not (clashing & ~stuck).any():
                return design
            stuck |= clashing

    def rounded(self, design: Floats) -> Floats:
        """Keeps six digits of each continuous value, so that a person can read and type it."""
        if self.table is not None or not any(axis.continuous for axis in self.axes):
            return design
        wanted = design.copy()
        for index, axis in enumerate(self.axes):
            if axis.continuous:
                sizes = np.clip(np.abs(design[:, index]), 1e-9 * axis.span, axis.span)
                digits = 5 - np.floor(np.log10(sizes)).astype(int)
                wanted[:, index] = list(map(round, design[:, index].tolist(), digits.tolist()))
        if (line := self.line) is None:
            return self.projected(wanted, design)
        # Pushing, where projecting would average, keeps the digits short.
        order = np.argsort(wanted[:, line], kind="stable")
        for index, axis in enumerate(self.axes):
            wanted[:, index] = axis.nearest(wanted[:, index])
        values = wanted[order, line].tolist()
        wanted[order, line] = self.axes[line].separated(values, float(self.separation[line]))
        return wanted if self.clear(wanted).all() else design

"""The constraints on a design, and how to satisfy them exactly."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.space.axis import SLACK, Axis, huddled
from nextpoint.space.ruler import METRES_PER_DEGREE, Globe, Ruler

if TYPE_CHECKING:
    from nextpoint.space.ground import Ground

# As a share of a continuous input's range: what counts as the same place for `repeats: false`,
# and how much of an unreachable or forbidden point's surroundings is given up with it.
_SAME_PLACE, _UNREACHABLE_REACH = 1e-3, 1e-2
# As a share of the range: how far a typed site may be from the candidate that it means.
_TYPED = 1e-5


def _no_points() -> Floats:
    return np.zeros((0, 0))


@dataclass(frozen=True, eq=False)
class Space:
    axes: tuple[Axis, ...]
    # [candidates, settings], or None if any combination of the axes' values is allowed.
    table: Floats | None
    # The covariates of a new point. They are NaN where the table supplies them.
    covariates: Floats
    # For each input, its `min_gap` or zero. Those of the globe are equal, and in metres.
    gaps: Floats
    repeats: bool
    # [points, inputs]: what is measured or pending, and what is unreachable.
    taken: Floats
    unreachable: Floats
    globe: Globe | None = None
    ground: "Ground | None" = None
    # [sites, inputs]. The clock's column is NaN if they are forbidden at all times.
    forbidden: Floats = field(default_factory=_no_points)
    cost: Callable[[Floats], Floats] | None = None
    # What a design may cost in all.
    funds: float = math.inf
    # [sensors, inputs]: a design's first point is within `travel` of the first, and so on. A
    # sensor that may begin anywhere has NaN.
    origins: Floats = field(default_factory=_no_points)
    travel: float = 0.0

    @cached_property
    def kept(self) -> dict[str, Any]:
        """The last of each thing that was made from this space alone. Stages may share a space."""
        return {}

    @cached_property
    def spans(self) -> Floats:
        return np.array([axis.span for axis in self.axes])

    def _resolution(self, share: float) -> Floats:
        """For each input, a distance within which two values are the same place."""
        shares = [share if a.continuous and self.table is None else 1e-9 for a in self.axes]
        units = self.spans * shares
        if self.globe:
            # A millimetre at least, since 180° and −180° differ by the rounding of a sine.
            units[[*self.globe]] = max(units[[*self.globe]].min() * METRES_PER_DEGREE, 1e-3)
        return units

    @cached_property
    def separation(self) -> Floats:
        """Two points conflict if they are less than 1 apart in these units. Zeros do not count."""
        return self.gaps if self.repeats or self.gaps.any() else self._resolution(_SAME_PLACE)

    @cached_property
    def _separated(self) -> Indices:
        return np.flatnonzero(self.separation)

    @cached_property
    def spacing(self) -> Ruler:
        return Ruler(self.separation, self.globe)

    @cached_property
    def typing(self) -> Ruler:
        """Within one of its units, two sites are the same one typed with different digits."""
        units = _TYPED * self.spans
        if self.globe:
            units[[*self.globe]] = min(units[[*self.globe]].max() * METRES_PER_DEGREE, 10)
        return Ruler(units, self.globe)

    @cached_property
    def stride(self) -> Ruler:
        return Ruler(np.full(len(self.axes), self.travel), self.globe)

    @cached_property
    def obstructed(self) -> bool:
        """Whether anything but the axes and the gaps rules points out."""
        blocked = len(self.unreachable) + len(self.forbidden) + len(self.origins)
        return bool(blocked or self.ground or self.funds < math.inf)

    @cached_property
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
        if len(taken) and self.separation.any() and not self.gaps.any():
            taken = self.matched(taken[:, :size])
        space = replace(self, taken=taken[:, :size], unreachable=unreachable[:, :size])
        if self.table is not None:
            table = self.table[space.clear(self.table)]
            for index, (low, high) in ranges.items():
                table = table[(table[:, index] >= low) & (table[:, index] <= high)]
            given = np.concatenate([np.full(size, np.nan), covariates])
            np.copyto(table, given, where=np.isnan(table))
            return replace(space, table=table, axes=tuple(axes))
        # On a line, the constraints become holes in the axis, where packing is exact.
        if (line := self.line) is not None and len(taken):
            axes[line] = axes[line].away_from(taken[:, line], self.separation[line])
            space = replace(space, taken=space.taken[:0])
        if size == 1 and len(shunned := np.append(space.unreachable, space.forbidden)):
            axes[0] = axes[0].away_from(shunned, self._resolution(_UNREACHABLE_REACH)[0])
            space = replace(space, unreachable=space.unreachable[:0], forbidden=_no_points())
        if self.ground and ranges and all(len(axis.starts) for axis in axes):
            space = replace(space, ground=self.ground.within(axes))
        return replace(space, axes=tuple(axes), covariates=covariates)

    def unrestricted(self) -> "Space":
        """The whole region or table, wherever new points may or may not go."""
        ground = self.ground.unrestricted() if self.ground else None
        nothing = self.unreachable[:0]
        bare = Space(self.axes, self.table, self.covariates, self.gaps, True, nothing, nothing)
        bare = replace(bare, globe=self.globe, ground=ground)
        return bare.restricted({}, nothing, nothing, self.covariates)

    @property
    def empty(self) -> bool:
        if self.table is not None:
            return not len(self.table)
        return not all(len(axis.starts) for axis in self.axes)

    def with_covariates(self, inputs: Floats) -> Floats:
        points = np.empty((len(inputs), len(self.axes) + len(self.covariates)))
        points[:, : len(self.axes)], points[:, len(self.axes) :] = inputs, self.covariates
        return points

    def matched(self, inputs: Floats) -> Floats:
        """Replaces inputs that were typed with fewer digits by the allowed ones that they mean."""
        if self.table is not None:
            rows = self.candidates_at(inputs)
            return np.where(rows[:, None] < 0, inputs, self.table[rows, : len(self.axes)])
        nearest, reach = self._on_axes(inputs), [_TYPED * (not a.continuous) for a in self.axes]
        return np.where(np.abs(nearest - inputs) <= self.spans * reach, nearest, inputs)

    def offers(self, inputs: Floats) -> Mask:
        """Which points are in the table or on the axes, to the digits that people type."""
        if self.table is not None:
            return self.candidates_at(inputs) >= 0
        matched = self.matched(inputs)
        return np.all([axis.allows(matched[:, i]) for i, axis in enumerate(self.axes)], axis=0)

    def candidates_at(self, inputs: Floats) -> Indices:
        """The row of the table that has each point's inputs, or −1."""
        if not self.axes:
            return np.zeros(len(inputs), int)
        distances, rows = self._index.query(inputs / self.spans, distance_upper_bound=_TYPED)
        return np.where(np.isfinite(distances), rows, -1)

    def twins(self, row: int) -> Floats:
        """The candidates that have the inputs of this one."""
        assert self.table is not None
        if not self.axes:
            return self.table
        return self.table[self._index.query_ball_point(self._index.data[row], 0.0)]

    @cached_property
    def _index(self) -> "scipy.spatial.KDTree":
        assert self.table is not None
        scaled = self.table[:, : len(self.axes)] / self.spans
        return scipy.spatial.KDTree(scaled, balanced_tree=False)

    def _on_axes(self, inputs: Floats) -> Floats:
        return np.array([axis.nearest(inputs[:, i]) for i, axis in enumerate(self.axes)]).T

    def nearest(self, inputs: Floats) -> Floats:
        """Close by on the axes, and on the ground too if that can be had."""
        inputs = self._on_axes(inputs)
        return self._on_axes(self.ground.pulled_in(inputs)) if self.ground else inputs

    def clear(self, points: Floats) -> Mask:
        """Which points are on the ground, and away from all that is taken or ruled out."""
        clear = self.ground.holds(points) if self.ground else np.ones(len(points), bool)
        for far in self._distance_tests:
            clear &= far(points)
        return clear

    @cached_property
    def _distance_tests(self) -> list[Callable[[Floats], Mask]]:
        tests = [self.spacing.far_from(self.taken)] if len(self.taken) else []
        for sites in (self.unreachable, self.forbidden):
            if len(sites) and self.axes:
                units = np.where(np.isnan(sites[0]), 0, self._resolution(_UNREACHABLE_REACH))
                tests.append(Ruler(units, self.globe).far_from(sites))
        return tests

    def conflicts(self, points: Floats, others: Floats) -> Mask:
        """[points, others]: which pairs are too close."""
        return self.spacing.close(points, others)

    def costs(self, points: Floats) -> Floats:
        return self.cost(points) if self.cost else np.zeros(len(points))

    def reaches(self, points: Floats) -> Mask:
        """[sensors, points]: where each moving sensor can get to."""
        reaches = np.ones((len(self.origins), len(points)), bool)
        for row, origin in zip(reaches, self.origins, strict=True):
            if not np.isnan(origin).any():
                row[:] = self.stride.squares(origin[None], points)[0] <= 1 + 2 * SLACK
        return reaches

    def offenders(self, design: Floats) -> Mask:
        """Which points are not clear, are too close to another, or are out of their reach."""
        clashes = self.conflicts(design, design) & ~np.eye(len(design), dtype=bool)
        offenders = ~self.clear(design) | clashes.any(axis=1)
        if sensors := len(self.origins):
            offenders[:sensors] |= ~self.reaches(design).diagonal()
            offenders[sensors:] = True
        return offenders

    def permits(self, design: Floats) -> bool:
        """The exact test of a whole design whose points are on the axes or in the table."""
        return not self.offenders(design).any() and self.costs(design).sum() <= self.funds

    def projected(self, wanted: Floats, current: Floats) -> Floats:
        """An allowed design near `wanted`. A point that cannot move stays as in `current`, which
        must be allowed."""
        design = wanted.copy()
        design[:, : len(self.axes)] = self.nearest(wanted)
        if (line := self.line) is not None:
            axis, gap = self.axes[line], float(self.separation[line])
            order = np.argsort(wanted[:, line], kind="stable")
            spread = wanted[order, line]
            if (spread[1:] - spread[:-1] < (1 - SLACK) * gap).any():
                spread = huddled(spread, np.ones(len(spread)), gap)[0]
            design[order, line] = axis.separated(axis.nearest(spread).tolist(), gap)
            return design if not self.obstructed or self.permits(design) else current
        if not (self.obstructed or self.spacing.counts):
            return design
        stuck = ~self.clear(design)
        while True:
            design[stuck] = current[stuck]
            clashing = self.offenders(design)
            if not (clashing & ~stuck).any() and (costs := self.costs(design)).sum() > self.funds:
                clashing = costs > self.costs(current)
            if not (clashing & ~stuck).any():
                return design
            stuck |= clashing

    def rounded(self, design: Floats) -> Floats:
        """With continuous values that a person can read and type."""
        if self.table is not None or not any(axis.continuous for axis in self.axes):
            return design
        wanted = design.copy()
        for index, axis in enumerate(self.axes):
            if axis.continuous:
                wanted[:, index] = list(map(axis.rounded, design[:, index].tolist()))
        if (line := self.line) is None:
            return self.projected(wanted, design)
        # Pushing, where projecting would average, keeps the digits short.
        order = np.argsort(wanted[:, line], kind="stable")
        for index, axis in enumerate(self.axes):
            wanted[:, index] = axis.nearest(wanted[:, index])
        values = wanted[order, line].tolist()
        wanted[order, line] = self.axes[line].separated(values, float(self.separation[line]))
        return wanted if not self.obstructed or self.permits(wanted) else design

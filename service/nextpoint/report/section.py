"""The line or plane through the inputs that a plot shows, and its places."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpoint.arrays import Floats, Mask
from nextpoint.engine.problem import Problem
from nextpoint.history.state import History
from nextpoint.report import series
from nextpoint.report.cells import aspect_of, inputs_named, is_torn, label_of
from nextpoint.space.pools import cover, even_lines, lattice, with_waste
from nextpoint.space.space import Space
from nextpoint_client.geojson import plane_of
from nextpoint_client.v1 import views_pb2 as views
from nextpoint_client.v1.spec_pb2 import Input


@dataclass(frozen=True, eq=False)
class Section:
    problem: Problem
    # The positions of the one or two inputs that vary.
    free: list[int]
    # [settings]: the point that it passes through.
    through: Floats

    @cached_property
    def space(self) -> Space:
        return self.problem.space.unrestricted()

    @cached_property
    def inputs(self) -> list[Input]:
        names = [self.space.axes[index].name for index in self.free]
        return inputs_named(self.problem.spec.inputs, names)

    @cached_property
    def held(self) -> list[int]:
        return [index for index in varying(self.problem) if index not in self.free]

    @property
    def where(self) -> str:
        """A sentence for the caption, if any input is held."""
        held = (f"{self.space.axes[i].name} = {self.through[i]:.6g}" for i in self.held)
        return f" At {', '.join(held)}." if self.held else ""

    def holds(self, points: Floats) -> Mask:
        offsets = np.abs(points[:, self.held] - self.through[self.held])
        return np.asarray((offsets <= 1e-6 * self.space.spans[self.held]).all(axis=1))

    def along(self, values: Floats) -> Floats:
        places = np.tile(self.through, (len(values), 1))
        places[:, self.free[0]] = values
        return places

    def places(self, count: int) -> tuple[Floats, Floats]:
        """About `count` of the spec's points: [places, settings], and where to draw each."""
        space, inputs = self.space, len(self.space.axes)
        if space.table is not None:
            rows = space.table[self.holds(space.table)]
            places, drawn = _binned(np.where(np.isnan(rows), self.through, rows), self.free, count)
            return places, self.located(drawn)
        lines = [self.through[[index]] for index in range(inputs)]
        even = even_lines([space.axes[index] for index in self.free], with_waste(space, count))
        for index, values in zip(self.free, even, strict=True):
            lines[index] = values
        places = lattice(space, lines)
        places[:, inputs:] = self.through[inputs:]
        return places, self.located(places)

    def located(self, points: Floats) -> Floats:
        """[1 or 2, points]: the coordinates of the picture."""
        coordinates = points[:, self.free].T.copy()
        if self._is_torn:
            coordinates[0] %= 360
        return coordinates

    @cached_property
    def _is_torn(self) -> bool:
        east = self.inputs[0]
        return east.longitude and is_torn(east, cover(self.space, 256)[:, self.free[0]])

    def sites(
        self, name: str, style: str, points: Floats, labels: Sequence[str] = ()
    ) -> views.Series:
        x, y = self.located(points)
        return series.dots(name, style, x, y, labels)

    def map(
        self,
        kind: "views.PlotKind.ValueType",
        title: str,
        caption: str,
        layers: Sequence[views.Series],
    ) -> views.Plot:
        across, up = self.inputs
        labels = label_of(across), label_of(up)
        found = series.plot(kind, title, caption + self.where, labels, layers)
        if layers[0].x:
            found.aspect = aspect_of(across, up, np.array(layers[0].x), np.array(layers[0].y))
        return found


def varying(problem: Problem) -> list[int]:
    return [index for index, axis in enumerate(problem.space.axes) if axis.high > axis.low]


def main_section(problem: Problem, through: Floats) -> Section | None:
    """Over the ground if there is one, or else the first inputs. None if no input varies."""
    names, free = [axis.name for axis in problem.space.axes], varying(problem)
    plane = [names.index(name) for name in plane_of(problem.spec) if name in names]
    chosen = plane if len(plane) == 2 and set(plane) <= set(free) else free[:2]
    return Section(problem, chosen, through) if chosen else None


def point_of_interest(history: History) -> Floats:
    """[settings]: the next point, or the latest reading, or else one in the middle."""
    if history.pending:
        return history.settings_of([next(iter(history.pending.values()))])[0]
    if history.counted:
        return history.settings_of([history.observations[history.counted[-1]]])[0]
    points = cover(history.problem.open_space, 27)
    return points[len(points) // 2]


def _binned(rows: Floats, free: list[int], count: int) -> tuple[Floats, Floats]:
    """Of too many candidates, one stands for each cell of a grid, and is drawn at its centre."""
    rows = rows[np.unique(rows[:, free], axis=0, return_index=True)[1]] if len(rows) < 1e5 else rows
    if len(rows) <= 2 * count:
        return rows, rows
    bins, lows = round(count ** (1 / len(free))), rows[:, free].min(axis=0)
    widths = np.maximum(np.ptp(rows[:, free], axis=0), 1e-300) / bins
    cells = np.minimum((rows[:, free] - lows) // widths, bins - 1)
    chosen = np.unique(cells @ bins ** np.arange(len(free))[::-1], return_index=True)[1]
    drawn = rows[chosen]
    if len(free) > 1:
        drawn[:, free] = lows + (cells[chosen] + 0.5) * widths
    return rows[chosen], drawn

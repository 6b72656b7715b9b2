"""The compiled marches, which give whatever sums of exponentials cannot.

A *sheet* is some points of one subject, in the order of the clock, with a tile of draws. One
program takes any number of points, subjects and doses, some sheets at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.cores import on_cores
from nextpoint.model.backends import Dosed, Value
from nextpoint.model.dynamics.events import CAPACITY, table_width
from nextpoint.model.dynamics.march import onward, start
from nextpoint.model.dynamics.points import Points, Theta, of_subjects
from nextpoint.model.dynamics.solve import course_of
from nextpoint.model.dynamics.system import TOLERANCE
from nextpoint.model.jax_backend import JAX
from nextpoint.model.parser import Name
from nextpoint.model.programs import Program
from nextpoint.model.structure import Structure

# The draws that are solved side by side, and so wait for the slowest of them: one
# subject's, a cohort's chains, and those with slopes.
_LANES, _COHORT_LANES, _SLOPE_LANES = 256, 64, 32
_SHEETS, _LINES = 16, 256


class Marches:
    """For one exposure, or else for all the states."""

    def __init__(self, structure: Structure, constant_count: int, exposure: str | None) -> None:
        assert structure.dynamics is not None
        self.structure, self.dynamics = structure, structure.dynamics
        self.names = (exposure,) if exposure else structure.dynamics.states
        reach = structure.reach([Name(self.names[0])])
        self.moving = [i for i, name in enumerate(structure.parameters) if name in reach]

        def program(lanes: int, slopes: bool) -> Program:
            return Program(
                partial(_sheets, structure, self.names, tuple(self.moving), slopes),
                (constant_count,),
                (_SHEETS, len(self.moving), lanes),
                (_SHEETS, 3),
                (_LINES, len(structure.conditions)),
                (CAPACITY + 1, table_width(self.dynamics)),
                (),
                (),
                brief=True,
            )

        self.program, self.slope_program = program(_LANES, False), program(_SLOPE_LANES, True)
        self.cohort_program = program(_COHORT_LANES, False)

    def compile(self, with_slopes: bool) -> None:
        (self.slope_program if with_slopes else self.program).compile()

    def prepared(self, names: Sequence[str], points: Points) -> "_Prepared":
        return _Prepared(self, names, points)


class _Call(NamedTuple):
    # Of each sheet: its subject, and its tile of draws.
    subjects: Indices
    tiles: Indices
    # Of each line: its point, and its tile.
    line_points: Indices
    line_tiles: Indices
    arguments: tuple[Value, ...]


class _Prepared:
    def __init__(self, marches: Marches, names: Sequence[str], points: Points) -> None:
        self._marches, self._points = marches, points
        self._wanted = list(map(marches.names.index, names))
        times = points.conditions[marches.structure.inputs.index(marches.dynamics.clock)]
        order = np.lexsort([times, points.owners])
        runs = np.split(order, np.flatnonzero(np.diff(points.owners[order])) + 1)
        self._sheets = [run[i : i + _LINES] for run in runs for i in range(0, len(run), _LINES)]
        self._calls: dict[int, list[_Call]] = {}

    def values(self, theta: Theta, tolerance: float) -> Sequence[Floats]:
        program, lanes = self._marches.program, _LANES
        if theta[-1].ndim > 1:
            program, lanes = self._marches.cohort_program, _COHORT_LANES
        return list(self._solved(program, lanes, 1, theta, tolerance)[:, :, 0])

    def slopes(self, theta: Theta) -> Sequence[tuple[Floats, Floats]]:
        program, orders = self._marches.slope_program, 1 + len(self._marches.moving)
        found = self._solved(program, _SLOPE_LANES, orders, theta, TOLERANCE)
        return [(each[:, 0], each[:, 1:]) for each in found]

    def _solved(
        self, program: Program, lanes: int, orders: int, theta: Theta, tolerance: float
    ) -> Floats:
        """[names, points, orders, draws]"""
        points, draws = self._points, theta[0].shape[-1]
        tiles, everyone = -(-draws // lanes), np.arange(len(points.tables))
        padded = np.empty((len(everyone), len(self._marches.moving), tiles * lanes))
        for place, index in enumerate(self._marches.moving):
            padded[:, place, :draws] = of_subjects(theta[index], everyone)
        padded[..., draws:] = padded[..., draws - 1 : draws]
        padded = padded.reshape(*padded.shape[:2], tiles, lanes)
        found = np.empty((len(self._wanted), len(points.owners), orders, tiles, lanes))

        def solve(call: _Call) -> None:
            own = padded[call.subjects, :, call.tiles]
            lines = program(points.constants, own, *call.arguments, np.float64(tolerance))
            for values, index in zip(found, self._wanted, strict=True):
                used = lines[:, :, : len(call.line_points), index]
                values[call.line_points, :, call.line_tiles] = used.T

        if tiles not in self._calls:
            self._calls[tiles] = list(self._laid_out(tiles))
        program.compile()
        on_cores(solve, self._calls[tiles])
        return found.reshape(*found.shape[:3], -1)[..., :draws]

    def _laid_out(self, tiles: int) -> Iterator[_Call]:
        """In at least two calls where it can, for as many cores."""
        points, most = self._points, min(_SHEETS, -(-tiles * len(self._sheets) // 2))
        waiting: list[tuple[int, int, Indices]] = []
        # Where each subject's events begin, of those in the call. The first row is kept free.
        places: dict[int, int] = {}
        events, used, lines = self._blank(), 1, 0
        for sheet in self._sheets:
            table = points.tables[subject := int(points.owners[sheet[0]])]
            for tile in range(tiles):
                full = subject not in places and used + len(table) > len(events)
                if full or len(waiting) == most or lines + len(sheet) > _LINES:
                    yield self._call(waiting, places, events)
                    waiting, lines = [], 0
                if full:
                    events, places, used = self._blank(), {}, 1
                if subject not in places:
                    events[used : used + len(table)] = table
                    # The last columns point to rows of the table.
                    events[used : used + len(table), -len(self._marches.dynamics.lanes) :] += used
                    places[subject], used = used, used + len(table)
                waiting.append((subject, tile, sheet))
                lines += len(sheet)
        if waiting:
            yield self._call(waiting, places, events)

    def _blank(self) -> Floats:
        return np.zeros((CAPACITY + 1, table_width(self._marches.dynamics)))

    def _call(
        self, waiting: list[tuple[int, int, Indices]], places: dict[int, int], events: Floats
    ) -> _Call:
        subjects, tiles = np.zeros((2, _SHEETS), int)
        subjects[: len(waiting)], tiles[: len(waiting)], sheets = zip(*waiting, strict=True)
        sizes, points = list(map(len, sheets)), np.concatenate(sheets)
        bounds, lines = np.zeros((_SHEETS, 3)), np.zeros((_LINES, len(self._points.conditions)))
        bounds[: len(sizes), 0] = [places[subject] for subject, *_ in waiting]
        bounds[: len(sizes), 1:] = np.column_stack([np.cumsum(sizes) - sizes, np.cumsum(sizes)])
        lines[: len(points)] = self._points.conditions[:, points].T
        arguments = bounds, lines, events, np.float64(len(sizes))
        return _Call(subjects, tiles, points, tiles[: len(sizes)].repeat(sizes), arguments)


def _sheets(
    structure: Structure,
    names: tuple[str, ...],
    moving: tuple[int, ...],
    with_slopes: bool,
    constants: Value,
    theta: Value,
    bounds: Value,
    lines: Value,
    events: Value,
    count: Value,
    tolerance: Value,
) -> Value:
    """[draws, value and slopes, lines, names], for the first `count` sheets.

    `bounds` has each sheet's opening row of the events, its first line, and the next sheet's.
    """
    dynamics = structure.dynamics
    assert dynamics is not None
    structure = replace(structure, dynamics=replace(dynamics, tolerance=tolerance))
    parameters, bounds = [structure.parameters[i] for i in moving], bounds.astype(jnp.int32)
    # Then all the lines of a sheet lie on one course, and one pass in order serves them.
    onwards = names == dynamics.states and set(structure.dynamic_leaves()) <= set(parameters)

    def add_sheet(theta: Value, index: Value, carried: tuple[Value, Value]) -> tuple[Value, Value]:
        found, events = carried
        numbers = Dosed(constants, events.at[0].set(events[bounds[index, 0]]))
        values = dict(zip(parameters, theta[index], strict=True))
        course = course_of(structure, numbers, values) if onwards else None

        def add_line(line: Value, carried: tuple[Value, Value]) -> tuple[Value, Value]:
            found, cursor = carried
            scope = structure.scope(JAX, numbers, [0.0] * len(structure.parameters), lines[line])
            scope.known.update(values)
            if course:
                cursor, states = onward(course, cursor, scope(Name(dynamics.clock)))
                scope.known.update(zip(names, states, strict=True))
            return found.at[line].set(jnp.stack([scope(Name(name)) for name in names])), cursor

        opening = found, course and start(course)
        first, end = bounds[index, 1:]
        return jax.lax.fori_loop(first, end, add_line, opening)[0], numbers.events

    def path(theta: Value) -> Value:
        empty = jnp.zeros((_LINES, len(names))), events
        return jax.lax.fori_loop(0, count.astype(jnp.int32), partial(add_sheet, theta), empty)[0]

    def of_draw(theta: Value) -> Value:
        if not (with_slopes and moving):
            return path(theta)[None]
        directions = np.broadcast_to(np.eye(len(moving))[:, None], (len(moving), *theta.shape))
        values, slopes = jax.vmap(lambda d: jax.jvp(path, (theta,), (d,)), out_axes=(None, 0))(
            directions
        )
        return jnp.concatenate([values[None], slopes])

    return jax.vmap(of_draw, -1)(theta)

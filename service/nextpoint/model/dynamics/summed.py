"""Feeds `superposed` with the formulas of a linear system, for states, areas and troughs."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nextpoint.arrays import Floats, Indices, quietly
from nextpoint.checkpoints import checkpoint
from nextpoint.model.backends import NUMPY, NUMPY_WITH_SLOPES, Value
from nextpoint.model.dynamics.pieces import cut
from nextpoint.model.dynamics.points import Points, Theta, of_subjects
from nextpoint.model.dynamics.superposed import Superposition
from nextpoint.model.dynamics.system import Exposure, Formulas, Linear
from nextpoint.model.expressions import Scope
from nextpoint.model.structure import Structure
from nextpoint.model.tape import Tape
from nextpoint.model.terms import Term, jacobian

# Samples and doses times draws, at a time: a few such arrays stay within the processor's cache.
_BLOCK = 2**16
# The imaginary part for a slope of 1. Its square is lost in rounding.
_STEP = 2.0**-100


class Sums:
    def __init__(
        self, structure: Structure, constant_count: int, linear: Linear, exposure: Exposure | None
    ) -> None:
        dynamics = structure.dynamics
        assert dynamics is not None
        self.structure, self.dynamics = structure, dynamics
        self.linear, self.exposure = linear, exposure
        leaves = structure.dynamic_leaves(*[exposure.of] if exposure else [])
        # The parameters and the settings that it reads.
        self.moving = [i for i, name in enumerate(structure.parameters) if name in leaves]
        self.settings = [i for i, name in enumerate(structure.settings) if name in leaves]
        routes = (node for route in dynamics.routes for node in route.nodes)
        self.nodes = *linear.nodes, *dynamics.initials, *routes
        self._places = {id(node): index for index, node in enumerate(self.nodes)}
        self.varying = list(map(structure.varies, self.nodes))
        self._names = leaves + dynamics.covariates
        lengths = constant_count, len(self._names)
        self.tape, self.slope_tape = Tape(self._values, *lengths), Tape(self._slopes, *lengths)

    def compile(self, with_slopes: bool) -> None:
        (self.slope_tape if with_slopes else self.tape).compile()

    def looked_up(self, values: Sequence[Value]) -> Formulas:
        """For the very objects in `nodes`, since hashing a whole tree is slow."""
        return lambda node: values[self._places[id(node)]]

    def prepared(self, names: Sequence[str], points: Points) -> "_Prepared":
        return _Prepared(self, names, points)

    def _values(self, constants: Value, leaves: list[Term]) -> list[Value]:
        known = dict(zip(self._names, leaves, strict=True))
        scope = Scope(NUMPY_WITH_SLOPES, self.structure.defined, constants, known)
        return list(map(scope, self.nodes))

    def _slopes(self, constants: Value, leaves: list[Term]) -> list[Value]:
        values = self._values(constants, leaves)
        return values + [s for row in jacobian(values, leaves[: len(self.moving)]) for s in row]


class _Prepared:
    def __init__(self, sums: Sums, names: Sequence[str], points: Points) -> None:
        structure, dynamics, exposure = sums.structure, sums.dynamics, sums.exposure
        self._sums, self._points = sums, points
        known = dict(zip(structure.conditions, points.conditions, strict=True))
        scope, zero = Scope(NUMPY, structure.defined, points.constants, known), 0.0 * points.owners
        self._span = float(scope(dynamics.span))
        ends = (
            [scope(n) + zero for n in exposure.arguments] if exposure else [known[dynamics.clock]]
        )
        # Where settings reach into the equations, or move an interval's start, each point is a
        # course of its own.
        self._subjects, courses, tables = (
            np.arange(len(points.tables)),
            points.owners,
            points.tables,
        )
        if sums.settings or (len(ends) > 1 and (ends[0] != ends[0][:1]).any()):
            self._subjects, courses = points.owners, np.arange(len(points.owners))
            tables = [tables[owner] for owner in points.owners]
        pieces, doses = cut(dynamics, tables)
        self._unknown = ~np.isfinite(sum(ends)) | (ends[0] > ends[-1])
        self._legs = None
        if len(ends) == 1:
            holders, times = pieces.holding(courses, ends[0]), ends[0]
        else:
            starts = np.zeros(len(tables))
            starts[courses] = np.fmax(ends[0], 0)
            pieces, firsts = pieces.split(starts)
            ways, holders, times = pieces.up_to(firsts[courses], ends[1])
            self._legs = np.flatnonzero(np.diff(ways, prepend=-1))
        self._plan = Superposition(dynamics, sums.linear, pieces, doses, holders, times)
        self._wanted = [-1] if exposure else list(map(dynamics.states.index, names))

    def values(self, theta: Theta, tolerance: float) -> Sequence[Floats]:
        return self._in_blocks(self._values, theta, 1)

    def slopes(self, theta: Theta) -> Sequence[tuple[Floats, Floats]]:
        found = self._in_blocks(self._slopes, theta, 2 * len(self._sums.moving) or 1)
        return list(zip(found[::2], found[1::2], strict=True))

    @quietly
    def _in_blocks(
        self, function: Callable[[Theta, int], list[Floats]], theta: Theta, width: int
    ) -> list[Floats]:
        draws, own = theta[0].shape[-1], [theta[index] for index in self._sums.moving]
        blocks = -(-draws * width * self._plan.size // _BLOCK)
        step = max(-(-draws // max(blocks, 1)), 64 // width, 1)

        def block(start: int) -> list[Floats]:
            checkpoint()
            return function([x[..., start : start + step] for x in own], min(step, draws - start))

        if draws <= step:
            return block(0)
        parts = map(block, range(0, draws, step))
        return [np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)]

    def _values(self, theta: Theta, draws: int) -> list[Floats]:
        def formulas(courses: Indices, covariates: Floats) -> Formulas:
            values = self._sums.tape(*self._arguments(theta, courses), *covariates)
            return self._sums.looked_up(values)

        return self._solved(formulas, draws)

    def _slopes(self, theta: Theta, draws: int) -> list[Floats]:
        """Each draw is repeated for each parameter, with that one's slopes as imaginary parts."""
        count = max(len(theta), 1)
        found = self._solved(partial(self._seeded, theta, draws), count * draws)
        found = [each.reshape(len(each), count, draws) for each in found]
        return [x for z in found for x in (z[:, 0].real, z[:, : len(theta)].imag * (1 / _STEP))]

    def _seeded(self, theta: Theta, draws: int, courses: Indices, covariates: Floats) -> Formulas:
        sums, count = self._sums, len(theta)
        results = sums.slope_tape(*self._arguments(theta, courses), *covariates)
        values, slopes = results[: len(sums.nodes)], results[len(sums.nodes) :]
        for index in np.flatnonzero(sums.varying):
            seeded = np.empty((len(courses), count, draws), complex)
            seeded.real = np.atleast_2d(values[index])[:, None]
            for along, slope in enumerate(slopes[index * count : (index + 1) * count]):
                seeded.imag[:, along] = slope * _STEP
            values[index] = seeded.reshape(len(courses), -1)
        return sums.looked_up(values)

    def _arguments(self, theta: Theta, courses: Indices) -> list[Value]:
        points, subjects = self._points, self._subjects[courses]
        settings = (points.conditions[index, courses, None] for index in self._sums.settings)
        return [*points.constants, *(of_subjects(x, subjects) for x in theta), *settings]

    def _solved(self, formulas: Callable[[Indices, Floats], Formulas], draws: int) -> list[Value]:
        plan, arguments = self._plan, (formulas, draws, self._span)
        if not self._sums.exposure:
            return plan.states(*arguments, self._wanted)
        if self._legs is None:
            value = plan.last_rate(*arguments)
        else:
            (legs,) = plan.states(*arguments, [len(plan.linear.matrix) - 1])
            value = np.add.reduceat(legs, self._legs)
        value[self._unknown] = np.nan
        return [value]

"""The density of each reading of any number of subjects, with `odes` or without."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.checkpoints import checkpoint
from nextpoint.model.backends import NUMPY, Value
from nextpoint.model.densities import Kind, cell_log_likelihood
from nextpoint.model.dynamics.points import Points, Theta, of_subjects
from nextpoint.model.dynamics.solver import Solver
from nextpoint.model.tape import Tape

# Rows times draws in one array. A dozen such stay within the processor's cache.
_BLOCK = 2**14


def taped(
    function: Callable[..., Sequence[Value]], *lengths: int, in_python: bool
) -> Callable[..., Sequence[Value]]:
    """A model in Python cannot be traced to a tape, so there the function runs as it is."""
    if not in_python:
        return Tape(function, *lengths)
    bounds = list(pairwise(accumulate(lengths, initial=0)))
    return lambda *arguments: function(*(arguments[start:end] for start, end in bounds))


class Formulas:
    """Of one structure's responses."""

    def __init__(self, solver: Solver, constant_count: int, in_python: bool) -> None:
        self.solver, self.structure = solver, solver.structure
        self._constant_count, self._in_python = constant_count, in_python
        self.solved = solver.read_by(self.structure.response_nodes)
        laws = [law for _, law in self.structure.likelihoods]
        self.reads = [self.structure.direct_reach(law.arguments + law.limits) for law in laws]
        if in_python:
            # Its results are computed together, so each needs all that any of them reads.
            self.reads = [{*self.structure.parameters, *self.solved}] * len(laws)
        self.of = cache(self._of)

    def _of(self, response: int, kind: int, shaped: bool) -> Callable[..., Sequence[Value]]:
        structure, function = self.structure, partial(self._cell, response, kind, shaped)
        parts = structure.parameters, self.solved, structure.lagged_responses, structure.conditions
        lengths = self._constant_count, *map(len, parts), 1
        return taped(function, *lengths, in_python=self._in_python)

    def _cell(self, response: int, kind: int, shaped: bool, *arguments: Value) -> list[Value]:
        (constants, theta, solved, drawn, conditions, (y,)), structure = arguments, self.structure
        scope = structure.scope(
            NUMPY, constants, theta, structure.with_drawn(np, conditions, drawn)
        )
        scope.known.update(zip(self.solved, solved, strict=True))
        law = structure.likelihoods[response][1].evaluate(scope)
        found = np.where(np.isnan(sum(law.arguments)), math.nan, cell_log_likelihood(law, y, kind))
        return [*law.stabilised(), found] if shaped else [found]


class _Cells(NamedTuple):
    """Those of one response and one kind."""

    response: int
    kind: int
    rows: Indices
    owners: Indices
    # [conditions and the value, rows, 1]
    columns: Floats


class Rows:
    """Readings, ready for any draws. The caller silences NumPy's warnings."""

    def __init__(
        self,
        formulas: Formulas,
        constants: Floats,
        tables: Sequence[Floats],
        owners: Indices,
        rows: Floats,
    ) -> None:
        """`rows` hold conditions, values and kinds, and `tables` each subject's events."""
        self._formulas, self._constants, self._count = formulas, constants, len(rows)
        width, responses = len(formulas.structure.conditions), len(formulas.reads)
        points = Points(constants, tables, owners, rows[:, :width].T)
        self._solved, self._cells = formulas.solver.at(formulas.solved, points), []
        for response, kinds in enumerate(rows[:, -responses:].T):
            columns = rows[:, [*range(width), width + response]].T[..., None]
            for kind in sorted(set(kinds.tolist()) - {Kind.MISSING}):
                own = np.flatnonzero(kinds == kind)
                self._cells.append(_Cells(response, int(kind), own, owners[own], columns[:, own]))

    def log_likelihoods(self, theta: Theta, tolerance: float, drawn: Theta = ()) -> Floats:
        """[rows, draws]; NaN where the model could not be computed. `drawn` fills lagged
        responses that are NaN."""
        total = np.zeros((self._count, theta[0].shape[-1]))
        for _, rows, (own,) in self._blocks(theta, tolerance, drawn, False):
            total[rows] += own
        return total

    def shapes(self, theta: Theta, tolerance: float) -> Floats:
        """[location, spread and log likelihood; rows; responses; draws]. Zero where a reading is
        missing."""
        found = np.zeros((3, self._count, len(self._formulas.reads), theta[0].shape[-1]))
        for response, rows, parts in self._blocks(theta, tolerance, (), True):
            for whole, part in zip(found, parts, strict=True):
                whole[rows, response] = part
        return found

    def _blocks(
        self, theta: Theta, tolerance: float, drawn: Theta, shaped: bool
    ) -> Iterator[tuple[int, Indices | slice, Sequence[Value]]]:
        formulas, step = self._formulas, max(_BLOCK // theta[0].shape[-1], 1)
        solved = self._solved.values(theta, tolerance)
        for cells in self._cells:
            formula = formulas.of(cells.response, cells.kind, shaped)
            reads = formulas.reads[cells.response]
            for start in range(0, len(cells.rows), step):
                checkpoint()
                block = slice(start, start + step)
                rows = block if len(cells.rows) == self._count else cells.rows[block]
                named = zip(formulas.structure.parameters, theta, strict=True)
                arguments = [
                    *(n in reads and of_subjects(x, cells.owners[block]) for n, x in named),
                    *(name in reads and solved[name][rows] for name in formulas.solved),
                    *drawn,
                    *cells.columns[:, block],
                ]
                yield cells.response, rows, formula(*self._constants, *arguments)

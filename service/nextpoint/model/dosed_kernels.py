"""The slopes of a model with `odes`: those of its formulas, chained with those of the solver."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.model.backends import NUMPY_WITH_SLOPES, Value
from nextpoint.model.dynamics.points import Points, Theta, of_subjects
from nextpoint.model.dynamics.solver import Solver
from nextpoint.model.expressions import Scope
from nextpoint.model.fisher import coordinates, factor_columns, information_factor
from nextpoint.model.parser import Name
from nextpoint.model.programs import Program
from nextpoint.model.structure import Structure
from nextpoint.model.tape import Tape
from nextpoint.model.terms import Term, jacobian
from nextpoint.model.tiles import tiles

# Pairs of a draw and a point, in one call of a compiled program.
_CELLS = 1024


class Chained:
    """The slopes of the named quantities along the parameters, or else the information factors."""

    def __init__(
        self, solver: Solver, constant_count: int, names: Sequence[str], in_numpy: bool = True
    ) -> None:
        self._solver, self._names = solver, names
        self._structure = structure = solver.structure
        self._solved = solver.read_by(list(map(Name, names)) or structure.response_nodes)
        self._leaves = len(structure.parameters) + len(self._solved)
        lengths = constant_count, self._leaves, len(structure.conditions)
        self._code: Tape | Program = Tape(self._traced, *lengths)
        if not in_numpy:
            shapes = (constant_count,), (sum(lengths[1:]), _CELLS)
            self._code = Program(partial(_factors, structure, self._solved), *shapes, brief=True)

    def compile(self) -> None:
        self._solver.compile(self._solved, with_slopes=True)
        self._code.compile()

    @quietly
    def __call__(self, theta: Theta, points: Points, conditions: Floats) -> Floats:
        """[points, parameters, results, draws], from conditions [conditions, points, draws or 1].

        Zero where it is undefined.
        """
        solved = self._solver.at(self._solved, points).slopes(theta)
        own = [of_subjects(each, points.owners) for each in theta]
        arguments = [*own, *(solved[name][0] for name in self._solved), *conditions]
        shape = len(points.owners), theta[0].shape[-1]
        if isinstance(self._code, Tape):
            parts = self._code(*points.constants, *arguments)
        else:
            cells = np.array([np.broadcast_to(each, shape).ravel() for each in arguments])
            found = [self._code(points.constants, tile) for tile in tiles(cells, _CELLS)]
            parts = list(np.hstack(found)[:, : cells.shape[1]].reshape(-1, *shape))
        count = len(parts) // self._leaves
        slopes = np.empty((shape[0], len(theta), count, shape[1]))
        for leaf, result in np.ndindex(len(theta), count):
            slopes[:, leaf, result] = parts[leaf * count + result]
        for leaf, name in enumerate(self._solved, len(theta)):
            _, moving, inner = solved[name]
            for result, outer in enumerate(parts[leaf * count : (leaf + 1) * count]):
                if np.ndim(outer) or outer:
                    slopes[:, moving, result] += np.atleast_2d(outer)[:, None] * inner
        slopes[~np.isfinite(slopes)] = 0.0
        return slopes

    def _traced(self, constants: Value, leaves: list[Term], conditions: Value) -> list[Value]:
        """[leaves, results], end to end."""
        structure = self._structure
        names = *structure.parameters, *self._solved, *structure.conditions
        known = dict(zip(names, [*leaves, *conditions], strict=True))
        scope = Scope(NUMPY_WITH_SLOPES, structure.defined, constants, known)
        if self._names:
            values, root = [scope(Name(name)) for name in self._names], None
        else:
            values, root = coordinates(structure, scope)
        if not values:
            return [0.0] * len(leaves)
        by_leaf = zip(*jacobian(values, leaves), strict=True)
        return [x for own in by_leaf for x in (factor_columns(own, root) if root else own)]


def _factors(structure: Structure, solved: Sequence[str], constants: Value, cells: Value) -> Value:
    """What `_traced` gives, for a family that needs quadrature or a model in Python."""
    import jax

    size = len(structure.parameters) + len(solved)

    def of_cell(cell: Value) -> Value:
        return information_factor(structure, constants, cell[:size], cell[size:], solved).ravel()

    return jax.vmap(of_cell, 1, 1)(cells)

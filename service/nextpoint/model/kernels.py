"""The kernels of one model structure, and which library runs each.

NumPy and XLA round differently, so the choice rests on the structure and the size of the call
alone, and never on whether compiling has finished.
"""

import threading
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.dosed_kernels import Chained
from nextpoint.model.dynamics.solver import Solver
from nextpoint.model.fisher import has_closed_form
from nextpoint.model.numpy_kernels import NumpyKernels
from nextpoint.model.parser import Name, Node, Traced
from nextpoint.model.row_densities import Formulas
from nextpoint.model.structure import Structure
from nextpoint.model.tiles import PARTICLE_TILE, Kernel

if TYPE_CHECKING:
    from nextpoint.model.jax_kernels import JaxKernels
    from nextpoint.model.plugins.graph import Part

# Each program holds megabytes and dozens of memory maps, so old structures are dropped.
STRUCTURES_KEPT = 64
# Up to here a whole fit in NumPy takes far less time than importing JAX does.
MOST_ROWS_IN_NUMPY = 16


class Kernels:
    def __init__(self, structure: Structure, constant_count: int) -> None:
        self._structure, self._constant_count = structure, constant_count
        self._parts = _parts_in(
            structure, [*structure.response_nodes, *map(Name, structure.defined)]
        )
        priors = [node for _, law in structure.priors for node in law.arguments + law.limits]
        of_subject = _parts_in(structure, [*priors, *map(Name, structure.quantities)])
        self._parts |= of_subject
        self.in_python = bool(self._parts)
        self._numpy = NumpyKernels(structure, constant_count)
        closed = all(has_closed_form(structure, law) for _, law in structure.likelihoods)
        self._in_numpy = closed and not self._parts
        own = self._jax if of_subject else self._numpy
        self.prior, self.stretch = own.prior(), own.stretch()
        names = structure.parameters + structure.plain_quantities
        self.jacobians = own.quantity_slopes(names)
        self.solver = Solver(structure, constant_count)
        self.exposure_slopes = {
            name: Chained(self.solver, constant_count, [name])
            for name in structure.quantities
            if name not in structure.plain_quantities
        }

    @cached_property
    def factors(self) -> Kernel:
        return (self._numpy if self._in_numpy else self._jax).factors()

    @cached_property
    def slopes(self) -> Kernel:
        return (self._numpy if self._in_numpy else self._jax).slopes()

    @cached_property
    def dosed_factors(self) -> Chained:
        return Chained(self.solver, self._constant_count, (), self._in_numpy)

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.solver, self._constant_count, self.in_python)

    @cached_property
    def _jax(self) -> "JaxKernels":
        from nextpoint.model.jax_kernels import JaxKernels

        return JaxKernels(self._structure, self._constant_count)

    @cached_property
    def _compiled_likelihood(self) -> Kernel:
        return self._jax.likelihood()

    def likelihood(
        self, constants: Floats, theta: Floats, rows: Floats, drawn: Floats, weights: Floats | None
    ) -> Floats:
        """XLA fuses the work on a row into one loop, but takes a whole tile of draws at a time."""
        few = len(rows) <= MOST_ROWS_IN_NUMPY or 4 * theta.shape[1] <= PARTICLE_TILE
        if few and not self._parts:
            return self._numpy.likelihood(constants, theta, rows, drawn, weights)
        weights = np.ones(len(rows)) if weights is None else weights
        return self._compiled_likelihood(constants, theta, rows, drawn, weights)

    def compile(self) -> None:
        """In the order of need."""
        for part in self._parts:
            part.program.compile()
        for kernel in (self.prior, self.stretch, self.jacobians):
            kernel.compile()
        if self._structure.dynamics:
            self.solver.compile(self.formulas.solved)
            self.dosed_factors.compile()
            self.solver.compile(list(self._structure.exposures))
        else:
            self.factors.compile()
            self._compiled_likelihood.compile()


def _parts_in(structure: Structure, nodes: list[Node]) -> "set[Part]":
    return {call.part for call in structure.calls(nodes) if isinstance(call, Traced)}


_registry_lock = threading.Lock()
_registry = lru_cache(maxsize=STRUCTURES_KEPT)(Kernels)


def kernels_for(structure: Structure, constant_count: int) -> Kernels:
    # The lock keeps two first callers from each compiling their own.
    with _registry_lock:
        return _registry(structure, constant_count)

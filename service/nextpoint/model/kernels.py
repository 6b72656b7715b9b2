"""The kernels of one model structure, and which library runs each.

NumPy and XLA round differently, so the choice rests on the structure and the size of the call
alone, and never on whether compiling has finished.
"""

import threading
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import Value
from nextpoint.model.fisher import has_closed_form
from nextpoint.model.numpy_kernels import NumpyKernels
from nextpoint.model.parser import Name, Traced
from nextpoint.model.programs import Program as Program
from nextpoint.model.structure import Structure
from nextpoint.model.tiles import DESIGN_TILE as DESIGN_TILE
from nextpoint.model.tiles import DRAW_TILE as DRAW_TILE
from nextpoint.model.tiles import PARTICLE_TILE as PARTICLE_TILE
from nextpoint.model.tiles import POINT_TILE as POINT_TILE
from nextpoint.model.tiles import Kernel
from nextpoint.model.tiles import numbers_shape as numbers_shape

if TYPE_CHECKING:
    from nextpoint.model.jax_kernels import JaxKernels

# Each program holds megabytes and dozens of memory maps, so old structures are dropped.
STRUCTURES_KEPT = 64
# Up to here a whole fit in NumPy takes far less time than importing JAX does.
MOST_ROWS_IN_NUMPY = 16


class Kernels:
    def __init__(self, structure: Structure, constant_count: int) -> None:
        self._structure, self._constant_count = structure, constant_count
        laws = [law for _, law in structure.priors + structure.likelihoods]
        nodes = [node for law in laws for node in law.arguments + law.limits]
        calls = structure.calls([*nodes, *map(Name, structure.defined)])
        self._parts = {call.part for call in calls if isinstance(call, Traced)}
        self._numpy = NumpyKernels(structure, constant_count)
        self._plain = not self._parts and not structure.dynamics
        closed = all(has_closed_form(structure, law) for _, law in structure.likelihoods)
        self._of_subject = self._jax if self._parts else self._numpy
        self._of_points = self._numpy if self._plain and closed else self._jax
        self.differenced = self._of_points is not self._numpy and self._jax.differenced
        # Whether the small tile of `slopes` is the cheaper way to the factors of a few points.
        self.tiled_slopes = self._of_points is not self._numpy and not self.differenced

        self.prior, self.stretch = self._of_subject.prior(), self._of_subject.stretch()
        names = structure.parameters + structure.plain_quantities
        self.jacobians = self._of_subject.quantity_slopes(names)
        # Slopes through an exposure are slow to compile, so each waits until it is a target.
        self.exposure_slopes = {
            name: self._jax.quantity_slopes((name,))
            for name in structure.quantities
            if name not in structure.plain_quantities
        }
        self.factors = self._of_points.factors()
        self.slopes = self.factors if self.differenced else self._of_points.slopes()
        self.solvers = self._jax.solvers() if structure.dynamics else {}

    @cached_property
    def _jax(self) -> "JaxKernels":
        from nextpoint.model.jax_kernels import JaxKernels

        return JaxKernels(self._structure, self._constant_count)

    @cached_property
    def _compiled_likelihood(self) -> Kernel:
        return self._jax.likelihood()

    def likelihood(
        self, numbers: Value, theta: Floats, rows: Floats, drawn: Floats, weights: Floats | None
    ) -> Floats:
        """XLA fuses the work on a row into one loop, but takes a whole tile of draws at a time."""
        few = len(rows) <= MOST_ROWS_IN_NUMPY or 4 * theta.shape[1] <= PARTICLE_TILE
        if self._plain and few:
            return self._numpy.likelihood(numbers, theta, rows, drawn, weights)
        weights = np.ones(len(rows)) if weights is None else weights
        return self._compiled_likelihood(numbers, theta, rows, drawn, weights)

    def compile(self) -> None:
        """In the order of need."""
        for part in self._parts:
            part.program.compile()
        for kernel in (self.prior, self.stretch, self.jacobians, self.factors, self.slopes):
            kernel.compile()
        for program, *_ in self.solvers.values():
            program.compile()
        self._compiled_likelihood.compile()


_registry_lock = threading.Lock()
_registry = lru_cache(maxsize=STRUCTURES_KEPT)(Kernels)


def kernels_for(structure: Structure, constant_count: int) -> Kernels:
    # The lock keeps two first callers from each compiling their own.
    with _registry_lock:
        return _registry(structure, constant_count)

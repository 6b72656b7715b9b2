"""Karhunen–Loève expansions: the kernel's eigenproblem, solved in one of three bases.

Each solver is a quadrature rule and a space of trial functions on its nodes. A term's coefficient
is a weighted sum of the process at the nodes, and its function is the covariance with that sum.
So the variance that truncation drops is known exactly at every point, and is never negative.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from nextpoint.arrays import Floats
from nextpoint.model.field.kernels import Kernel

# Below this share of the largest, an eigenvalue is rounding error.
_NEGLIGIBLE = 1e-14


@dataclass(frozen=True, eq=False)
class Expansion:
    kernel: Kernel
    # Of the quadrature's nodes.
    places: Floats
    # [nodes, rank]: makes independent standard normal coefficients of the process at the nodes.
    weights: Floats
    # For the uniform distribution on the domain, largest first.
    eigenvalues: Floats

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    def terms(self, places: Floats) -> Floats:
        """[rank, places]: each eigenfunction times the root of its eigenvalue."""
        return self.weights.T @ self.kernel.between(self.places, places)

    def truncation_error(self, places: Floats) -> float:
        """The share of the process's variance at these places that the terms leave out."""
        kept = np.square(self.terms(places)).sum() / self.kernel.variances(places).sum()
        return max(1 - float(kept), 0.0)


def solve(
    kernel: Kernel, nodes: Floats, masses: Floats, rank: int, trials: Floats | None = None
) -> Expansion:
    """Rayleigh–Ritz among the orthonormal columns of `trials`; without them, Nyström's method."""
    places, roots = kernel.places(nodes), np.sqrt(masses)[:, None]
    operator = kernel.between(places, places)
    operator *= roots
    operator *= roots.T
    if trials is not None:
        operator = trials.T @ operator @ trials
    values, vectors = scipy.linalg.eigh(operator, driver="evd", overwrite_a=True)
    kept = np.flatnonzero(values > _NEGLIGIBLE * values[-1])[::-1][:rank]
    vectors = vectors[:, kept] if trials is None else trials @ vectors[:, kept]
    return Expansion(kernel, places, roots * vectors / np.sqrt(values[kept]), values[kept])

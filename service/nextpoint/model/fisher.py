"""The Fisher information of one point, as a factor A with information AᵀA.

A response's information about its own arguments comes from a closed form or from quadrature.
Automatic differentiation carries it to the parameters.
"""

import math
from collections.abc import Sequence

from nextpoint.model.backends import Value
from nextpoint.model.expressions import Scope
from nextpoint.model.families import FAMILIES
from nextpoint.model.laws import Distribution, Law
from nextpoint.model.structure import Structure

# The sparse rows of a root of the information about some coordinates.
Root = list[dict[int, Value]]


def information_factor(
    structure: Structure,
    constants: Value,
    theta: Value,
    conditions: Value,
    solved: Sequence[str] = (),
) -> Value:
    """[parameters, rank], for one parameter vector at one point. Zero where it is undefined.

    It is for JAX to trace. `theta` ends with the states and exposures that `solved` names.
    """
    import jax
    import jax.numpy as jnp

    from nextpoint.model.jax_backend import JAX

    def at(theta: Value) -> tuple[list[Value], Root]:
        size = len(structure.parameters)
        scope = structure.scope(JAX, constants, theta[:size], conditions)
        scope.known.update(zip(solved, theta[size:], strict=True))
        return coordinates(structure, scope)

    columns = factor_columns(*jax.jacfwd(at, has_aux=True)(theta))
    factor = jnp.stack(columns, axis=-1) if columns else jnp.zeros((len(theta), 1))
    return jnp.where(jnp.isfinite(factor), factor, 0.0)


def coordinates(structure: Structure, scope: Scope) -> tuple[list[Value], Root]:
    """Some coordinates of the responses' distributions, and the information about them."""
    values: list[Value] = []
    root: Root = []
    for _, law in structure.likelihoods:
        if factor_rank(structure, law):
            own, rows = _coordinates_and_root(structure, law, law.evaluate(scope))
            root += [{len(values) + index: x for index, x in row.items()} for row in rows]
            values += own
    return values, root


def factor_columns(slopes: Sequence[Value], root: Root) -> list[Value]:
    """From the slope of each coordinate. Term by term, which XLA fuses into one loop."""
    return [sum(weight * slopes[index] for index, weight in row.items()) for row in root]


def factor_rank(structure: Structure, law: Law) -> int:
    """How many columns of the factor a response takes."""
    varying = [structure.varies(node) for node in law.arguments]
    if not any(varying) or not _is_stabilised(structure, law):
        return sum(varying)
    return 1 + any(varying[index] for index in FAMILIES[law.family].spread_arguments)


def has_closed_form(structure: Structure, law: Law) -> bool:
    """Where there is no true information, the stabilised normal's still gives a local scale."""
    hard = [law.arguments[index] for index in FAMILIES[law.family].hard_arguments]
    return structure.irregularity is not None or not (law.limits or structure.varies(*hard))


def _is_stabilised(structure: Structure, law: Law) -> bool:
    exact = has_closed_form(structure, law) and not FAMILIES[law.family].information
    return exact or structure.irregularity is not None


def _coordinates_and_root(
    structure: Structure, law: Law, distribution: Distribution
) -> tuple[list[Value], Root]:
    xp = distribution.backend.xp
    usable = xp.where(distribution.valid(), 1.0, math.nan)
    if _is_stabilised(structure, law):
        location, spread = distribution.stabilised()
        if factor_rank(structure, law) == 1:
            return [location], [{0: usable / spread}]
        return [location, spread], [{0: usable / spread}, {1: usable * math.sqrt(2) / spread}]

    varying = [index for index, node in enumerate(law.arguments) if structure.varies(node)]
    if distribution.family.information and not law.limits:
        upper = distribution.family.information(*distribution.arguments)
        information = [[upper[min(i, j)][abs(i - j)] for j in varying] for i in varying]
    else:
        from nextpoint.model.score_covariance import score_covariance

        information = score_covariance(distribution, varying)
    root: Root = []
    for i in range(len(varying)):
        left = {
            j: information[i][j] - sum(row[i] * row[j] for row in root)
            for j in range(i, len(varying))
        }
        pivot = xp.sqrt(xp.where(left[i] > 0, left[i], math.inf))
        root.append({j: usable * entry / pivot for j, entry in left.items()})
    return [distribution.arguments[index] for index in varying], root

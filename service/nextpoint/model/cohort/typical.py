"""The typical subject, whose effects are zero, and how it moves with them and the population."""

from functools import lru_cache, partial

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY_WITH_SLOPES, Value
from nextpoint.model.cohort.cohort import Cohort, Hierarchy
from nextpoint.model.cohort.effects import is_gaussian
from nextpoint.model.kernels import STRUCTURES_KEPT
from nextpoint.model.programs import Program
from nextpoint.model.tape import Tape
from nextpoint.model.terms import Term, jacobian
from nextpoint.model.tiles import DRAW_TILE, tiles


def typical(cohort: Cohort, covariates: Floats, theta: Floats) -> tuple[Floats, Floats]:
    """[draws, 1 + effects, individual]: the individual values, then their slopes along each effect;
    and with one more axis, the slopes of all that along each parameter.

    `covariates` is [covariates] or [covariates, draws].
    """
    code, constants, (size, draws) = typical_code(cohort), cohort.flat.constants, theta.shape
    count = len(cohort.hierarchy.individual)
    if isinstance(code, Tape):
        found = np.empty(((1 + count) * count * (1 + size), draws))
        for index, values in enumerate(code(*constants, *covariates, *theta, *np.zeros(count))):
            found[index] = values
    else:
        given = np.array(np.broadcast_arrays(*covariates, *theta))
        found = np.hstack([code(constants, tile) for tile in tiles(given, DRAW_TILE)])[:, :draws]
    found = found.T.reshape(draws, 1 + count, count, 1 + size)
    return found[..., 0], np.where(np.isfinite(found[..., 1:]), found[..., 1:], 0.0)


def typical_code(cohort: Cohort) -> Tape | Program:
    return _code(cohort.hierarchy, len(cohort.flat.constants), cohort.flat.kernels.in_python)


@lru_cache(maxsize=STRUCTURES_KEPT)
def _code(hierarchy: Hierarchy, constants: int, in_python: bool) -> Tape | Program:
    lengths = len(hierarchy.structure.covariates), hierarchy.population_count
    if all(map(is_gaussian, hierarchy.laws)) and not in_python:
        return Tape(partial(_traced, hierarchy), constants, *lengths, len(hierarchy.individual))
    return Program(partial(_compiled, hierarchy), (constants,), (sum(lengths), DRAW_TILE))


def _traced(
    hierarchy: Hierarchy,
    constants: Value,
    covariates: Value,
    theta: list[Term],
    effects: list[Term],
) -> list[Value]:
    scope = hierarchy.scope(NUMPY_WITH_SLOPES, constants, covariates, theta)
    values = hierarchy.at_effects(scope, effects)
    both = [*values, *(x for own in zip(*jacobian(values, effects), strict=True) for x in own)]
    return [
        x for pair in zip(both, jacobian(both, theta), strict=True) for x in (pair[0], *pair[1])
    ]


def _compiled(hierarchy: Hierarchy, constants: Value, given: Value) -> Value:
    """The same where a quantile has to be found, or the model is in Python."""
    import jax

    from nextpoint.model.jax_backend import JAX

    def of_draw(given: Value) -> Value:
        covariates, theta = JAX.xp.split(given, [len(hierarchy.structure.covariates)])

        def expansion(theta: Value) -> tuple[Value, Value]:
            values = partial(hierarchy.individual_values, constants, covariates, theta, backend=JAX)
            zero = JAX.xp.zeros(len(hierarchy.individual))
            both = JAX.xp.vstack([values(zero), jax.jacfwd(values)(zero).T])
            return both, both

        slopes, both = jax.jacfwd(expansion, has_aux=True)(theta)
        return JAX.xp.concatenate([both[..., None], slopes], axis=-1).ravel()

    return jax.vmap(of_draw, 1, 1)(given)

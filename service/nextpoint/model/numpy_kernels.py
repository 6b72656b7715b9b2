"""The kernels of one model structure, as tapes: they compile nothing and need no JAX."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.checkpoints import checkpoint
from nextpoint.model.backends import NUMPY_WITH_SLOPES, Value
from nextpoint.model.densities import cell_log_likelihood, constrained
from nextpoint.model.expressions import Scope
from nextpoint.model.fisher import coordinates, factor_columns
from nextpoint.model.parser import Name
from nextpoint.model.structure import Structure
from nextpoint.model.tape import Tape
from nextpoint.model.terms import Term, jacobian
from nextpoint.model.tiles import Kernel

# The numbers in one array of a block. A dozen such stay within the processor's cache.
_BLOCK = 12288
# Of the ways in which a row's cells can be missing or censored.
_PATTERNS_KEPT = 64


class NumpyKernels:
    """Each kernel takes the model's constants first, and then what its `Model` method takes."""

    def __init__(self, structure: Structure, constant_count: int) -> None:
        self._structure, size = structure, len(structure.parameters)
        self._subject = constant_count, len(structure.covariates), size
        self._point = constant_count, size, len(structure.conditions)
        self._rows_tape = lru_cache(_PATTERNS_KEPT)(self._rows_tape_for)

    def prior(self) -> Kernel:
        return Kernel(Tape(self._prior, *self._subject), _feed_prior)

    def stretch(self) -> Kernel:
        return Kernel(Tape(self._stretch, *self._subject), _feed_draws)

    def quantity_slopes(self, names: tuple[str, ...]) -> Kernel:
        return Kernel(Tape(partial(self._quantity_slopes, names), *self._subject), _feed_draws)

    def factors(self) -> Kernel:
        return Kernel(Tape(self._factors, *self._point), partial(_feed_points, ()))

    def slopes(self) -> Kernel:
        orders = (1 + len(self._structure.inputs),)
        return Kernel(Tape(self._slopes, *self._point), partial(_feed_points, orders))

    @quietly
    def likelihood(
        self, constants: Floats, theta: Floats, rows: Floats, drawn: Floats, weights: Floats | None
    ) -> Floats:
        width = rows.shape[1] - len(self._structure.responses)
        kinds, total = rows[:, width:], np.zeros(theta.shape[1])
        if len(rows) > 1 and (kinds != kinds[0]).any():
            for pattern in np.unique(kinds, axis=0):
                alike = (kinds == pattern).all(axis=1)
                own = None if weights is None else weights[alike]
                total += self.likelihood(constants, theta, rows[alike], drawn, own)
            return total
        tape, given = self._rows_tape(*kinds[0].tolist()), (*constants, *theta, *drawn)
        step = _BLOCK // max(len(total), 1)
        # With many draws, a row's cells are best taken as single numbers.
        if step < 4 or len(rows) == 1:
            for index, (term,) in enumerate(tape.each(given, rows[:, :width])):
                checkpoint()
                total += term if weights is None or weights[index] == 1 else weights[index] * term
            return total
        weights = np.ones(len(rows)) if weights is None else weights
        blocks = [slice(start, start + step) for start in range(0, len(rows), step)]
        cases = (rows[block, :width].T[:, :, None] for block in blocks)
        for block, (terms,) in zip(blocks, tape.each(given, cases), strict=True):
            checkpoint()
            total += weights[block] @ np.broadcast_to(terms, (len(rows[block]), len(total)))
        return total

    def _rows_tape_for(self, *kinds: float) -> Tape:
        constants, size, conditions = self._point
        lengths = constants, size, len(self._structure.lagged_responses), conditions, len(kinds)
        return Tape(partial(self._row, kinds), *lengths, own=conditions + len(kinds))

    def _row(self, kinds: Sequence[float], *arguments: list[Term]) -> list[Value]:
        constants, theta, drawn, conditions, values = arguments
        scope = self._scope(constants, theta, self._structure.with_drawn(np, conditions, drawn))
        responses = self._structure.distributions(scope)
        return [sum(map(cell_log_likelihood, responses, values, kinds))]

    def _prior(self, constants: Value, covariates: Value, position: list[Term]) -> list[Value]:
        scope = self._structure.covariate_scope(NUMPY_WITH_SLOPES, constants, covariates)
        theta, log_prior = constrained(self._structure, scope, position)
        return [*theta, log_prior]

    def _stretch(self, constants: Value, covariates: Value, position: list[Term]) -> list[Value]:
        return _flat(jacobian(self._prior(constants, covariates, position)[:-1], position))

    def _quantity_slopes(
        self, names: Sequence[str], constants: Value, covariates: Value, theta: list[Term]
    ) -> list[Value]:
        scope = self._structure.covariate_scope(NUMPY_WITH_SLOPES, constants, covariates)
        scope.known.update(zip(self._structure.parameters, theta, strict=True))
        return _flat(jacobian([scope(Name(name)) for name in names], theta))

    def _factors(self, constants: Value, theta: list[Term], conditions: Value) -> list[Value]:
        values, root = coordinates(self._structure, self._scope(constants, theta, conditions))
        if not root:
            return [0.0] * len(theta)
        by_parameter = zip(*jacobian(values, theta), strict=True)
        return _flat([factor_columns(slopes, root) for slopes in by_parameter])

    def _slopes(self, constants: Value, theta: list[Term], conditions: Value) -> list[Value]:
        factors = self._factors(constants, theta, conditions)
        slopes = jacobian(factors, conditions[: len(self._structure.inputs)])
        return _flat([factors, *zip(*slopes, strict=True)])

    def _scope(self, constants: Value, theta: Value, conditions: Value) -> Scope:
        return self._structure.scope(NUMPY_WITH_SLOPES, constants, theta, conditions)


def _flat(rows: Sequence[Sequence[Value]]) -> list[Value]:
    return [entry for row in rows for entry in row]


def _over_draws(tape: Tape, constants: Floats, covariates: Floats, draws: Floats) -> Floats:
    """[results, draws]"""
    checkpoint()
    given = *constants, *covariates
    results = np.empty((len(tape.compile().results), draws.shape[1]))
    for start in range(0, draws.shape[1], _BLOCK):
        block = slice(start, start + _BLOCK)
        for index, values in enumerate(tape(*given, *draws[:, block])):
            results[index, block] = values
    return results


def _feed_prior(tape: Tape, *arguments: Value) -> tuple[Floats, Floats]:
    results = _over_draws(tape, *arguments)
    return results[:-1], results[-1]


def _feed_draws(tape: Tape, constants: Floats, covariates: Floats, draws: Floats) -> Floats:
    """[draws, results, parameters]"""
    slopes = np.ascontiguousarray(_over_draws(tape, constants, covariates, draws).T)
    slopes[~np.isfinite(slopes)] = 0.0
    return slopes.reshape(len(slopes), slopes.shape[1] // len(draws), len(draws))


@quietly
def _feed_points(
    orders: tuple[int, ...], tape: Tape, constants: Floats, theta: Floats, conditions: Floats
) -> Floats:
    """[draws, *orders, parameters, rank, points]. What is undefined is zero, as are its slopes."""
    (size, draws), points = theta.shape, conditions.shape[-1]
    count = len(tape.compile().results)
    results, step = np.empty((draws, count, points)), _BLOCK // max(points, 1) or 1
    for start in range(0, draws, step):
        checkpoint()
        block = slice(start, start + step)
        own = conditions[:, block] if conditions.shape[1] > 1 else conditions
        for index, values in enumerate(tape(*constants, *theta[:, block, None], *own)):
            results[block, index] = values
    results = results.reshape(draws, *orders, size, count // size // math.prod(orders), points)
    if not math.isfinite(np.vdot(results, results)):
        defined = np.isfinite(results)
        results[~(defined & defined[:, :1] if orders else defined)] = 0.0
    return results

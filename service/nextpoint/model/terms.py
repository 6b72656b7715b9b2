"""Arithmetic that is written down instead of done, and its derivatives.

A `Term` goes through NumPy and SciPy functions as an array would, so code that is written for
NumPy can be traced as it stands. Equal terms are one object, and so are computed once.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from nextpoint.model.backends import Value

# A term's slopes, by the index of the argument or the hub that each is with respect to.
_Slopes = dict[int, Value]
_MOST_CARRIED = 8
_ONE = np.float64(1)


class Term(NDArrayOperatorsMixin):
    """An operation on earlier terms and numbers, or an argument of the graph if it has none."""

    __slots__ = "graph", "index", "operands", "operation"

    def __init__(self, graph: "Graph", operation: Any, operands: tuple[Value, ...]) -> None:
        self.graph, self.operation, self.operands = graph, operation, operands
        self.index = len(graph.terms)
        graph.terms.append(self)

    @property
    def reads(self) -> set[int]:
        return {operand.index for operand in self.operands if isinstance(operand, Term)}

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Value) -> Value:
        return self.graph.apply(ufunc, operands)

    def __array_function__(self, function: Any, _: Any, operands: Any, __: Any) -> Value:
        return self.graph.apply(function, operands) if function is np.where else NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("a term has no value yet")

    def __pow__(self, exponent: Value) -> Value:
        if not isinstance(exponent, int):
            return self.graph.apply(np.power, (self, exponent))
        if exponent <= 1:
            return self if exponent == 1 else 1 / self**-exponent if exponent else _ONE
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half


class Graph:
    def __init__(self) -> None:
        # Each comes after its operands.
        self.terms: list[Term] = []
        self._known: dict[tuple[object, ...], Term] = {}

    def arguments(self, count: int) -> list[Term]:
        return [Term(self, None, ()) for _ in range(count)]

    def apply(self, operation: Any, operands: Sequence[Value]) -> Value:
        operands = tuple(x if isinstance(x, Term) else np.asarray(x)[()] for x in operands)
        if operation is np.where and not isinstance(operands[0], Term):
            return operands[1 if operands[0] else 2]
        if (neutral := _NEUTRAL.get(operation)) is not None:
            for own, other in (operands, operands[::-1]):
                if not isinstance(own, Term) and own == neutral:
                    return other
        key = operation, *(x.index if isinstance(x, Term) else repr(x) for x in operands)
        if key not in self._known:
            self._known[key] = Term(self, operation, operands)
        return self._known[key]


_NEUTRAL: dict[Any, float] = {np.add: 0, np.multiply: 1, np.bitwise_and: True, np.bitwise_or: False}


def needed_for(results: Iterable[Value]) -> list[Term]:
    """The terms that the results rest on, each after its operands."""
    found: dict[int, Term] = {}
    waiting = list(results)
    while waiting:
        if isinstance(term := waiting.pop(), Term) and term.index not in found:
            found[term.index] = term
            waiting += term.operands
    return [found[index] for index in sorted(found)]


def jacobian(results: Sequence[Value], arguments: Sequence[Term]) -> list[list[Value]]:
    """[results][arguments]

    Slopes are carried forward, for just those arguments that move a term. A term that gathers many
    becomes a *hub*, which later terms treat as one argument, so that the work does not grow with
    the terms times the arguments. Each result is then followed back through the hubs.
    """
    slopes: dict[int, _Slopes] = {a.index: {a.index: _ONE} for a in arguments}
    hubs: dict[int, _Slopes] = {}

    def of(value: Value) -> _Slopes:
        return slopes.get(value.index, {}) if isinstance(value, Term) else {}

    for term in needed_for(results):
        given = list(map(of, term.operands))
        if any(given) and term.operation.__name__ not in _FLAT:
            slopes[term.index] = _chained(term, given)
            if len(slopes[term.index]) > max(_MOST_CARRIED, len(results)):
                hubs[term.index], slopes[term.index] = slopes[term.index], {term.index: _ONE}
    whole = (_through(hubs, dict(of(result))) for result in results)
    return [[own.get(a.index, 0.0) for a in arguments] for own in whole]


def _through(hubs: dict[int, _Slopes], slopes: _Slopes) -> _Slopes:
    for hub in reversed(hubs):
        if (outer := slopes.pop(hub, None)) is not None:
            for index, inner in hubs[hub].items():
                share = outer * inner
                if isinstance(outer, Term):
                    # A hub in a branch that is not taken may be undefined.
                    undefined = np.where(outer == 0, 0.0, math.nan)
                    share = np.where(np.isnan(share), undefined, share)
                slopes[index] = slopes.get(index, 0) + share
    return slopes


def _chained(term: Term, given: list[_Slopes]) -> _Slopes:
    name, operands = term.operation.__name__, term.operands
    moving = sorted(set().union(*given))
    if name in _CHOICES:
        choose = _CHOICES[name]
        return {k: choose(*operands, *(g.get(k, 0.0) for g in given[-2:])) for k in moving}
    if name == "subtract":
        first, second = given
        only_first = {k: first[k] for k in moving if k not in second}
        return only_first | {k: first[k] - s if k in first else -s for k, s in second.items()}
    if name == "negative":
        return {k: -slope for k, slope in given[0].items()}
    partials = list(zip(_PARTIALS[name](term, *operands), given, strict=True))
    return {k: sum(partial * g[k] for partial, g in partials if k in g) for k in moving}


def _larger(a: Value, b: Value, of_a: Value, of_b: Value) -> Value:
    return np.where(a > b, of_a, np.where(a < b, of_b, (of_a + of_b) / 2))


_FLAT = {
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("floor", "ceil", "isnan"),
}
# From the operands, and the slopes of the two that are chosen between.
_CHOICES: dict[str, Callable[..., Value]] = {
    "where": lambda test, _, __, yes, no: np.where(test, yes, no),
    "maximum": _larger,
    "minimum": lambda a, b, of_a, of_b: _larger(a, b, of_b, of_a),
}
# From the result y and the operands, the slope with respect to each operand.
_PARTIALS: dict[str, Callable[..., tuple[Value, ...]]] = {
    "add": lambda y, a, b: (1.0, 1.0),
    "remainder": lambda y, a, b: (1.0, -np.floor(a / b)),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (1 / b, y * (-1 / b)),
    "power": lambda y, a, b: (y / a * b, y * np.log(a)),
    "absolute": lambda y, x: (np.where(x >= 0, 1.0, -1.0),),
    "sqrt": lambda y, x: (0.5 / y,),
    "exp": lambda y, x: (y,),
    "log": lambda y, x: (1 / x,),
    "log10": lambda y, x: (1 / math.log(10) / x,),
    "sin": lambda y, x: (np.cos(x),),
    "cos": lambda y, x: (-np.sin(x),),
    "tan": lambda y, x: (1 + y * y,),
    "sinh": lambda y, x: (np.cosh(x),),
    "cosh": lambda y, x: (np.sinh(x),),
    "tanh": lambda y, x: ((1 + y) * (1 - y),),
    "arcsin": lambda y, x: (1 / np.sqrt(1 - x * x),),
    "arccos": lambda y, x: (-1 / np.sqrt(1 - x * x),),
    "arctan": lambda y, x: (1 / (1 + x * x),),
    "arcsinh": lambda y, x: (1 / np.sqrt(1 + x * x),),
    "arctan2": lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "erf": lambda y, x: (2 / math.sqrt(math.pi) * np.exp(-(x * x)),),
    "expit": lambda y, x: (y * (1 - y),),
}

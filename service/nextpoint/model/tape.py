"""A traced function as a list of NumPy calls: ready in a millisecond, and for any shapes."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from nextpoint.arrays import quietly
from nextpoint.model.backends import Value
from nextpoint.model.terms import Graph, Term, needed_for

# It calls an operation on what it takes from the slots, and names the slot for the result.
_Step = tuple[Any, Callable[[list[Value]], Sequence[Value]], int]


class _Recording(NamedTuple):
    # The arguments' slots come first. These follow: numbers, and room for what is computed.
    slots: list[Value]
    # Those that need only the shared arguments, and the rest.
    shared_steps: list[_Step]
    own_steps: list[_Step]
    results: list[int]


class Tape:
    """`function` takes lists of numbers of the given lengths, and returns one list. It is traced
    on first use, and then takes arrays in place of the numbers, with the lists end to end. Each
    result has some shape that broadcasts to that of all the arguments, and may be one of them.

    The last `own` arguments are those that change between the cases of `each`.
    """

    def __init__(
        self, function: Callable[..., Sequence[Value]], *lengths: int, own: int = 0
    ) -> None:
        self._function, self._lengths, self._own = function, lengths, own
        self._recording: _Recording | None = None

    def compile(self) -> _Recording:
        if self._recording is None:
            graph = Graph()
            results = quietly(self._function)(*map(graph.arguments, self._lengths))
            self._recording = _recorded(results, sum(self._lengths), self._own)
        return self._recording

    @quietly
    def __call__(self, *arguments: Value) -> list[Value]:
        others, shared_steps, own_steps, results = self._recording or self.compile()
        slots = [*arguments, *others]
        _run(shared_steps, slots)
        _run(own_steps, slots)
        return [slots[place] for place in results]

    def each(self, shared: Sequence[Value], cases: Iterable[Value]) -> Iterator[list[Value]]:
        """What the cases have in common is computed once. The caller silences NumPy's warnings."""
        others, shared_steps, own_steps, results = self.compile()
        slots, own = [*shared, *[None] * self._own, *others], slice(len(shared), sum(self._lengths))
        _run(shared_steps, slots)
        for slots[own] in cases:
            _run(own_steps, slots)
            yield [slots[place] for place in results]


def _run(steps: list[_Step], slots: list[Value]) -> None:
    for operation, take, place in steps:
        slots[place] = operation(*take(slots))


def _recorded(results: Sequence[Value], arguments: int, own: int) -> _Recording:
    """A slot is used again once its value is dead, which keeps the arrays in use within cache."""
    terms = [term for term in needed_for(results) if term.operation]
    changing = set(range(arguments - own, arguments))
    for term in terms:
        if not changing.isdisjoint(term.reads):
            changing.add(term.index)
    terms.sort(key=lambda term: term.index in changing)
    last_reader = {index: term.index for term in terms for index in term.reads}
    kept = {index for index, last in last_reader.items() if last in changing} - changing
    kept |= {*range(arguments), *(x.index for x in results if isinstance(x, Term))}
    places = {index: index for index in range(arguments)}
    slots, free, steps = list[Value](), list[int](), list[_Step]()

    def place_of(value: Value) -> int:
        if isinstance(value, Term):
            return places[value.index]
        slots.append(None if value is None else np.asarray(value)[()])
        return arguments + len(slots) - 1

    for term in terms:
        first, *rest = map(place_of, term.operands)
        take = operator.itemgetter(*(first, *rest) if rest else [slice(first, first + 1)])
        free += [places[i] for i in sorted(term.reads - kept) if last_reader[i] == term.index]
        places[term.index] = free.pop() if free else place_of(None)
        steps.append((_QUICKER.get(term.operation, term.operation), take, places[term.index]))
    shared = len(terms) - len(changing) + own
    return _Recording(slots, steps[:shared], steps[shared:], list(map(place_of, results)))


def _where(test: Value, yes: Value, no: Value) -> Value:
    """Most tests guard against what seldom happens, and counting is far quicker than choosing."""
    count = np.count_nonzero(test) if test.ndim else bool(test)
    return yes if count == test.size else np.where(test, yes, no) if count else no


def _both(a: Value, b: Value) -> Value:
    """NumPy does not vectorise logic between one truth and an array of them."""
    return (b if a else a) if not a.ndim else a & b if b.ndim else a if b else b


def _expit(x: Value) -> Value:
    return 1 / (1 + np.exp(-x))


# An operator is ten times as quick as its ufunc on single numbers.
_QUICKER: dict[Any, Callable[..., Value]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
    np.absolute: operator.abs,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.bitwise_and: _both,
    np.where: _where,
    scipy.special.expit: _expit,
}

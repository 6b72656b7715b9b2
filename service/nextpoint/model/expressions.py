"""What each function and operator of the expression language means."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import NamedTuple

from nextpoint.model.backends import Backend, Value
from nextpoint.model.parser import Call, Constant, Name, Node, Number, Traced

# Not identifiers, so that no name of a user's can collide with them.
IS_FIRST = "is first"


def lagged_name(name: str) -> str:
    return f"previous {name}"


class Function(NamedTuple):
    # None for two or more.
    arity: int | None
    apply: Callable[..., Value]


def _elementwise(name: str, arity: int = 1) -> Function:
    return Function(arity, lambda backend, *values: getattr(backend.xp, name)(*values))


def _comparison(compare: Callable[[Value, Value], Value]) -> Function:
    return Function(2, lambda backend, a, b: backend.xp.where(compare(a, b), 1.0, 0.0))


FUNCTIONS: dict[str, Function] = {
    **{
        name: _elementwise(name)
        for name in ("abs", "exp", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{f"{arc}{f}": _elementwise(f"arc{f}") for arc in ("a", "arc") for f in ("sin", "cos", "tan")},
    "atan2": _elementwise("arctan2", 2),
    "negative": _elementwise("negative"),
    "+": _elementwise("add", 2),
    "-": _elementwise("subtract", 2),
    "*": _elementwise("multiply", 2),
    "/": _elementwise("divide", 2),
    "^": Function(2, lambda backend, base, exponent: backend.power(base, exponent)),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "log": Function(1, lambda backend, x: backend.log(x)),
    "sqrt": Function(1, lambda backend, x: backend.sqrt(x)),
    "erf": Function(1, lambda backend, x: backend.special.erf(x)),
    "sigmoid": Function(1, lambda backend, x: backend.special.expit(x)),
    "min": Function(None, lambda backend, *values: reduce(backend.xp.minimum, values)),
    "max": Function(None, lambda backend, *values: reduce(backend.xp.maximum, values)),
    "between": Function(
        3, lambda backend, x, low, high: backend.xp.where((low <= x) & (x <= high), 1.0, 0 * x)
    ),
    "where": Function(3, lambda backend, test, yes, no: backend.xp.where(test != 0, yes, no)),
}


class Scope:
    """Evaluates expressions, computing each definition once and only if it is needed."""

    def __init__(
        self,
        backend: Backend,
        definitions: Mapping[str, Node],
        constants: Value,
        known: dict[str, Value],
        solver: "Callable[[Scope, str], Mapping[str, Value]] | None" = None,
    ) -> None:
        """`solver` supplies a state or an exposure, with any others that it found on the way."""
        self.solver = solver
        self.backend = backend
        self.known = known
        self._definitions = definitions
        self._constants = constants
        self._parts: dict[object, Value] = {}

    def __call__(self, node: Node) -> Value:
        match node:
            case Name(name):
                if name in self.known:
                    return self.known[name]
                if self.solver and name not in self._definitions:
                    self.known.update(self.solver(self, name))
                else:
                    self.known[name] = self(self._definitions[name])
                return self.known[name]
            case Constant(index):
                return self._constants[index]
            case Number(value):
                return value
            case Call("^", (base, Number(exponent))) if exponent.is_integer():
                return self(base) ** int(exponent)
            case Call("previous", (Name(name), first)):
                is_first = self.known[IS_FIRST] != 0
                return self.backend.xp.where(is_first, self(first), self.known[lagged_name(name)])
            case Traced(part=part, index=index):
                if part not in self._parts:
                    self._parts[part] = part(self.backend, [self(Name(n)) for n in part.names])
                return self._parts[part][index]
        return FUNCTIONS[node.function].apply(self.backend, *map(self, node.arguments))

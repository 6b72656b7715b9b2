"""Parses formulas, checks their names and calls, and gathers their numbers."""

import math
from collections.abc import Mapping

import numpy as np

from nextpoint.model.backends import NUMPY
from nextpoint.model.dynamics.system import MEASURES, Exposure
from nextpoint.model.expressions import FUNCTIONS, Scope
from nextpoint.model.families import FAMILIES
from nextpoint.model.laws import Law
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.model.parser import Call, Constant, Name, Node, Number, Traced, nodes_of, parse
from nextpoint_client.errors import InvalidInput, LimitExceeded

# Each is a program to compile.
MOST_EXPOSURES = 20
# Whole exponents up to this stay in the structure, where they become multiplications.
_LARGEST_FIXED_EXPONENT = 16


def number_in(key: str, text: str) -> float | None:
    """The value of a formula that has only numbers."""
    with about(key):
        if any(isinstance(node, Name) and node.name != "pi" for node in nodes_of(parse(text))):
            return None
    (reader := FormulaReader({})).value(key, text)
    return reader.constants[0]


class FormulaReader:
    """`kinds` gives the key under which each name is declared. `calls` are a Python model's."""

    def __init__(self, kinds: dict[str, str], calls: Mapping[str, Traced] | None = None) -> None:
        self._kinds, self._calls = kinds, calls or {}
        self.constants: list[float] = []
        self.exposures: dict[str, Exposure] = {}
        self._exposure_names: dict[Node, str] = {}

    def value(self, key: str, text: str) -> Node:
        with about(key):
            return self._lift(self._fold(parse(text)))

    def law(self, key: str, text: str) -> Law:
        with about(key):
            node = parse(text)
            limits: list[Node | None] = [None, None]
            if isinstance(node, Call) and node.function == "truncated":
                if len(node.arguments) != 3:
                    raise InvalidInput("write truncated(distribution, low, high); inf is no limit")
                node, low, high = node.arguments
                limits = [self._limit(low, -math.inf), self._limit(high, math.inf)]
            if not isinstance(node, Call) or node.function not in FAMILIES:
                name = node.function if isinstance(node, Call) else text
                hint = suggestion(name, FAMILIES) if name not in FUNCTIONS else ""
                raise InvalidInput(
                    f"expected a distribution, such as normal(mean, sd), not {text[:60]!r}{hint}"
                )
            names = FAMILIES[node.function].arguments
            if len(node.arguments) != len(names):
                raise InvalidInput(f"write {node.function}({', '.join(names)})")
            arguments = tuple(self._lift(self._fold(argument)) for argument in node.arguments)
            return Law(node.function, arguments, *limits)

    def _limit(self, node: Node, unbounded: float) -> Node | None:
        node = self._fold(node)
        return None if node == Number(unbounded) else self._lift(node)

    def _fold(self, node: Node) -> Node:
        """Checks a tree, and replaces each part that has only numbers with its value."""
        match node:
            case Name("pi"):
                return Number(math.pi)
            case Name("inf") if "inf" not in self._kinds:
                return Number(math.inf)
            case Name(name) if name not in self._kinds:
                raise InvalidInput(f"{name!r} is not defined{suggestion(name, self._kinds)}")
            case Name(name) if self._kinds[name] == "responses":
                raise InvalidInput(f"the response {name} can only be used inside previous()")
            case Call("previous", (Name(name) as source, first)) if self._kinds.get(name) in (
                "inputs",
                "covariates",
                "responses",
            ):
                return Call("previous", (source, self._fold(first)))
            case Call("previous", _):
                raise InvalidInput(
                    "write previous(name, first), with the name of an input or a response "
                    "and its value for the first point"
                )
            case Call(function, arguments) if function in self._calls:
                if tuple(map(self._fold, arguments)) != self._calls[function].arguments:
                    raise InvalidInput(f"{function} belongs to the model, and keeps its arguments")
                return self._calls[function]
            case Call(function, arguments) if function in MEASURES:
                return self._exposure(Call(function, tuple(map(self._fold, arguments))))
            case Call(function, arguments):
                _check_call(function, len(arguments))
                folded = Call(function, tuple(map(self._fold, arguments)))
                numbers = [a.value for a in folded.arguments if isinstance(a, Number)]
                if len(numbers) < len(arguments):
                    return folded
                call = Call(function, tuple(map(Constant, range(len(numbers)))))
                with np.errstate(all="ignore"):
                    value = float(Scope(NUMPY, {}, np.array(numbers), {})(call))
                if not math.isfinite(value) and function != "negative":
                    shown = [f"{number:g}" for number in numbers]
                    raise InvalidInput(f"{function!r} of {listing(shown)} is not a finite number")
                return Number(value)
        return node

    def _exposure(self, call: Call) -> Name:
        measure, (of, *arguments) = call.function, call.arguments
        if "odes" not in self._kinds.values():
            raise InvalidInput(f"{measure}() follows the states of `odes`, and there are none")
        if len(arguments) != len(MEASURES[measure]):
            raise InvalidInput(f"write {measure}(expression, {', '.join(MEASURES[measure])})")
        match arguments[-2:]:
            case [Number(first), Number(last)] if not first < last < math.inf:
                raise InvalidInput(f"{measure}() needs an interval that ends after it starts")
        if call not in self._exposure_names:
            if len(self.exposures) == MOST_EXPOSURES:
                raise LimitExceeded(f"{listing(MEASURES)} may have {MOST_EXPOSURES} uses in all")
            self._exposure_names[call] = name = f"{measure} {len(self.exposures) + 1}"
            lifted = tuple(map(self._lift, arguments))
            self.exposures[name] = Exposure(measure, self._lift(of), lifted)
        return Name(self._exposure_names[call])

    def _lift(self, node: Node) -> Node:
        match node:
            case Number(value):
                self.constants.append(value)
                return Constant(len(self.constants) - 1)
            case Call("^", (base, Number(power) as exponent)) if (
                power.is_integer() and abs(power) <= _LARGEST_FIXED_EXPONENT
            ):
                return Call("^", (self._lift(base), exponent))
            case Call(function, arguments) if not isinstance(node, Traced):
                return Call(function, tuple(map(self._lift, arguments)))
        return node


def _check_call(function: str, count: int) -> None:
    if function in FAMILIES or function == "truncated":
        raise InvalidInput(f"{function} is a distribution, and a value is needed here")
    if function not in FUNCTIONS:
        known = [*FUNCTIONS, *MEASURES]
        hint = "; did you mean 'log'?" if function == "ln" else suggestion(function, known)
        raise InvalidInput(f"there is no function {function!r}{hint}")
    arity = FUNCTIONS[function].arity
    if count != (arity or max(count, 2)):
        raise InvalidInput(f"{function} takes {arity or 'two or more'} argument(s), not {count}")

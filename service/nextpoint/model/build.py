"""Checks the model keys of a spec, and separates its structure from its numbers."""

import math
from collections.abc import Sequence
from graphlib import CycleError

import numpy as np

from nextpoint.model.backends import NUMPY
from nextpoint.model.expressions import FUNCTIONS, Scope
from nextpoint.model.families import FAMILIES
from nextpoint.model.laws import Law
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.model.model import Model
from nextpoint.model.parser import Call, Constant, Name, Node, Number, check_depth, parse
from nextpoint.model.structure import Structure
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Spec

RESERVED = ("point", "subject", "pi")
MOST = {"inputs": 20, "covariates": 100, "parameters": 100, "define": 500, "responses": 20}
# Whole exponents up to this stay in the structure, where they become multiplications.
_LARGEST_FIXED_EXPONENT = 16


def build_model(spec: Spec, table_covariates: Sequence[str] = ()) -> Model:
    """`table_covariates` are further covariates, without defaults, that the candidates supply."""
    kinds = declared_names(spec) | dict.fromkeys(table_covariates, "covariates")
    for key in ("parameters", "responses"):
        if not getattr(spec, key):
            raise InvalidInput(f"{key}: the model needs at least one")
    reader = FormulaReader(kinds)
    structure = Structure(
        inputs=tuple(entry.name for entry in spec.inputs),
        covariates=(*(entry.name for entry in spec.covariates), *table_covariates),
        priors=tuple((f.name, reader.law(f"parameters.{f.name}", f.text)) for f in spec.parameters),
        definitions=tuple((f.name, reader.value(f"define.{f.name}", f.text)) for f in spec.define),
        likelihoods=tuple(
            (f.name, reader.law(f"responses.{f.name}", f.text)) for f in spec.responses
        ),
    )
    _check_dependencies(structure, kinds)
    clock = next((index for index, entry in enumerate(spec.inputs) if entry.clock), None)
    if structure.lagged and clock is None:
        raise InvalidInput("inputs: previous() needs an order; give one input `clock: true`")
    for entry in spec.covariates:
        if not math.isfinite(entry.value):
            raise InvalidInput(f"covariates.{entry.name}: must be a finite number")
    defaults = [entry.value for entry in spec.covariates] + [math.nan] * len(table_covariates)
    model = Model(structure, np.array(reader.constants, float), np.array(defaults, float), clock)
    for name in table_covariates:
        if name in model.subject_covariates:
            raise InvalidInput(
                f"covariates: {name} is used apart from any point, so it needs a default here"
            )
    return model


def declared_names(spec: Spec) -> dict[str, str]:
    """The key under which each name is declared."""
    kinds: dict[str, str] = {}
    for key, most in MOST.items():
        entries = getattr(spec, key)
        if len(entries) > most:
            raise LimitExceeded(f"{key}: there may be {most} at most, not {len(entries)}")
        for entry in entries:
            check_name(key, entry.name, kinds)
            kinds[entry.name] = key
    return kinds


def check_name(key: str, name: str, kinds: dict[str, str]) -> None:
    if not name.isidentifier():
        raise InvalidInput(
            f"{key}: {name!r} is not a valid name; use letters, digits and underscores"
        )
    if name in RESERVED:
        raise InvalidInput(f"{key}.{name}: {listing(RESERVED)} are reserved names")
    if name in kinds:
        raise InvalidInput(f"{key}.{name}: that name is already used in {kinds[name]}")


def check_definitions(structure: Structure, kinds: dict[str, str]) -> None:
    """Refuses cycles, and nesting too deep to evaluate."""
    try:
        order = structure.evaluation_order
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InvalidInput(
            f"{kinds[cycle[0]]}.{cycle[0]}: it depends on itself ({' uses '.join(cycle)})"
        ) from None

    depths: dict[str, int] = {}

    def depth(node: Node) -> int:
        if isinstance(node, Call):
            return 1 + max(map(depth, node.arguments))
        return 1 + depths.get(node.name, 0) if isinstance(node, Name) else 1

    for name in order:
        if name in structure.defined:
            with about(f"define.{name}"):
                depths[name] = check_depth(depth(structure.defined[name]))


def _check_dependencies(structure: Structure, kinds: dict[str, str]) -> None:
    check_definitions(structure, kinds)
    local = set(structure.conditions) - set(structure.covariates)
    for name, law in structure.priors:
        if used := structure.reach(law.arguments + law.limits) & local:
            raise InvalidInput(
                f"parameters.{name}: a prior cannot depend on {min(used)}, "
                "which changes from point to point"
            )
    if not structure.varies(*structure.response_nodes):
        raise InvalidInput("responses: none depends on a parameter, so there is nothing to learn")


class FormulaReader:
    """Parses formulas, checks their names and calls, and gathers their numbers."""

    def __init__(self, kinds: dict[str, str]) -> None:
        self._kinds = kinds
        self.constants: list[float] = []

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

    def _lift(self, node: Node) -> Node:
        match node:
            case Number(value):
                self.constants.append(value)
                return Constant(len(self.constants) - 1)
            case Call("^", (base, Number(power) as exponent)) if (
                power.is_integer() and abs(power) <= _LARGEST_FIXED_EXPONENT
            ):
                return Call("^", (self._lift(base), exponent))
            case Call(function, arguments):
                return Call(function, tuple(map(self._lift, arguments)))
        return node


def _check_call(function: str, count: int) -> None:
    if function in FAMILIES or function == "truncated":
        raise InvalidInput(f"{function} is a distribution, and a value is needed here")
    if function not in FUNCTIONS:
        hint = "; did you mean 'log'?" if function == "ln" else suggestion(function, FUNCTIONS)
        raise InvalidInput(f"there is no function {function!r}{hint}")
    arity = FUNCTIONS[function].arity
    if count != (arity or max(count, 2)):
        raise InvalidInput(f"{function} takes {arity or 'two or more'} argument(s), not {count}")

"""Turns the text of a formula into a tree. Nothing here executes anything."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from nextpoint_client.errors import InvalidInput, LimitExceeded

if TYPE_CHECKING:
    from nextpoint.model.plugins.graph import Part

MAX_LENGTH = 10_000
MAX_DEPTH = 150
_LONGEST_REMEMBERED = 300


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    """A function, a distribution or an operator, which is named by its symbol."""

    function: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Traced(Call):
    """One result of a model in Python. Its arguments are the names that it depends on."""

    part: "Part"
    index: int
    # The arguments in which it may jump.
    steps: tuple["Node", ...]


@dataclass(frozen=True)
class Constant:
    """A number that has moved out of the tree, so that changing it compiles nothing."""

    index: int


Node = Number | Name | Call | Constant

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = dict.fromkeys(COMPARISONS, 1) | {"+": 2, "-": 2, "*": 3, "/": 3, "^": 5}
# Tighter than a product and looser than a power, so that -x^2 is -(x^2).
_SIGN_BINDING = 4
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<symbol>\*\*|[<>=!]=|[-+*/^<>(),])"
    r"|(?P<name>[^-+*/^<>(),=!\s]+)"
    r"|\S"
)


def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise LimitExceeded(f"a formula may have {MAX_LENGTH:,} characters at most")
    return (_remembered if len(text) <= _LONGEST_REMEMBERED else _parsed)(text)


def _parsed(text: str) -> Node:
    parser = _Parser(text)
    node, _ = parser.expression(binding=0, nesting=0)
    parser.expect("", "an operator")
    return node


# Building one model reads most of its formulas several times.
_remembered = lru_cache(maxsize=1024)(_parsed)


def nodes_of(node: Node) -> Iterator[Node]:
    """The node and everything below it."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, Call):
            waiting.extend(reversed(node.arguments))


def check_depth(depth: int) -> int:
    if depth > MAX_DEPTH:
        raise LimitExceeded(f"operations may be nested {MAX_DEPTH} deep at most")
    return depth


class _Parser:
    """Precedence climbing. Each rule returns its tree and that tree's depth."""

    def __init__(self, text: str) -> None:
        self._matches = _TOKEN.finditer(text)
        self._advance()

    def _advance(self) -> None:
        self._match = next(self._matches, None)
        self._token = self._match.group().replace("**", "^") if self._match else ""

    def _refusal(self, wanted: str, hint: str = "") -> InvalidInput:
        if self._match is None:
            return InvalidInput(f"expected {wanted}, but the formula ends")
        where, found = self._match.start() + 1, self._match.group()
        return InvalidInput(f"expected {wanted} at character {where}, not {found!r}{hint}")

    def expect(self, token: str, wanted: str) -> None:
        if self._token != token:
            starts_a_factor = self._token[:1].isalnum() or self._token == "("
            raise self._refusal(wanted, "; is a * missing?" * starts_a_factor)
        self._advance()

    def expression(self, binding: int, nesting: int) -> tuple[Node, int]:
        left, depth = self._operand(check_depth(nesting + 1))
        while _BINDING.get(operator := self._token, 0) > binding:
            self._advance()
            # A power groups to the right, and its exponent may carry a sign.
            right_binding = _SIGN_BINDING if operator == "^" else _BINDING[operator]
            right, right_depth = self.expression(right_binding, nesting + 1)
            if operator in COMPARISONS and self._token in COMPARISONS:
                raise InvalidInput("comparisons cannot be chained; write (a < x) * (x < b)")
            left, depth = Call(operator, (left, right)), check_depth(max(depth, right_depth) + 1)
        return left, depth

    def _operand(self, nesting: int) -> tuple[Node, int]:
        token, kind = self._token, self._match.lastgroup if self._match else None
        if kind != "number" and token not in ("+", "-", "(") and not token.isidentifier():
            raise self._refusal("a number, a name or '('")
        self._advance()
        if kind == "number":
            return Number(float(token)), 1
        if token in ("+", "-"):
            inner, depth = self.expression(_SIGN_BINDING, nesting)
            return (Call("negative", (inner,)) if token == "-" else inner), depth + 1
        if token == "(":
            enclosed = self.expression(0, nesting)
            self.expect(")", "')'")
            return enclosed
        if self._token != "(":
            return Name(token), 1
        arguments: list[tuple[Node, int]] = []
        while not arguments or self._token == ",":
            self._advance()
            arguments.append(self.expression(0, nesting))
        self.expect(")", "',' or ')'")
        nodes, depths = zip(*arguments, strict=True)
        return Call(token, nodes), max(depths) + 1

"""Recognises rates that are linear in the states, with coefficients that ignore the clock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import prod

from nextpoint.model.dynamics.system import Linear
from nextpoint.model.parser import Call, Constant, Name, Node, Number

# Above this, the divided differences take longer to compile than they save.
_MOST_CLOSED_FORM = 4
# The coefficient of each state, and under "" the rest.
_Terms = dict[str, Node]


class _NotLinear(Exception):
    pass


def linear_form(
    rates: Sequence[Node],
    states: Sequence[str],
    clock: str,
    defined: Mapping[str, Node],
    signs: "Signs",
) -> Linear | None:
    seen: dict[str, _Terms] = {}

    def terms(node: Node) -> _Terms:
        match node:
            case Name(name) if name in states:
                return {name: Number(1.0)}
            case Name(name) if name == clock:
                raise _NotLinear
            case Name(name) if name in defined:
                if name not in seen:
                    seen[name] = terms(defined[name])
                return {"": node} if set(seen[name]) == {""} else seen[name]
            case Call(function, arguments):
                parts = [terms(argument) for argument in arguments]
                if any(set(part) != {""} for part in parts):
                    return _combined(function, parts)
        return {"": node}

    try:
        rows = [terms(rate) for rate in rates]
    except _NotLinear:
        return None
    matrix = tuple(tuple(row.get(state) for state in states) for row in rows)
    linear = Linear(matrix, tuple(row.get("") for row in rows))
    return replace(linear, blocks=_real_blocks(linear, signs))


def with_integral(linear: Linear, row: Linear) -> Linear:
    """With one more state, whose rate is the one row given, and which feeds nothing."""
    matrix = tuple((*entries, None) for entries in linear.matrix + row.matrix)
    blocks = *(linear.blocks or ()), (len(linear.matrix),)
    return replace(linear, matrix=matrix, forcing=linear.forcing + row.forcing, blocks=blocks)


def _combined(function: str, parts: list[_Terms]) -> _Terms:
    def each(function: str, terms: _Terms, *others: Node) -> _Terms:
        return {key: Call(function, (node, *others)) for key, node in terms.items()}

    plain = [set(part) == {""} for part in parts]
    match function:
        case "negative":
            return each("negative", parts[0])
        case "+" | "-":
            left, right = parts[0], parts[1] if function == "+" else each("negative", parts[1])
            both = {key: Call("+", (left[key], right[key])) for key in left if key in right}
            return left | right | both
        case "*" if plain[0]:
            return each("*", parts[1], parts[0][""])
        case "*" | "/" if plain[1]:
            return each(function, parts[0], parts[1][""])
    raise _NotLinear


class Signs:
    """The sign that an expression always has, or 0 if that is not plain."""

    def __init__(
        self, defined: Mapping[str, Node], constants: Sequence[float], positive: Collection[str]
    ) -> None:
        self._defined, self._constants = defined, constants
        self._known = dict.fromkeys(positive, 1)

    def __call__(self, node: Node) -> int:
        match node:
            case Number(value):
                return 1 if value >= 0 else -1
            case Constant(index):
                return self(Number(self._constants[index]))
            case Name(name):
                if name not in self._known:
                    self._known[name] = self(self._defined[name]) if name in self._defined else 0
                return self._known[name]
        signs = list(map(self, node.arguments))
        match node.function:
            case "exp" | "sqrt" | "abs" | "sigmoid":
                return 1
            case "negative":
                return -signs[0]
            case "*" | "/":
                return prod(signs)
            case "+" | "min" | "max":
                return signs[0] * (len(set(signs)) == 1)
            case "^":
                return max(signs[0], 0)
        return 0


def _real_blocks(linear: Linear, signs: Signs) -> tuple[tuple[int, ...], ...] | None:
    """Compartments that exchange both ways, and not in a ring, have real eigenvalues."""
    if not len((matrix := linear.matrix)[0]) == len(matrix) <= _MOST_CLOSED_FORM:
        return None
    reach = linear.reach
    blocks = tuple(sorted({tuple(j for j in fed if i in reach[j]) for i, fed in enumerate(reach)}))
    for block in blocks:
        pairs = [(matrix[i][j], matrix[j][i]) for i in block for j in block if i < j]
        links = [(there, back) for there, back in pairs if there or back]
        agreeing = all(there and back and signs(there) * signs(back) > 0 for there, back in links)
        if len(block) > 3 or len(links) != len(block) - 1 or not agreeing:
            return None
    return blocks

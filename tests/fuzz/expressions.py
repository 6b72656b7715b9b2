"""Formulas and distributions, from their text to a value."""

from contextlib import suppress

import numpy as np

from nextpoint.model.backends import NUMPY
from nextpoint.model.dynamics.system import MEASURES
from nextpoint.model.expressions import FUNCTIONS, IS_FIRST, Scope, lagged_name
from nextpoint.model.families import FAMILIES
from nextpoint.model.parser import Call, Name, Number, nodes_of, parse
from nextpoint.model.reader import FormulaReader
from nextpoint_client.errors import LimitExceeded

KINDS = {"x": "inputs", "w": "covariates", "a": "parameters", "y": "responses", "A": "odes"}
SEEDS = [
    b"a * exp(-x^2 / 2) + where(x <= 1.5e-3, -w, min(a, 2**x, pi))",
    b"normal(previous(y, 0) + previous(x, 1), sqrt(0.1 + a^2))",
    b"truncated(student_t(3, 0, 1), -inf, log(10))",
    b"auc(A / a, 0, 24)",
]
WORDS = [*(f"{name}(" for name in (*FUNCTIONS, *FAMILIES, *MEASURES)), "1e308", "inf", "π"]


def attempt(data):
    text = data.decode(errors="replace")
    tree = parse(text)
    if not any(isinstance(n, Number) and n.value == np.inf for n in nodes_of(tree)):
        # Brackets make it longer and deeper.
        with suppress(LimitExceeded):
            assert parse(written(tree)) == tree
    reader = FormulaReader(KINDS)
    if isinstance(tree, Call) and tree.function in (*FAMILIES, "truncated"):
        nodes = reader.law("key", text).arguments
    else:
        nodes = [reader.value("key", text)]
    names = *KINDS, *map(lagged_name, KINDS), *reader.exposures, IS_FIRST
    scope = Scope(NUMPY, {}, np.array(reader.constants), dict.fromkeys(names, np.array([0.0, 2.0])))
    with np.errstate(all="ignore"):
        for node in nodes:
            assert np.asarray(scope(node)).dtype == np.float64


def written(node):
    """With every bracket, so that reading it back does not rest on precedence."""
    if isinstance(node, Name | Number):
        return node.name if isinstance(node, Name) else repr(node.value)
    parts = [written(argument) for argument in node.arguments]
    if node.function.isidentifier():
        return f"{node.function}({','.join(parts)})"
    return f"({node.function.join(parts)})"

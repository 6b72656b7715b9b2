import math

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.model.backends import NUMPY
from nextpoint.model.expressions import Scope
from nextpoint.model.jax_backend import JAX
from nextpoint.model.parser import parse
from nextpoint_client.errors import Error, InvalidInput, LimitExceeded


def evaluate(text, backend=NUMPY, **names):
    return Scope(backend, {}, (), names)(parse(text))


@pytest.mark.parametrize("backend", [NUMPY, JAX], ids=["numpy", "jax"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -9),
        ("(-x)^2", 9),
        ("2^x^2", 512),
        ("2**-x", 0.125),
        ("2^-x*4", 0.5),
        ("1 - x - 1", -3),
        ("12 / x / 2", 2),
        ("1 + 2 * x", 7),
        ("1e-1 + .5 + 2.", 2.6),
        ("(x > 2) + (x <= 2) + (x == 3) + (x != 3) - (x >= 3)", 1),
        ("where(x < 4, 1, 2) + where(x - 3, 10, 20)", 21),
        ("min(x, 2, 5) * max(x, 2)", 6),
        ("abs(-x) + log10(1000) + log(exp(2)) + sqrt(x * x)", 11),
        ("sin(x)^2 + cos(x)^2 + tan(atan(x))", 4),
        ("erf(0.5) + sigmoid(1) + tanh(1)", math.erf(0.5) + 1 / (1 + 1 / math.e) + math.tanh(1)),
        ("lambda * k_π + exp", 21),
    ],
)
def test_values(text, expected, backend):
    names = {"x": 3.0, "lambda": 4.0, "k_π": 5.0, "exp": 1.0}
    assert evaluate(text, backend, **names) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 x", "expected an operator at character 3"),
        ("(x + 1", "expected '\\)', but the formula ends"),
        ("x +", "the formula ends"),
        ("0 < x < 1", "cannot be chained"),
        ("x = 1", "character 3"),
        ("__import__('os')", "character 12"),
        ("x.real", "character 1"),
        ("", "the formula ends"),
    ],
)
def test_syntax_errors_say_where(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse(text)


@pytest.mark.parametrize(
    "text", ["(" * 4000 + "x", "-" * 4000 + "x", "x+" * 4000 + "x", "x" * 10_001]
)
def test_limits(text):
    with pytest.raises(LimitExceeded):
        parse(text)


def test_a_root_at_zero_has_a_finite_slope():
    slope = jax.grad(lambda b: evaluate("(t / b)^h + sqrt(t * b) + b", JAX, t=0.0, h=0.5, b=b))
    assert slope(2.0) == 1


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("x1e.+-*/^(), <=min", max_size=20))
def test_any_text_is_parsed_or_refused(text):
    try:
        tree = parse(text)
    except Error:
        return
    assert parse(f" ( {text} ) ") == tree


_TREES = st.recursive(
    st.sampled_from(["a", "b", "1.5"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from("+-*/"), inner).map(" ".join)
        | inner.map("-{}".format)
        | inner.map("({})**2".format)
    ),
    max_leaves=8,
).filter(lambda text: "**2**" not in text)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(_TREES)
def test_precedence_is_pythons(text):
    names = {"a": np.float64(0.7), "b": np.float64(-2.3)}
    with np.errstate(all="ignore"):
        expected = eval(text.replace("1.5", "c"), {}, names | {"c": np.float64(1.5)})
        np.testing.assert_allclose(evaluate(text, **names), expected)


@pytest.mark.parametrize("text", ["cos(2pi * t)", "2π", "(a + b)(c)", "a 2"])
def test_a_missing_product_sign_is_pointed_out(text):
    with pytest.raises(InvalidInput, match=r"is a \* missing\?"):
        parse(text)

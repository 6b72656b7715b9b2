"""The NumPy kernels against JAX's automatic differentiation of the same formulas."""

import numpy as np
import pytest

from nextpoint.arrays import quietly
from nextpoint.model.backends import NUMPY_WITH_SLOPES
from nextpoint.model.expressions import FUNCTIONS, Scope
from nextpoint.model.jax_backend import JAX, jax
from nextpoint.model.jax_kernels import JaxKernels
from nextpoint.model.numpy_kernels import NumpyKernels
from nextpoint.model.parser import Call, Name, parse
from nextpoint.model.tape import Tape
from nextpoint.model.terms import jacobian
from tests.loop import problem_of

NAMES = "a", "b", "c"
# Zeros and ties, where there are conventions, and places outside some functions' domains.
PLACES = np.array([[0.3, 0.7, 0.0, 0.5, -0.4, 2.5], [0.6, 0.2, 2.0, 0.5, 3.0, -1.5], [0.9] * 6])
CALLS = [Call(name, tuple(map(Name, NAMES[: f.arity or 3]))) for name, f in FUNCTIONS.items()]
POWERS = [parse(text) for text in ("a^5 * b^0 + c^1", "where(a > 0, log(a), b) - b * a^2")]


def value(backend, tree, *values):
    return Scope(backend, {}, (), dict(zip(NAMES, values, strict=True)))(tree)


@quietly
def test_every_function_has_the_slopes_that_jax_gives_it():
    trees = CALLS + POWERS

    def with_slopes(arguments):
        values = [value(NUMPY_WITH_SLOPES, tree, *arguments) for tree in trees]
        first = jacobian(values, arguments)
        second = jacobian([row[0] for row in first], arguments)
        return [x for v, f, s in zip(values, first, second, strict=True) for x in (v, *f, *s)]

    def traced(*place):
        return JAX.xp.stack([value(JAX, tree, *place) for tree in trees])

    def expected_at(*place):
        first = jax.jacfwd(traced, (0, 1, 2))(*place)
        second = jax.jacfwd(jax.jacfwd(traced), (0, 1, 2))(*place)
        return JAX.xp.stack([traced(*place), *first, *second], axis=1)

    expected = np.array(jax.jit(jax.vmap(expected_at, out_axes=2))(*PLACES))
    ours = np.reshape(np.broadcast_arrays(*Tape(with_slopes, 3)(*PLACES)), expected.shape)
    for tree, found, wanted in zip(trees, ours, expected, strict=True):
        np.testing.assert_allclose(found[0], wanted[0], rtol=1e-12, err_msg=str(tree))
        defined = np.isfinite(wanted).all(axis=0)
        assert defined.sum() >= 2
        np.testing.assert_allclose(
            found[:, defined], wanted[:, defined], rtol=1e-11, atol=1e-14, err_msg=str(tree)
        )


def test_many_arguments_cost_little_more_than_one():
    def function(arguments):
        total = sum(index * a for index, a in enumerate(arguments, 1))
        wave = sum(np.sin(k * total) for k in range(1, 101))
        result = wave + np.where(total > 0, np.log(np.sqrt(total) + sum(arguments)), 0.0)
        return jacobian([result], arguments)[0]

    tape, weights = Tape(function, 60), np.arange(1.0, 61)[:, None]
    assert len(tape.compile().shared_steps) < 2000
    places = np.array([[0.001, -0.001]] * 60)
    total, k = (weights * places).sum(axis=0), np.arange(1, 101)[:, None]
    expected = weights * (k * np.cos(k * total)).sum(axis=0)
    root = np.sqrt(total[0])
    expected[:, 0] += (weights[:, 0] / (2 * root) + 1) / (root + 0.06)
    np.testing.assert_allclose(tape(*places), expected)


def test_cases_that_share_work_get_what_each_would_alone():
    def function(shared, own):
        (a, b), (x,) = shared, own
        scale = np.exp(a) / b
        return [scale * x + np.sin(scale + b) * np.cos(x * a), scale, x, 2.0]

    tape, (a, b), cases = Tape(function, 2, 1, own=1), PLACES[:2], [[0.1], [0.5], [4.0]]
    for case, results in zip(cases, tape.each([a, b], cases), strict=True):
        for found, wanted in zip(results, function([a, b], case), strict=True):
            np.testing.assert_array_equal(found, wanted)


MIXED = {
    "inputs": {"t": {"min": 0, "max": 9, "clock": True}, "dose": {"min": 0, "max": 5}},
    "covariates": {"weight": 60},
    "parameters": {
        "top": "lognormal(log(weight / 10), 0.3)",
        "half": "truncated(normal(top / 3, 1), 0.2, top)",
        "hill": "uniform(0.5, 3)",
        "noise": "gamma(4, 20)",
    },
    "define": {"effect": "top * dose^hill / (half^hill + dose^hill)", "ratio": "top / half"},
    "responses": {
        "y": "normal(effect * sqrt(t) + previous(y, 1) / top, noise * (t - 0.5))",
        "n": "poisson(effect + 1 / half)",
    },
}


@pytest.fixture(scope="module")
def mixed():
    model, rng = problem_of(MIXED).model, np.random.default_rng(0)
    theta, positions = model.prior_draws(model.defaults, rng.random((4, 4200)))
    sides = [kind(model.structure, len(model.constants)) for kind in (NumpyKernels, JaxKernels)]
    return model, theta, positions, sides


@pytest.mark.parametrize("kernel", ["prior", "stretch", "quantity_slopes", "factors", "slopes"])
def test_kernels_agree(mixed, kernel):
    model, theta, positions, sides = mixed
    # Each draw has a predecessor of its own. There is a dose of zero, and a negative sd.
    conditions = np.random.default_rng(1).uniform(0.6, 4, (5, 70, 200))
    conditions[:4, :, :3] = np.array([[2, 0.2, 3], [0, 1, 1], [60] * 3, [1] * 3])[:, None]
    conditions[4] = conditions[4] > 3
    given = {
        "prior": (model.defaults, positions),
        "stretch": (model.defaults, positions[:, :70]),
        "quantity_slopes": (model.defaults, theta[:, :70]),
    }.get(kernel, (theta[:, :70], conditions))
    names = [("hill", "ratio")] if kernel == "quantity_slopes" else []
    ours, theirs = (getattr(side, kernel)(*names)(model.constants, *given) for side in sides)
    ours, theirs = (np.vstack(x) if kernel == "prior" else x for x in (ours, theirs))
    assert np.count_nonzero(theirs) > theirs.size / 8
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-11)


def test_likelihoods_agree_for_every_kind_of_cell(mixed):
    model, theta, _, (ours, theirs) = mixed
    rng, compiled = np.random.default_rng(2), theirs.likelihood()
    rows = np.column_stack(
        [rng.uniform(1, 4, (40, 4)), np.zeros(40), rng.integers(1, 6, (40, 2)), np.ones((40, 2))]
    )
    rows[:16, -2:] = list(np.ndindex(4, 4))
    rows[::3, 3], weights = np.nan, rng.uniform(1, 3, 40)
    for draws in (4200, 700, 1):
        given = model.constants, theta[:, :draws], rows, rng.normal(size=(1, draws)), weights
        expected = compiled(*given)
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(ours.likelihood(*given), expected, rtol=1e-9)

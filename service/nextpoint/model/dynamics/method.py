"""Chooses the solver, from the form of the equations and some draws from the prior."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.model.backends import NUMPY
from nextpoint.model.dynamics.linear import Signs, linear_form, with_integral
from nextpoint.model.dynamics.modes import CROWD, eigenvalues
from nextpoint.model.dynamics.regimen import Regimen
from nextpoint.model.dynamics.system import Dynamics, Exposure, Linear
from nextpoint.model.expressions import Scope
from nextpoint.model.parser import Node, Traced
from nextpoint.model.structure import Structure

# The rate of the fastest decay times the length of the study, above which a system is stiff.
_STIFF = 2000.0
# By how much the closed form may magnify rounding errors.
_GROWTH = 1e7
# What cannot make a brief pulse out of the clock.
_GENTLE = "+", "-", "/", "*", "negative", "exp", "log", "sqrt", "sin", "cos"
_WHOLE_LINE = "normal", "student_t", "cauchy"


def analysed(
    structure: Structure,
    constants: Floats,
    tracked: Sequence[str],
    plan: Regimen,
    values: dict[str, Floats],
) -> Dynamics:
    """`tracked` covariates have a history. `values` holds prior draws, and typical settings."""
    dynamics = structure.dynamics
    assert dynamics is not None
    used = structure.direct_reach([*dynamics.nodes, *(e.of for _, e in dynamics.exposures)])
    in_rates = structure.direct_reach(dynamics.rates)
    switches = [call for call in structure.calls(dynamics.rates) if call.function not in _GENTLE]
    positive = [name for name, value in values.items() if np.all(value >= 0)]
    bounded = {name for name, law in structure.priors if law.low or law.family not in _WHOLE_LINE}
    signs = Signs(structure.defined, constants.tolist(), set(positive) & {*bounded, *tracked})
    linear = linear_form(dynamics.rates, dynamics.states, dynamics.clock, structure.defined, signs)
    dynamics = replace(
        dynamics,
        linear=linear,
        covariates=tuple(name for name in tracked if name in used),
        collectors=tuple(i for i, name in enumerate(dynamics.states) if name not in in_rates),
        pulsed=dynamics.clock in structure.direct_reach(switches),
    )
    if linear:
        if linear.blocks:
            linear = _as_rates_allow(structure, constants, linear, values)
        exposures = tuple((n, _summed(structure, e, linear, signs)) for n, e in dynamics.exposures)
        return replace(dynamics, linear=linear, exposures=exposures, method="exact")
    stiff = _stiffness(structure, constants, plan, values) > _STIFF
    depots = tuple(i for i in range(len(dynamics.states)) if _only_decays(structure, i, signs))
    return replace(dynamics, method="implicit" if stiff else "explicit", depots=depots)


def _summed(structure: Structure, exposure: Exposure, linear: Linear, signs: Signs) -> Exposure:
    """An area or a trough has a closed form if it is linear too, and its times are known."""
    dynamics, nodes = structure.dynamics, (exposure.of, *exposure.arguments)
    assert dynamics is not None
    if (
        not linear.superposed
        or exposure.measure not in ("auc", "trough")
        or structure.varies(*exposure.arguments)
        or structure.direct_reach(exposure.arguments) & {*dynamics.states, *structure.exposures}
        or _in_python(structure, nodes)
    ):
        return exposure
    row = linear_form([exposure.of], dynamics.states, dynamics.clock, structure.defined, signs)
    return replace(exposure, linear=row and with_integral(linear, row))


def _in_python(structure: Structure, nodes: Sequence[Node]) -> bool:
    return any(isinstance(call, Traced) for call in structure.calls(nodes))


def _only_decays(structure: Structure, index: int, signs: Signs) -> bool:
    dynamics = structure.dynamics
    assert dynamics is not None
    rate, states = dynamics.rates[index], dynamics.states
    linear = linear_form([rate], states, dynamics.clock, structure.defined, signs)
    if linear is None or linear.forcing[0] is not None:
        return False
    terms = {i: signs(node) for i, node in enumerate(linear.matrix[0]) if node is not None}
    return terms == {index: -1}


@quietly
def _as_rates_allow(
    structure: Structure, constants: Floats, linear: Linear, values: dict[str, Floats]
) -> Linear:
    """Judged by the worst 1% of the prior. A polynomial through rates that are powers of ten apart
    loses digits, and so does a sum of three exponentials whose rates are alike."""
    assert structure.dynamics is not None
    scope = Scope(NUMPY, structure.defined, constants, dict(values))
    draws, degree = np.zeros(len(values[structure.parameters[0]])), len(linear.matrix) - 1
    matrix = np.array([[draws + (scope(n) if n else 0) for n in row] for row in linear.matrix])
    matrix = np.nan_to_num(matrix, posinf=0, neginf=0)
    parts = (matrix[np.ix_(block, block)] for block in linear.blocks or ())
    rates = np.sort(np.abs([rate for part in parts for rate in eigenvalues(np, part, np.real)]), 0)
    slowest = 1 / scope(structure.dynamics.span)
    spread = np.quantile(rates[-1] / np.maximum(rates[0], slowest), 0.99)
    if not spread**degree / math.factorial(degree) <= _GROWTH:
        return replace(linear, blocks=None)
    crowded = (rates[2:] - rates[:-2] < CROWD * (rates[2:] + slowest)).any(axis=0).mean() > 0.01
    return replace(
        linear, superposed=not (crowded or _in_python(structure, structure.dynamics.nodes))
    )


def _stiffness(
    structure: Structure, constants: Floats, plan: Regimen, values: dict[str, Floats]
) -> float:
    """For the stiffest 1% of the prior, with the states as they start, empty and full.

    It errs towards stiff, which costs only time.
    """
    dynamics = structure.dynamics
    assert dynamics is not None
    draws = np.zeros(len(values[structure.parameters[0]]))

    def evaluated(nodes: Sequence[Node], states: Floats | Sequence[Floats]) -> Floats:
        known = values | dict(zip(dynamics.states, states, strict=False))
        scope = Scope(NUMPY, structure.defined, constants, known)
        return np.array([scope(node) + draws for node in nodes])

    initial = evaluated(dynamics.initials, [])
    amounts = evaluated([route.amount for route in dynamics.routes if route.amount], [])
    largest = max((dose.amount or 0 for dose in plan.doses), default=0)
    size = np.abs([*initial, *amounts, largest + draws]).max(axis=0)
    if not size.any() and not evaluated(dynamics.rates, initial).any():
        # Nothing says yet how large the states will be.
        return math.inf
    size, fastest = np.where(size > 0, size, 1.0), draws
    for states in (initial + 1e-9 * size, 0 * initial + 1e-9 * size, 0 * initial + size):
        rates = evaluated(dynamics.rates, states)
        for i, unit in enumerate(np.eye(len(states))[:, :, None] * 1e-7 * size):
            slope = (evaluated(dynamics.rates, states + unit)[i] - rates[i]) / unit[i]
            fastest = np.fmax(fastest, -slope)
    span = evaluated([dynamics.span], [])[0]
    return float(np.quantile(fastest * span, 0.99, method="lower"))

"""A reading as the numbers that the model takes."""

import math
from collections.abc import Mapping

from nextpoint.engine.problem import Problem
from nextpoint.history.events import HandedOut, Reading
from nextpoint.model.densities import Kind
from nextpoint.model.families import FAMILIES


def table_row(problem: Problem, reading: Reading, points: Mapping[int, HandedOut]) -> list[float]:
    model = problem.model
    given = reading["inputs"] | reading["covariates"]
    cells = [
        _value_and_kind(quantified(problem, reading), name, FAMILIES[law.family].discrete)
        for name, law in model.structure.likelihoods
    ]
    held = -math.inf
    if model.clock is not None:
        clock = model.structure.inputs[model.clock]
        held = max(given[clock], points.get(reading["point"], reading)["inputs"][clock])
    settings = [given.get(name, math.nan) for name in model.structure.settings]
    return [*settings, *(value for value, _ in cells), *(kind for _, kind in cells), held]


def quantified(problem: Problem, reading: Reading) -> Reading:
    """A value beyond a limit of quantification says no more than that it is."""
    for (name, relation), limit in problem.limits.items():
        value = reading["responses"].get(name, limit)
        beyond = value < limit if relation == "<" else value > limit
        if beyond and name not in reading["relations"]:
            reading = reading.copy()
            reading["responses"] = reading["responses"] | {name: limit}
            reading["relations"] = reading["relations"] | {name: relation}
    return reading


def _value_and_kind(reading: Reading, name: str, discrete: bool) -> tuple[float, float]:
    if name not in reading["responses"]:
        return math.nan, Kind.MISSING
    value, relation = reading["responses"][name], reading["relations"].get(name)
    if relation is None:
        return value, Kind.EXACT
    # For a count, "<3" is "at most 2" and ">=3" is "above 2".
    if discrete and relation in ("<", ">="):
        value = math.ceil(value) - 1
    return value, Kind.AT_MOST if relation.startswith("<") else Kind.ABOVE

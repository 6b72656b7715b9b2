"""What a site costs."""

from collections.abc import Callable, Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY
from nextpoint.model.build import FormulaReader
from nextpoint.model.expressions import Scope
from nextpoint.model.structure import names_in
from nextpoint_client.errors import InvalidInput


def cost_function(text: str, settings: Sequence[str]) -> Callable[[Floats], Floats]:
    """From points to their costs. One that is negative or undefined can never be afforded."""
    reader = FormulaReader(dict.fromkeys(settings, "inputs"))
    node, constants = reader.value("design.cost", text), np.array(reader.constants)
    if not names_in([node]) <= set(settings):
        raise InvalidInput("design.cost: it cannot use previous(); see design.travel")

    def cost(points: Floats) -> Floats:
        scope = Scope(NUMPY, {}, constants, dict(zip(settings, points.T, strict=True)))
        costs = scope(node) + np.zeros(len(points))
        return np.where(costs >= 0, costs, np.inf)

    return cost

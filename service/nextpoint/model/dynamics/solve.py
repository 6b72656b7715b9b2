"""Where formulas meet the dynamics: the value of a state or an exposure, in JAX."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from nextpoint.model.backends import Dosed, Value
from nextpoint.model.dynamics.batches import broadcasting
from nextpoint.model.dynamics.course import Course
from nextpoint.model.dynamics.exposure import measured
from nextpoint.model.dynamics.march import place_at
from nextpoint.model.expressions import Scope
from nextpoint.model.parser import Name

if TYPE_CHECKING:
    from nextpoint.model.structure import Structure


def course_of(structure: "Structure", numbers: Dosed, values: Mapping[str, Value]) -> Course:
    assert structure.dynamics is not None
    return Course(structure.dynamics, structure.defined, numbers.constants, values, numbers.events)


def solve(structure: "Structure", numbers: Dosed, scope: Scope, name: str) -> dict[str, Value]:
    """An exposure, or all the states. The scope's arrays may have any shapes that broadcast."""
    dynamics = structure.dynamics
    assert dynamics is not None
    exposure = dict(dynamics.exposures).get(name)
    leaves = structure.dynamic_leaves(*[exposure.of] if exposure else [])
    arguments = exposure.arguments if exposure else (Name(dynamics.clock),)

    def solved(*scalars: Value) -> dict[str, Value]:
        course = course_of(structure, numbers, dict(zip(leaves, scalars, strict=False)))
        if exposure:
            return {name: measured(course, exposure, scalars[len(leaves) :])}
        return dict(zip(dynamics.states, place_at(course, scalars[-1]).states, strict=True))

    return broadcasting(solved, *map(scope, (*map(Name, leaves), *arguments)))

"""States and exposures at the points of any number of subjects, and their slopes.

Sums of exponentials give what they can, and compiled marches give the rest.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from nextpoint.arrays import Floats
from nextpoint.model.dynamics.points import Points, Theta
from nextpoint.model.dynamics.summed import Sums
from nextpoint.model.parser import Node
from nextpoint.model.structure import Structure

if TYPE_CHECKING:
    from nextpoint.model.dynamics.sheets import Marches


class Solver:
    """A structure without `odes` has one too, with nothing to solve."""

    def __init__(self, structure: Structure, constant_count: int) -> None:
        self.structure, self._constant_count = structure, constant_count
        self.states = structure.dynamics.states if structure.dynamics else ()
        self._route = cache(self._route_for)

    def read_by(self, nodes: Iterable[Node]) -> tuple[str, ...]:
        """The states and exposures that the nodes use."""
        used = self.structure.direct_reach(nodes)
        return tuple(name for name in (*self.states, *self.structure.exposures) if name in used)

    def along_with(self, name: str) -> tuple[str, ...]:
        """All that costs nothing more than this one."""
        alone = name not in self.states or isinstance(self._route(None), Sums)
        return (name,) if alone else self.states

    def compile(self, names: Sequence[str], with_slopes: bool = False) -> None:
        for route, _ in self._routes(names):
            route.compile(with_slopes)

    def at(self, names: Sequence[str], points: Points) -> "Solved":
        return Solved(self._routes(names), points)

    def _routes(self, names: Sequence[str]) -> list[tuple["Sums | Marches", list[str]]]:
        groups: dict[str | None, list[str]] = {}
        for name in names:
            groups.setdefault(None if name in self.states else name, []).append(name)
        return [(self._route(exposure), group) for exposure, group in groups.items()]

    def _route_for(self, name: str | None) -> "Sums | Marches":
        """For an exposure, or else for the states."""
        structure = self.structure
        assert structure.dynamics is not None
        exposure = structure.exposures[name] if name else None
        linear = exposure.linear if exposure else structure.dynamics.linear
        if linear and linear.superposed and structure.dynamics.linear:
            return Sums(structure, self._constant_count, linear, exposure)
        from nextpoint.model.dynamics.sheets import Marches

        return Marches(structure, self._constant_count, name)


class Solved:
    """Some names at some points, ready for any draws."""

    def __init__(self, routes: list[tuple["Sums | Marches", list[str]]], points: Points) -> None:
        self._parts = [(own, route.moving, route.prepared(own, points)) for route, own in routes]

    def values(self, theta: Theta, tolerance: float) -> dict[str, Floats]:
        """Each is [points, draws]. `tolerance` is that of a numerical step."""
        found: dict[str, Floats] = {}
        for names, _, part in self._parts:
            found.update(zip(names, part.values(theta, tolerance), strict=True))
        return found

    def slopes(self, theta: Theta) -> dict[str, tuple[Floats, list[int], Floats]]:
        """The values, the parameters that move them, and [points, those parameters, draws]."""
        return {
            name: (values, moving, slopes)
            for names, moving, part in self._parts
            for name, (values, slopes) in zip(names, part.slopes(theta), strict=True)
        }

"""Differential equations and ways of dosing, without their numbers or their regimen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from nextpoint.model.backends import Value
from nextpoint.model.parser import Node

TOLERANCE = 5e-8
# The value of each formula.
Formulas = Callable[[Node], Value]

# What a formula can ask about the course of an expression, and what follows the expression.
MEASURES = {
    "auc": ("from", "to"),
    "cmax": ("from", "to"),
    "cmin": ("from", "to"),
    "tmax": ("from", "to"),
    "time_above": ("level", "from", "to"),
    "trough": ("time",),
}


@dataclass(frozen=True)
class Route:
    """The formulas of a planned dose. None is no lag, all of the dose, or a plain number."""

    into: int
    amount: Node | None
    duration: Node | None
    lag: Node | None
    fraction: Node | None

    @property
    def nodes(self) -> tuple[Node, ...]:
        parts = self.amount, self.duration, self.lag, self.fraction
        return tuple(node for node in parts if node is not None)


@dataclass(frozen=True)
class Exposure:
    """One use of a measure."""

    measure: str
    of: Node
    arguments: tuple[Node, ...]
    # Where sums of exponentials give it: the equations, with its integral as one more state.
    linear: "Linear | None" = None


@dataclass(frozen=True)
class Linear:
    """Rates of the form matrix @ states + forcing, where None is a zero."""

    matrix: tuple[tuple[Node | None, ...], ...]
    forcing: tuple[Node | None, ...]
    # The groups of states that exchange with each other, if their eigenvalues have a closed form.
    blocks: tuple[tuple[int, ...], ...] | None = None
    # Whether sums of exponentials serve, which needs blocks, and no three rates to be equal.
    superposed: bool = False

    @cached_property
    def reach(self) -> list[list[int]]:
        """For each state, those that it feeds, directly or not, and itself."""
        size = len(self.matrix)
        fed = [{j for j in range(size) if self.matrix[j][i] or i == j} for i in range(size)]
        for through in range(size):
            fed = [own | fed[through] if through in own else own for own in fed]
        return list(map(sorted, fed))

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(node for row in (*self.matrix, self.forcing) for node in row if node)


@dataclass(frozen=True)
class Dynamics:
    clock: str
    states: tuple[str, ...]
    rates: tuple[Node, ...]
    initials: tuple[Node, ...]
    routes: tuple[Route, ...]
    # Each under a name that is no identifier, by which formulas refer to it.
    exposures: tuple[tuple[str, Exposure], ...]
    # The length of the study, which bounds a numerical step.
    span: Node
    method: Literal["exact", "explicit", "implicit"] = "explicit"
    # The relative error that one numerical step may make.
    tolerance: Value = TOLERANCE
    linear: Linear | None = None
    # The covariates whose history the equations, doses and exposures read.
    covariates: tuple[str, ...] = ()
    # States that only collect, such as urine. They have no steady state.
    collectors: tuple[int, ...] = ()
    # States that only decay between doses, such as a gut.
    depots: tuple[int, ...] = ()
    # Whether the rates may switch on and off with the clock.
    pulsed: bool = False
    # Whether steady states and resets are compiled in.
    resets: bool = False

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """All that the course of the states depends on."""
        return (*self.rates, *self.initials, *(n for route in self.routes for n in route.nodes))

    @property
    def fallible(self) -> bool:
        """Whether a draw that gives finite rates can fail."""
        return not self.linear or self.resets or len(self.lanes) > 1

    @cached_property
    def lanes(self) -> tuple[tuple[int, bool], ...]:
        """Events wait in lanes, inside which their order is the same for every draw.

        The first lane has those whose times are known. Each other holds, for one route, those that
        its lag delays, or (True) the ends of infusions whose length depends on the draw.
        """
        lanes = [(-1, False)]
        for index, route in enumerate(self.routes):
            lanes += [(index, False)] * (route.lag is not None)
            lanes += [(index, True)] * ((route.duration, route.fraction) != (None, None))
        return tuple(lanes)

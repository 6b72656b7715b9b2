"""The equations and the doses of one subject, for one draw of the parameters."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax.numpy as jnp

from nextpoint.model.backends import Value
from nextpoint.model.dynamics import events as table
from nextpoint.model.dynamics.batches import once
from nextpoint.model.dynamics.delivery import Delivery, delivery
from nextpoint.model.dynamics.exact import Flow, flow_of
from nextpoint.model.dynamics.numerical import States, explicit_step, implicit_step
from nextpoint.model.dynamics.system import Dynamics
from nextpoint.model.expressions import Scope
from nextpoint.model.jax_backend import JAX
from nextpoint.model.parser import Node


class Place(NamedTuple):
    """All that fixes the states from now until the next event."""

    now: Value
    states: States
    # The rate of infusion into each state.
    inflow: States
    covariates: States


class Course:
    """`values` holds a scalar for each parameter and input that the dynamics read."""

    def __init__(
        self,
        dynamics: Dynamics,
        definitions: Mapping[str, Node],
        constants: Value,
        values: Mapping[str, Value],
        events: Value,
    ) -> None:
        self.dynamics, self.events = dynamics, jnp.asarray(events)
        self._definitions, self._constants, self._values = definitions, constants, values
        self.span = self.scope(())(dynamics.span)
        # Made here, outside every loop, if no covariate can change it.
        self._fixed_flow = None if dynamics.covariates or not dynamics.linear else self.flow(())

    def scope(self, covariates: States, now: Value = None, states: States = ()) -> Scope:
        dynamics, known = self.dynamics, dict(self._values)
        known.update(zip(dynamics.covariates, covariates, strict=False))
        if states:
            known.update(zip((dynamics.clock, *dynamics.states), (now, *states), strict=True))
        return Scope(JAX, self._definitions, self._constants, known)

    def covariates(self, row: Value) -> States:
        return tuple(row[table.COVARIATES + i] for i in range(len(self.dynamics.covariates)))

    def opening(self, row: Value) -> Place:
        """The initial states, with the covariates of a row of the events."""
        scope = self.scope(covariates := self.covariates(row))
        states = tuple(jnp.asarray(scope(node), float) for node in self.dynamics.initials)
        now = row[table.TIME] - row[table.BACK]
        return Place(now, states, (jnp.zeros(()),) * len(states), covariates)

    def flow(self, covariates: States) -> Flow:
        linear, scope = self.dynamics.linear, self.scope(covariates)
        assert linear is not None
        matrix = [[None if node is None else scope(node) for node in row] for row in linear.matrix]
        return flow_of(matrix, linear.blocks)

    def step(self, place: Place, length: Value) -> tuple[States, States]:
        """The states after a time in which no event falls, and their errors if it is not exact."""
        dynamics = self.dynamics
        if linear := dynamics.linear:
            scope, flow = self.scope(place.covariates), self._fixed_flow
            pairs = zip(place.inflow, linear.forcing, strict=True)
            inflow = [rate if node is None else rate + scope(node) for rate, node in pairs]
            return once((flow or self.flow(place.covariates))(place.states, inflow, length)), ()

        def rates(now: Value, states: States) -> States:
            scope = self.scope(place.covariates, now, states)
            pairs = zip(dynamics.rates, place.inflow, strict=True)
            return tuple(scope(node) + inflow for node, inflow in pairs)

        method = implicit_step if dynamics.method == "implicit" else explicit_step
        return method(rates, place.now, place.states, length)

    def delivery(self, row: Value, routes: Sequence[int]) -> Delivery:
        return delivery(jnp, self.dynamics, self.scope(self.covariates(row)), row, routes)

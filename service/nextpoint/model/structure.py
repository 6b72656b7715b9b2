"""A model without its numbers. Models of equal structure share every compiled kernel."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from graphlib import TopologicalSorter

from nextpoint.model.backends import Backend, Dosed, Value
from nextpoint.model.dynamics.system import Dynamics, Exposure
from nextpoint.model.expressions import IS_FIRST, Scope, lagged_name
from nextpoint.model.families import FAMILIES
from nextpoint.model.laws import Distribution, Law
from nextpoint.model.parser import COMPARISONS, Call, Name, Node, Traced, nodes_of


def names_in(nodes: Iterable[Node]) -> set[str]:
    """The names that the nodes read. What `previous` looks back at appears as its lagged name."""
    names, waiting = set(), list(nodes)
    while waiting:
        match waiting.pop():
            case Name(name):
                names.add(name)
            case Call("previous", (Name(name), first)):
                names.add(lagged_name(name))
                waiting.append(first)
            case Call(_, arguments):
                waiting.extend(arguments)
    return names


@dataclass(frozen=True)
class Structure:
    """A point's *settings* are its inputs and then its covariates. Its *conditions* add, where
    the model uses `previous`, each lagged value and whether the point is the first."""

    inputs: tuple[str, ...]
    covariates: tuple[str, ...]
    priors: tuple[tuple[str, Law], ...]
    definitions: tuple[tuple[str, Node], ...]
    likelihoods: tuple[tuple[str, Law], ...]
    dynamics: Dynamics | None = None

    @cached_property
    def settings(self) -> tuple[str, ...]:
        return self.inputs + self.covariates

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.priors)

    @cached_property
    def responses(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.likelihoods)

    @cached_property
    def defined(self) -> dict[str, Node]:
        return dict(self.definitions)

    @cached_property
    def exposures(self) -> dict[str, Exposure]:
        return dict(self.dynamics.exposures if self.dynamics else ())

    @cached_property
    def lagged(self) -> tuple[str, ...]:
        used = names_in([*self.defined.values(), *self.response_nodes])
        return tuple(name for name in self.settings + self.responses if lagged_name(name) in used)

    @cached_property
    def lagged_responses(self) -> tuple[str, ...]:
        return tuple(name for name in self.lagged if name in self.responses)

    @cached_property
    def conditions(self) -> tuple[str, ...]:
        if not self.lagged:
            return self.settings
        return (*self.settings, *map(lagged_name, self.lagged), IS_FIRST)

    @cached_property
    def response_nodes(self) -> tuple[Node, ...]:
        return tuple(node for _, law in self.likelihoods for node in law.arguments + law.limits)

    @cached_property
    def evaluation_order(self) -> tuple[str, ...]:
        """Parameters and definitions, each after all that it uses. Raises graphlib.CycleError."""
        uses = {name: names_in(law.arguments + law.limits) for name, law in self.priors}
        uses |= {name: names_in([node]) for name, node in self.definitions}
        uses |= {name: names_in([e.of, *e.arguments]) for name, e in self.exposures.items()}
        order = TopologicalSorter({name: sorted(used) for name, used in uses.items()})
        return tuple(name for name in order.static_order() if name in uses)

    @cached_property
    def prior_order(self) -> tuple[int, ...]:
        index = {name: position for position, name in enumerate(self.parameters)}
        return tuple(index[name] for name in self.evaluation_order if name in index)

    @cached_property
    def _direct_reach(self) -> dict[str, set[str]]:
        reach: dict[str, set[str]] = {}
        for name in self.evaluation_order:
            if name in self.defined:
                reach[name] = _expand(names_in([self.defined[name]]), reach)
        return reach

    @cached_property
    def _solved_reach(self) -> dict[str, set[str]]:
        if self.dynamics is None:
            return {}
        behind, clock = self.direct_reach(self.dynamics.nodes), self.dynamics.clock
        reach = dict.fromkeys(self.dynamics.states, behind | {clock})
        for name in self.evaluation_order:
            if exposure := self.exposures.get(name):
                # It runs a clock of its own.
                inside = (behind | self.direct_reach([exposure.of])) - {clock}
                reach[name] = inside | _expand(self.direct_reach(exposure.arguments), reach)
        return reach

    def direct_reach(self, nodes: Iterable[Node]) -> set[str]:
        """Every name that the nodes read, directly or through definitions."""
        return _expand(names_in(nodes), self._direct_reach)

    def reach(self, nodes: Iterable[Node]) -> set[str]:
        """The same, with all that lies behind a state or an exposure."""
        return _expand(self.direct_reach(nodes), self._solved_reach)

    def dynamic_leaves(self, *nodes: Node) -> tuple[str, ...]:
        """What the dynamics and the nodes read that stays fixed along the clock."""
        assert self.dynamics is not None
        used = self.direct_reach([*self.dynamics.nodes, *nodes])
        used -= {self.dynamics.clock, *self.dynamics.covariates}
        return tuple(name for name in self.parameters + self.settings if name in used)

    def varies(self, *nodes: Node) -> bool:
        """Whether any of the nodes depends on a parameter."""
        return not self.reach(nodes).isdisjoint(self.parameters)

    @cached_property
    def quantities(self) -> tuple[str, ...]:
        """The definitions that have a posterior: they use parameters, and no particular point."""
        local = set(self.conditions) - set(self.covariates)
        return tuple(
            name
            for name, node in self.definitions
            if self.varies(node) and self.reach([node]).isdisjoint(local)
        )

    @cached_property
    def plain_quantities(self) -> tuple[str, ...]:
        """Those that use no exposure."""
        return tuple(n for n in self.quantities if self.reach([Name(n)]).isdisjoint(self.exposures))

    @cached_property
    def discrete_parameters(self) -> tuple[str, ...]:
        return tuple(name for name, law in self.priors if FAMILIES[law.family].discrete)

    @cached_property
    def irregularity(self) -> str | None:
        """Why the model has no Fisher information, if it has none."""
        if self.discrete_parameters:
            return f"the parameter {self.discrete_parameters[0]} takes only whole numbers"
        for name, law in self.likelihoods:
            moving = [law.arguments[i] for i in FAMILIES[law.family].support_arguments]
            if self.varies(*moving, *law.limits):
                return f"the values that {name} can take depend on the parameters"
        return None

    def calls(self, nodes: Sequence[Node]) -> list[Call]:
        """Every call in the nodes and in the definitions that they use."""
        reach = self.reach(nodes)
        used = [self.defined[name] for name in reach if name in self.defined]
        if self.dynamics and not reach.isdisjoint(self._solved_reach):
            used += self.dynamics.nodes
        return [
            node for tree in (*nodes, *used) for node in nodes_of(tree) if isinstance(node, Call)
        ]

    @cached_property
    def smooth(self) -> bool:
        """Whether derivatives show all that the responses say. A comparison hides its jump."""
        return not self.irregularity and not self.jumps(self.response_nodes)

    def jumps(self, nodes: Sequence[Node]) -> bool:
        calls = self.calls(nodes)
        tests: list[Node] = [call for call in calls if call.function in (*COMPARISONS, "between")]
        tests += [step for call in calls if isinstance(call, Traced) for step in call.steps]
        return any(map(self.varies, tests))

    def scope(
        self,
        backend: Backend,
        constants: Value,
        theta: Value,
        conditions: Value,
        events: Value = None,
    ) -> Scope:
        """`theta` and `conditions` hold one array for each name; the arrays broadcast.

        States need JAX and a table of `events`, which `constants` that are `Dosed` bring along.
        """
        known = dict(zip(self.parameters, theta, strict=True))
        known.update(zip(self.conditions, conditions, strict=True))
        numbers = constants if events is None else Dosed(constants, events)
        return self._scope(backend, numbers, known)

    def with_drawn(self, xp: Value, conditions: Value, drawn: Value) -> list[Value]:
        """A lagged response that is NaN takes its value from `drawn`."""
        filled = list(conditions)
        for column, values in enumerate(drawn, len(filled) - 1 - len(drawn)):
            filled[column] = xp.where(xp.isnan(filled[column]), values, filled[column])
        return filled

    def covariate_scope(self, backend: Backend, constants: Value, covariates: Value) -> Scope:
        """For what belongs to no point: priors and quantities. The caller adds the parameters."""
        known = dict(zip(self.covariates, covariates, strict=True))
        return self._scope(backend, constants, known)

    def _scope(self, backend: Backend, numbers: Value, known: dict[str, Value]) -> Scope:
        if not isinstance(numbers, Dosed):
            return Scope(backend, self.defined, numbers, known)
        from nextpoint.model.dynamics.solve import solve

        return Scope(backend, self.defined, numbers.constants, known, partial(solve, self, numbers))

    def distributions(self, scope: Scope) -> list[Distribution]:
        return [law.evaluate(scope) for _, law in self.likelihoods]


@lru_cache(maxsize=64)
def shared(structure: Structure) -> Structure:
    """The first that was equal to it, with all that has been worked out about that one."""
    return structure


def _expand(names: set[str], reach: Mapping[str, set[str]]) -> set[str]:
    return names.union(*(reach.get(name, ()) for name in names))

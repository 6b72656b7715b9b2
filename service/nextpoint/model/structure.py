"""A model without its numbers. Models of equal structure share every compiled kernel."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter

from nextpoint.model.backends import Backend, Value
from nextpoint.model.expressions import IS_FIRST, Scope, lagged_name
from nextpoint.model.families import FAMILIES
from nextpoint.model.laws import Distribution, Law
from nextpoint.model.parser import COMPARISONS, Call, Name, Node, nodes_of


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
        order = TopologicalSorter({name: sorted(used) for name, used in uses.items()})
        return tuple(name for name in order.static_order() if name in uses)

    @cached_property
    def prior_order(self) -> tuple[int, ...]:
        index = {name: position for position, name in enumerate(self.parameters)}
        return tuple(index[name] for name in self.evaluation_order if name in index)

    @cached_property
    def _reach(self) -> dict[str, set[str]]:
        reach: dict[str, set[str]] = {}
        for name in self.evaluation_order:
            if name in self.defined:
                reach[name] = _expand(names_in([self.defined[name]]), reach)
        return reach

    def reach(self, nodes: Iterable[Node]) -> set[str]:
        """Every name that the nodes read, directly or through definitions."""
        return _expand(names_in(nodes), self._reach)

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
        used = [self.defined[name] for name in self.reach(nodes) if name in self.defined]
        return [
            node for tree in (*nodes, *used) for node in nodes_of(tree) if isinstance(node, Call)
        ]

    @cached_property
    def smooth(self) -> bool:
        """Whether derivatives show all that the responses say. A comparison hides its jump."""
        return not self.irregularity and not self.jumps(self.response_nodes)

    def jumps(self, nodes: Sequence[Node]) -> bool:
        return any(call.function in COMPARISONS and self.varies(call) for call in self.calls(nodes))

    def scope(self, backend: Backend, constants: Value, theta: Value, conditions: Value) -> Scope:
        """`theta` and `conditions` hold one array for each name; the arrays broadcast."""
        known = dict(zip(self.parameters, theta, strict=True))
        known.update(zip(self.conditions, conditions, strict=True))
        return Scope(backend, self.defined, constants, known)

    def covariate_scope(self, backend: Backend, constants: Value, covariates: Value) -> Scope:
        """For what belongs to no point: priors and quantities. The caller adds the parameters."""
        known = dict(zip(self.covariates, covariates, strict=True))
        return Scope(backend, self.defined, constants, known)

    def distributions(self, scope: Scope) -> list[Distribution]:
        return [law.evaluate(scope) for _, law in self.likelihoods]


def _expand(names: set[str], reach: Mapping[str, set[str]]) -> set[str]:
    return names.union(*(reach.get(name, ()) for name in names))

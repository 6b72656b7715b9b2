"""A cohort's model: population parameters, and individual ones that are drawn for each subject.

A subject's *effects* are independent standard normals. Correlated, they are its *scores*, and each
individual parameter has the rank of its score in its own distribution (a Gaussian copula).
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY, Backend, Value
from nextpoint.model.cohort import triangular
from nextpoint.model.cohort.effects import at_score, is_gaussian
from nextpoint.model.expressions import Scope
from nextpoint.model.laws import Law
from nextpoint.model.messages import about
from nextpoint.model.model import Model
from nextpoint.model.parser import Name, Node
from nextpoint.model.structure import Structure
from nextpoint.model.subjects import Subject
from nextpoint_client.errors import InvalidInput, LimitExceeded

MAX_SUBJECTS = 2000


@dataclass(frozen=True)
class Hierarchy:
    """A cohort's model without its numbers."""

    # Of one subject. Its parameters are the population's, and then the individual ones.
    structure: Structure
    population_count: int
    # The positions of two individual parameters, the later one first, and their correlation.
    correlations: tuple[tuple[tuple[int, int], Node], ...]

    @cached_property
    def population(self) -> tuple[str, ...]:
        return self.structure.parameters[: self.population_count]

    @cached_property
    def individual(self) -> tuple[str, ...]:
        return self.structure.parameters[self.population_count :]

    @cached_property
    def population_structure(self) -> Structure:
        full, priors = self.structure, self.structure.priors[: self.population_count]
        used = full.reach(node for _, law in priors for node in law.arguments + law.limits)
        definitions = tuple(entry for entry in full.definitions if entry[0] in used)
        return Structure(full.inputs, full.covariates, priors, definitions, ())

    @cached_property
    def laws(self) -> tuple[Law, ...]:
        return tuple(law for _, law in self.structure.priors[self.population_count :])

    @cached_property
    def centred(self) -> tuple[bool, ...]:
        """Which individual parameters are normal, or their logarithms, given the population."""
        return tuple(
            is_gaussian(law) and not self.is_individual(*law.arguments) for law in self.laws
        )

    @cached_property
    def direct(self) -> tuple[str, ...]:
        """The population parameters that reach the readings other than through the centred ones."""
        structure = self.structure
        nodes = list(structure.response_nodes)
        for law, centred in zip(self.laws, self.centred, strict=True):
            nodes += [] if centred else law.arguments + law.limits
        return tuple(name for name in self.population if name in structure.reach(nodes))

    @cached_property
    def population_quantities(self) -> tuple[str, ...]:
        """The definitions that are the same for every subject."""
        own = {*self.individual, *self.structure.covariates}
        names = self.structure.quantities
        return tuple(name for name in names if own.isdisjoint(self.structure.reach([Name(name)])))

    @cached_property
    def shared(self) -> tuple[str, ...]:
        return self.population + self.population_quantities

    def is_individual(self, *nodes: Node) -> bool:
        return not self.structure.reach(nodes).isdisjoint(self.individual)

    def scope(self, backend: Backend, constants: Value, covariates: Value, theta: Value) -> Scope:
        """`theta` holds one array for each population parameter; the arrays broadcast."""
        scope = self.structure.covariate_scope(backend, constants, covariates)
        scope.known.update(zip(self.population, theta, strict=True))
        return scope

    def correlation_root(self, scope: Scope) -> triangular.Rows:
        """Lower triangular. It holds NaN where the correlations contradict each other."""
        matrix: list[list[Value]] = [
            [triangular.ZERO] * i + [1.0] for i in range(len(self.individual))
        ]
        for (i, j), node in self.correlations:
            matrix[i][j] = scope(node)
        return triangular.cholesky(scope.backend.xp, matrix) if self.correlations else matrix

    def at_scores(self, scope: Scope, scores: Sequence[Value]) -> list[Value]:
        """The individual parameters, which are also added to the scope."""
        for index in self.structure.prior_order:
            if (own := index - self.population_count) >= 0:
                name, law = self.structure.priors[index]
                scope.known[name] = at_score(law, law.evaluate(scope), scores[own])
        return [scope.known[name] for name in self.individual]

    def at_effects(self, scope: Scope, effects: Value) -> list[Value]:
        return self.at_scores(scope, triangular.times(self.correlation_root(scope), effects))

    def individual_values(
        self,
        constants: Value,
        covariates: Value,
        theta: Value,
        effects: Value,
        backend: Backend = NUMPY,
    ) -> Value:
        """[individual, ...] from [population, ...] and [individual, ...], which broadcast."""
        values = self.at_effects(self.scope(backend, constants, covariates, theta), effects)
        return backend.xp.stack(backend.xp.broadcast_arrays(*values))


@dataclass(frozen=True, eq=False)
class Cohort:
    hierarchy: Hierarchy
    # One subject on the planned doses. Its prior leaves out the correlations.
    flat: Model

    def model_of(self, subject: Subject, flat: Model | None = None) -> Model:
        """On that subject's doses. Refuses a subject whom the model cannot describe."""
        with about(f"subject {subject.name}") if subject.name else nullcontext():
            self._check_covariates(tuple(subject.covariates.tolist()))
            return (flat or self.flat).given(subject.regimen, subject.covariates)

    def trial_draws(self, covariates: Floats, count: int) -> Floats:
        """From the flat model's prior. Refuses a distribution whose arguments are invalid."""
        shape = len(self.flat.structure.priors), count
        with named_as_declared(self.hierarchy.individual):
            return self.flat.prior_draws(covariates, np.random.default_rng(0).random(shape))[0]

    @cached_property
    def _check_covariates(self) -> Callable[[tuple[float, ...]], object]:
        return lru_cache(MAX_SUBJECTS)(lambda values: self.trial_draws(np.array(values), 8))

    @cached_property
    def population(self) -> Model:
        """The prior of the population alone. It has no likelihood."""
        flat = self.flat
        return Model(self.hierarchy.population_structure, flat.constants, flat.defaults, None)


@contextmanager
def named_as_declared(individual: Sequence[str]) -> Iterator[None]:
    """One subject's model has them among its parameters, and its refusals say so."""
    try:
        yield
    except (InvalidInput, LimitExceeded) as refusal:
        key = rf"^parameters(?=\.({'|'.join(individual)}):)"
        raise type(refusal)(re.sub(key, "individual", str(refusal))) from None

"""The compiled programs of one cohort's structure. Their shapes are the same for any data, but
that many subjects with few readings get shorter sheets."""

import threading
from dataclasses import replace
from functools import lru_cache, partial

import jax
import jax.numpy as jnp

from nextpoint.model.backends import JAX, Value
from nextpoint.model.cohort.cohort import Hierarchy
from nextpoint.model.densities import Kind, constrain
from nextpoint.model.dosed_kernels import marches
from nextpoint.model.dynamics.events import CAPACITY, table_width
from nextpoint.model.dynamics.march import onward, start
from nextpoint.model.dynamics.solve import Dosed, course_of
from nextpoint.model.expressions import Scope
from nextpoint.model.kernels import STRUCTURES_KEPT, Program
from nextpoint.model.laws import Distribution
from nextpoint.model.structure import Structure

CHAINS = 64
# A sheet holds readings of one subject, which share one pass through its doses.
SHEETS, FEW_LINES = 32, 3


class CohortKernels:
    def __init__(self, hierarchy: Hierarchy, constant_count: int, lines: int) -> None:
        structure, constants = hierarchy.structure, (constant_count,)
        dynamics, population = structure.dynamics, (hierarchy.population_count, CHAINS)
        self.lines = lines
        self.events_shape = (CAPACITY + 1, table_width(dynamics)) if dynamics else (1, 0)
        self.prior = Program(partial(_prior, hierarchy), constants, population, brief=True)
        self.fits = Program(
            partial(_fits, structure),
            constants,
            population,
            (SHEETS, len(hierarchy.individual), CHAINS),
            (SHEETS, len(structure.conditions) + 2 * len(structure.responses), self.lines, 1),
            self.events_shape,
            (SHEETS, self.events_shape[1]),
            (),
            (),
            brief=not _marches(structure),
        )

    def compile(self) -> None:
        self.prior.compile()
        self.fits.compile()


_registry, _registry_lock = lru_cache(maxsize=STRUCTURES_KEPT)(CohortKernels), threading.Lock()


def cohort_kernels(
    hierarchy: Hierarchy, constant_count: int, sparse: bool = False
) -> CohortKernels:
    # A march stops at the last line that is filled, so blanks cost it next to nothing.
    lines = 24 if _marches(hierarchy.structure) else FEW_LINES if sparse else 8
    with _registry_lock:
        return _registry(hierarchy, constant_count, lines)


def _prior(hierarchy: Hierarchy, constants: Value, position: Value) -> tuple[Value, Value]:
    structure = hierarchy.population_structure
    return constrain(structure, constants, jnp.zeros(len(structure.covariates)), position)


def _fits(
    structure: Structure,
    constants: Value,
    population: Value,
    individual: Value,
    sheets: Value,
    events: Value,
    openings: Value,
    count: Value,
    tolerance: Value,
) -> tuple[Value, Value]:
    """For the first `count` sheets: each line's log likelihood ([sheets, lines, chains]), and the
    location, spread and log likelihood of its responses ([sheets, lines, 3, responses, chains]).

    The subjects' tables of events lie end to end, and each one's opening row takes a turn on top.
    """
    width, shape = len(structure.conditions), (sheets.shape[2], CHAINS)
    if dynamics := structure.dynamics:
        structure = replace(structure, dynamics=replace(dynamics, tolerance=tolerance))

    def add_sheet(index: Value, carried: tuple[Value, ...]) -> tuple[Value, ...]:
        totals, shapes, events = carried
        events, sheet = events.at[0].set(openings[index]), sheets[index]
        theta = [*population, *individual[index]]
        scope = structure.scope(JAX, constants, theta, sheet[:width], events)
        if _marches(structure):
            scope.known.update(_marched(structure, Dosed(constants, events), scope))
        responses = structure.distributions(scope)
        terms = list(map(partial(_term, shape), responses, *jnp.split(sheet[width:], 2)))
        parts = *zip(*(response.stabilised() for response in responses), strict=True), terms
        own = [jnp.stack([jnp.broadcast_to(v, shape) for v in part], axis=1) for part in parts]
        shapes = shapes.at[index].set(jnp.stack(own, axis=1))
        return totals.at[index].set(sum(terms)), shapes, events

    empty = (
        jnp.zeros((SHEETS, *shape)),
        jnp.zeros((SHEETS, shape[0], 3, len(structure.responses), CHAINS)),
        events,
    )
    totals, shapes, _ = jax.lax.fori_loop(0, count.astype(int), add_sheet, empty)
    return totals, shapes


def _marches(structure: Structure) -> bool:
    """A numerical solver does best to take the times one by one; an exact one, all at once."""
    return marches(structure) and not (structure.dynamics and structure.dynamics.linear)


def _marched(structure: Structure, numbers: Dosed, scope: Scope) -> dict[str, Value]:
    """The states at times that are in order: [lines, chains]."""
    dynamics = structure.dynamics
    assert dynamics is not None

    def of_chain(theta: dict[str, Value]) -> Value:
        course = course_of(structure, numbers, theta)
        return jax.lax.scan(
            partial(onward, course), start(course), scope.known[dynamics.clock][:, 0]
        )[1]

    theta = {name: scope.known[name] for name in structure.parameters}
    return dict(zip(dynamics.states, jax.vmap(of_chain, out_axes=1)(theta), strict=True))


def _term(shape: tuple[int, int], response: Distribution, y: Value, kind: Value) -> Value:
    """NaN where an argument could not be computed."""
    term = jnp.where(kind == Kind.EXACT, response.log_density(y), jnp.zeros(shape))

    censored = kind[:, 0] > Kind.EXACT

    def with_tail(carried: tuple[Value, Value]) -> tuple[Value, Value]:
        term, left = carried
        line = left.argmax()
        parts = response.arguments, response.low, response.high
        parts = jax.tree.map(lambda part: jnp.broadcast_to(part, shape)[line], parts)
        below, above = Distribution(JAX, response.family, *parts).log_tails(y[line])
        tail = jnp.where(kind[line] == Kind.AT_MOST, below, above)
        return term.at[line].set(tail), left.at[line].set(False)

    # Tails are the dearest part, so only the censored lines get them.
    term, _ = jax.lax.while_loop(lambda carried: carried[1].any(), with_tail, (term, censored))
    return jnp.where(jnp.isnan(sum(response.arguments)) & (kind != Kind.MISSING), jnp.nan, term)

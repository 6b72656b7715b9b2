"""The compiled programs of one cohort's structure. Their shapes never depend on the data."""

import threading
from functools import lru_cache, partial

import jax
import jax.numpy as jnp

from nextpoint.model.backends import JAX, Value
from nextpoint.model.cohort.cohort import Hierarchy
from nextpoint.model.densities import Kind, constrain
from nextpoint.model.dynamics.events import CAPACITY, table_width
from nextpoint.model.kernels import STRUCTURES_KEPT, Program
from nextpoint.model.laws import Distribution
from nextpoint.model.structure import Structure

CHAINS = 64
# A sheet holds readings of one subject, which share one pass through its doses.
SHEETS = 32


class CohortKernels:
    def __init__(self, hierarchy: Hierarchy, constant_count: int) -> None:
        structure, constants = hierarchy.structure, (constant_count,)
        dynamics, population = structure.dynamics, (hierarchy.population_count, CHAINS)
        # A numerical pass costs far more than the blanks of a longer sheet.
        self.lines = 24 if dynamics and dynamics.method != "exact" else 12
        self.events_shape = (CAPACITY + 1, table_width(dynamics)) if dynamics else (1, 0)
        self.prior = Program(partial(_prior, hierarchy), constants, population)
        self.fits = Program(
            partial(_fits, structure),
            constants,
            population,
            (SHEETS, len(hierarchy.individual), CHAINS),
            (SHEETS, len(structure.conditions) + 2 * len(structure.responses), self.lines, 1),
            self.events_shape,
            (SHEETS, self.events_shape[1]),
            (),
        )

    def compile(self) -> None:
        self.prior.compile()
        self.fits.compile()


_registry, _registry_lock = lru_cache(maxsize=STRUCTURES_KEPT)(CohortKernels), threading.Lock()


def cohort_kernels(hierarchy: Hierarchy, constant_count: int) -> CohortKernels:
    with _registry_lock:
        return _registry(hierarchy, constant_count)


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
) -> tuple[Value, Value]:
    """For the first `count` sheets: each line's log likelihood ([sheets, lines, chains]), and the
    location and spread of its responses ([sheets, lines, 2, responses, chains]).

    The subjects' tables of events lie end to end, and each one's opening row takes a turn on top.
    """
    width, shape = len(structure.conditions), (sheets.shape[2], CHAINS)

    def add_sheet(index: Value, carried: tuple[Value, ...]) -> tuple[Value, ...]:
        totals, shapes, events = carried
        events, sheet = events.at[0].set(openings[index]), sheets[index]
        theta = [*population, *individual[index]]
        scope = structure.scope(JAX, constants, theta, sheet[:width], events)
        responses = structure.distributions(scope)
        total = sum(map(partial(_term, shape), responses, *jnp.split(sheet[width:], 2)))
        pairs = zip(*(response.stabilised() for response in responses), strict=True)
        own = [jnp.stack([jnp.broadcast_to(v, shape) for v in part], axis=1) for part in pairs]
        return totals.at[index].set(total), shapes.at[index].set(jnp.stack(own, axis=1)), events

    start = (
        jnp.zeros((SHEETS, *shape)),
        jnp.zeros((SHEETS, shape[0], 2, len(structure.responses), CHAINS)),
        events,
    )
    totals, shapes, _ = jax.lax.fori_loop(0, count.astype(int), add_sheet, start)
    return totals, shapes


def _term(shape: tuple[int, int], response: Distribution, y: Value, kind: Value) -> Value:
    """NaN where an argument could not be computed."""
    term = jnp.where(kind == Kind.EXACT, response.log_density(y), jnp.zeros(shape))

    def with_tails() -> Value:
        below, above = response.log_tails(y)
        return jnp.where(kind == Kind.AT_MOST, below, jnp.where(kind == Kind.ABOVE, above, term))

    # Tails are the dearest part, and most sheets have no censored value.
    term = jax.lax.cond((kind > Kind.EXACT).any(), with_tails, lambda: term)
    return jnp.where(jnp.isnan(sum(response.arguments)) & (kind != Kind.MISSING), jnp.nan, term)

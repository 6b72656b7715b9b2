"""From one dosing interval to the steady state."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from nextpoint.model.backends import Value
from nextpoint.model.dynamics.batches import solver_of
from nextpoint.model.dynamics.course import Course, Place
from nextpoint.model.dynamics.numerical import States, relative_error

_MOST_CYCLES = 150
_STEEPEST_RATIO = 0.995


class Cycle(NamedTuple):
    """The last interval before a steady-state dose, as it began."""

    states: States
    # Where each lane of events stood.
    heads: tuple[Value, ...]
    # How far the cycle before moved the states, and how many there have been.
    change: States
    number: Value


def solved(course: Course, place: Place, cycle: Cycle, interval: Value) -> States:
    """For a linear system, where one interval takes x to E x + c."""
    kept, linear = _settling(course), course.dynamics.linear
    assert linear is not None
    size, flow = len(place.states), course.flow(place.covariates)
    power = jax.vmap(lambda unit: flow(list(unit), [0.0] * size, interval))(jnp.eye(size))
    pushed = [sum(power[i][j] * (place.states[j] - cycle.states[j]) for j in kept) for i in kept]
    rest = solver_of([[(i == j) - power[i][j] for j in kept] for i in kept])(pushed)
    # A state that grows by itself has a fixed point too, which no dosing ever reaches.
    grows = sum(power[i][i] >= 1 for i in kept if (i,) in (linear.blocks or ()))
    added = {i: jnp.where(grows > 0, jnp.nan, value) for i, value in zip(kept, rest, strict=True)}
    return tuple(value + added.get(i, 0.0) for i, value in enumerate(place.states))


def iterated(
    course: Course, place: Place, cycle: Cycle, peaks: States
) -> tuple[States, States, Value]:
    """The states to go on from, this cycle's change, and whether to stop.

    Every third cycle leaps ahead along the geometric series that the changes form (Aitken).
    """
    kept = _settling(course)
    pairs = enumerate(zip(place.states, cycle.states, strict=True))
    change = tuple((after - before) * (i in kept) for i, (after, before) in pairs)
    new, old, states = jax.lax.stop_gradient((change, cycle.change, place.states))
    error = relative_error(new, states, tuple(1e3 * peak for peak in peaks))
    units = [1 / (peak + 1e-100) for peak in peaks]
    along, square = (
        sum(a * b * unit**2 for a, b, unit in zip(first, old, units, strict=True))
        for first in (new, old)
    )
    ratio = jnp.clip(jnp.nan_to_num(along / square), 0, _STEEPEST_RATIO) * (cycle.number % 3 == 2)
    leap = ratio / (1 - ratio)
    for step, state in zip(new, states, strict=True):
        # No state may cross zero, or grow out of all proportion.
        room = jnp.where(step * state < 0, 0.5, 4.0) * abs(state / step)
        leap = jnp.where(abs(step) > 1e-8 * abs(state), jnp.minimum(leap, room), leap)
    settled = (error < course.dynamics.tolerance / 5) & (cycle.number > 0)
    hopeless = ~settled & ((cycle.number >= _MOST_CYCLES) | (error == jnp.inf))
    leap = jnp.where(hopeless, jnp.nan, leap)
    after = tuple(state + leap * step for state, step in zip(place.states, change, strict=True))
    return after, new, settled | hopeless


def _settling(course: Course) -> list[int]:
    dynamics = course.dynamics
    return [i for i in range(len(dynamics.states)) if i not in dynamics.collectors]

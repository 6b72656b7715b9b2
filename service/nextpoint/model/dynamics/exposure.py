"""Areas, peaks and times above a level, gathered step by step so that no dose is smoothed over."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nextpoint.model.backends import Value
from nextpoint.model.dynamics.batches import either, greatest
from nextpoint.model.dynamics.course import Course
from nextpoint.model.dynamics.march import Cursor, march, place_at, start
from nextpoint.model.dynamics.regimen import tie
from nextpoint.model.dynamics.system import Exposure

# From times inside one step, to the expression's values there.
Curve = Callable[[Value], Value]

_REFINEMENTS = 4


def measured(course: Course, exposure: Exposure, arguments: Sequence[Value]) -> Value:
    """An interval starts after any dose at its first time, and ends before any at its last."""
    measure = exposure.measure
    if measure == "trough":
        place = place_at(course, arguments[0])
        return course.scope(place.covariates, place.now, place.states)(exposure.of)
    *level, first, last = arguments
    shares, weights, pieces = _grid(course)
    sign = -1.0 if measure == "cmin" else 1.0
    summed = measure in ("auc", "time_above")

    def visit(kept: Any, before: Cursor, _: Cursor, length: Value) -> Any:
        place = before.place
        low = jnp.where(first > place.now, first, place.now)
        high = jnp.where(last < place.now + length, last, place.now + length)
        counts = (place.now >= before.shown_from) & (high - low > 8 * tie(high))

        def value(time: Value) -> Value:
            states = course.step(place, time - place.now)[0]
            return sign * course.scope(place.covariates, time, states)(exposure.of) + 0 * time

        def added() -> Any:
            curve, times = jax.vmap(value), low + (high - low) * shares
            if measure == "auc":
                return kept + (high - low) * (curve(times[1:-1]) * weights).sum()
            if measure == "time_above":
                return kept + _time_above(lambda times: curve(times) - level[0], times)
            height, time = _peak(curve, times)
            return either((height > kept[0]) | jnp.isnan(height), (height, time), kept)

        return jax.lax.cond(greatest(counts), lambda: either(counts, added(), kept), lambda: kept)

    # A little past the end, so that the slope with respect to the end is whole.
    margin = 1e3 * tie(last)

    def longest(now: Value) -> Value:
        inside = jnp.maximum(first - now, 0) + jnp.maximum(last - first, 0) / pieces + margin
        return jnp.where(now < last, jnp.nan_to_num(inside, nan=jnp.inf), jnp.inf)

    nothing = jnp.zeros(()) if summed else (jnp.zeros(()) - jnp.inf, jnp.zeros(()))
    _, kept = march(course, start(course), last + margin, visit, nothing, longest)
    if not summed:
        kept = jnp.where(
            kept[0] > -jnp.inf, kept[1] if measure == "tmax" else sign * kept[0], jnp.nan
        )
    return jnp.where((first <= last) & jnp.isfinite(last), kept, jnp.nan)


def _grid(course: Course) -> tuple[Value, Value, int]:
    """The ends and Gauss–Legendre nodes of a step, their weights, and the fewest steps."""
    linear = course.dynamics.linear
    nodes, weights = np.polynomial.legendre.leggauss(32 if linear else 4)
    nodes, weights = (nodes + 1) / 2, weights / 2
    if linear:
        # An exact step is long, and whatever is fast in it happens at its start.
        nodes, weights = nodes**3, 3 * nodes**2 * weights
    return np.array([0, *nodes, 1]), weights, 1 if linear and linear.blocks else 16


def _time_above(excess: Curve, times: Value) -> Value:
    """Finds the crossing in each cell by the secant method."""
    values = excess(times)
    lows, highs = times[:-1], times[1:]

    def secant(old: Value, old_value: Value, new: Value, new_value: Value) -> Value:
        guess = new - new_value * (new - old) / (new_value - old_value)
        distinct = abs(new - old) > 1e-7 * (highs - lows)
        return jnp.where(distinct & (guess >= lows) & (guess <= highs), guess, new)

    def refine(_: Value, pair: tuple[Value, ...]) -> tuple[Value, ...]:
        guess = secant(*pair)
        return *pair[2:], guess, excess(guess)

    pair = jax.lax.fori_loop(0, _REFINEMENTS - 1, refine, (lows, values[:-1], highs, values[1:]))
    starts_above, ends_above = values[:-1] > 0, values[1:] > 0
    crossing = jnp.where(starts_above != ends_above, secant(*pair), lows)
    parts = (crossing - lows) * starts_above + (highs - crossing) * ends_above
    return parts.sum() + 0 * values.sum()


def _peak(curve: Curve, times: Value) -> tuple[Value, Value]:
    """The greatest value and its time, by parabolas from the best node."""
    values = curve(times)
    best = jnp.argmax(values)
    low, high = times[jnp.maximum(best - 1, 0)], times[jnp.minimum(best + 1, len(times) - 1)]
    nudge = 1e-3 * jax.lax.stop_gradient(high - low)

    def refine(_: Value, found: tuple[Value, Value, Value]) -> tuple[Value, Value, Value]:
        time = found[2]
        left, middle, right = curve(time + nudge * np.array([-1.0, 0.0, 1.0]))
        bend = 2 * middle - left - right
        vertex = time + nudge * (right - left) / (2 * bend)
        vertex = jnp.where(vertex < low, low, jnp.where(vertex > high, high, vertex))
        return middle, time, jnp.where(bend > 0, vertex, time)

    node = values[best], times[best]
    refined = jax.lax.fori_loop(0, _REFINEMENTS, refine, (*node, node[1]))[:2]
    height, time = either(refined[0] >= node[0], refined, node)
    return height + 0 * values.sum(), time

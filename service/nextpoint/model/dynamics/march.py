"""Follows one draw along the clock, from event to event. A draw that fails has NaN for states.

Every length of time is a difference of differentiable times, so slopes with respect to lags,
durations and the time of a sample are right on both sides of a dose. Only forward mode works.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nextpoint.model.backends import Value
from nextpoint.model.dynamics import events as table
from nextpoint.model.dynamics import numerical, steady
from nextpoint.model.dynamics.batches import either, greatest
from nextpoint.model.dynamics.course import Course, Place
from nextpoint.model.dynamics.events import Event
from nextpoint.model.dynamics.numerical import Control, States
from nextpoint.model.dynamics.regimen import tie


class Cursor(NamedTuple):
    place: Place
    # The next row of each lane of events.
    heads: tuple[Value, ...]
    # Before this, the clock is running up to a steady state, and no sample is taken.
    shown_from: Value
    control: Control | None
    cycle: steady.Cycle | None


class Upcoming(NamedTuple):
    time: Value
    lane: Value
    row: Value


# Adds to what is kept, given the cursor before and after a step, and the length that it covered.
Visit = Callable[[Any, Cursor, Cursor, Value], Any]


def start(course: Course) -> Cursor:
    dynamics, place = course.dynamics, course.opening(course.events[0])
    heads, zero = _heads(course, course.events[0]), jnp.zeros(())
    control = cycle = None
    if not dynamics.linear:
        peaks = jax.lax.stop_gradient(tuple(map(abs, place.states)))
        control = Control(1e-3 * course.span + zero, numerical.FIRST_CREDIT + zero, peaks)
    if dynamics.resets:
        cycle = steady.Cycle(place.inflow, heads, place.inflow, zero)
    return Cursor(place, heads, zero - table.NEVER, control, cycle)


def march(
    course: Course,
    cursor: Cursor,
    horizon: Value,
    visit: Visit = lambda kept, *_: kept,
    kept: Any = None,
    longest: Callable[[Value], Value] | None = None,
) -> tuple[Cursor, Any]:
    """Passes every event before `horizon`.

    The exact solver stops at the last of them, unless `longest` bounds its steps from each time.
    """
    horizon = greatest(jnp.where(jnp.isfinite(horizon), jnp.maximum(horizon, 0.0), 0.0))
    through = longest is not None or not course.dynamics.linear

    def due(upcoming: Upcoming) -> Value:
        return upcoming.time + tie(upcoming.time) < horizon

    def unfinished(carried: tuple[Cursor, Upcoming, Any]) -> Value:
        cursor, upcoming, _ = carried
        return greatest(due(upcoming) | (cursor.place.now < horizon) if through else due(upcoming))

    def turn(carried: tuple[Cursor, Upcoming, Any]) -> tuple[Cursor, Upcoming, Any]:
        before, upcoming, kept = carried
        now = before.place.now
        goal = jnp.where(due(upcoming), upcoming.time, horizon if through else now)
        moved, length, arrived = _stepped(course, before, goal, longest)
        after = _applied(course, moved, upcoming, arrived & due(upcoming))
        return after, _upcoming(course, after), visit(kept, before, after, length)

    cursor, _, kept = jax.lax.while_loop(
        unfinished, turn, (cursor, _upcoming(course, cursor), kept)
    )
    return cursor, kept


def place_at(course: Course, time: Value) -> Place:
    """Just before any dose at that time. Under `vmap`, all times share one march."""

    def keep(kept: Place, _: Cursor, after: Cursor, __: Value) -> Place:
        now = after.place.now
        return either((now >= after.shown_from) & (now + tie(now) < time), after.place, kept)

    cursor = start(course)
    _, place = march(course, cursor, time, keep, cursor.place)
    return place._replace(now=time, states=_finished(course, place, time))


def onward(course: Course, cursor: Cursor, time: Value) -> tuple[Cursor, States]:
    """For times that come one by one, in order, where no slope along the clock is wanted."""
    cursor, _ = march(course, cursor, time)
    exact = course.dynamics.linear
    return cursor, _finished(course, cursor.place, time) if exact else cursor.place.states


def _finished(course: Course, place: Place, time: Value) -> States:
    return course.step(place, jnp.where(time < place.now, 0.0, time - place.now))[0]


def _heads(course: Course, row: Value) -> tuple[Value, ...]:
    return tuple(row[-len(course.dynamics.lanes) :].astype(jnp.int32))


def _row(course: Course, index: Value) -> Value:
    return course.events.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _upcoming(course: Course, cursor: Cursor) -> Upcoming:
    first = Upcoming(_row(course, cursor.heads[0])[table.TIME], jnp.int32(0), cursor.heads[0])
    for lane, (route, ends) in enumerate(course.dynamics.lanes[1:], 1):
        row = _row(course, cursor.heads[lane])
        dose = course.delivery(row, [route])
        shift = dose.lag + (dose.duration - jnp.nan_to_num(row[table.DURATION]) if ends else 0.0)
        time = row[table.TIME] + jnp.where(dose.sound, shift, 0.0)
        first = either(
            time < first.time, Upcoming(time, jnp.int32(lane), cursor.heads[lane]), first
        )
    return first


def _failed(states: States, failing: Value) -> States:
    return tuple(jnp.where(failing, jnp.nan, state) for state in states)


def _stepped(
    course: Course, cursor: Cursor, goal: Value, longest: Callable[[Value], Value] | None
) -> tuple[Cursor, Value, Value]:
    """One step towards the goal: the cursor, the length covered, and whether it arrived."""
    place, control = cursor.place, cursor.control
    wanted = goal - place.now
    most = jnp.inf if longest is None else longest(place.now)
    if control is not None:
        # A draw that has failed has nothing left to resolve.
        failed = ~jnp.isfinite(sum(place.states))
        most = jnp.where(failed, jnp.inf, jnp.minimum(most, control.length))
        if course.dynamics.pulsed:
            # Where nothing moves yet, a long step could pass over a pulse in the rates.
            most = jnp.minimum(most, jnp.maximum(course.span, abs(place.now)) / 200)
    arrived = wanted <= most
    length = jnp.where(arrived, wanted, jax.lax.stop_gradient(most))
    states, errors = course.step(place, length)
    now = jnp.where(arrived, goal, place.now + length)
    if len(course.dynamics.lanes) > 1:
        # A later dose with a shorter lag has overtaken this one.
        states = _failed(states, wanted < -8 * tie(goal))
    if control is not None:
        span = jnp.maximum(course.span, jax.lax.stop_gradient(abs(place.now)))
        accepted, control = numerical.judged(course.dynamics, control, span, length, states, errors)
        accepted |= failed
        now, states = either(accepted, (now, states), (place.now, place.states))
        states = numerical.emptied(course.dynamics, states, control.peaks)
        states = _failed(states, control.credit < 0)
        length, arrived = jnp.where(accepted, length, 0.0), arrived & accepted
    moved = place._replace(now=now, states=states)
    return cursor._replace(place=moved, control=control), length, arrived


def _applied(course: Course, cursor: Cursor, upcoming: Upcoming, happens: Value) -> Cursor:
    dynamics, place, row = course.dynamics, cursor.place, _row(course, upcoming.row)
    kind = jnp.where(happens, row[table.KIND], Event.NOTHING)
    dose = course.delivery(row, range(len(dynamics.routes)))
    begins, ends = kind == Event.START, kind == Event.END
    bolus = jnp.where(begins, jnp.where(dose.sound, dose.bolus, jnp.nan), 0.0)
    rate = jnp.where(begins, dose.rate, jnp.where(ends, -dose.rate, 0.0))

    def added(values: States, amount: Value) -> States:
        return tuple(x + jnp.where(row[table.INTO] == i, amount, 0.0) for i, x in enumerate(values))

    covariates = either(kind == Event.CHANGE, course.covariates(row), place.covariates)
    place = Place(place.now, added(place.states, bolus), added(place.inflow, rate), covariates)
    heads = tuple(head + (happens & (upcoming.lane == i)) for i, head in enumerate(cursor.heads))
    cursor = cursor._replace(place=place, heads=heads)
    if control := cursor.control:
        credit = control.credit + numerical.CREDIT_FOR_AN_EVENT * happens
        cursor = cursor._replace(control=control._replace(credit=credit))
    if not dynamics.resets:
        return cursor
    # Past the end of the lead-up, a lag would have needed earlier doses than the table has.
    beyond = (row[table.BACK] > 0) & (dose.lag + dose.duration > row[table.BACK])
    return jax.lax.cond(
        greatest(kind >= Event.OPEN),
        lambda: _reset(course, cursor, row, kind, beyond),
        lambda: cursor,
    )


def _reset(course: Course, cursor: Cursor, row: Value, kind: Value, beyond: Value) -> Cursor:
    """The three events that lead up to a steady state."""
    place, cycle, control = cursor.place, cursor.cycle, cursor.control
    assert cycle is not None
    fresh = course.opening(row)
    opened = cursor._replace(
        place=fresh._replace(states=_failed(fresh.states, beyond)),
        heads=_heads(course, row),
        shown_from=row[table.TIME],
        control=start(course).control,
    )
    marked = cursor._replace(cycle=steady.Cycle(place.states, cursor.heads, fresh.inflow, 0.0))
    if control is None:
        states = steady.solved(course, place, cycle, row[table.BACK])
    else:
        states, change, stop = steady.iterated(course, place, cycle, control.peaks)
    pairs = enumerate(zip(states, fresh.states, strict=True))
    states = tuple(first if i in course.dynamics.collectors else x for i, (x, first) in pairs)
    closed = cursor._replace(place=place._replace(states=states))
    if control is not None:
        # Equal steps in every cycle, so that the solver's own error settles too.
        again = Cursor(
            closed.place._replace(now=fresh.now),
            cycle.heads,
            cursor.shown_from,
            control._replace(length=1e-2 * row[table.BACK]),
            steady.Cycle(states, cycle.heads, change, cycle.number + 1),
        )
        closed = either(stop, closed, again)
    for event, result in ((Event.OPEN, opened), (Event.MARK, marked), (Event.CLOSE, closed)):
        cursor = either(kind == event, result, cursor)
    return cursor

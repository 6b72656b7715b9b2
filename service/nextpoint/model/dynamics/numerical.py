"""One step of a numerical method, and the control of its length."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from nextpoint.model.backends import Value
from nextpoint.model.dynamics.batches import once, solver_of
from nextpoint.model.dynamics.system import Dynamics

States = tuple[Value, ...]
Rates = Callable[[Value, States], States]

# A draw has at most this many steps in hand, and earns them as it covers the study and at each
# dose. So a hopeless one fails early, and does not hold up those that are solved beside it.
FIRST_CREDIT, CREDIT_FOR_THE_SPAN, CREDIT_FOR_AN_EVENT = 2000.0, 20_000.0, 200.0
# Below this share of its peak, a state is held to an absolute error; so many of those are nothing.
_SMALL, _EMPTY = 1e-6, 30

# Hairer and Wanner's Rodas4. For each stage: its time, the weight of the clock's own slope, and
# those of earlier stages in the state and rate.
_GAMMA = 0.25
_LAST = (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950)
_STAGES = (
    (0.0, 0.25, (), ()),
    (0.386, -0.1043, (1.544,), (-5.6688,)),
    (
        0.21,
        0.1035,
        (0.9466785280815826, 0.2557011698983284),
        (-2.430093356833875, -0.2063599157091915),
    ),
    (
        0.63,
        -0.0362,
        (3.314825187068521, 2.896124015972201, 0.9986419139977817),
        (-0.1073529058151375, -9.594562251023355, -20.47028614809616),
    ),
    (
        1.0,
        0.0,
        _LAST,
        (7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616),
    ),
    (
        1.0,
        0.0,
        (*_LAST, 1.0),
        (
            8.083246795921522,
            -7.981132988064893,
            -31.52159432874371,
            16.31930543123136,
            -6.058818238834054,
        ),
    ),
)


class Control(NamedTuple):
    length: Value
    credit: Value
    # The greatest size that each state has had. Errors are relative, so units do not matter.
    peaks: States


def explicit_step(rates: Rates, now: Value, states: States, length: Value) -> tuple[States, States]:
    """The new states and their errors, by diffrax's Tsit5, of order 5.

    Its stages are written out, which over many draws is three times faster than its own loop.
    """
    import diffrax

    tableau = diffrax.Tsit5.tableau
    stages = [once(length * rate for rate in rates(now, states))]
    for weights, share in zip(tableau.a_lower, tableau.c, strict=True):
        place = _added(states, weights.tolist(), stages)
        stages.append(once(length * rate for rate in rates(now + share * length, place)))
    return place, _added([0.0] * len(states), tableau.b_error.tolist(), stages)


def _added(
    values: Sequence[Value], weights: Sequence[float], stages: Sequence[Sequence[Value]]
) -> States:
    pairs = list(zip(weights, stages, strict=True))
    return tuple(x + sum(w * stage[i] for w, stage in pairs) for i, x in enumerate(values))


def implicit_step(rates: Rates, now: Value, states: States, length: Value) -> tuple[States, States]:
    """The same for stiff systems, by a Rosenbrock method of order 4.

    diffrax's implicit solvers call LAPACK for each draw, which costs far more than this whole step.
    """
    size = len(states)
    _, push = jax.linearize(rates, now, states)
    zero, one = jnp.zeros(()), jnp.ones(())
    drift = push(one, (zero,) * size)
    columns = [push(zero, tuple(one if i == j else zero for i in range(size))) for j in range(size)]
    solve = solver_of(
        [[(i == j) / _GAMMA - length * columns[j][i] for j in range(size)] for i in range(size)]
    )
    stages: list[Sequence[Value]] = []
    for share, pull, in_state, in_rate in _STAGES:
        place = _added(states, in_state, stages)
        slopes = zip(rates(now + share * length, place), drift, strict=True)
        sides = [length * (rate + pull * length * slope) for rate, slope in slopes]
        stages.append(solve(_added(sides, in_rate, stages)))
    return tuple(x + last for x, last in zip(place, stages[-1], strict=True)), tuple(stages[-1])


def relative_error(errors: States, states: States, peaks: States) -> Value:
    """The largest among the states; infinite if one is not a number."""
    floor = 1e-9 * sum(peaks) + 1e-280
    shares = [
        abs(error) / (abs(state) + _SMALL * peak + floor)
        for error, state, peak in zip(errors, states, peaks, strict=True)
    ]
    worst = jax.tree.reduce(jnp.maximum, shares)
    return jnp.where(jnp.isfinite(sum(shares) + sum(states)), worst, jnp.inf)


def emptied(dynamics: Dynamics, states: States, peaks: States) -> States:
    """A depot that has decayed to the solver's absolute error is taken as empty.

    Otherwise its fast rate would keep explicit steps short for the rest of the study.
    """
    least = _EMPTY * _SMALL * dynamics.tolerance
    return tuple(
        jnp.where(abs(state) < least * peak, 0.0, state) if index in dynamics.depots else state
        for index, (state, peak) in enumerate(zip(states, peaks, strict=True))
    )


def judged(
    dynamics: Dynamics, control: Control, span: Value, length: Value, after: States, errors: States
) -> tuple[Value, Control]:
    """Whether a step stands, and the control for the next one."""
    length, after, errors = jax.lax.stop_gradient((length, after, errors))
    peaks = tuple(map(jnp.maximum, control.peaks, map(abs, after)))
    error = relative_error(errors, after, peaks) / dynamics.tolerance
    order = 4 if dynamics.method == "implicit" else 5
    accepted = (error <= 1) | ((length < 1e-14 * span) & (error < jnp.inf))
    proposed = length * jnp.clip(0.9 * jnp.exp(jnp.log(error) / -order), 0.1, 8.0)
    # A step that was cut short by an event or a sample says nothing against the usual length.
    cut_short = accepted & (length < control.length)
    earned = jnp.where(accepted, CREDIT_FOR_THE_SPAN * length / span, 0.0)
    return accepted, Control(
        jnp.where(cut_short, control.length, proposed),
        jnp.minimum(control.credit + earned, FIRST_CREDIT) - ~cut_short * 1.0,
        tuple(jnp.where(accepted, new, old) for new, old in zip(peaks, control.peaks, strict=True)),
    )

"""What a search may ask of a criterion. A design is an array of [points, settings].

In loops a protocol is recognised by one of its methods, since `isinstance` is slow on them.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np

from nextpoint.arrays import Floats, Indices


class Exchanger(Protocol):
    """Values the designs that differ from a current one in a single point, drawn from a pool."""

    def values(self, slot: int) -> Floats:
        """The utility with each point of the pool in `slot`; one past the end adds a point."""

    def put(self, slot: int, choice: int) -> None:
        """Makes that change to the current design."""


class Screened(Protocol):
    """An exchanger whose utility is concave in the amounts that are measured at each point."""

    def rates(self) -> tuple[Floats, Floats]:
        """Its slopes in those amounts, at the design's points and at the pool's. No exchange gains
        more than the difference."""

    def best_among(self, slot: int, choices: Indices, least: float) -> tuple[int, float] | None:
        """A good one of those points for the slot, and the utility. None if none beats `least`."""


class Objective(Protocol):
    """A deterministic estimate of the utility, to be maximised.

    It may also have an `error(design)`; a `resolution`, below which a rise says more about its
    draws than about the design; and `is_summed`, if differences of its values show its shape.
    """

    @property
    def cost(self) -> float:
        """Roughly the work of valuing one pool point, where 1 is a cheap model at a single draw."""

    @property
    def rough(self) -> bool:
        """Whether the values rank designs well, but are too rough to end an experiment on."""

    @property
    def baseline(self) -> float:
        """The value of adding no points."""

    def value(self, design: Floats) -> float: ...

    def exchanger(self, design: Floats, pool: Floats) -> Exchanger: ...


@runtime_checkable
class Differentiable(Protocol):
    # False where there is only one draw, so that the gradient is exact.
    stochastic: bool

    def gradient(self, design: Floats, rng: np.random.Generator) -> Floats:
        """[points, inputs], estimated from fresh draws. There may be `gradients` too, for several
        designs on the same draws."""


class Expansion(NamedTuple):
    """The utility round a design, as each of its distinct points takes some small steps."""

    value: float
    # [draws, 1 + steps, points]: each draw's slope in the amount that is measured, at each point
    # and after each step from it, times the point's count. The mean takes [draws] of weights.
    rates: Floats
    weights: Floats
    # [first steps × points, the same]: what the rates leave out of the second differences, since
    # information has diminishing returns.
    crowding: Floats


class Expandable(Objective, Protocol):
    @property
    def stochastic(self) -> bool: ...

    @property
    def jagged(self) -> bool:
        """Whether its last digits jump about, so that only wide differences show its shape."""

    def expansion(self, places: Floats, counts: Indices, firsts: int) -> Expansion:
        """`places` are [1 + steps, points, settings]."""

    def steadier(
        self, design: Floats, slopes: Floats, tolerance: float, rng: np.random.Generator
    ) -> "Expandable":
        """On enough draws, by how [draws, directions] of slopes scatter. In their units, half the
        squared error of their mean is a loss of utility, of which `tolerance` is negligible."""


@runtime_checkable
class Game(Protocol):
    """The value is the least over some weights, which can be learned along with the design."""

    def opponent(self) -> Differentiable:
        """For one run of descent and ascent: each gradient also moves the weights a step."""


class Sampled(Protocol):
    def samples(self, designs: Floats, count: int, rng: np.random.Generator) -> Floats:
        """[designs, count]: utilities of any sign at fresh draws, which all the designs share.
        Their mean estimates what `value` does."""


class Batched(Protocol):
    def values(self, designs: Floats) -> Floats:
        """`value` for each of [designs, points, settings]."""


@runtime_checkable
class Imitable(Protocol):
    def surrogate(self, rng: np.random.Generator, stop: Callable[[], bool]) -> Objective:
        """A cheap estimate of the same utility. It is trained until done, or until `stop`."""


def values_of(objective: Objective, designs: Floats) -> Floats:
    if hasattr(objective, "values"):
        return cast(Batched, objective).values(designs)
    return np.array([objective.value(design) for design in designs])


def samples_of(
    objective: Objective, designs: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """An objective that simulates nothing gives its value at every draw."""
    if hasattr(objective, "samples"):
        return cast(Sampled, objective).samples(designs, count, rng)
    return np.repeat(values_of(objective, designs)[:, None], count, axis=1)


def error_of(objective: Objective, design: Floats) -> float | None:
    """The standard error of `value`, or the error of its quadrature, if there is an `error`."""
    error = getattr(objective, "error", None)
    return float(error(design)) if error else None


class Seen:
    """What exchanges found for designs of one point, so that a quick step's error costs nothing."""

    def __init__(self) -> None:
        self._tables: list[tuple[Floats, Floats]] = []

    def add(self, pool: Floats, utilities: Floats) -> None:
        """`utilities` are [draws, pool]."""
        self._tables = [(pool, utilities), *self._tables[:7]]

    def at(self, design: Floats) -> Floats | None:
        """[draws], at a point that differs from the design by no more than its rounding."""
        for pool, utilities in self._tables if len(design) == 1 else ():
            if (near := (np.abs(pool - design) <= 1e-4 * np.abs(design)).all(axis=1)).any():
                return utilities[:, near.argmax()]
        return None


class WholeDesigns:
    """An exchanger for criteria that have no shortcut: it values each altered design in full."""

    def __init__(self, value_all: Callable[[Floats], Floats], design: Floats, pool: Floats) -> None:
        self._value_all = value_all
        self._design = design
        self._pool = pool

    def _altered(self, slot: int, points: Floats) -> Floats:
        designs = np.repeat(self._design[None], len(points), axis=0)
        return np.concatenate([designs[:, :slot], points[:, None], designs[:, slot + 1 :]], axis=1)

    def values(self, slot: int) -> Floats:
        return self._value_all(self._altered(slot, self._pool))

    def put(self, slot: int, choice: int) -> None:
        self._design = self._altered(slot, self._pool[choice, None])[0]

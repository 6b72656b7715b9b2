"""What a search for many sites may ask of a criterion, beyond what `Objective` offers."""

from typing import Protocol, runtime_checkable

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Exchanger, Objective


class Prospector(Exchanger, Protocol):
    def prospects(self, slots: slice, whole: bool) -> Floats:
        """[slots, offered]: no less than `values`, and as a rule equal, for many slots at once.
        Each is offered the `whole` pool, or else its own equal part of it."""


class Prospecting(Objective, Protocol):
    def exchanger(self, design: Floats, pool: Floats) -> Prospector: ...


class Guide(Prospecting, Protocol):
    """A stand-in whose `cost` counts the numbers that an exchanger holds for each pool point."""

    @property
    def overhead(self) -> float:
        """In the same unit, the work of valuing one slot, however small the pool."""

    @property
    def known(self) -> int:
        """The number of readings and pending points."""

    def slope(self, design: Floats) -> tuple[float, Floats]:
        """A smooth function that is close to the value, and its exact [points, inputs] gradient."""

    def without_each(self, design: Floats) -> Floats:
        """[points]: the value of the design less that point."""

    def sharing(self, pool: Floats, extra: int = 0) -> "Guide":
        """The same, with the work on this pool done once for all its exchangers, and with room
        in them for some `extra` points."""


@runtime_checkable
class Guided(Protocol):
    """An objective whose exact value is too slow or too jagged to search on."""

    @property
    def smooth(self) -> bool:
        """Whether the guides have no kinks for a gradient to stall at."""

    @property
    def slides(self) -> bool:
        """Whether the best points lie evenly apart, with room to slide past what is known."""

    def guide(self, level: int, design: Floats) -> Guide | None:
        """Stand-ins for levels from 0 until there is none, each truer near the design so far."""

    def alone(self, points: Floats) -> Floats:
        """Ranks points by about what each would be worth as the only new one."""

    def hints(self) -> Floats:
        """Points, allowed or not, near which the worth may be too narrow for a pool to see."""

    def places(self, points: Floats) -> Floats | None:
        """Coordinates in which near points are worth about the same, if there are any."""


@runtime_checkable
class Determinantal(Protocol):
    def matrices(self, pool: Floats) -> tuple[Floats, Floats]:
        """C, [draws, pool, pool], and w, [draws]: value(pool[S]) = Σ w log det C[S, S]."""

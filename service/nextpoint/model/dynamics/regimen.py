"""What happens to one subject along the clock: doses, and changes of covariates."""

from typing import NamedTuple

from nextpoint.model.backends import Value

MAX_DOSES = 1000
MAX_CHANGES = 1000
# The route of a dose that has no formula of any kind.
PLAIN = -1


class Dose(NamedTuple):
    """One dose. Repeats are listed one by one."""

    time: float
    # None takes the formula of its route.
    amount: float | None
    # The state, counted from 0.
    into: int
    # Zero is a bolus. None takes the formula of its route.
    duration: float | None = 0.0
    # Whose formulas apply: lag and fraction too. None is the first route into the same state.
    route: int | None = None
    # If above zero, the history is replaced by this dose, given at this interval for ever.
    steady_interval: float = 0.0
    # Whether a fraction shortens an infusion, as under NONMEM's RATE, instead of slowing it.
    fixed_rate: bool = False


class Change(NamedTuple):
    """A covariate has this value from this time on."""

    time: float
    covariate: str
    value: float


class Regimen(NamedTuple):
    """In any order. Of two changes at one time, the later listed holds."""

    doses: tuple[Dose, ...] = ()
    changes: tuple[Change, ...] = ()
    # Times at which the states return to their initial values, and infusions stop.
    resets: tuple[float, ...] = ()


NO_DOSES = Regimen()


def tie(time: Value) -> Value:
    """Times that differ by less are the same time, whatever rounding did to them."""
    return 1e-12 * (1 + abs(time))


def after_dose(time: float) -> float:
    """A sample at the time of a dose precedes it. One at the time returned follows it."""
    return time + 8 * tie(time)


def breaks(regimen: Regimen) -> list[float]:
    """The starts of doses, the ends of infusions and the resets, in order."""
    ends = (dose.time + dose.duration for dose in regimen.doses if dose.duration)
    return sorted({*(dose.time for dose in regimen.doses), *ends, *regimen.resets})

"""A dose, with its formulas evaluated."""

from collections.abc import Sequence
from typing import NamedTuple

from nextpoint.model.backends import Value
from nextpoint.model.dynamics import events as table
from nextpoint.model.dynamics.system import Dynamics, Formulas


class Delivery(NamedTuple):
    lag: Value
    duration: Value
    # What arrives at once, or in each unit of time.
    bolus: Value
    rate: Value
    sound: Value


def delivery(
    xp: Value, dynamics: Dynamics, formulas: Formulas, row: Value, routes: Sequence[int]
) -> Delivery:
    """Of the dose in a row of the events, whose route is one of `routes` or has no formulas."""
    parts: dict[str, Value] = {
        "amount": row[table.AMOUNT],
        "duration": row[table.DURATION],
        "lag": 0.0,
        "fraction": 1.0,
    }
    for index in routes:
        for name, value in parts.items():
            if (node := getattr(dynamics.routes[index], name)) is not None:
                applies = row[table.ROUTE] == index
                if name in ("amount", "duration"):
                    applies = applies & xp.isnan(value)
                parts[name] = xp.where(applies, formulas(node), value)
    amount, duration, lag, fraction = parts.values()
    at_once, fixed = row[table.DURATION] == 0, row[table.FIXED_RATE] != 0
    delivered = duration * xp.where(fixed, fraction, 1.0)
    sound = (lag.real >= 0) & (at_once | ((duration.real > 0) & (delivered.real >= 0)))
    return Delivery(
        lag,
        delivered,
        xp.where(at_once, amount * fraction, 0.0),
        xp.where(at_once, 0.0, amount / duration * xp.where(fixed, 1.0, fraction)),
        sound & xp.isfinite(lag + delivered),
    )

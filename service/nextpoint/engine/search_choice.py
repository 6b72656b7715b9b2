"""The search that a spec names, checked against the space and bound to its settings."""

import math
from collections.abc import Mapping
from dataclasses import replace

from nextpoint.engine.problem import MAX_PLAN
from nextpoint.model.messages import listing, suggestion
from nextpoint.search.charted import exchanges_of
from nextpoint.search.registry import SEARCHES
from nextpoint.search.task import Search
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.searches_pb2 import SearchSettings
from nextpoint_client.v1.spec_pb2 import Design

# The least and the most of each count.
_COUNTS = {
    "iterations": (1, 10_000_000),
    "restarts": (1, 256),
    "draws": (1, 20_000),
    "exchanges": (0, 10_000),
    "emulator_points": (4, 200),
    "test_draws": (2, 20_000),
    "power": (1, 20_000),
    "particles": (2, 2048),
    "survivors": (1, 2048),
    "grid": (2, 1_000_000),
    "trees": (0, 16),
    "tree_designs": (16, 20_000),
}
# In all the designs that a search holds at once.
_MOST_POINTS = 2_048_000
_SHARES = ("learning_rate", "decay", "proposal_sd", "tree_share")
_WEIGHTS = ("momentum", "square_momentum")
_NAMES = {
    "step": ("adam", "momentum", "plain"),
    "penalty_form": ("additive", "multiplicative"),
    "schedule": ("geometric", "beta"),
}


def search_of(design: Design, space: Space, searches: Mapping[str, Search] = SEARCHES) -> Search:
    name, settings = design.search or "auto", design.search_settings
    if name == "branch_and_bound" and name not in searches:
        raise InvalidInput(
            "design.search: branch_and_bound is for fields: its bounds hold for the exact log det "
            "of a submatrix of one covariance matrix, and a formula model's utility is not that"
        )
    if name not in searches:
        raise InvalidInput(
            f"design.search: {name[:60]!r} is unknown; there are {listing(searches)}"
            f"{suggestion(name, searches)}"
        )
    search = searches[name]
    if search.needs_coordinates and space.table is not None:
        raise InvalidInput(
            f"design.search: {name} moves points freely along a gradient, and there is none "
            "between candidates"
        )
    if not (given := {key.name: value for key, value in settings.ListFields()}):
        return search
    for key, value in given.items():
        if key not in search.uses:
            takers = listing(other for other, each in searches.items() if key in each.uses)
            raise InvalidInput(
                f"design.search_settings.{key}: {name} does not use it; it is for {takers}"
            )
        _check_value(key, value)
    points = max(design.batch, min(design.budget, MAX_PLAN), 1)
    if settings.tree_designs * points > _MOST_POINTS:
        raise LimitExceeded(
            f"design.search_settings.tree_designs: with {points:,} points it may be "
            f"{_MOST_POINTS // points:,} at most"
        )
    for key, reason in _idle(name, settings, space).items():
        if key in given and reason:
            raise InvalidInput(f"design.search_settings.{key}: {reason}")
    return search._replace(run=lambda task: search.run(replace(task, settings=settings)))


def _check_value(key: str, value: float | str) -> None:
    path = f"design.search_settings.{key}"
    if isinstance(value, str):
        if value not in _NAMES[key]:
            raise InvalidInput(
                f"{path}: {value[:60]!r} is unknown; there are {listing(_NAMES[key])}"
                f"{suggestion(value, _NAMES[key])}"
            )
    elif key in _COUNTS:
        least, most = _COUNTS[key]
        if not least <= value <= most:
            error = LimitExceeded if value > most else InvalidInput
            raise error(f"{path}: must be from {least} to {most:,}")
    elif key in _SHARES and not 0 < value <= 1:
        raise InvalidInput(f"{path}: must be more than 0 and at most 1")
    elif key in _WEIGHTS and not 0 <= value < 1:
        raise InvalidInput(f"{path}: must be at least 0 and less than 1")
    elif key == "penalty" and not 0 < value < math.inf:
        raise InvalidInput(f"{path}: must be more than zero")


def _idle(name: str, settings: SearchSettings, space: Space) -> dict[str, str | bool]:
    """For each key that depends on another or on the space, why it cannot act, if it cannot."""
    step, apart = settings.step or "adam", bool(space.separation.any()) and space.line is None
    exchanges = not apart and exchanges_of(settings)
    treeless = not settings.trees and "it needs `trees`"
    return {
        "momentum": step == "plain" and "plain steps have none",
        "square_momentum": step != "adam" and "only adam steps have one",
        "penalty_form": not settings.penalty and "it needs a `penalty`",
        "tree_designs": treeless,
        "tree_share": treeless,
        "exchanges": apart
        and bool(settings.exchanges)
        and "point exchange repeats a point, and here no two may coincide",
        "test_draws": name != "ace" and not exchanges and "it needs `exchanges`",
        "draws": name in ("muller", "amzal")
        and not exchanges
        and f"it needs `exchanges`; {name} itself takes as many draws as its `power`",
        "survivors": settings.survivors >= (settings.particles or math.inf)
        and "there must be fewer than `particles`",
        "schedule": f"a schedule spaces points along one input, and there are {len(space.axes)}"
        if len(space.axes) != 1
        else bool(exchanges) and "`exchanges` would take points off the schedule",
    }

"""Checks of the `design` keys that hold for every kind of model."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from nextpoint.engine.problem import MAX_PLAN, Problem
from nextpoint.engine.room import no_room
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.model.parser import Name, nodes_of, parse
from nextpoint.space.packing import packing
from nextpoint.space.tables import candidate_headings
from nextpoint_client.errors import Infeasible, InvalidInput, LimitExceeded
from nextpoint_client.headings import name_and_unit
from nextpoint_client.v1.spec_pb2 import Design, NamedNumber, Spec

Entry = TypeVar("Entry")


def table_covariates(spec: Spec, formulas: Iterable[tuple[str, str]]) -> list[str]:
    """The candidates' further columns that the formulas (key and text) use."""
    if not (columns := {name_and_unit(column)[0] for column in candidate_headings(spec)}):
        return []
    used: set[str] = set()
    for key, text in formulas:
        with about(key):
            used.update(n.name for n in nodes_of(parse(text)) if isinstance(n, Name))
    keys = "inputs", "covariates", "parameters", "define", "responses"
    declared = {entry.name for key in keys for entry in getattr(spec, key)}
    undeclared = used - declared - {"pi", spec.field.response}
    return sorted(name for name in undeclared if name.casefold() in columns)


def choice(key: str, name: str, known: Mapping[str, Entry]) -> Entry:
    if name in known:
        return known[name]
    hint = suggestion(name, known)
    raise InvalidInput(f"design.{key}: {name[:60]!r} is unknown; there are {listing(known)}{hint}")


def check_numbers(design: Design, clock: int | None) -> None:
    for key in ("batch", "budget", "time_limit", "cost_budget", "travel"):
        if design.HasField(key) and not 0 < getattr(design, key) < math.inf:
            raise InvalidInput(f"design.{key}: must be more than zero")
    for rule in ("gain", "max_sd"):
        if design.stop.HasField(rule) and not 0 < getattr(design.stop, rule) < math.inf:
            raise InvalidInput(f"design.stop.{rule}: must be more than zero")
    for key in ("sd", "relative_sd"):
        for bound in getattr(design.stop, key):
            if not 0 < bound.value < math.inf:
                raise InvalidInput(
                    f"design.stop.{key}: the bound for {bound.name} must be more than zero"
                )
    if not 0 <= design.lead_time < math.inf:
        raise InvalidInput("design.lead_time: must be zero or more")
    if design.lead_time and clock is None:
        raise InvalidInput("design.lead_time: it needs an input with `clock: true`")
    if design.batch > MAX_PLAN:
        raise LimitExceeded(f"design.batch: a stage may have {MAX_PLAN:,} points at most")
    if design.budget > MAX_PLAN and clock is not None:
        raise LimitExceeded(
            f"design.budget: under a clock the whole budget is planned, {MAX_PLAN:,} points at most"
        )


def check_room(problem: Problem) -> None:
    space, batch, budget = problem.open_space, problem.spec.design.batch or 1, problem.budget
    if sensors := len(space.origins):
        if (room := len(packing(space, sensors))) < sensors:
            raise Infeasible(f"design.start: {no_room(space, sensors, room)}")
        space = replace(space, origins=space.origins[:0])
    key, wanted = ("budget", budget) if budget else ("batch", batch)
    wanted = min(wanted, MAX_PLAN)
    if (room := len(packing(space, wanted))) < wanted:
        raise Infeasible(f"design.{key}: {no_room(space, wanted, room)}")


def bounds_met(
    bounds: Collection[NamedNumber], sds: Iterable[float], means: Iterable[float], relative: bool
) -> str | None:
    """In words, if every quantity's sd is within its bound."""
    sizes = [abs(sd / mean) if relative else sd for sd, mean in zip(sds, means, strict=True)]
    if not all(size <= bound.value for size, bound in zip(sizes, bounds, strict=True)):
        return None
    return listing(
        f"the {'relative sd' if relative else 'sd'} of {bound.name} is {size:.3g}, "
        f"within {bound.value:g}"
        for size, bound in zip(sizes, bounds, strict=True)
    )

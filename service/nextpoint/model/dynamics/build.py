"""Checks `odes` and `doses`, and chooses the solver."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nextpoint.model.dynamics.events import has_resets
from nextpoint.model.dynamics.regimen import MAX_DOSES, PLAIN, Dose, Regimen
from nextpoint.model.dynamics.system import Dynamics, Route
from nextpoint.model.messages import about, suggestion
from nextpoint.model.parser import Node
from nextpoint.model.reader import FormulaReader, number_in
from nextpoint.model.structure import Structure
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1 import spec_pb2
from nextpoint_client.v1.spec_pb2 import Spec


def planned_doses(spec: Spec) -> tuple[tuple[Dose, ...], ...]:
    """For each entry of `doses`, its doses one by one."""
    states, routes = [ode.name for ode in spec.odes], 0
    if (count := sum(entry.count or 1 for entry in spec.doses)) > MAX_DOSES:
        raise LimitExceeded(f"doses: there may be {MAX_DOSES:,} at most, not {count:,}")
    series = []
    for number, entry in enumerate(spec.doses, 1):
        with about(key := f"doses.{entry.name or number}"):
            _check_entry(entry, states)
        numbers = {part: number_in(f"{key}.{part}", text) for part, text in _parts(entry).items()}
        for part, value in numbers.items():
            if value is not None and not 0 <= value < math.inf:
                raise InvalidInput(f"{key}.{part}: must be zero or more")
        routed = bool(_formulas(entry))
        into, route = states.index(entry.into), routes if routed else PLAIN
        first = Dose(entry.time, numbers["amount"], into, numbers.get("duration", 0.0), route)
        # Rounded, so that a repeat falls at the very time that a user would type.
        times = [float(f"{entry.time + i * entry.every:.14g}") for i in range(1, entry.count)]
        later = [first._replace(time=time) for time in times]
        series.append((first._replace(steady_interval=entry.every * entry.steady_state), *later))
        routes += routed
    return tuple(series)


def _check_entry(entry: spec_pb2.Dose, states: Sequence[str]) -> None:
    if not entry.HasField("time") or not entry.amount.strip() or not entry.into:
        raise InvalidInput("it needs a `time`, an `amount` and `into`")
    if entry.into not in states:
        hint = suggestion(entry.into, states)
        raise InvalidInput(f"`into` is {entry.into!r}, which is not a state of `odes`{hint}")
    if not 0 <= entry.time < math.inf:
        raise InvalidInput("its `time` must be zero or more, since the states start at 0")
    if entry.HasField("count") and not entry.count:
        raise InvalidInput("its `count` must be at least 1")
    if not entry.HasField("every"):
        if entry.count > 1 or entry.steady_state:
            raise InvalidInput(f"`{'count' if entry.count > 1 else 'steady_state'}` needs `every`")
    elif not 0 < entry.every < math.inf:
        raise InvalidInput("its `every` must be more than zero")
    elif not entry.count and not entry.steady_state:
        raise InvalidInput("`every` needs a `count`, or `steady_state: true`")


def _parts(entry: spec_pb2.Dose) -> dict[str, str]:
    names = "amount", "duration", "lag", "fraction"
    return {name: text for name in names if (text := getattr(entry, name)).strip()}


def _formulas(entry: spec_pb2.Dose) -> dict[str, str]:
    """The parts that are not in the table of events."""
    return {
        name: text
        for name, text in _parts(entry).items()
        if name in ("lag", "fraction") or number_in(name, text) is None
    }


def read_dynamics(spec: Spec, reader: FormulaReader) -> tuple[Dynamics, Regimen, dict[str, Node]]:
    """The equations as they are written, the plan, and each of their formulas by its key.

    The reader has been through all other formulas, and so has met every exposure.
    """
    clock = next((entry for entry in spec.inputs if entry.clock), None)
    if clock is None:
        raise InvalidInput("odes: they are integrated over time; give one input `clock: true`")
    plan = Regimen(tuple(dose for series in planned_doses(spec) for dose in series))
    states = tuple(ode.name for ode in spec.odes)
    written: dict[str, Node] = {}

    def read(key: str, text: str) -> Node:
        if not text.strip():
            raise InvalidInput(f"{key}: it is missing")
        written[key] = reader.value(key, text)
        return written[key]

    rates = tuple(read(f"odes.{ode.name}.rate", ode.rate) for ode in spec.odes)
    initials = tuple(read(f"odes.{ode.name}.initial", ode.initial or "0") for ode in spec.odes)
    routes = []
    for number, entry in enumerate(spec.doses, 1):
        key = f"doses.{entry.name or number}"
        if parts := {name: read(f"{key}.{name}", text) for name, text in _formulas(entry).items()}:
            nodes = map(parts.get, ("amount", "duration", "lag", "fraction"))
            routes.append(Route(states.index(entry.into), *nodes))
    ends = [
        clock.max,
        *clock.values,
        *(w.max for w in clock.windows),
        *(d.time for d in plan.doses),
    ]
    ends += [cell.number for row in spec.candidates if (cell := row.cells.get(clock.name))]
    ends += [v for c in spec.candidate_columns if c.name == clock.name for v in c.values]
    span = reader.value("odes", repr(max((t for t in ends if 0 < t < math.inf), default=1.0)))
    exposures = tuple(reader.exposures.items())
    dynamics = Dynamics(clock.name, states, rates, initials, tuple(routes), exposures, span)
    return replace(dynamics, resets=has_resets(plan)), plan, written


def check_uses(structure: Structure, written: Mapping[str, Node]) -> None:
    """Refuses a formula that reads what is not known where it is used."""
    dynamics = structure.dynamics
    assert dynamics is not None
    exposures = dict(dynamics.exposures)
    inside = [(f"{e.measure}()", e.of) for e in exposures.values()]
    for key, node in [*written.items(), *inside]:
        used = structure.direct_reach([node])
        for name in sorted(used & exposures.keys()):
            raise InvalidInput(f"{key}: it cannot use {exposures[name].measure}()")
        if any(name.startswith("previous ") for name in used):
            raise InvalidInput(f"{key}: it cannot use previous()")
        moving = used & {dynamics.clock, *dynamics.states}
        if moving and not key.endswith((".rate", "()")):
            raise InvalidInput(f"{key}: it cannot depend on {min(moving)}, which changes with time")
    for name, law in structure.priors:
        used = structure.direct_reach(law.arguments + law.limits)
        if used & {*exposures, *dynamics.states}:
            raise InvalidInput(f"parameters.{name}: a prior cannot depend on the states of `odes`")

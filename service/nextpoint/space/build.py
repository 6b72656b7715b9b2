"""Checks the keys of a spec that say where points may be, and builds its space."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.messages import about
from nextpoint.space.axis import Axis
from nextpoint.space.ruler import Globe, check_degrees
from nextpoint.space.sites import forbidden_sites
from nextpoint.space.space import Space
from nextpoint.space.tables import candidate_table
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Input, Spec

if TYPE_CHECKING:
    from nextpoint.space.ground import Ground

MAX_VALUES = 1_000_000


def build_space(spec: Spec, covariates: tuple[str, ...], defaults: Floats) -> Space:
    """In the table, NaN marks a covariate that the candidate leaves to its default."""
    clock, globe = _marked(spec.inputs, "clock"), _globe(spec.inputs)
    names = [entry.name for entry in spec.inputs]
    if (spec.candidates or spec.candidate_columns) and not names:
        raise InvalidInput("inputs: name the columns of the candidates that are chosen")
    with about("candidates"):
        needed = [name for name, value in zip(covariates, defaults, strict=True) if value != value]
        table = candidate_table(spec, [*names, *covariates], names + needed)
        if table is not None:
            check_degrees(globe, names, table)
    ground = _ground(spec, globe)
    implied = dict(enumerate(table.T)) if table is not None else ground.limits if ground else {}
    axes = []
    for index, entry in enumerate(spec.inputs):
        with about(f"inputs.{entry.name}"):
            axes.append(_axis(entry, implied.get(index)))
            _check_turn(entry, axes[-1], table is None)
    if ground:
        ground = ground.laid_on(axes, on_globe=globe is not None)
    if table is not None:
        kept = np.all([axis.allows(table[:, i]) for i, axis in enumerate(axes)], axis=0)
        table = table[kept & ground.unrestricted().holds(table) if ground else kept]
        if not len(table):
            limits = "the region" if spec.region else "the limits of the inputs"
            raise InvalidInput(f"candidates: none is within {limits}")
    elif not axes:
        # With nothing to choose, every point is the same one.
        table = np.full((1, len(defaults)), np.nan)
    repeats = spec.design.repeats or not spec.design.HasField("repeats")
    gaps, nothing = _gaps(spec.inputs, globe), np.zeros((0, len(axes)))
    space = Space(tuple(axes), table, defaults, gaps, repeats, nothing, nothing, globe, ground)
    if not spec.forbidden.sites:
        return space
    with about("forbidden"):
        if not axes:
            raise InvalidInput("there are no inputs to name a site by")
        return replace(space, forbidden=forbidden_sites(space, spec.forbidden.sites, clock))


def _marked(inputs: Sequence[Input], key: str) -> int | None:
    marked = [index for index, entry in enumerate(inputs) if getattr(entry, key)]
    if len(marked) > 1:
        first, second = (inputs[index].name for index in marked[:2])
        raise InvalidInput(f"inputs.{second}.{key}: {first} is the {key} already")
    return marked[0] if marked else None


def _globe(inputs: Sequence[Input]) -> Globe | None:
    for entry in inputs:
        if entry.clock + entry.longitude + entry.latitude > 1:
            raise InvalidInput(
                f"inputs.{entry.name}: it can be only one of clock, longitude and latitude"
            )
    east, north = _marked(inputs, "longitude"), _marked(inputs, "latitude")
    if (east is None) != (north is None):
        raise InvalidInput("inputs: mark one `longitude: true` and another `latitude: true`")
    return None if east is None or north is None else Globe(east, north)


def _check_turn(entry: Input, axis: Axis, free: bool) -> None:
    limit = 90 if entry.latitude else 360 if entry.longitude else math.inf
    if (worst := max(axis.low, axis.high, key=abs)) > limit or worst < -limit:
        kind = "latitude" if entry.latitude else "longitude"
        raise InvalidInput(f"{worst:g} is not a {kind}, which lies between -{limit} and {limit}")
    if entry.longitude and free and axis.span > 360:
        raise InvalidInput("its range goes round the globe more than once")


def _gaps(inputs: Sequence[Input], globe: Globe | None) -> Floats:
    gaps = np.array([entry.min_gap for entry in inputs])
    if globe:
        if len({*gaps[[*globe]]} - {0}) > 1:
            raise InvalidInput(
                f"inputs.{inputs[globe.latitude].name}.min_gap: longitude and latitude share one "
                "gap, in metres along the ground"
            )
        gaps[[*globe]] = gaps[[*globe]].max()
    return gaps


def _ground(spec: Spec, globe: Globe | None) -> "Ground | None":
    if not (spec.region or spec.forbidden.areas):
        return None
    from nextpoint.space.ground import Ground, shape_of

    plane = [*(globe or [i for i, entry in enumerate(spec.inputs) if not entry.clock][:2])]
    if len(plane) < 2:
        key = "region" if spec.region else "forbidden"
        raise InvalidInput(f"{key}: an area needs two inputs, such as x and y")
    with about("region"):
        region = shape_of(spec.region, on_globe=globe is not None)
    with about("forbidden"):
        return Ground(plane, region, shape_of(spec.forbidden.areas, on_globe=globe is not None))


def _axis(entry: Input, extent: Floats | None) -> Axis:
    for key in ("min", "max", "step", "min_gap"):
        if not abs(getattr(entry, key)) < 1e300:
            raise InvalidInput(f"{key} must be a finite number")
    for key in ("step", "min_gap"):
        if getattr(entry, key) < 0 or (key == "step" and entry.HasField("step") and not entry.step):
            raise InvalidInput(f"{key} must be positive")
    if not np.isfinite(entry.values).all():
        raise InvalidInput("values must be finite numbers")
    if entry.HasField("grid") + entry.HasField("step") + bool(entry.values) > 1:
        raise InvalidInput("give only one of grid, step and values")
    windows = _windows(entry)
    implied = entry.values or (extent if extent is not None else windows.ravel())
    if not len(implied) and not (entry.HasField("min") and entry.HasField("max")):
        raise InvalidInput("it needs min and max, or values, or a table of candidates")
    low = entry.min if entry.HasField("min") else float(np.min(implied))
    high = entry.max if entry.HasField("max") else float(np.max(implied))
    if low > high:
        hint = f"; to cross 180°, write max: {high + 360:g}" if entry.longitude else ""
        raise InvalidInput(f"min ({low:g}) is above max ({high:g}){hint}")

    starts, ends = windows.T if len(windows) else np.array([[low], [high]])
    axis = Axis(entry.name, low, high, starts, ends, continuous=True).within(low, high)
    if (values := _lattice(entry, low, high)) is not None:
        values = values[axis.allows(values)]
        axis = Axis(entry.name, low, high, values, values, continuous=False)
    if not len(axis.starts):
        raise InvalidInput("its limits, windows and values leave nothing to choose from")
    return axis


def _windows(entry: Input) -> Floats:
    """Sorted, with those that overlap joined."""
    joined: list[list[float]] = []
    for window in sorted(entry.windows, key=lambda window: window.min):
        complete = window.HasField("min") and window.HasField("max")
        if not (complete and -math.inf < window.min <= window.max < math.inf):
            raise InvalidInput("each of its windows needs a min, and a max that is no smaller")
        if joined and window.min <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], window.max)
        else:
            joined.append([window.min, window.max])
    return np.reshape(joined, (-1, 2))


def _lattice(entry: Input, low: float, high: float) -> Floats | None:
    if entry.values:
        return np.unique(entry.values)
    # In decimal, three steps of 0.1 make 0.3.
    start, span = Decimal(repr(low)), Decimal(repr(high)) - Decimal(repr(low))
    if entry.HasField("grid"):
        if entry.grid < 2:
            raise InvalidInput("grid must be 2 or more, since both ends are included")
        count, step = entry.grid, span / (entry.grid - 1)
    elif entry.HasField("step"):
        step = Decimal(repr(entry.step))
        count = int(span / step) + 1
    else:
        return None
    if count > MAX_VALUES:
        raise LimitExceeded(f"a grid may have {MAX_VALUES:,} values at most; leave it continuous")
    return np.unique(np.clip([float(start + index * step) for index in range(count)], low, high))

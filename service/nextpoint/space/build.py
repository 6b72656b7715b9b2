"""Checks the `inputs` and `candidates` of a spec, and builds its space."""

import math
from decimal import Decimal

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.cells import column_names, number_in, row_label
from nextpoint.model.messages import about
from nextpoint.space.axis import Axis
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Input, Spec

MAX_VALUES = 1_000_000
MAX_CANDIDATES = 100_000


def build_space(spec: Spec, covariates: tuple[str, ...], defaults: Floats) -> Space:
    clocks = [entry.name for entry in spec.inputs if entry.clock]
    if len(clocks) > 1:
        raise InvalidInput(f"inputs.{clocks[1]}.clock: {clocks[0]} is the clock already")
    table = _table(spec, covariates, defaults)
    axes = []
    for index, entry in enumerate(spec.inputs):
        with about(f"inputs.{entry.name}"):
            axes.append(_axis(entry, None if table is None else table[:, index]))
    if table is not None:
        table = table[np.all([axis.allows(table[:, i]) for i, axis in enumerate(axes)], axis=0)]
        if not len(table):
            raise InvalidInput("candidates: none is within the limits of the inputs")
    elif not axes:
        # With nothing to choose, every point is the same one.
        table = np.full((1, len(defaults)), np.nan)
    gaps, nothing = np.array([entry.min_gap for entry in spec.inputs]), np.zeros((0, len(axes)))
    repeats = spec.design.repeats or not spec.design.HasField("repeats")
    return Space(tuple(axes), table, defaults, gaps, repeats, nothing, nothing)


def _table(spec: Spec, covariates: tuple[str, ...], defaults: Floats) -> Floats | None:
    """NaN marks a covariate that the candidate leaves to its default."""
    if not spec.candidates:
        return None
    if len(spec.candidates) > MAX_CANDIDATES:
        raise LimitExceeded(f"candidates: there may be {MAX_CANDIDATES:,} at most")
    if not spec.inputs:
        raise InvalidInput("inputs: name the columns of the candidates that are chosen")
    names = (*(entry.name for entry in spec.inputs), *covariates)
    required = np.isnan(np.concatenate([np.full(len(spec.inputs), np.nan), defaults]))
    table = np.full((len(spec.candidates), len(names)), np.nan)
    with about("candidates"):
        columns = column_names(spec.candidates, names)
        for position, (row, values) in enumerate(zip(spec.candidates, table, strict=True)):
            with about(row_label(row, position)):
                for column, name in columns.items():
                    if column in row.cells:
                        values[names.index(name)] = number_in(row.cells[column], name)
                if (missing := np.isnan(values) & required).any():
                    raise InvalidInput(f"it has no value for {names[missing.argmax()]}")
    return table


def _axis(entry: Input, candidates: Floats | None) -> Axis:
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
    implied = entry.values or (candidates if candidates is not None else windows.ravel())
    if not len(implied) and not (entry.HasField("min") and entry.HasField("max")):
        raise InvalidInput("it needs min and max, or values, or a table of candidates")
    low = entry.min if entry.HasField("min") else float(min(implied))
    high = entry.max if entry.HasField("max") else float(max(implied))
    if low > high:
        raise InvalidInput(f"min ({low:g}) is above max ({high:g})")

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

"""How the places of a map are laid out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint_client.v1.spec_pb2 import Input


class Grid(NamedTuple):
    xs: Floats
    ys: Floats
    # Where each place is.
    columns: Indices
    rows: Indices


def grid_of(x: Floats, y: Floats) -> Grid | None:
    """None if the places are scattered."""
    (xs, columns), (ys, rows) = (np.unique(line, return_inverse=True) for line in (x, y))
    fewest, most = sorted([len(xs), len(ys)])
    if fewest < 2 or fewest * most > 20 * len(x) or len(x) < 2 * most:
        return None
    (xs, columns), (ys, rows) = _with_gaps(xs, columns), _with_gaps(ys, rows)
    return Grid(xs, ys, columns, rows)


def _with_gaps(line: Floats, positions: Indices) -> tuple[Floats, Indices]:
    """An empty line goes into each gap, so that no cell is stretched across it."""
    step = np.median(np.diff(line))
    wide = np.diff(line) > 2.5 * step
    padded = np.sort(np.concatenate([line, line[:-1][wide] + step, line[1:][wide] - step]))
    return padded, np.searchsorted(padded, line[positions])


def is_torn(across: Input, x: Floats) -> bool:
    """Whether the map crosses 180°, and must be drawn from 0° to 360° to stay in one piece."""
    return bool(across.longitude and np.ptp(x % 360) < np.ptp(x) - 1)


def aspect_of(across: Input, up: Input, x: Floats, y: Floats) -> float:
    """The length of a unit of y over that of a unit of x; 0 if they are unrelated."""
    if across.longitude:
        return 1 / max(math.cos(math.radians(y.mean())), 0.05)
    spans = np.ptp(x), np.ptp(y)
    return float(across.unit == up.unit and max(spans) < 10 * min(spans))


def inputs_named(inputs: Sequence[Input], names: Sequence[str]) -> list[Input]:
    """Candidates or a covariance matrix may supply an input that the spec does not list."""
    listed = {entry.name: entry for entry in inputs}
    return [listed.get(name, Input(name=name)) for name in names]


def label_of(entry: Input) -> str:
    return printable(f"{entry.name} ({entry.unit})" if entry.unit else entry.name)


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else " " for letter in text)

"""Draws a field's mean and sd side by side."""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from nextpoint.arrays import Floats, Indices
from nextpoint_client import InvalidInput, Map
from nextpoint_client.geojson import plane_of
from nextpoint_client.v1.spec_pb2 import Spec

Sites = Sequence[Mapping[str, float]]


def draw_map(
    path: Path, found: Map, spec: Spec, measured: Sites, pending: Sites, original_scale: bool
) -> None:
    """Over the one or two inputs that vary. The file's ending chooses the format."""
    varying = [name for name, values in found.inputs.items() if min(values) < max(values)]
    if not 0 < len(varying) <= 2:
        raise InvalidInput(
            f"{path}: a picture shows one or two inputs, and {len(varying)} vary here. "
            "Hold the others with --at NAME=VALUE."
        )
    names = list(plane_of(spec)) if set(varying) == set(plane_of(spec)) else varying
    units = {entry.name: entry.unit for entry in spec.inputs}
    labels = [f"{name} ({units[name]})" if units.get(name) else name for name in names]
    logarithm = spec.field.transform == "log" and not original_scale
    response = f"log {spec.field.response}" if logarithm else spec.field.response
    places = np.array([found.inputs[name] for name in names])
    east = next((e.name for e in spec.inputs if e.longitude), None)
    # A map across 180° would otherwise be torn in two.
    torn = names[0] == east and np.ptp(places[0] % 360) < np.ptp(places[0]) - 1

    def located(coordinates: Floats) -> Floats:
        return np.vstack([coordinates[0] % 360, coordinates[1:]]) if torn else coordinates

    # Names and units are the user's text, in which `$` must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(12, 5.5), layout="constrained")
        figure.suptitle(_printable(spec.name))
        panels = ("mean", found.mean, "viridis"), ("sd", found.sd, "magma")
        for axes, (kind, values, colours) in zip(figure.subplots(1, 2), panels, strict=True):
            axes.set(title=f"{response}: {kind}", xlabel=_printable(labels[0]))
            axes.ticklabel_format(useOffset=False, style="plain")
            axes.locator_params(axis="x", nbins=5)
            if len(names) == 1:
                order = np.argsort(places[0])
                axes.plot(
                    places[0, order], np.array(values)[order], marker="." * (len(order) < 200)
                )
            else:
                axes.set_ylabel(_printable(labels[1]))
                figure.colorbar(_paint(axes, located(places), np.array(values), colours), ax=axes)
                if names[0] == east:
                    axes.set_aspect(1 / max(math.cos(math.radians(places[1].mean())), 0.05))
                elif units.get(names[0]) == units.get(names[1]) and _alike(places):
                    axes.set_aspect("equal")
            for label, sites, marker in (("measured", measured, "o"), ("pending", pending, "^")):
                if sites:
                    at = located(np.array([[site[name] for site in sites] for name in names]))
                    _mark(axes, at, label, marker)
        if measured or pending:
            figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
        try:
            figure.savefig(path, dpi=130)
        except OSError as error:
            raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None


def _paint(axes: Axes, places: Floats, values: Floats, colours: str) -> ScalarMappable:
    """Cells where the places lie on a grid, and else dots."""
    (xs, columns), (ys, rows) = (np.unique(line, return_inverse=True) for line in places)
    if len(xs) * len(ys) > 20 * len(values) or len(values) < 2 * max(len(xs), len(ys)):
        size = np.clip(60_000 / len(values), 1, 80)
        return axes.scatter(places[0], places[1], size, values, cmap=colours, rasterized=True)
    # An empty line goes into each gap, so that no cell is stretched across it.
    (xs, columns), (ys, rows) = _with_gaps(xs, columns), _with_gaps(ys, rows)
    cells = np.full((len(ys), len(xs)), np.nan)
    cells[rows, columns] = values
    return axes.pcolormesh(xs, ys, cells, cmap=colours, shading="nearest", rasterized=True)


def _with_gaps(line: Floats, positions: Indices) -> tuple[Floats, Indices]:
    step = np.median(np.diff(line))
    wide = np.diff(line) > 2.5 * step
    padded = np.sort(np.concatenate([line, line[:-1][wide] + step, line[1:][wide] - step]))
    return padded, np.searchsorted(padded, line[positions])


def _mark(axes: Axes, at: Floats, label: str, marker: str) -> None:
    heights, frame = at[-1], axes.transData
    if len(at) == 1:
        heights, frame = np.full(at.shape[1], 0.02), axes.get_xaxis_transform()
    size = float(np.clip(60 / math.sqrt(at.shape[1]), 1, 6))
    axes.plot(at[0], heights, marker, ms=size, mfc="w", mec="k", transform=frame, label=label)


def _alike(places: Floats) -> bool:
    return bool(np.ptp(places, axis=1).max() < 10 * np.ptp(places, axis=1).min())


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)

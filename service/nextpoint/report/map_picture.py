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

from nextpoint.arrays import Floats
from nextpoint.report.cells import aspect_of, grid_of, inputs_named, is_torn, label_of, printable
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
    inputs = inputs_named(spec.inputs, names)
    logarithm = spec.field.transform == "log" and not original_scale
    response = f"log {spec.field.response}" if logarithm else spec.field.response
    places = np.array([found.inputs[name] for name in names])
    torn = is_torn(inputs[0], places[0])

    def located(coordinates: Floats) -> Floats:
        return np.vstack([coordinates[0] % 360, coordinates[1:]]) if torn else coordinates

    # Names and units are the user's text, in which `$` must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(12, 5.5), layout="constrained")
        figure.suptitle(printable(spec.name))
        panels = ("mean", found.mean, "viridis"), ("sd", found.sd, "magma")
        for axes, (kind, values, colours) in zip(figure.subplots(1, 2), panels, strict=True):
            axes.set(title=f"{response}: {kind}", xlabel=label_of(inputs[0]))
            axes.ticklabel_format(useOffset=False, style="plain")
            axes.locator_params(axis="x", nbins=5)
            if len(names) == 1:
                order = np.argsort(places[0])
                axes.plot(
                    places[0, order], np.array(values)[order], marker="." * (len(order) < 200)
                )
            else:
                axes.set_ylabel(label_of(inputs[1]))
                figure.colorbar(_paint(axes, located(places), np.array(values), colours), ax=axes)
                axes.set_aspect(aspect_of(inputs[0], inputs[1], *places) or "auto")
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
    if (grid := grid_of(*places)) is None:
        size = np.clip(60_000 / len(values), 1, 80)
        return axes.scatter(places[0], places[1], size, values, cmap=colours, rasterized=True)
    cells = np.full((len(grid.ys), len(grid.xs)), np.nan)
    cells[grid.rows, grid.columns] = values
    return axes.pcolormesh(*grid[:2], cells, cmap=colours, shading="nearest", rasterized=True)


def _mark(axes: Axes, at: Floats, label: str, marker: str) -> None:
    heights, frame = at[-1], axes.transData
    if len(at) == 1:
        heights, frame = np.full(at.shape[1], 0.02), axes.get_xaxis_transform()
    size = float(np.clip(60 / math.sqrt(at.shape[1]), 1, 6))
    axes.plot(at[0], heights, marker, ms=size, mfc="w", mec="k", transform=frame, label=label)

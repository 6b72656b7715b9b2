"""Draws a plot as SVG, for the page and the report alike. `plots.css` gives it its colours."""

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.report.cells import grid_of, printable
from nextpoint.report.scales import SHADES, Scale, shades
from nextpoint.report.series import axis_of, is_wide
from nextpoint_client.v1 import views_pb2 as views
from nextpoint_client.v1.views_pb2 import Plot, Series

_LARGE, _SMALL = (430, 310), (280, 200)
_SMALL_KINDS = views.PLOT_KIND_PARAMETER, views.PLOT_KIND_SUBJECT
# The usual width of a letter, and the height of a line of text.
_LETTER, _LINE = 7.0, 17
_LONGEST_LABEL = 44
# Outlines about the origin, in units of a symbol's radius. Any other style is a disc.
_SYMBOLS: dict[str, list[tuple[float, float]]] = {
    "below": [(-1.2, -0.9), (1.2, -0.9), (0, 1.3)],
    "above": [(-1.2, 0.9), (1.2, 0.9), (0, -1.3)],
    "pending": [(-1.3, 0), (0, 1.3), (1.3, 0), (0, -1.3)],
    "next": [(-2, 0), (0, 2), (2, 0), (0, -2)],
    "existing": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
}


class _Frame(NamedTuple):
    x: Scale
    y: Scale


def draw(plot: Plot) -> str:
    """Empty if the plot has no series."""
    if not plot.series:
        return ""
    is_small = plot.kind in _SMALL_KINDS
    width, height = _SMALL if is_small else _LARGE
    label = printable(f"{plot.title}. {plot.caption}")
    root = _element(None, "svg", "plot", xmlns="http://www.w3.org/2000/svg", role="img")
    root.attrib |= {"viewBox": f"0 0 {width} {height}", "aria-label": label}
    coloured = next((each for each in plot.series if each.mark == views.MARK_CELLS), None)
    # A subject's marks are those of the population's plot.
    named = [each for each in plot.series if each.name and each is not coloured]
    top = _legend(root, [] if plot.kind == views.PLOT_KIND_SUBJECT else named, width)
    colours = _colour_scale(coloured) if coloured else None
    right = width - 14 - (34 + _widest(colours.ticks(7)) if colours else 0)
    frame = _frame(plot, top, right, height - 38, bool(coloured))
    _axes(root, plot, frame)
    for series in plot.series:
        group = _element(root, "g", _classes(series))
        if colours and series.mark == views.MARK_CELLS:
            _cells(group, series, frame, colours)
            _colour_bar(root, series.style, frame, colours)
        else:
            _marks(group, series, frame, 2.6 if is_small else 3.2)
    # The page turns the pointer's position back into values.
    root.set("data-frame", " ".join(f"{float(n)!r}" for scale in frame for n in scale))
    return tostring(root, encoding="unicode")


def _frame(plot: Plot, top: float, right: float, bottom: float, is_map: bool) -> _Frame:
    y = Scale(plot.y.min, plot.y.max, plot.y.log, bottom, top)
    y = y.padded(0.04 * bool(plot.y.min or is_map), 0.04)
    left = 32 + _widest(y.ticks(6)) if plot.y.label else 14
    has_ends = is_map or any(
        each.mark in (views.MARK_DOTS, views.MARK_BARS) for each in plot.series
    )
    margin = 0.04 if is_map else 0.02 * has_ends
    x = Scale(plot.x.min, plot.x.max, plot.x.log, left, right).padded(margin, margin)
    if plot.aspect:
        shape = plot.aspect * (y.high - y.low) / (x.high - x.low)
        across = min(right - left, (bottom - top) / shape)
        # A sliver is no use, however true to scale.
        across, up = max(across, 60), max(across * shape, 60)
        left, bottom = (left + right - across) / 2, (top + bottom + up) / 2
        x, y = x._replace(start=left, end=left + across), y._replace(start=bottom, end=bottom - up)
    return _Frame(x, y)


def _axes(root: Element, plot: Plot, frame: _Frame) -> None:
    x, y = frame
    group, room = _element(root, "g", "axes"), x.end - x.start
    across = x.ticks(7, plot.x.whole)
    if len(across) * (_widest(across) + 14) > room:
        across = x.ticks(max(int(room / (_widest(across) + 18)), 2), plot.x.whole)
    up = y.ticks(max(min(6, int((y.start - y.end) / 26)), 2)) if plot.y.label else []
    lines = [f"M{x(value):.1f} {y.start:.1f}V{y.end:.1f}" for value, _ in across]
    lines += [f"M{x.start:.1f} {y(value):.1f}H{x.end:.1f}" for value, _ in up]
    _element(group, "path", "grid", d="".join(lines))
    _element(group, "path", "base", d=f"M{x.start:.1f} {y.start:.1f}H{x.end:.1f}")
    for value, text in across:
        _text(group, text, "middle", float(x(value)), y.start + 15)
    for value, text in up:
        _text(group, text, "end", x.start - 6, float(y(value)) + 4)
    _text(group, plot.x.label, "middle label", (x.start + x.end) / 2, y.start + 33)
    if plot.y.label:
        label = _text(group, plot.y.label, "middle label", 0, 0)
        place = f"{x.start - _widest(up) - 18:.1f} {(y.start + y.end) / 2:.1f}"
        label.set("transform", f"translate({place}) rotate(-90)")


def _legend(root: Element, named: Iterable[Series], width: float) -> float:
    """Returns the height that it takes."""
    left, top = 0.0, -4.0
    for index, series in enumerate(named):
        size = 32 + 0.94 * _LETTER * min(len(series.name), _LONGEST_LABEL)
        if not index or left + size > width + 12:
            left, top = 2, top + _LINE
        group = _element(root, "g", _classes(series))
        if series.mark == views.MARK_DOTS:
            _symbol(group, series.style, left + 8, top - 4, 3.2)
        else:
            shapes = {views.MARK_BAND: "m0 -5h16v10h-16z", views.MARK_LINE: "h16"}
            _element(group, "path", d=f"M{left} {top - 4}{shapes.get(series.mark, 'm8 -6v12')}")
        _text(root, series.name, "", left + 21, top)
        left += size
    return top + 12


def _marks(group: Element, series: Series, frame: _Frame, radius: float) -> None:
    x = frame.x(series.x)
    y, low, high = (frame.y(values) for values in (series.y, series.low, series.high))
    if series.mark == views.MARK_DOTS:
        # Many sites would hide the map beneath them.
        shrinkage = float(np.clip((60 / len(x)) ** 0.33, 0.33, 1))
        radius *= shrinkage
        group.set("stroke-width", f"{0.7 * shrinkage**1.5:.2f}")
        names = [f"{label}: " for label in series.labels] or [""] * len(x)
        dots = zip(x.tolist(), y.tolist(), names, series.x, series.y, strict=True)
        for across, up, name, first, second in compress(dots, np.isfinite(x + y).tolist()):
            symbol = _symbol(group, series.style, across, up, radius)
            SubElement(symbol, "title").text = printable(f"{name}{first:.8g}, {second:.8g}")
        return
    if series.mark == views.MARK_LINE:
        # The step of no length lets a lone point show, by its round cap.
        parts = [f"M{_corners(x[run], y[run])}h0" for run in _runs(x + y)]
    elif series.mark == views.MARK_BAND:
        outlines = ((run, run[::-1]) for run in _runs(x + low + high))
        parts = [f"M{_corners(x[a], high[a])} {_corners(x[b], low[b])}z" for a, b in outlines]
    else:
        if series.mark == views.MARK_RULES:
            low, high = np.full(len(x), frame.y.start), np.full(len(x), frame.y.end)
        rows = np.column_stack([x, low, high])[np.isfinite(x + low + high)]
        parts = [f"M{at:.1f} {start:.1f}V{end:.1f}" for at, start, end in rows.tolist()]
    _element(group, "path", d="".join(parts))


def _colour_scale(series: Series) -> Scale:
    axis = axis_of("", series.values, is_wide(series.values))
    return Scale(axis.min, axis.max, axis.log, 0, SHADES)


def _cells(group: Element, series: Series, frame: _Frame, colours: Scale) -> None:
    """One path for each shade."""
    across, up = frame.x(series.x), frame.y(series.y)
    known = np.isfinite(across + up)
    levels, grid = colours(series.values)[known], grid_of(across[known], up[known])
    if grid:
        left, right = _edges(grid.xs, grid.columns, frame.x)
        bottom, top = _edges(grid.ys, grid.rows, frame.y)
        boxes = np.column_stack([left, bottom, right, top]).tolist()
        shapes = [f"M{a:.1f} {b:.1f}H{c:.1f}V{d:.1f}H{a:.1f}z" for a, b, c, d in boxes]
    else:
        r = round(float(np.clip(110 / (1 + len(levels)) ** 0.5, 2, 8)), 1)
        disc = f"a{r} {r} 0 1 0 {2 * r} 0a{r} {r} 0 1 0 {-2 * r} 0"
        places = zip(across[known].tolist(), up[known].tolist(), strict=True)
        shapes = [f"M{x - r:.1f} {y:.1f}{disc}" for x, y in places]
    group.set("class", "cells tiled" if grid else "cells")
    levels = np.clip(np.floor(levels), 0, SHADES - 1)
    for level, colour in enumerate(shades(series.style)):
        if own := np.flatnonzero(levels == level).tolist():
            _element(group, "path", fill=colour, d="".join(shapes[index] for index in own))


def _edges(centres: Floats, positions: Indices, scale: Scale) -> tuple[Floats, Floats]:
    middles = (centres[1:] + centres[:-1]) / 2
    edges = np.concatenate(
        [[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]]
    )
    edges = np.clip(edges, min(scale.start, scale.end), max(scale.start, scale.end))
    return edges[positions], edges[positions + 1]


def _colour_bar(root: Element, style: str, frame: _Frame, colours: Scale) -> None:
    bar, left = colours._replace(start=frame.y.start, end=frame.y.end), frame.x.end + 14
    group, edges = _element(root, "g", "cells tiled"), np.linspace(bar.start, bar.end, SHADES + 1)
    for colour, start, end in zip(shades(style), edges, edges[1:], strict=False):
        _element(group, "path", fill=colour, d=f"M{left:.1f} {start:.1f}h12V{end:.1f}h-12z")
    for value, text in bar.ticks(7):
        _text(root, text, "", left + 17, float(bar(value)) + 4)


def _symbol(group: Element, style: str, x: float, y: float, radius: float) -> Element:
    if style not in _SYMBOLS:
        return _element(group, "circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=f"{radius:.1f}")
    corners = (f"{x + radius * a:.1f},{y + radius * b:.1f}" for a, b in _SYMBOLS[style])
    return _element(group, "polygon", points=" ".join(corners))


def _runs(values: Floats) -> Iterator[Indices]:
    """The positions of each stretch that has no NaN."""
    known = np.flatnonzero(np.isfinite(values))
    return (run for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(run))


def _corners(x: Floats, y: Floats) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))


def _widest(ticks: list[tuple[float, str]]) -> float:
    return _LETTER * max((len(text) for _, text in ticks), default=0)


def _classes(series: Series) -> str:
    return f"{views.Mark.Name(series.mark).removeprefix('MARK_').lower()} {series.style}"


def _text(parent: Element, text: str, classes: str, x: float, y: float) -> Element:
    element = _element(parent, "text", classes, x=f"{x:.1f}", y=f"{y:.1f}")
    element.text = printable(text if len(text) <= _LONGEST_LABEL else text[:_LONGEST_LABEL] + "…")
    return element


def _element(parent: Element | None, tag: str, classes: str = "", **attributes: str) -> Element:
    attributes |= {"class": classes} if classes else {}
    return Element(tag, attributes) if parent is None else SubElement(parent, tag, attributes)

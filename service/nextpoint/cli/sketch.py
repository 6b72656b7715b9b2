"""Draws a plot's data with characters, for the terminal."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence

from nextpoint_client.v1 import views_pb2 as views

_WIDTH, _HEIGHT = 64, 14
_SHADES = " .:-=+*#%@"
_SYMBOLS = {views.MARK_BAND: ".", views.MARK_LINE: "-", views.MARK_DOTS: "o", views.MARK_RULES: "|"}
_COMING = "x"


def sketch(plot: views.Plot) -> list[str]:
    """Its lines of text, legend included."""
    grid = [[" "] * _WIDTH for _ in range(_HEIGHT)]
    legend: dict[str, list[str]] = {}
    for series in plot.series:
        for column, row, symbol in _marks(plot, series):
            if 0 <= column < _WIDTH and 0 <= row < _HEIGHT:
                grid[-1 - row][column] = symbol
                key = _SHADES[1:] if series.mark == views.MARK_CELLS else symbol
                if series.name and series.name not in legend.setdefault(key, []):
                    legend[key].append(series.name)
    edges = {0: f"{plot.y.max:.4g}", _HEIGHT - 1: f"{plot.y.min:.4g}"}
    margin = max(map(len, edges.values()))
    left, right = f"{plot.x.min:.4g}", f"{plot.x.max:.4g}"
    return [
        plot.title if plot.y.label in plot.title else f"{plot.title} ({plot.y.label} upwards)",
        *(f"{edges.get(n, ''):>{margin}} |{''.join(row)}".rstrip() for n, row in enumerate(grid)),
        f"{'':{margin}} +{'-' * _WIDTH}",
        f"{'':{margin}}  {left}{plot.x.label:^{_WIDTH - len(left) - len(right)}}{right}",
        "   ".join(f"{symbol} {', '.join(names)}" for symbol, names in legend.items()),
    ]


def _marks(plot: views.Plot, series: views.Series) -> Iterator[tuple[int, int, str]]:
    across = [_place(x, plot.x, _WIDTH) for x in series.x]
    ups, lows, highs = (
        [_place(y, plot.y, _HEIGHT) for y in ys] for ys in (series.y, series.low, series.high)
    )
    symbol = _SYMBOLS.get(series.mark, "|")
    if series.mark == views.MARK_CELLS:
        yield from _shaded(across, ups, series.values)
    elif series.mark in (views.MARK_LINE, views.MARK_BAND):
        for column in range(_WIDTH):
            low, high = (_between(column, across, edge or ups) for edge in (lows, highs))
            yield from _upright(column, low, high, symbol)
    else:
        if series.mark == views.MARK_DOTS and series.style in ("next", "pending"):
            symbol = _COMING
        for n, x in enumerate(across):
            low, high = (lows[n], highs[n]) if lows else (ups[n], ups[n]) if ups else (0, _HEIGHT)
            yield from _upright(x, low, high, symbol)


def _upright(x: float, low: float, high: float, symbol: str) -> Iterator[tuple[int, int, str]]:
    if math.isfinite(x + low + high):
        rows = range(max(round(low), 0), min(round(high) + 1, _HEIGHT))
        yield from ((round(x), row, symbol) for row in rows)


def _shaded(
    across: list[float], ups: list[float], values: Sequence[float]
) -> Iterator[tuple[int, int, str]]:
    cells = [cell for cell in zip(across, ups, values, strict=True) if math.isfinite(sum(cell))]
    if not cells:
        return
    low, high = min(cell[2] for cell in cells), max(cell[2] for cell in cells)
    # A map may have fewer columns than the terminal.
    reach = _WIDTH // (2 * len(set(across))) + 1
    for x, y, value in cells:
        level = round((value - low) / (high - low or 1) * (len(_SHADES) - 2))
        for column in range(round(x) - reach + 1, round(x) + reach + 1):
            yield column, round(y), _SHADES[1 + level]


def _place(value: float, axis: views.PlotAxis, size: int) -> float:
    low, high = axis.min, axis.max
    if axis.log:
        value, low, high = (math.log(v) if v > 0 else math.nan for v in (value, low, high))
    return (value - low) / (high - low or 1) * (size - 1)


def _between(x: float, xs: list[float], ys: list[float]) -> float:
    if len(xs) < 2 or not xs[0] - 0.5 <= x <= xs[-1] + 0.5:
        return math.nan
    after = min(max(bisect(xs, x), 1), len(xs) - 1)
    share = (x - xs[after - 1]) / (xs[after] - xs[after - 1] or 1)
    return ys[after - 1] + share * (ys[after] - ys[after - 1])

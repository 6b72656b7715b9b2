"""Makes plots from arrays, and chooses their axes."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from nextpoint.arrays import Floats, Indices
from nextpoint_client.v1 import views_pb2 as views
from nextpoint_client.v1.views_pb2 import Plot, PlotAxis, Series

MOST_DOTS = 1500
# Positive values that span more than this factor get a logarithmic scale.
_WIDE = 200
# Beyond this, differences overflow.
_LARGEST = 1e300


def line(name: str, style: str, x: ArrayLike, y: ArrayLike) -> Series:
    return Series(name=name, mark=views.MARK_LINE, style=style, x=_list(x), y=_list(y))


def band(name: str, style: str, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> Series:
    return Series(
        name=name, mark=views.MARK_BAND, style=style, x=_list(x), low=_list(low), high=_list(high)
    )


def bars(name: str, style: str, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> Series:
    series = band(name, style, x, low, high)
    series.mark = views.MARK_BARS
    return series


def dots(name: str, style: str, x: ArrayLike, y: ArrayLike, labels: Iterable[str] = ()) -> Series:
    series = line(name, style, x, y)
    series.mark = views.MARK_DOTS
    series.labels.extend(labels)
    return series


def rules(name: str, style: str, x: ArrayLike) -> Series:
    unique = np.unique(np.asarray(x, float))
    return Series(name=name, mark=views.MARK_RULES, style=style, x=_list(unique[some(unique, 200)]))


def cells(name: str, style: str, x: ArrayLike, y: ArrayLike, values: ArrayLike) -> Series:
    series = line(name, style, x, y)
    series.mark = views.MARK_CELLS
    series.values.extend(_list(values))
    return series


def some(items: Sequence[object] | Floats | Indices, most: int = MOST_DOTS) -> Indices:
    """The positions of all of them, or of `most` that are evenly spread."""
    return np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(np.intp)


def plot(
    kind: "views.PlotKind.ValueType",
    title: str,
    caption: str,
    labels: tuple[str, str],
    series: Iterable[Series],
    *,
    log: tuple[bool, bool] = (False, False),
) -> Plot:
    """Its axes hold all that is drawn. Empty series are left out."""
    kept = [each for each in series if each.x]
    x = np.concatenate([[], *(each.x[:] for each in kept)])
    y = np.concatenate([[], *(part[:] for e in kept for part in (e.y, e.low, e.high))])
    across, up = axis_of(labels[0], x, log[0]), axis_of(labels[1], y, log[1])
    return Plot(kind=kind, title=title, caption=caption, x=across, y=up, series=kept)


def is_wide(values: ArrayLike) -> bool:
    known = finite(values)
    if not len(known) or known.min() <= 0:
        return False
    low, high = np.quantile(known, [0.05, 0.95])
    return bool(high > _WIDE * low)


def finite(values: ArrayLike) -> Floats:
    array = np.asarray(values, float).ravel()
    return array[np.abs(array) < _LARGEST]


def axis_of(label: str, values: ArrayLike, log: bool) -> PlotAxis:
    known = finite(values)
    known = known[known > 0] if log else known
    low, high = (known.min(), known.max()) if len(known) else (1.0, 1.0)
    if high - low <= 1e-12 * abs(high):
        margin = abs(high) / 2 or 1.0
        low, high = low - margin, high + margin
    return PlotAxis(label=label, min=low, max=high, log=log)


def _list(values: ArrayLike) -> list[float]:
    array = np.asarray(values, float)
    return np.where(np.abs(array) < _LARGEST, array, np.nan).tolist()

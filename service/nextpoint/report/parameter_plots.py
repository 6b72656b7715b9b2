"""Each quantity's prior and posterior, and its uncertainty stage by stage."""

from collections.abc import Iterator, Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.engine.draws import Drawn
from nextpoint.experiments.trail import Checkpoint
from nextpoint.report import series
from nextpoint_client.v1.views_pb2 import PLOT_KIND_PARAMETER, PLOT_KIND_PROGRESS, Plot, Series

MOST_QUANTITIES, _MOST_LINES = 24, 8
_BINS, _FEW_VALUES = 96, 30
# The plot is at most this many times as wide as the posterior.
_WIDEST = 15
# Its sd is 3.5 bins.
_BELL = np.exp(-0.5 * (np.arange(-14, 15) / 3.5) ** 2)


def parameter_plots(prior: Drawn, posterior: Drawn | None) -> Iterator[Plot]:
    """`posterior` is None until there are readings."""
    for name in list(prior)[:MOST_QUANTITIES]:
        samples = {"prior": series.finite(prior[name])}
        if posterior is not None:
            samples["posterior"] = series.finite(posterior[name])
        if not all(map(len, samples.values())):
            yield Plot(kind=PLOT_KIND_PARAMETER, title=name, caption="It is undefined.")
        elif len(np.unique(samples["prior"])) <= _FEW_VALUES:
            yield _masses(name, samples)
        else:
            yield _densities(name, samples)


def _masses(name: str, samples: dict[str, Floats]) -> Plot:
    layers = []
    for style, draws in samples.items():
        values, counts = np.unique(draws, return_counts=True)
        layers.append(series.bars(style, style, values, 0 * values, counts / len(draws)))
    return series.plot(PLOT_KIND_PARAMETER, name, "", (name, "probability"), layers)


def _densities(name: str, samples: dict[str, Floats]) -> Plot:
    """Each is scaled to the same height, since a sharp posterior would flatten its prior."""
    log = series.is_wide(samples["prior"]) and all(d.min() > 0 for d in samples.values())
    scaled = {style: np.log(draws) if log else draws for style, draws in samples.items()}
    ranges = {style: _range(draws) for style, draws in scaled.items()}
    low, high = min(r[0] for r in ranges.values()), max(r[1] for r in ranges.values())
    caption = ""
    if "posterior" in ranges:
        first, last = ranges["posterior"]
        if high - low > _WIDEST * (last - first) > 0:
            reach = (_WIDEST - 1) / 2 * (last - first)
            low, high = max(low, first - reach), min(high, last + reach)
            caption = "The prior goes on beyond the edges."
    layers: list[Series] = []
    for style, draws in scaled.items():
        x, density = _density(draws, *ranges[style])
        shown = np.unique(np.clip(x, low, high))
        height = np.interp(shown, x, density)
        shown = np.exp(shown) if log else shown
        layers.append(series.band(style, style, shown, 0 * height, height))
        layers.append(series.line("", style, shown, height))
    return series.plot(PLOT_KIND_PARAMETER, name, caption, (name, ""), layers, log=(log, False))


def _range(draws: Floats) -> tuple[float, float]:
    """Nearly all of the draws, but not the whole of a heavy tail."""
    least, low, high, most = np.quantile(draws, [0.0005, 0.05, 0.95, 0.9995])
    return max(least, low - (high - low)), min(most, high + (high - low))


def _density(draws: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """A smoothed histogram whose peak is 1."""
    if high - low <= 1e-13 * _BINS * abs(high):
        return np.array([low, high]), np.ones(2)
    counts, edges = np.histogram(draws, _BINS, (low, high))
    # Mirrored at the ends, which keeps a density that stops at a bound.
    density = np.convolve(np.pad(counts, len(_BELL) // 2, "symmetric"), _BELL, "valid")
    return (edges[1:] + edges[:-1]) / 2, density / density.max()


def progress_plot(checkpoints: Sequence[Checkpoint], response: str | None, is_whole: bool) -> Plot:
    """`response` is a field's, on the scale of its model."""
    title = "Uncertainty, stage by stage"
    if not checkpoints or not checkpoints[-1].stage:
        return Plot(
            kind=PLOT_KIND_PROGRESS, title=title, caption="It starts with the first results."
        )
    stages, layers = np.array([each.stage for each in checkpoints]), []
    labels = [f"stage {each.stage}, with {each.readings} readings" for each in checkpoints]
    names = list(checkpoints[-1].spreads)
    for number, name in enumerate(names[:_MOST_LINES], 1):
        spreads = np.array([each.spreads[name] for each in checkpoints])
        spreads = spreads if response else 100 * spreads / spreads[0]
        spreads[~(spreads > 0)] = np.nan
        layers.append(series.line(name, f"line{number}", stages, spreads))
        layers.append(series.dots("", f"line{number}", stages, spreads, labels))
    if response:
        label, caption = (
            f"sd of {response}",
            "Over places across the field, after each batch of results.",
        )
    else:
        label = "% of the prior's interval"
        caption = "The width of each 95% interval, after each batch of results."
    caption += " Anything else that was told or voided is a stage too."
    caption += f" The first {_MOST_LINES} quantities are shown." * (len(names) > _MOST_LINES)
    caption += " Earlier stages are still being worked out." * (not is_whole)
    values = series.finite([value for each in layers for value in each.y])
    log = False, bool(len(values) and values.max() > 10 * values.min())
    found = series.plot(PLOT_KIND_PROGRESS, title, caption, ("stage", label), layers, log=log)
    found.x.whole, found.y.min = True, found.y.min if log[1] else 0
    return found

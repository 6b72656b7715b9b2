"""The curve or map that explains the next point."""

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.explanation import Explanation, explain
from nextpoint.history.events import Asked
from nextpoint.report import series
from nextpoint.report.cells import label_of
from nextpoint.report.fit_plots import site_layers
from nextpoint.report.section import Section, main_section, point_of_interest
from nextpoint_client.v1.views_pb2 import PLOT_KIND_UTILITY, Plot

_CURVE_PLACES, _MAP_PLACES = 240, 1200


def utility_plot(draft: Draft, asked: Asked | None) -> Plot:
    history, problem = draft.history, draft.history.problem
    found = explain(draft, asked)
    if found is None:
        caption = "The budget is spent, or no allowed point is left."
        return Plot(kind=PLOT_KIND_UTILITY, title="No next point", caption=caption)
    through = found.design[0].copy()
    if not found.point and problem.model.clock is None and problem.space.table is None:
        through[: len(problem.space.axes)] = point_of_interest(history)[: len(problem.space.axes)]
    if found.point:
        title = f"Why point {found.point['id']} is there"
        caption = (
            "The plan's worth as that point moves and the others stay, by the search's quick "
            "estimate. Higher is better."
        )
    else:
        title = "What one more point would be worth"
        caption = "By the search's quick estimate. Higher is better."
        if problem.model.clock is not None or problem.spec.design.batch > 1:
            caption += " A stage is planned with the points after it, and may choose otherwise."
    if (section := main_section(problem, through)) is None:
        return Plot(kind=PLOT_KIND_UTILITY, title=title, caption="No input varies.")
    draw = _curve if len(section.free) == 1 else _map
    return draw(draft, found, section, title, caption)


def _curve(draft: Draft, found: Explanation, section: Section, title: str, caption: str) -> Plot:
    history, (index,) = draft.history, section.free
    places, own = section.places(_CURVE_PLACES)[0], found.design[: bool(found.point)]
    if index == history.problem.model.clock:
        # What is past is no longer a choice, and under `previous` has no value.
        start = found.space.axes[index].starts.min(initial=found.design[0, index])
        places = places[places[:, index] >= start]
    places = np.vstack([own, places if len(places) else found.design[:1]])
    values, allowed, remark = _values(found, places)
    order = np.argsort(places[:, index], kind="stable")
    x, everywhere, where_allowed = places[order, index], values[order], allowed[order]
    barred = np.arange(len(x) if np.isnan(allowed).any() else 0)
    others = [p for p in history.pending.values() if p.get("subject", "") == found.subjects[0]]
    layers = [
        series.line("not allowed", "barred", x[barred], everywhere[barred]),
        series.line("utility", "utility", x, where_allowed),
        series.rules("pending", "pending", history.settings_of(others[1:])[:, index]),
        series.rules("planned", "planned", found.design[1:, index]),
        series.dots("next", "next", own[:, index], values[: len(own)]),
    ]
    labels = label_of(section.inputs[0]), _label(draft)
    return series.plot(PLOT_KIND_UTILITY, title, caption + remark + section.where, labels, layers)


def _map(draft: Draft, found: Explanation, section: Section, title: str, caption: str) -> Plot:
    places, (x, y) = section.places(_MAP_PLACES)
    own = found.design[: bool(found.point)]
    _, allowed, remark = _values(found, np.vstack([own, places]))
    layers = [
        series.cells(_label(draft), "utility", x, y, allowed[len(own) :]),
        *site_layers(draft, section),
        section.sites("next", "next", own),
    ]
    caption += " Blank places are not allowed." * bool(np.isnan(allowed).any())
    return section.map(PLOT_KIND_UTILITY, title, caption + remark, layers)


def _values(found: Explanation, places: Floats) -> tuple[Floats, Floats, str]:
    """At every place; with NaN where the point may not go; and a remark for the caption.

    A pending point must be the first of the places.
    """
    values, allowed = np.array(found.values(places), float), found.allows(places)
    allowed[0] |= bool(found.point)
    known, floor = series.finite(values), -np.inf
    if len(known) and (top := known.max()) > (quartile := np.quantile(known, 0.25)):
        # A design that determines nothing has a huge negative value, which would flatten the rest.
        floor = min(quartile - 4 * (top - quartile), values[0] if found.point else np.inf)
    remark = " The lowest values are cut off." * bool((values < floor).any())
    values = np.maximum(values, floor)
    return values, np.where(allowed, values, np.nan), remark


def _label(draft: Draft) -> str:
    spec = draft.history.problem.spec
    name = spec.design.criterion or ("entropy" if spec.HasField("field") else "information")
    return "information (nats)" if name == "information" else f"utility: {name}"

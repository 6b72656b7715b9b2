"""The curve or map that explains the next point."""

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.explanation import Explanation, explain
from nextpoint.report import series
from nextpoint.report.cells import label_of
from nextpoint.report.fit_plots import site_layers
from nextpoint.report.section import Section, main_section, point_of_interest
from nextpoint_client.v1.views_pb2 import PLOT_KIND_UTILITY, Plot

_CURVE_PLACES, _MAP_PLACES = 240, 1200


def utility_plot(draft: Draft, now: float | None) -> Plot:
    history, problem = draft.history, draft.history.problem
    found = explain(draft, now)
    if found is None:
        caption = "The budget is spent, or no allowed point is left."
        return Plot(kind=PLOT_KIND_UTILITY, title="No next point", caption=caption)
    through = found.design[0].copy()
    if not found.point and problem.model.clock is None and problem.space.table is None:
        through[: len(problem.space.axes)] = point_of_interest(history)[: len(problem.space.axes)]
    if found.point:
        title = f"Why point {found.point['id']} is there"
        caption = (
            "What the plan would be worth with that point moved and the others kept, by the "
            "search's quick estimate. Higher is better."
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
    values, allowed = _values(found, places)
    order = np.argsort(places[:, index], kind="stable")
    x, everywhere, where_allowed = places[order, index], values[order], allowed[order]
    others = [p for p in history.pending.values() if p.get("subject", "") == found.subjects[0]]
    layers = [
        series.line(
            "not allowed", "barred", *((x, everywhere) if np.isnan(allowed).any() else ([], []))
        ),
        series.line("utility", "utility", x, where_allowed),
        series.rules("pending", "pending", history.settings_of(others[1:])[:, index]),
        series.rules("planned", "planned", found.design[1:, index]),
        series.dots("next", "next", own[:, index], values[: len(own)]),
    ]
    labels = label_of(section.inputs[0]), _label(draft)
    return series.plot(PLOT_KIND_UTILITY, title, caption + section.where, labels, layers)


def _map(draft: Draft, found: Explanation, section: Section, title: str, caption: str) -> Plot:
    places, (x, y) = section.places(_MAP_PLACES)
    own = found.design[: bool(found.point)]
    _, allowed = _values(found, np.vstack([own, places]))
    layers = [
        series.cells(_label(draft), "utility", x, y, allowed[len(own) :]),
        *site_layers(draft, section),
        series.dots("next", "next", *section.located(own)),
    ]
    caption += " Blank places are not allowed." * bool(np.isnan(allowed).any())
    return section.map(PLOT_KIND_UTILITY, title, caption, layers)


def _values(found: Explanation, places: Floats) -> tuple[Floats, Floats]:
    """At every place, and with NaN where the point may not go. A pending point comes first."""
    values, allowed = np.array(found.values(places), float), found.allows(places)
    allowed[0] |= bool(found.point)
    if len(known := series.finite(values)):
        # A design that determines nothing has a huge negative value, which would flatten the rest.
        quartile, top = np.quantile(known, 0.25), known.max()
        floor = min(quartile - 3 * (top - quartile), values[0] if found.point else np.inf)
        values = np.maximum(values, floor) if top > quartile else values
    return values, np.where(allowed, values, np.nan)


def _label(draft: Draft) -> str:
    spec = draft.history.problem.spec
    name = spec.design.criterion or ("entropy" if spec.HasField("field") else "information")
    return "information (nats)" if name == "information" else f"utility: {name}"

"""The report: one HTML file with no script, which refers to nothing outside itself."""

import math
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files

import jinja2

from nextpoint.experiments.trail import Trail
from nextpoint.report.overview import facts, subject_names
from nextpoint.report.plots import plots_of
from nextpoint.report.sources import Sources
from nextpoint.report.svg import draw
from nextpoint.report.tables import TABLES, kinds_of
from nextpoint_client.v1 import views_pb2 as views

MOST_ROWS, MOST_SUBJECT_PLOTS = 20_000, 200

_TEMPLATE = jinja2.Environment(
    autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
).from_string((files("nextpoint.report") / "report.html").read_text("utf-8"))


def document(sources: Sources, trail: Trail, head: str, style: str) -> str:
    """`head` is the hash of the latest change."""
    history, subjects = sources.draft.history, slice(MOST_SUBJECT_PLOTS)
    return _TEMPLATE.render(
        name=history.problem.spec.name or "Experiment",
        sources=sources,
        facts=facts(history),
        head=head,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=version("nextpoint"),
        style=style,
        draw=draw,
        plots={
            name.removeprefix("PLOT_KIND_").lower(): plots_of(
                sources, kind, subjects, trail, math.inf
            )[0]
            for name, kind in views.PlotKind.items()
            if kind
        },
        subjects_left_out=len(subject_names(history)[MOST_SUBJECT_PLOTS:]),
        tables={
            views.TableKind.Name(kind).removeprefix("TABLE_KIND_").lower(): TABLES[kind](
                sources, slice(0, MOST_ROWS)
            )
            for kind in kinds_of(history)
        },
    )

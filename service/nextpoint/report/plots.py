"""Each kind of plot, for an experiment at one revision."""

from collections.abc import Iterable

from nextpoint.engine.draws import posterior_draws, prior_draws
from nextpoint.engine.field import FieldProblem
from nextpoint.experiments.trail import Trail
from nextpoint.history.events import Asked
from nextpoint.report.fit_plots import fit_plots, subject_plots
from nextpoint.report.overview import subject_names
from nextpoint.report.parameter_plots import parameter_plots, progress_plot
from nextpoint.report.sources import Sources
from nextpoint.report.utility_plot import utility_plot
from nextpoint_client.errors import Infeasible, InvalidInput
from nextpoint_client.v1 import views_pb2 as views
from nextpoint_client.v1.views_pb2 import Plot

_DRAWS = 4096
_LATEST_CHANGES = 50


def plots_of(
    sources: Sources,
    kind: "views.PlotKind.ValueType",
    subjects: slice,
    trail: Trail,
    seconds: float,
) -> tuple[list[Plot], bool]:
    """The plots, and whether they are finished. Past stages get about that much CPU time."""
    problem = sources.draft.history.problem
    if kind == views.PLOT_KIND_PROGRESS:
        checkpoints, is_whole = trail.follow(sources.draft, sources.revision, seconds)
        response = None
        if isinstance(problem, FieldProblem):
            response = "log " * problem.model.logarithmic + problem.spec.field.response
        return [progress_plot(checkpoints, response, is_whole)], is_whole
    try:
        return list(_present(sources, kind, subjects)), True
    except (InvalidInput, Infeasible) as refusal:
        # A model need not be defined between the places where it is measured.
        return [Plot(kind=kind, title="This plot cannot be drawn", caption=str(refusal))], True


def _present(sources: Sources, kind: "views.PlotKind.ValueType", subjects: slice) -> Iterable[Plot]:
    draft, history = sources.draft, sources.draft.history
    if kind == views.PLOT_KIND_FIT:
        return fit_plots(draft)
    if kind == views.PLOT_KIND_UTILITY:
        return [utility_plot(draft, _ask_of_next_point(sources))]
    if kind == views.PLOT_KIND_SUBJECT:
        return subject_plots(draft, subject_names(history)[subjects])
    given = draft.situation(), _DRAWS, history.problem.spec.seed
    return parameter_plots(
        prior_draws(*given), posterior_draws(*given) if history.counted else None
    )


def _ask_of_next_point(sources: Sources) -> Asked | None:
    """None unless it is among the latest changes."""
    point = next(iter(sources.draft.history.pending), None)
    after = max(sources.revision - _LATEST_CHANGES, 0)
    for link in sources.links(after, sources.revision - after) if point else ():
        for event in link.plain:
            if event["kind"] == "asked" and any(each["id"] == point for each in event["points"]):
                return event
    return None

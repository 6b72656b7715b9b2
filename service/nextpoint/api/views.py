"""The methods of ViewService. What draws is imported late, since a server may have no viewer."""

from functools import partial
from importlib.resources import files
from itertools import takewhile

from nextpoint.examples import EXAMPLES
from nextpoint.experiments.keeper import Keeper
from nextpoint.web.studio import Order, Studio
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.spec_file import parse_spec_files
from nextpoint_client.tables import parse_table
from nextpoint_client.v1 import views_pb2 as api
from nextpoint_client.v1.spec_pb2 import Column

SUBJECTS_AT_ONCE = 12
DEFAULT_ROWS, MAX_ROWS = 50, 1000
DEFAULT_DRAWS, MAX_DRAWS = 2000, 100_000
# What fits in one message.
MAX_DRAWN_NUMBERS = 7_000_000
# The cost of any other table is that of the rows that are asked for.
_COSTLY = (
    api.TABLE_KIND_ESTIMATES,
    api.TABLE_KIND_DIAGNOSTICS,
    api.TABLE_KIND_SUBJECTS,
    api.TABLE_KIND_DOSES,
)


class ViewHandlers:
    def __init__(self, keeper: Keeper) -> None:
        self.studio = Studio(keeper)

    def GetOverview(self, request: api.GetOverviewRequest) -> api.GetOverviewResponse:
        from nextpoint.report.overview import overview

        sources = self.studio.glance(request.experiment_id)
        return overview(sources.draft.history, sources.revision)

    def GetPlots(self, request: api.GetPlotsRequest) -> api.GetPlotsResponse:
        self.studio.glance(request.experiment_id)
        known = [kind for kind in api.PlotKind.values() if kind]
        if not set(request.kinds) <= set(known):
            raise InvalidInput(f"kinds: choose from {', '.join(api.PlotKind.keys()[1:])}")
        works = []
        for kind in (kind for kind in known if kind in request.kinds or not request.kinds):
            skip = request.skip_subjects if kind == api.PLOT_KIND_SUBJECT else 0
            key, compute = ("plots", kind, skip, request.drawn), partial(_plots, request, kind)
            works.append(self.studio.make(request.experiment_id, key, compute, request.paced))
        return api.GetPlotsResponse(
            plots=[plot for work in works for plot in work.value],
            revision=min(work.revision for work in works),
            retry_seconds=max((w.retry_seconds for w in works if w.retry_seconds), default=None),
        )

    def GetTable(self, request: api.GetTableRequest) -> api.GetTableResponse:
        from nextpoint.report.tables import TABLES, kinds_of

        sources, kind = self.studio.glance(request.experiment_id), request.kind
        if kind not in (known := kinds_of(sources.draft.history)):
            names = ", ".join(map(api.TableKind.Name, known))
            raise InvalidInput(f"kind: this experiment has {names}")
        wanted = slice(request.skip, request.skip + _count(request, DEFAULT_ROWS, MAX_ROWS))
        if kind not in _COSTLY:
            return api.GetTableResponse(table=TABLES[kind](sources, wanted))
        work = self.studio.make(
            request.experiment_id,
            ("table", kind, wanted.start, wanted.stop),
            lambda order: (TABLES[kind](order.sources, wanted), True),
            request.paced,
        )
        return api.GetTableResponse(table=work.value, retry_seconds=work.retry_seconds)

    def GetDraws(self, request: api.GetDrawsRequest) -> api.GetDrawsResponse:
        self.studio.glance(request.experiment_id)
        compute = partial(_draws, _count(request, DEFAULT_DRAWS, MAX_DRAWS))
        return self.studio.make(request.experiment_id, None, compute).value

    def GetReport(self, request: api.GetReportRequest) -> api.GetReportResponse:
        from nextpoint.report.document import document

        static = files("nextpoint.web") / "static"
        style = "".join((static / name).read_text("utf-8") for name in ("base.css", "plots.css"))
        work = self.studio.make(
            request.experiment_id,
            None,
            lambda order: (document(order.sources, order.trail, order.head, style), True),
        )
        return api.GetReportResponse(html=work.value)

    def ListExamples(self, request: api.ListExamplesRequest) -> api.ListExamplesResponse:
        reply = api.ListExamplesResponse()
        for name, path in EXAMPLES.items():
            text = path.read_text("utf-8")
            remarks = takewhile(lambda line: line.startswith("#"), text.splitlines())
            about = " ".join(line.lstrip("# ") for line in remarks)
            reply.examples.add(name=name, description=about, text=text)
        return reply

    def ReadTable(self, request: api.ReadTableRequest) -> api.ReadTableResponse:
        return api.ReadTableResponse(rows=parse_table(request.file.content, _name(request.file)))

    def ReadSpec(self, request: api.ReadSpecRequest) -> api.ReadSpecResponse:
        uploads = {_name(each): each.content for each in (request.file, *request.attachments)}
        if len(uploads) <= len(request.attachments):
            raise InvalidInput("attachments: two of the files have the same name")
        return api.ReadSpecResponse(spec=parse_spec_files(request.file.name, uploads))


def _plots(
    request: api.GetPlotsRequest, kind: "api.PlotKind.ValueType", order: Order
) -> tuple[list[api.Plot], bool]:
    from nextpoint.report.plots import plots_of
    from nextpoint.report.svg import draw

    subjects = slice(request.skip_subjects, request.skip_subjects + SUBJECTS_AT_ONCE)
    plots, is_whole = plots_of(order.sources, kind, subjects, order.trail, order.seconds)
    for plot in plots if request.drawn else ():
        plot.svg = draw(plot)
    return plots, is_whole


def _draws(count: int, order: Order) -> tuple[api.GetDrawsResponse, bool]:
    from nextpoint.engine.draws import Drawn, posterior_draws, prior_draws, subject_draws

    sources, history = order.sources, order.sources.draft.history
    situation, seed = sources.draft.situation(), history.problem.spec.seed
    given = situation, count, seed
    # One draw shows how many quantities there are, before memory is spent on them.
    own = next((len(draws) for _, draws in subject_draws(situation, 1, seed)), 0)
    subjects = len(roster.subjects) if (roster := situation.readings.roster) else 0
    if count * (2 * len(prior_draws(situation, 1, seed)) + own * subjects) > MAX_DRAWN_NUMBERS:
        raise LimitExceeded(f"count: a reply may have {MAX_DRAWN_NUMBERS:,} numbers at most")

    def columns(draws: Drawn) -> list[Column]:
        return [Column(name=name, values=values.tolist()) for name, values in draws.items()]

    reply = api.GetDrawsResponse(
        posterior=columns(posterior_draws(*given)),
        prior=columns(prior_draws(*given)),
        diagnostics=sources.posterior().diagnostics,
        revision=sources.revision,
    )
    for name, draws in subject_draws(*given):
        reply.subjects.add(subject=name, posterior=columns(draws))
    return reply, True


def _count(request: api.GetTableRequest | api.GetDrawsRequest, default: int, most: int) -> int:
    if request.count > most:
        raise LimitExceeded(f"count: it may be {most:,} at most")
    if request.HasField("count") and not request.count:
        raise InvalidInput("count must be 1 or more")
    return request.count or default


def _name(file: api.Upload) -> str:
    if not 0 < len(file.name) <= 255:
        raise InvalidInput("file: give its name, in 255 characters at most")
    return file.name

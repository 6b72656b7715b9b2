"""The calls that hand an experiment to other tools: pandas, spreadsheets, ArviZ and a browser."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

from nextpoint_client.errors import InvalidInput
from nextpoint_client.text_files import FilePath
from nextpoint_client.v1 import spec_pb2, views_pb2
from nextpoint_client.values import as_whole
from nextpoint_client.views import ExperimentView, warn_if_unreliable

Table = list[dict[str, Any]]
_DRAWS = 2000


class AnalysisCalls(ExperimentView):
    def table(self, name: str) -> Table:
        """The rows of one of `TABLES`, as plain dicts."""
        if name not in TABLES:
            raise InvalidInput(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
        return TABLES[name](self)

    def to_pandas(self, name: str = "observations") -> Any:
        """A table as a `pandas.DataFrame`."""
        return _extra("pandas").DataFrame(self.table(name))

    def write_table(self, name: str, path: FilePath) -> None:
        """Writes a table to a new .csv or .xlsx file."""
        from nextpoint_client.exports import check_target, write_table

        check_target(path, spec_pb2.Spec(), endings=(".csv", ".xlsx"))
        rows = self.table(name)
        write_table(path, [*{key: None for row in rows for key in row}], rows, spec_pb2.Spec())

    def to_arviz(self, draws: int = _DRAWS) -> Any:
        """The posterior and the prior as one chain each. A subject's own values have that axis."""
        arviz, xarray, reply = _extra("arviz"), _extra("xarray"), self._draws(draws)

        def group(columns: Iterable[spec_pb2.Column]) -> dict[str, Any]:
            return {column.name: (("chain", "draw"), [column.values[:]]) for column in columns}

        axes = {
            "chain": [0],
            "draw": range(len(reply.posterior[0].values) if reply.posterior else 0),
        }
        posterior = xarray.Dataset(group(reply.posterior), axes)
        if reply.subjects:
            each = [xarray.Dataset(group(subject.posterior)) for subject in reply.subjects]
            own = xarray.concat(each, "subject").transpose("chain", "draw", "subject")
            # A defined quantity may be reported for the population too.
            own = own.rename({name: f"{name}_subject" for name in own if name in posterior})
            names = [subject.subject for subject in reply.subjects]
            posterior = posterior.merge(own.assign_coords(subject=names))
        posterior.attrs["effective_draws"] = reply.diagnostics.effective_draws
        groups = {"posterior": posterior, "prior": xarray.Dataset(group(reply.prior), axes)}
        if hasattr(arviz, "from_datatree"):
            return arviz.from_datatree(xarray.DataTree.from_dict(groups))
        # From version 1, which needs Python 3.12, ArviZ works on the tree itself.
        return xarray.DataTree.from_dict(groups)

    def write_report(self, path: FilePath) -> None:
        """Writes one self-contained HTML file: the model, plots, diagnostics and history."""
        from nextpoint_client.exports import save

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InvalidInput(f"{path}: the name must end in .html.")
        save(path, self._call(views_pb2.GetReportRequest).html.encode(), replace=True)

    def plots(self, kinds: Sequence[str] = ()) -> list[views_pb2.Plot]:
        """The plots' data, by kind: `fit`, `utility`, `progress`, `parameter`, `subject`."""
        try:
            codes = [views_pb2.PlotKind.Value(f"PLOT_KIND_{kind.upper()}") for kind in kinds]
        except ValueError:
            raise InvalidInput(f"kinds: there are no such plots as {kinds!r}.") from None
        return [*self._call(views_pb2.GetPlotsRequest, kinds=codes).plots]

    def _draws(self, count: int) -> views_pb2.GetDrawsResponse:
        reply = self._call(views_pb2.GetDrawsRequest, count=as_whole(count, "draws", bits=32))
        warn_if_unreliable(reply.diagnostics)
        return reply


def _extra(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InvalidInput(f"This needs {name}, from the extra `analysis`.") from None


def _beside(own: dict[str, Any], cells: dict[str, Any]) -> dict[str, Any]:
    """The model's names keep their spelling, and ours give way."""
    return {f"{key}_" if key in cells else key: value for key, value in own.items()} | cells


def _observations(experiment: AnalysisCalls) -> Table:
    from nextpoint_client.site_names import SiteNames

    spec = experiment.status().spec
    names, inputs = SiteNames(spec), [entry.name for entry in spec.inputs]
    return [
        _beside(
            {"observation": o.id, "point": o.point},
            names.at(o.row) | {name: o.row[name] for name in inputs} | o.row,
        )
        for o in experiment.observations()
    ]


def _points(experiment: AnalysisCalls) -> Table:
    from nextpoint_client.site_names import SiteNames

    names = SiteNames(experiment.status().spec)
    return [
        _beside(
            {"point": p.id, "state": p.state} | ({"subject": p.subject} if p.subject else {}),
            names.at(p.inputs) | p.inputs | p.covariates,
        )
        for p in experiment.points()
    ]


def _draw_rows(experiment: AnalysisCalls) -> Table:
    reply = experiment._draws(_DRAWS)
    columns = {column.name: column.values for column in reply.posterior} | {
        f"{column.name}[{each.subject}]": column.values
        for each in reply.subjects
        for column in each.posterior
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


TABLES: dict[str, Callable[[AnalysisCalls], Table]] = {
    "observations": _observations,
    "points": _points,
    "posterior": lambda e: [{"name": n} | asdict(s) for n, s in e.posterior().parameters.items()],
    "draws": _draw_rows,
    "doses": lambda e: [asdict(dose) for dose in e.doses()],
    "history": lambda e: [asdict(event) for event in e.history()],
}

"""An experiment's tables, as text."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np

from nextpoint.history import views as history_views
from nextpoint.history.events import Event, HandedOut, Reading
from nextpoint.history.state import History
from nextpoint.history.wording import describe, describe_record
from nextpoint.report.cells import inputs_named, label_of
from nextpoint.report.sources import Sources
from nextpoint.report.spec_lines import spec_lines
from nextpoint.report.wording import METHODS, summary_cells, to_precision
from nextpoint_client.v1 import views_pb2 as views
from nextpoint_client.v1.views_pb2 import Table, TableRow

_SUBJECT_DRAWS = 4096
# The entries of one event that the history spells out. The other tables have them all.
_ENTRIES = 6


def kinds_of(history: History) -> list["views.TableKind.ValueType"]:
    problem = history.problem
    lacks = {
        views.TABLE_KIND_SUBJECTS: not problem.is_cohort,
        views.TABLE_KIND_DOSES: not problem.spec.odes,
        views.TABLE_KIND_RECORDS: not problem.follows_subjects,
    }
    return [kind for kind in TABLES if not lacks.get(kind)]


def _estimates(sources: Sources, wanted: slice) -> Table:
    posterior = sources.posterior()
    rows = [[each.name, *summary_cells(each)] for each in posterior.parameters]
    table = _whole("Estimates", ["quantity", "mean", "sd", "2.5%", "median", "97.5%"], rows, wanted)
    if not rows:
        table.notes.append(
            "The spec fixes the kernel and has no trend, so only the map is learned."
        )
    elif not posterior.observation_count:
        table.notes.append("There are no results yet, so these are the priors.")
    elif not posterior.diagnostics.reliable:
        table.notes.append("Do not rely on these estimates: the diagnostics say why.")
    return table


def _diagnostics(sources: Sources, wanted: slice) -> Table:
    posterior = sources.posterior()
    checks = posterior.diagnostics

    def optional(name: Any, form: str) -> str:
        return format(getattr(checks, name), form) if checks.HasField(name) else ""

    found = {
        "reliable": "yes" if checks.reliable else "no",
        "method": METHODS.get(checks.method, checks.method),
        "observations": str(posterior.observation_count),
        "effective draws": f"{checks.effective_draws:.0f}" if checks.effective_draws else "",
        "R-hat": optional("r_hat", ".3f"),
        "log evidence": optional("log_evidence", ".2f") if posterior.observation_count else "",
        "representation": checks.basis,
        "terms": optional("rank", "d"),
        "variance left out": optional("truncation_error", ".2g") if checks.rank else "",
        "draws not solved": optional("failed_share", ".1%"),
    }
    rows = [[name, value] for name, value in found.items() if value]
    table = _whole("Diagnostics", ["", ""], rows, wanted)
    table.notes.extend(checks.notes)
    return table


def _pending(sources: Sources, wanted: slice) -> Table:
    history = sources.draft.history
    place = _placer(history)
    points = list(islice(history.pending.values(), wanted.start, wanted.stop))
    cells = [
        {
            "point": str(point["id"]),
            **place(point),
            "sensor": str(point.get("sensor", "")),
        }
        for point in points
    ]
    table = _sparse("Pending points", cells, len(history.pending), "No point awaits a result.")
    for row, point in zip(table.rows, points, strict=True):
        row.id = point["id"]
    return table


def _observations(sources: Sources, wanted: slice) -> Table:
    history = sources.draft.history
    place = _placer(history)
    readings = list(islice(reversed(history.observations.values()), wanted.start, wanted.stop))
    cells = []
    for reading in readings:
        number, told = reading["id"], reading["responses"]
        responses = {
            # The space keeps a response apart from a column of ours that has its name.
            f"{name} ": reading["relations"].get(name, "") + _number(told.get(name, math.nan))
            for name in history.problem.model.structure.responses
        }
        remarks = ["after the dose"] * reading.get("after_dose", False)
        remarks += [f"corrects {history.corrects[number]}"] if number in history.corrects else []
        remarks += [f"void: {history.voided[number]}"] if number in history.voided else []
        ids = {"id": str(number), "point": str(reading["point"] or "")}
        cells.append(ids | place(reading) | responses | {"": "; ".join(remarks)})
    table = _sparse("Results", cells, len(history.observations), "There are no results yet.")
    for row, reading in zip(table.rows, readings, strict=True):
        row.id, row.voided = reading["id"], reading["id"] in history.voided
    return table


def _subjects(sources: Sources, wanted: slice) -> Table:
    from nextpoint.engine.draws import subject_draws

    draft, subjects = sources.draft, history_views.subjects(sources.draft.history)
    structure, seed = draft.history.problem.model.structure, draft.history.problem.spec.seed
    names = {subject.name for subject in subjects[wanted]}
    draws = dict(subject_draws(draft.situation(), _SUBJECT_DRAWS, seed, names))
    own = next(iter(draws.values()), {})
    cells = []
    for subject in subjects[wanted]:
        covariates = {each.name: each.value for each in subject.covariates}
        counts = {"results": str(subject.observation_count), "pending": str(subject.pending_count)}
        cells.append(
            {"subject": subject.name, **counts, "start": subject.start}
            | {f"{n} ": _number(covariates.get(n, math.nan)) for n in structure.covariates}
            | {f"{n} ": _mean_and_sd(draws.get(subject.name, {}).get(n, [])) for n in own}
        )
    table = _sparse("Subjects", cells, len(subjects), "There are no subjects yet.")
    table.notes.extend(["Each estimate is a posterior mean ± sd."] * bool(cells))
    return table


def _doses(sources: Sources, wanted: slice) -> Table:
    doses = history_views.doses(sources.draft.history, "")
    cells = [
        {
            "subject": dose.subject,
            "dose": dose.name,
            "time": _number(dose.time),
            "date": dose.date,
            "amount": dose.amount.text or _number(dose.amount.number),
            "into": dose.into,
            "duration": dose.duration.text or _number(dose.duration.number or math.nan),
            "steady state, every": _number(dose.steady_every or math.nan),
            "record": str(dose.record or ""),
        }
        for dose in doses[wanted]
    ]
    return _sparse("Doses in use", cells, len(doses), "There are no doses.")


def _records(sources: Sources, wanted: slice) -> Table:
    history = sources.draft.history
    records = list(islice(reversed(history.records.values()), wanted.start, wanted.stop))
    cells = [
        {
            "id": str(record["id"]),
            "subject": record["subject"],
            "what was told": describe_record(record),
            "": f"void: {history.struck[record['id']]}" if record["id"] in history.struck else "",
        }
        for record in records
    ]
    none = "No dose, covariate or start has been told."
    table = _sparse("Records of doses and covariates", cells, len(history.records), none)
    for row, record in zip(table.rows, records, strict=True):
        row.id, row.voided = record["id"], record["id"] in history.struck
    return table


def _model(sources: Sources, wanted: slice) -> Table:
    lines = [list(line) for line in spec_lines(sources.draft.history.problem.spec)]
    return _whole("Model", ["key", "value"], lines, wanted)


def _history(sources: Sources, wanted: slice) -> Table:
    after, last = max(sources.revision - wanted.stop, 0), max(sources.revision - wanted.start, 0)
    cells = [
        {
            "change": str(link.revision),
            "time (UTC)": f"{datetime.fromtimestamp(link.created, UTC):%Y-%m-%d %H:%M:%S}",
            "who": link.actor,
            "what happened": " · ".join(map(_in_brief, link.plain)),
        }
        for link in reversed(sources.links(after, last - after))
    ]
    return _sparse("History", cells, sources.revision, "Nothing has happened yet.")


def _in_brief(event: Event) -> str:
    entries: dict[str, Any] = {
        key: value
        for key, value in event.items()
        if isinstance(value, list) and event["kind"] in ("asked", "told") and key != "cohort"
    }
    more = sum(len(each[_ENTRIES:]) for each in entries.values())
    brief: Any = {**event, **{key: each[:_ENTRIES] for key, each in entries.items()}}
    return f"{event['kind']} {describe(brief)}" + f"; and {more:,} more" * bool(more)


def _placer(history: History) -> Callable[[HandedOut | Reading], dict[str, str]]:
    """Gives the cells that say where a point or a reading is."""
    problem, structure = history.problem, history.problem.model.structure
    named = inputs_named(problem.spec.inputs, structure.inputs)
    headings = {f"{label_of(each)} ": each.name for each in named}

    def place(entry: HandedOut | Reading) -> dict[str, str]:
        subject, inputs, given = entry.get("subject", ""), entry["inputs"], entry["covariates"]
        date = history_views.date_of(history, subject, inputs.get(problem.clock_name or "", 0.0))
        return {
            "subject": subject,
            **{f"{heading} ": name for heading, name in problem.site_names.at(inputs).items()},
            **{heading: _number(inputs[name]) for heading, name in headings.items()},
            "date": date,
            **{f"{name} ": _number(given.get(name, math.nan)) for name in structure.covariates},
        }

    return place


def _whole(title: str, columns: list[str], rows: Sequence[list[str]], wanted: slice) -> Table:
    shown = [TableRow(cells=row) for row in rows[wanted]]
    return Table(title=title, columns=columns, rows=shown, total=len(rows))


def _sparse(title: str, rows: Sequence[Mapping[str, str]], total: int, if_none: str) -> Table:
    """Without the columns that are empty in these rows."""
    names = [name for name in next(iter(rows), ()) if any(row[name] for row in rows)]
    return Table(
        title=title,
        columns=[name.strip() for name in names],
        rows=[TableRow(cells=[row[name] for name in names]) for row in rows],
        total=total,
        notes=[] if total else [if_none],
    )


def _mean_and_sd(draws: Iterable[float]) -> str:
    values = np.asarray(draws, float)
    if not len(values := values[np.isfinite(values)]):
        return ""
    return f"{to_precision(values.mean(), values.std())} ± {float(f'{values.std():.2g}'):g}"


def _number(value: float) -> str:
    return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")


TABLES: dict["views.TableKind.ValueType", Callable[[Sources, slice], Table]] = {
    views.TABLE_KIND_ESTIMATES: _estimates,
    views.TABLE_KIND_DIAGNOSTICS: _diagnostics,
    views.TABLE_KIND_PENDING: _pending,
    views.TABLE_KIND_SUBJECTS: _subjects,
    views.TABLE_KIND_MODEL: _model,
    views.TABLE_KIND_OBSERVATIONS: _observations,
    views.TABLE_KIND_DOSES: _doses,
    views.TABLE_KIND_RECORDS: _records,
    views.TABLE_KIND_HISTORY: _history,
}

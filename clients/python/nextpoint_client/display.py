"""HTML for notebooks. Every cell is escaped, since names and notes are users' text."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextpoint_client.estimates import Posterior
    from nextpoint_client.results import Stage, Status

_MOST_ROWS = 50


def stage_html(stage: "Stage") -> str:
    state = "Done" if stage.done else "Waiting"
    shown = table_html("Measure next", stage.points) or _lines([f"{state}: {stage.reason}"])
    return shown + _lines(stage.notes)


def posterior_html(posterior: "Posterior") -> str:
    rows = [
        {"": name} | {key: f"{value:.4g}" for key, value in vars(summary).items()}
        for name, summary in posterior.parameters.items()
    ]
    doubt = [] if posterior.diagnostics.reliable else ["This posterior is not reliable."]
    return table_html("Posterior", rows) + _lines(doubt + posterior.diagnostics.notes)


def status_html(title: str, status: "Status") -> str:
    budget = "" if status.budget is None else f", budget: {status.budget}"
    return _lines([title, f"Observations: {status.observation_count}{budget}"])


def table_html(caption: str, rows: Sequence[Mapping[str, object]]) -> str:
    if not rows:
        return ""
    names = [*dict.fromkeys(name for row in rows for name in row)]
    body = (_row("td", (row.get(name, "") for name in names)) for row in rows[:_MOST_ROWS])
    rest = [f"and {len(rows) - _MOST_ROWS} more"] if len(rows) > _MOST_ROWS else []
    head = f"<caption>{escape(caption)}</caption>{_row('th', names)}"
    return f"<table>{head}{''.join(body)}</table>{_lines(rest)}"


def _row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)

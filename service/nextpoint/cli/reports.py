"""How stages, receipts and posteriors look, as tables and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple
from itertools import zip_longest
from pathlib import Path

from nextpoint.cli.output import print_json, print_line, print_notes, print_table
from nextpoint.report.wording import METHODS, counted, summary_cells
from nextpoint_client import Dose, Point, Posterior, Receipt, Stage, Summary, Window
from nextpoint_client.v1.spec_pb2 import Spec

SUMMARY_HEADINGS = ("mean", "sd", "2.5%", "median", "97.5%")
_MOST_LISTED = 12


def listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(map(str, items[:_MOST_LISTED])) + more


def print_points(points: Sequence[Point], spec: Spec) -> None:
    if spec.candidates or spec.candidate_columns:
        from nextpoint_client.site_names import SiteNames

        points = SiteNames(spec).added_to(points)
    units = {entry.name: entry.unit for entry in spec.inputs}
    names = sorted(
        points[0], key=lambda name: (name != "point", name != "subject", name != "group")
    )
    headings = [f"{name} ({units[name]})" if units.get(name) else name for name in names]
    print_table(headings, ([point.get(name) for name in names] for point in points))


def print_stage(stage: Stage, spec: Spec) -> None:
    if stage.points:
        print_points(annotated(stage.points, stage.sensors, stage.windows), spec)
    else:
        print_line(f"{'Done' if stage.done else 'Waiting'}: {stage.reason}")
    if stage.cost is not None and stage.points:
        print_line(f"Cost: {stage.cost:.10g}")
    if stage.proved is not None:
        gap = f"Not proved best: another design's utility could be higher by {stage.gap:.3g}."
        print_line("Proved best." if stage.proved else gap)
    clock = next((entry.name for entry in spec.inputs if entry.clock), None)
    if clock and stage.later:
        times = listed([f"{point[clock]:.4g}" for point in stage.later])
        print_line(f"Planned for later, until results change it: {clock} = {times}")
    if stage.rse or stage.shrinkage:
        print_line()
        print_precision(stage.rse, stage.shrinkage)


def print_precision(rse: Mapping[str, float | None], shrinkage: Mapping[str, float]) -> None:
    for heading, figures in (("relative standard error", rse), ("shrinkage", shrinkage)):
        if figures:
            rows = (
                [name, "not estimable" if percent is None else f"{percent:.3g}%"]
                for name, percent in figures.items()
            )
            print_table(["quantity", heading], rows, text_columns=["quantity"])


def print_doses(doses: Sequence[Dose]) -> None:
    headings = ["subject", "dose", "time", "date", "amount", "into", "duration"]
    headings += ["steady state every", "record"]
    print_table(headings, map(astuple, doses), text_columns=["subject", "dose"], drop_empty=True)


def stage_document(stage: Stage) -> dict[str, object]:
    """Leaves out what only some problems have, where this one does not."""
    tables = "sensors", "windows", "rse", "shrinkage"
    document = asdict(stage)
    document |= {key: document[key] or None for key in tables}
    optional = "receipt", "proved", "gap", "cost", *tables
    return {k: value for k, value in document.items() if value is not None or k not in optional}


def check_sites_file(path: Path | None, spec: Spec) -> None:
    if path:
        from nextpoint_client.exports import check_target

        check_target(path, spec)


def save_sites(path: Path | None, stage: Stage, spec: Spec) -> None:
    if path and stage.points:
        from nextpoint_client.exports import write_sites

        write_sites(path, annotated(stage.points, stage.sensors, stage.windows), spec)


def annotated(
    points: list[Point], sensors: Sequence[int | None], windows: Sequence[Window | None]
) -> list[Point]:
    """With the sensor and the window of each point that has one."""
    found = []
    for point, sensor, window in zip_longest(points, sensors, windows):
        found.append({"sensor": sensor, **point} if sensor else {**point})
        if window:
            found[-1]["earliest"] = window.earliest_date or window.earliest
            found[-1]["latest"] = window.latest_date or window.latest
    return found


def receipt_notes(receipt: Receipt) -> list[str]:
    """All that was left out of the rows, then the server's own notes."""
    notes = []
    if receipt.skipped_rows:
        notes.append(f"Skipped, with no response: line {listed(receipt.skipped_rows)}.")
    if receipt.ignored_columns:
        notes.append(f"Columns that the model does not use: {listed(receipt.ignored_columns)}.")
    return notes + receipt.notes


def report_receipt(receipt: Receipt, as_json: bool) -> None:
    if as_json:
        print_json(asdict(receipt), receipt_notes(receipt))
        return
    line = f"Stored {counted(len(receipt.observations), 'observation')}"
    if receipt.observations:
        line += f" (id {listed(receipt.observations)})"
    if receipt.records:
        stored = f"{counted(len(receipt.records), 'record')} (id {listed(receipt.records)})"
        line = f"{line} and {stored}" if receipt.observations else f"Stored {stored}"
    if receipt.settled:
        line += f", settling point {listed(receipt.settled)}"
    print_line(f"{line}.")
    print_notes(receipt_notes(receipt))


def posterior_notes(posterior: Posterior) -> list[str]:
    warning = "The sampler's checks failed, so this posterior may be wrong."
    return [warning] * (not posterior.diagnostics.reliable) + posterior.diagnostics.notes


def print_posterior(posterior: Posterior) -> None:
    if posterior.parameters:
        _print_summaries(posterior.parameters)
    checks = posterior.diagnostics
    line = (
        f"From {counted(posterior.observation_count, 'observation')}, "
        f"by {METHODS.get(checks.method, checks.method)}"
    )
    if checks.effective_draws:
        line += f": about {checks.effective_draws:.0f} effective draws"
    if checks.r_hat is not None:
        line += f", R-hat {checks.r_hat:.3f}"
    if checks.log_evidence is not None and posterior.observation_count:
        line += f", log evidence {checks.log_evidence:.2f}"
    print_line(f"{line}.")
    if checks.rank:
        print_line(
            f"The {checks.basis} expansion has {counted(checks.rank, 'term')}, and leaves out "
            f"{checks.truncation_error:.2g} of the variance."
        )


def _print_summaries(summaries: Mapping[str, Summary]) -> None:
    rows = ([name, *summary_cells(summary)] for name, summary in summaries.items())
    print_table(["quantity", *SUMMARY_HEADINGS], rows, text_columns=["quantity"])

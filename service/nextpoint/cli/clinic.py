"""The commands for doses, deadlines and NONMEM files."""

from dataclasses import astuple
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nextpoint.cli.options import (
    AsJson,
    Covariates,
    Data,
    ExperimentId,
    NewCohort,
    Now,
    RequestId,
    Server,
    Source,
    Subject,
    Subjects,
    is_file,
    parse_dose,
    parse_numbers,
    parse_time,
)
from nextpoint.cli.output import print_json, print_line, print_notes, print_table
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import listed, print_doses, receipt_notes, report_receipt
from nextpoint_client import Outlook, Receipt, connect
from nextpoint_client.arguments import ask_options, deadline_cells
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import read_rows


def dose(
    experiment_id: ExperimentId,
    cells: Annotated[
        list[str],
        Argument(
            metavar="KEY=VALUE...",
            help="name (of a planned dose), time, amount, into, duration, every and count; "
            "and the words missed, onward and steady_state.",
        ),
    ],
    subject: Subject = None,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    told = parse_dose(cells)
    with connect(server) as client, progress("Updating the posterior"):
        receipt = client.get(experiment_id).tell(doses=told, subject=subject, request_id=request_id)
    report_receipt(receipt, as_json)


def doses(
    experiment_id: ExperimentId,
    subject: Subject = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        in_use = client.get(experiment_id).doses(subject)
    if as_json:
        print_json({"doses": in_use})
    elif in_use:
        print_doses(in_use)
    else:
        print_line("There are no doses.")


def records(
    experiment_id: ExperimentId,
    subject: Subject = None,
    include_voided: Annotated[
        bool, Option("--all", help="Include those that were voided.")
    ] = False,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        found = client.get(experiment_id).records(subject, include_voided=include_voided)
    if as_json:
        print_json({"records": found})
    elif found:
        headings = ["record", "subject", "kind", "what it says", ""]
        rows = ([*astuple(r)[:4], f"void: {r.reason}" * r.voided] for r in found)
        print_table(headings, rows, text_columns=headings[1:], drop_empty=True)
    else:
        print_line("No records yet.")


def nonmem(
    experiment_id: ExperimentId,
    target: Annotated[Path, Argument(metavar="FILE", help="A new CSV file.")],
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        client.get(experiment_id).write_nonmem(target)
    if as_json:
        print_json({"path": str(target)})
    else:
        print_line(f"Wrote {target}.")


def outlook(
    source: Source,
    by: Annotated[
        list[str] | None,
        Option(metavar="TIME", help="A deadline. May be repeated; the next doses by default."),
    ] = None,
    data: Data = None,
    now: Now = None,
    covariate: Covariates = None,
    subject: Subjects = None,
    new_cohort: NewCohort = False,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    deadlines, notes = [time for time in map(parse_time, by or []) if time is not None], []
    present, covariates = parse_time(now), parse_numbers(covariate, "--covariate")
    with progress("Planning for each deadline"):
        if is_file(source, data):
            from nextpoint.experiments import offline

            spec, rows = load_spec(source), read_rows(data) if data else []
            options = ask_options(None, present, covariates, subject, new_cohort)
            messages, receipt = offline.outlooks(spec, rows, options, deadline_cells(deadlines))
            found = [Outlook.from_message(message) for message in messages]
            notes = receipt_notes(Receipt.from_message(receipt))
        else:
            with connect(server) as client:
                experiment = client.get(source)
                spec = experiment.status().spec
                found = experiment.outlook(
                    deadlines, present, covariates, subject=subject, new_cohort=new_cohort
                )
    notes = [*notes, *dict.fromkeys(note for each in found for note in each.notes)]
    if as_json:
        print_json({"outlooks": found}, notes)
        return
    clock = next(entry.name for entry in spec.inputs if entry.clock)
    table = [
        [
            each.deadline,
            each.date,
            None if each.utility is None else f"{each.utility:.4g}",
            None if each.efficiency is None else f"{each.efficiency:.0%}",
            listed([f"{point[clock]:.4g}" for point in each.points]) or "no point fits",
        ]
        for each in found
    ]
    if table:
        headings = ["deadline", "date", "utility", "efficiency", clock]
        print_table(headings, table, text_columns=[clock], drop_empty=True)
    else:
        print_line("No point is left to plan.")
    print_notes(notes)

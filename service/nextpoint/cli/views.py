"""The commands that look at experiments and change nothing."""

import warnings
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from typer import Option

import nextpoint_client
from nextpoint.cli.options import (
    AsJson,
    ExperimentId,
    Server,
    SitesFile,
    Subject,
)
from nextpoint.cli.output import print_json, print_line, print_notes, print_table
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import (
    annotated,
    posterior_notes,
    print_doses,
    print_points,
    print_posterior,
)
from nextpoint.cli.sketch import sketch
from nextpoint.report.wording import counted
from nextpoint_client import (
    Observation,
    Status,
    UnreliablePosteriorWarning,
    connect,
    write_sites,
)
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.site_names import SiteNames


def list_experiments(
    include_archived: Annotated[
        bool, Option("--all", help="Include those that were archived or purged.")
    ] = False,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        experiments = client.list(include_archived=include_archived)
    if as_json:
        entries = [
            {"id": e.id, "name": e.name, "create_time": e.create_time, "state": e.state}
            for e in experiments
        ]
        print_json({"experiments": entries})
    elif experiments:
        headings = ["id", "created", "state", "name"]
        rows = ([e.id, _local(e.create_time), e.state, e.name] for e in experiments)
        print_table(headings, rows, text_columns=headings)
    else:
        print_line("No experiments yet. Start one with `nextpoint create`.")


def show(
    experiment_id: ExperimentId,
    subject: Subject = None,
    plot: Annotated[bool, Option(help="Draw the data and the fit.")] = True,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client, progress("Summarising the posterior"):
        experiment = client.get(experiment_id)
        status, points = experiment.status(), experiment.pending(subject)
        subjects = experiment.subjects() if status.spec.individual else []
        doses = experiment.doses(subject) if status.spec.odes else []
        # The notes say the same.
        with warnings.catch_warnings(action="ignore", category=UnreliablePosteriorWarning):
            posterior = experiment.posterior(subject)
        plots = [] if as_json or not plot else experiment.plots(["fit"])
    if as_json:
        document = {
            "id": experiment.id,
            "name": experiment.name,
            "revision": status.revision,
            "budget": status.budget,
            "budget_spent": status.budget_spent,
            "cost_spent": status.cost_spent,
            "narrowed": {
                n: {"min": low, "max": high} for n, (low, high) in status.narrowed.items()
            },
            "pending": points,
        }
        if status.spec.individual:
            document["subjects"] = subjects
        if status.spec.odes:
            document["doses"] = doses
        print_json(document | asdict(posterior), posterior_notes(posterior))
        return
    print_line(f"{experiment.name or 'Experiment'} ({experiment.id})")
    _print_status(status)
    print_line()
    print_posterior(posterior)
    print_notes(posterior_notes(posterior))
    for line in (line for each in plots if each.series for line in ["", *sketch(each)]):
        print_line(line)
    if subjects and not subject:
        print_line()
        _print_subjects(subjects)
    if doses:
        print_line()
        print_line("Doses in use:")
        print_doses(doses)
    if points:
        print_line()
        print_line("Pending:")
        print_points(points, status.spec)


def pending(
    experiment_id: ExperimentId,
    subject: Subject = None,
    out: SitesFile = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        experiment = client.get(experiment_id)
        spec, points = experiment.status().spec, experiment.pending(subject)
        handed = {record.id: record for record in experiment.points(subject, pending_only=True)}
    # One may have been settled between the two calls.
    points = [point for point in points if point["point"] in handed]
    own = [handed[point["point"]] for point in points]
    points = annotated(points, [each.sensor for each in own], [each.window for each in own])
    if out and points:
        write_sites(out, points, spec)
    if as_json:
        print_json({"points": points})
    elif points:
        print_points(points, spec)
    else:
        print_line("No points are pending.")


def observations(
    experiment_id: ExperimentId,
    subject: Subject = None,
    include_voided: Annotated[
        bool, Option("--all", help="Include those that were voided or corrected.")
    ] = False,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        experiment = client.get(experiment_id)
        spec = experiment.status().spec
        readings = experiment.observations(subject, include_voided=include_voided)
    if as_json:
        print_json({"observations": readings})
    elif readings:
        inputs = [entry.name for entry in spec.inputs]
        names = inputs + sorted({name for reading in readings for name in reading} - {*inputs})
        sites = SiteNames(spec)
        rows = (
            [r.id, r.point, *sites.at(r).values(), *map(r.get, names), _remark(r)] for r in readings
        )
        print_table(["observation", "point", *sites.at({}), *names, ""], rows, text_columns=[""])
    else:
        print_line("No observations yet.")


def history(
    experiment_id: ExperimentId, server: Server = DEFAULT_ADDRESS, as_json: AsJson = False
) -> None:
    with connect(server) as client:
        events = client.get(experiment_id).history()
    if as_json:
        print_json({"events": events})
    elif events:
        headings = ["revision", "time", "by", "kind", "what happened"]
        rows = ([e.revision, _local(e.time), e.actor, e.kind, e.description] for e in events)
        print_table(headings, rows, text_columns=headings[1:])
    else:
        print_line("Nothing has happened yet.")


def _print_status(status: Status) -> None:
    line = f"{counted(status.observation_count, 'observation')}, {status.pending_count} pending"
    if status.budget is not None and status.spec.individual:
        line += f", with a budget of {status.budget} for each subject"
    elif status.budget is not None:
        line += f", {status.budget_spent} of the budget of {status.budget} spent"
    if status.cost_spent is not None:
        funds = status.spec.design.cost_budget
        line += f", at a cost of {status.cost_spent:.10g}" + (
            f" out of {funds:.10g}" if funds else ""
        )
    print_line(f"{line}.")
    for name, ends in status.narrowed.items():
        low, high = ("its own limit" if end is None else f"{end:.10g}" for end in ends)
        print_line(f"{name} is narrowed: from {low} to {high}.")


def _print_subjects(subjects: list[nextpoint_client.Subject]) -> None:
    names = [*dict.fromkeys(name for subject in subjects for name in subject.covariates)]
    rows = (
        [s.name, s.observation_count, s.pending_count, s.start, *map(s.covariates.get, names)]
        for s in subjects
    )
    headings = ["subject", "observations", "pending", "start", *names]
    print_table(headings, rows, text_columns=["subject"], drop_empty=True)


def _remark(reading: Observation) -> str:
    remarks = [f"corrects {reading.corrects}"] if reading.corrects else []
    if reading.voided:
        remarks.append(f"void: {reading.reason}")
    return "; ".join(remarks)


def _local(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"

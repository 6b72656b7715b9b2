"""The commands of the loop: create, ask and tell."""

from typing import Any

from nextpoint.cli.operations import NoWait, following, show_stage
from nextpoint.cli.options import (
    AsJson,
    Count,
    Covariates,
    Deadline,
    Efficiency,
    ExperimentId,
    FileOrPairs,
    NewCohort,
    Now,
    RequestId,
    Server,
    SitesFile,
    SpecPath,
    Subject,
    Subjects,
    parse_numbers,
    parse_rows_argument,
    parse_time,
)
from nextpoint.cli.output import print_json, print_line
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import check_sites_file, report_receipt, save_sites
from nextpoint_client import InvalidInput, connect
from nextpoint_client.client import DEFAULT_ADDRESS


def create(
    spec: SpecPath,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client, progress("Checking the model"):
        experiment = client.create(spec, request_id=request_id)
    if as_json:
        print_json({"id": experiment.id, "name": experiment.name})
    else:
        print_line(experiment.id)


def ask(
    experiment_id: ExperimentId,
    count: Count = None,
    now: Now = None,
    covariate: Covariates = None,
    subject: Subjects = None,
    new_cohort: NewCohort = False,
    deadline: Deadline = None,
    window: Efficiency = None,
    out: SitesFile = None,
    no_wait: NoWait = False,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    if out and no_wait:
        raise InvalidInput("--no-wait gets no points to write. Give --out to `nextpoint wait`.")
    covariates = parse_numbers(covariate, "--covariate")
    with connect(server) as client, progress("Designing the next stage") as report:
        experiment = client.get(experiment_id)
        # Read first: once points are handed out, nothing may fail before they are printed.
        spec = experiment.status().spec
        check_sites_file(out, spec)
        arguments = count, parse_time(now), covariates
        options: dict[str, Any] = {
            "subject": subject,
            "new_cohort": new_cohort,
            "deadline": parse_time(deadline),
            "window": window,
        }
        if no_wait:
            started = experiment.start_ask(*arguments, **options, request_id=request_id).id
        else:
            with following(experiment, request_id, report) as name:
                stage = experiment.ask(*arguments, **options, request_id=name)
    if no_wait:
        print_json({"operation": started}) if as_json else print_line(started)
        return
    show_stage(stage, spec, as_json)
    save_sites(out, stage, spec)


def tell(
    experiment_id: ExperimentId,
    rows: FileOrPairs,
    subject: Subject = None,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    told = parse_rows_argument(rows)
    with connect(server) as client, progress("Updating the posterior"):
        receipt = client.get(experiment_id).tell(told, subject=subject, request_id=request_id)
    report_receipt(receipt, as_json)

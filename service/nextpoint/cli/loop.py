"""The commands of the loop: create, ask and tell."""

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
from nextpoint.cli.output import print_json, print_line, print_notes
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import print_stage, report_receipt, save_sites, stage_document
from nextpoint_client import connect
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.exports import check_target


def create(
    spec: SpecPath,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    """Start an experiment, and print its id."""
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
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    """Get the next points to measure."""
    covariates = parse_numbers(covariate, "--covariate")
    with connect(server) as client, progress("Designing the next stage"):
        experiment = client.get(experiment_id)
        # Read first: once points are handed out, nothing may fail before they are printed.
        spec = experiment.status().spec
        if out:
            check_target(out, spec)
        stage = experiment.ask(
            count,
            parse_time(now),
            covariates,
            subject=subject,
            new_cohort=new_cohort,
            deadline=parse_time(deadline),
            window=window,
            request_id=request_id,
        )
    if as_json:
        print_json(stage_document(stage), stage.notes)
    else:
        print_stage(stage, spec)
        print_notes(stage.notes)
    save_sites(out, stage, spec)


def tell(
    experiment_id: ExperimentId,
    rows: FileOrPairs,
    subject: Subject = None,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    """Report readings, from a table file or as `point=1 t=0.5 conc=7.1`."""
    told = parse_rows_argument(rows)
    with connect(server) as client, progress("Updating the posterior"):
        receipt = client.get(experiment_id).tell(told, subject=subject, request_id=request_id)
    report_receipt(receipt, as_json)

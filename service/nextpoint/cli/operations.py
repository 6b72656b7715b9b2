"""The commands that follow slow work and changes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from nextpoint.cli.options import AsJson, ExperimentId, Server, SitesFile
from nextpoint.cli.output import print_error, print_json, print_line, print_notes, print_table
from nextpoint.cli.progress import Report, progress
from nextpoint.cli.reports import check_sites_file, print_stage, save_sites, stage_document
from nextpoint_client import Conflict, Error, Experiment, NotFound, Stage, connect
from nextpoint_client.arguments import request_id_or_new
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.operations import Operation, OperationStatus
from nextpoint_client.v1.spec_pb2 import Spec

OperationId = Annotated[
    str, Argument(metavar="OPERATION", help="The id that `ask --no-wait` or `operations` printed.")
]
NoWait = Annotated[
    bool, Option("--no-wait", help="Print an operation's id at once; `wait` gets its points.")
]


def list_operations(
    experiment_id: ExperimentId, server: Server = DEFAULT_ADDRESS, as_json: AsJson = False
) -> None:
    with connect(server) as client:
        found = client.get(experiment_id).operations()
    if as_json:
        print_json({"operations": found})
    elif not found:
        print_line("No ask has been slow.")
    else:
        headings = "operation", "started", "state", "detail"
        rows = [
            (o.id, f"{o.start_time.astimezone():%Y-%m-%d %H:%M:%S}", o.state, _detail(o))
            for o in found
        ]
        print_table(headings, rows, text_columns=headings)


def wait(
    experiment_id: ExperimentId,
    operation_id: OperationId,
    out: SitesFile = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client, progress("Designing the next stage") as report:
        experiment = client.get(experiment_id)
        spec = experiment.status().spec
        check_sites_file(out, spec)
        operation = experiment.operation(operation_id)
        stage = operation.result(lambda status: report(status.doing, status.progress or 0.0))
    show_stage(stage, spec, as_json)
    save_sites(out, stage, spec)


def cancel(
    experiment_id: ExperimentId,
    operation_id: OperationId,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        operation = client.get(experiment_id).operation(operation_id)
        if not operation.cancel():
            raise Conflict("It has ended already. `nextpoint wait` shows how.")
    if as_json:
        print_json({"cancelled": operation_id})
    else:
        print_line("Cancelled. Nothing was handed out.")


def watch(
    experiment_id: ExperimentId,
    after: Annotated[
        int | None, Option(min=0, metavar="REVISION", help="Start after this one, and not now.")
    ] = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object on each line.")] = False,
) -> None:
    with suppress(KeyboardInterrupt), connect(server) as client:
        for event in client.get(experiment_id).watch(after):
            if as_json:
                print_json(asdict(event))
            else:
                print_line(f"{event.revision}  {event.time.astimezone():%X}  {event.description}")


def show_stage(stage: Stage, spec: Spec, as_json: bool) -> None:
    if as_json:
        print_json(stage_document(stage), stage.notes)
    else:
        print_stage(stage, spec)
        print_notes(stage.notes)


@contextmanager
def following(experiment: Experiment, request_id: str | None, report: Report) -> Iterator[str]:
    """Gives the request id for a plain ask. Shows its progress, and cancels it on an interrupt."""
    operation = experiment.operation(request_id_or_new(request_id))
    ended = threading.Event()

    def show() -> None:
        while not ended.wait(0.5):
            with suppress(Error):
                if (status := operation.status()).state == "running" and not ended.is_set():
                    report(status.doing, status.progress or 0.0)

    threading.Thread(target=show, daemon=True).start()
    try:
        yield operation.id
    except KeyboardInterrupt:
        if _stopped(operation):
            print_error("Cancelled. Nothing was handed out.")
        else:
            print_error(f"It was not stopped. Ask with --request-id {operation.id} for its points.")
        raise
    finally:
        ended.set()


def _stopped(operation: Operation) -> bool:
    """A plain ask has no operation for its first second, and never has one if it is quick."""
    for _ in range(8):
        with suppress(NotFound):
            return operation.cancel()
        time.sleep(0.25)
    return False


def _detail(status: OperationStatus) -> str:
    share = "" if status.progress is None else f" {status.progress:.0%}"
    return status.error or status.doing + share + (status.worker and f" on {status.worker}")

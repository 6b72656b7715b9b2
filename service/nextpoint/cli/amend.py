"""The commands that set an experiment right when things do not go as planned."""

from typing import Annotated

from typer import Argument, Option

from nextpoint.cli.options import AsJson, ExperimentId, Reason, RequestId, Server, parse_pairs
from nextpoint.cli.output import print_json, print_line, print_notes
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import listed, report_receipt
from nextpoint_client import connect
from nextpoint_client.client import DEFAULT_ADDRESS

ObservationId = Annotated[
    int, Argument(metavar="OBSERVATION", help="Its id, as `observations` lists it.")
]
PointIds = Annotated[list[int], Argument(metavar="POINT...", help="The ids of pending points.")]


def void(
    experiment_id: ExperimentId,
    observation: ObservationId,
    reason: Reason,
    record: Annotated[
        bool, Option("--record", help="The id is that of a told dose, as `records` lists it.")
    ] = False,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client, progress("Updating the posterior"):
        experiment = client.get(experiment_id)
        stop = experiment.void_record if record else experiment.void
        stop(observation, reason, request_id=request_id)
    if as_json:
        print_json({"voided": observation})
    else:
        print_line(f"{'Record' if record else 'Observation'} {observation} no longer counts.")


def correct(
    experiment_id: ExperimentId,
    observation: ObservationId,
    changes: Annotated[list[str], Argument(metavar="NAME=VALUE...", help="The cells that change.")],
    reason: Reason,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    cells = parse_pairs(changes)
    with connect(server) as client, progress("Updating the posterior"):
        experiment = client.get(experiment_id)
        receipt = experiment.correct(observation, cells, reason, request_id=request_id)
    report_receipt(receipt, as_json)


def withdraw(
    experiment_id: ExperimentId,
    points: PointIds,
    reason: Reason = "",
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        client.get(experiment_id).withdraw(points, reason, request_id=request_id)
    _report_release(points, "withdrawn", as_json)


def fail(
    experiment_id: ExperimentId,
    points: PointIds,
    reason: Reason = "",
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        client.get(experiment_id).fail(points, reason, request_id=request_id)
    _report_release(points, "failed", as_json)


def unreachable(
    experiment_id: ExperimentId,
    points: PointIds,
    reason: Reason = "",
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        client.get(experiment_id).mark_unreachable(points, reason, request_id=request_id)
    _report_release(points, "unreachable", as_json)


def narrow(
    experiment_id: ExperimentId,
    name: Annotated[str, Argument(metavar="INPUT", help="The input's name.")],
    low: Annotated[float | None, Option("--min", help="The new least value.")] = None,
    high: Annotated[float | None, Option("--max", help="The new greatest value.")] = None,
    reason: Reason = "",
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        notes = client.get(experiment_id).narrow(name, low, high, reason, request_id=request_id)
    if as_json:
        print_json({"input": name, "min": low, "max": high}, notes)
    else:
        print_line(f"New points will keep to the new range of {name}.")
        print_notes(notes)


def _report_release(points: list[int], state: str, as_json: bool) -> None:
    if as_json:
        print_json({"points": points, "state": state})
    else:
        print_line(f"Marked as {state}: point {listed(points)}.")

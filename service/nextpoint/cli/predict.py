"""The command that predicts."""

import warnings
from typing import Annotated

from typer import Argument, Option

from nextpoint.cli.options import (
    AsJson,
    ExperimentId,
    OriginalScale,
    Server,
    Subject,
    parse_dose,
    parse_rows_argument,
    parse_time,
)
from nextpoint.cli.output import print_json, print_notes, print_table
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import SUMMARY_HEADINGS
from nextpoint.report.wording import summary_cells, to_precision
from nextpoint_client import (
    InvalidInput,
    UnreliablePosteriorWarning,
    connect,
)
from nextpoint_client.client import DEFAULT_ADDRESS


def predict(
    experiment_id: ExperimentId,
    rows: Annotated[
        list[str] | None,
        Argument(metavar="FILE | NAME=VALUE...", help="A table file, or one row's cells."),
    ] = None,
    response: Annotated[
        str | None, Option(help="A response or a defined quantity; the first response by default.")
    ] = None,
    subject: Subject = None,
    dose: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE,...",
            help="A proposed dose, with the keys of the `dose` command. May be repeated.",
        ),
    ] = None,
    replace_from: Annotated[
        str | None, Option(metavar="TIME", help="Leave out the doses in use from this time on.")
    ] = None,
    low: Annotated[float | None, Option("--min", help="Give the probability of a range.")] = None,
    high: Annotated[float | None, Option("--max", help="The other end of that range.")] = None,
    original_scale: OriginalScale = False,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    if not rows and not response:
        raise InvalidInput("Give the inputs to predict at, such as t=12, or name a --response.")
    places = parse_rows_argument(rows) if rows else ()
    between = None if low is None and high is None else (low, high)
    with (
        connect(server) as client,
        progress("Predicting"),
        warnings.catch_warnings(
            record=True, action="always", category=UnreliablePosteriorWarning
        ) as warned,
    ):
        predictions = client.get(experiment_id).predict(
            places,
            response,
            subject=subject,
            doses=[parse_dose(each.split(",")) for each in dose or []],
            replace_from=parse_time(replace_from),
            between=between,
            original_scale=original_scale,
        )
    notes = [str(warning.message) for warning in warned]
    if as_json:
        print_json({"predictions": predictions}, notes)
        return
    table = []
    for number, prediction in enumerate(predictions, 1):
        ends = prediction.reading_q025, prediction.reading_q975
        reading = [None if end is None else to_precision(end, prediction.sd) for end in ends]
        chance = [f"{prediction.probability:.1%}"] if between else []
        table.append([number, *summary_cells(prediction), *reading, *chance])
    headings = ["row", *SUMMARY_HEADINGS, "reading 2.5%", "reading 97.5%"]
    print_table(headings + ["in range"] * bool(between), table, drop_empty=True)
    print_notes(notes)

"""The command that writes a report."""

from pathlib import Path
from typing import Annotated

from typer import Option

from nextpoint.cli.options import AsJson, ExperimentId, Server
from nextpoint.cli.output import print_json, print_line
from nextpoint.cli.progress import progress
from nextpoint_client import connect
from nextpoint_client.client import DEFAULT_ADDRESS


def report(
    experiment_id: ExperimentId,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write; nextpoint-ID.html by default.")
    ] = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client, progress("Writing the report"):
        experiment = client.get(experiment_id)
        out = out or Path(f"nextpoint-{experiment.id}.html")
        experiment.write_report(out)
    if as_json:
        print_json({"path": str(out)})
    else:
        print_line(f"Wrote {out}.")

"""The command that writes an experiment's tables and draws to files."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from nextpoint.cli.options import AsJson, ExperimentId, Server
from nextpoint.cli.output import print_json, print_line
from nextpoint_client import connect
from nextpoint_client.analysis import TABLES
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.exports import check_target
from nextpoint_client.v1.spec_pb2 import Spec


def table(
    experiment_id: ExperimentId,
    name: Annotated[
        str,
        Argument(
            metavar="TABLE", help=f"One of {', '.join(TABLES)}.", autocompletion=lambda: [*TABLES]
        ),
    ],
    path: Annotated[
        Path, Argument(metavar="FILE", help="A new .csv or .xlsx; for draws, ArviZ's .nc too.")
    ],
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    check_target(path, Spec(), endings=[".csv", ".xlsx"] + [".nc"] * (name == "draws"))
    with connect(server) as client:
        experiment = client.get(experiment_id)
        if path.suffix.lower() == ".nc":
            experiment.to_arviz().to_netcdf(str(path))
        else:
            experiment.write_table(name, path)
    if as_json:
        print_json({"path": str(path)})
    else:
        print_line(f"Wrote {path}.")

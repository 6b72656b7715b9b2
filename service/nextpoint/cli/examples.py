"""The commands that help to write an experiment file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nextpoint.cli.options import AsJson
from nextpoint.cli.output import print_json, print_line
from nextpoint.examples import EXAMPLES, SCHEMA
from nextpoint_client import InvalidInput
from nextpoint_client.exports import save


def init(
    example: Annotated[
        str,
        Argument(
            metavar="EXAMPLE",
            help=f"One of {', '.join(EXAMPLES)}.",
            autocompletion=lambda: [*EXAMPLES],
        ),
    ],
    target: Annotated[
        Path | None, Argument(metavar="FILE", help="Where to write; EXAMPLE.yaml by default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    source = EXAMPLES.get(example.removesuffix(".yaml"))
    if source is None:
        raise InvalidInput(f"There is no example `{example}`. Choose from {', '.join(EXAMPLES)}.")
    target = target or Path(source.name)
    if target.exists():
        raise InvalidInput(f"{target} exists already. Give another file name.")
    save(target, source.read_bytes(), replace=False)
    if as_json:
        print_json({"path": str(target)})
    else:
        print_line(f"Wrote {target}. Try `nextpoint design {target}`.")


def schema(
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new file, in place of standard output.")
    ] = None,
) -> None:
    if out:
        save(out, SCHEMA.read_bytes(), replace=False)
    else:
        print(SCHEMA.read_text(encoding="ascii"), end="")

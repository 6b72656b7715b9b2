"""The example experiment files, and the command that copies one."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from nextpoint.cli.options import AsJson
from nextpoint.cli.output import print_json, print_line
from nextpoint.examples import EXAMPLES
from nextpoint_client import InvalidInput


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
    """Write an example experiment file to start from."""
    source = EXAMPLES.get(example.removesuffix(".yaml"))
    if source is None:
        raise InvalidInput(f"There is no example `{example}`. Choose from {', '.join(EXAMPLES)}.")
    target = target or Path(source.name)
    try:
        with target.open("xb") as file:
            file.write(source.read_bytes())
    except FileExistsError:
        raise InvalidInput(f"{target} exists already. Give another file name.") from None
    except OSError as error:
        raise InvalidInput(f"Cannot write {target}: {error.strerror}.") from None
    if as_json:
        print_json({"path": str(target)})
    else:
        print_line(f"Wrote {target}. Try `nextpoint design {target}`.")

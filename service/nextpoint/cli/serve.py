"""The command that runs the server."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nextpoint.cli.options import AsJson
from nextpoint.cli.output import print_json, print_line

if TYPE_CHECKING:
    from nextpoint.api.server import RunningServer

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free port.")] = 50051,
    db: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="NEXTPOINT_DB",
            help="A SQLAlchemy URL; by default a SQLite file in your data folder.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the server on loopback, until it is interrupted."""
    with suppress(KeyboardInterrupt), running_server(port, db) as server:
        address = f"127.0.0.1:{server.port}"
        if as_json:
            print_json({"address": address, "port": server.port})
        else:
            print_line(f"Listening on {address}")
        server.wait()


@contextmanager
def running_server(port: int, database_url: str | None) -> Iterator["RunningServer"]:
    """A server that finishes its calls when the block ends, as it does on SIGINT or SIGTERM."""
    from nextpoint.api.server import start_server

    server = start_server(port, database_url)
    try:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        yield server
    finally:
        # A second signal ends the process at once. Acknowledged calls are on disk already.
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        server.stop()

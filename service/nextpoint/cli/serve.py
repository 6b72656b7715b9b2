"""The command that runs the server."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from nextpoint.api.settings import DEFAULT_RATE, LOOPBACK, Settings, database_url
from nextpoint.cli.options import AsJson
from nextpoint.cli.output import print_json
from nextpoint.experiments.turns import DEFAULT_COMPUTE_LIMIT

if TYPE_CHECKING:
    from nextpoint.api.server import RunningServer

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PORT, _HTTP_PORT = 50051, 50080


def _setting(name: str, metavar: str, help: str, **limits: Any) -> Any:
    """An option that has a variable of the same name."""
    variable = f"NEXTPOINT_{name.upper().replace('-', '_')}"
    return Option(f"--{name}", metavar=metavar, envvar=variable, help=help, **limits)


Database = Annotated[
    str | None,
    _setting(
        "db",
        "FILE | URL",
        "A SQLite file or a SQLAlchemy URL; by default a file in your data folder.",
        callback=database_url,
    ),
]


def serve(
    port: Annotated[
        int, _setting("port", "N", "For gRPC. 0 picks a free port.", min=0, max=65535)
    ] = _PORT,
    db: Database = None,
    http_port: Annotated[
        int | None,
        _setting(
            "http-port",
            "N",
            f"For the page and HTTP: {_HTTP_PORT} beside the default --port, or else a free one.",
            min=0,
            max=65535,
        ),
    ] = None,
    host: Annotated[
        str, _setting("host", "IP", "Where to listen. Only loopback needs no TLS and no tokens.")
    ] = LOOPBACK,
    tls: Annotated[
        Path | None, _setting("tls", "FILE", "The server's certificate and key, in PEM form.")
    ] = None,
    tls_key: Annotated[
        Path | None, _setting("tls-key", "FILE", "The key, if it has a file of its own.")
    ] = None,
    client_ca: Annotated[
        Path | None,
        _setting("client-ca", "FILE", "Admit only clients with a certificate of this authority."),
    ] = None,
    rate: Annotated[
        float, _setting("rate", "N", "The most requests a second for each token.")
    ] = DEFAULT_RATE,
    scheduler: Annotated[
        str | None,
        _setting("scheduler", "ADDRESS", "A Dask scheduler, whose workers take the slow work."),
    ] = None,
    compute_limit: Annotated[
        float, _setting("compute-limit", "SECONDS", "The longest that one call may compute.")
    ] = DEFAULT_COMPUTE_LIMIT,
    log_level: Annotated[
        Literal["warning", "info"],
        _setting("log-level", "warning|info", "At info, every call is logged."),
    ] = "warning",
    as_json: AsJson = False,
) -> None:
    from nextpoint.api.logs import start_logging

    if http_port is None:
        http_port = _HTTP_PORT if port == _PORT else 0
    host = LOOPBACK if host == "localhost" else host
    settings = Settings(host, http_port, tls, tls_key, client_ca, rate)
    start_logging(log_level)
    work: dict[str, Any] = {"scheduler": scheduler, "compute_limit": compute_limit}
    with suppress(KeyboardInterrupt), running_server(port, db, settings, **work) as server:
        if as_json:
            print_json({"address": server.address, "port": server.port, "page": server.page})
        else:
            # One write, since a script may close the pipe after the first line.
            greeting = f"Listening on {server.address}\nThe page is at {server.page}\n"
            print(greeting, end="", flush=True)
        server.wait()


@contextmanager
def running_server(
    port: int, database: str | None, settings: Settings | None = None, **work: Any
) -> Iterator["RunningServer"]:
    """A server that finishes its calls when the block ends, as it does on SIGINT or SIGTERM."""
    from nextpoint.api.server import start_server

    server = start_server(port, database, settings, **work)
    try:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        yield server
    finally:
        # A second signal ends the process at once. Acknowledged calls are on disk already.
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        server.stop()

"""The `nextpoint` command: its subcommands, and what a user sees when one is refused."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Annotated, Any

import typer

from nextpoint.cli import (
    access,
    amend,
    clinic,
    demo,
    examples,
    fields,
    loop,
    offline,
    operations,
    predict,
    records,
    report,
    serve,
    simulate,
    tables,
    usage,
    views,
)
from nextpoint.cli.credentials import with_credentials
from nextpoint.cli.output import print_error, print_line
from nextpoint_client import Error
from nextpoint_client.spec_lines import pointing_at

_SPEC_ARGUMENTS = ("spec", "spec_path", "source")
_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Start": {
        "demo": demo.demo,
        "init": examples.init,
        "schema": examples.schema,
        "serve": serve.serve,
    },
    "Run an experiment on a server": {"create": loop.create, "ask": loop.ask, "tell": loop.tell},
    "Look at it": {
        "list": views.list_experiments,
        "show": views.show,
        "pending": views.pending,
        "observations": views.observations,
        "predict": predict.predict,
        "history": views.history,
        "table": tables.table,
        "report": report.report,
    },
    "Doses and subjects": {
        "dose": clinic.dose,
        "doses": clinic.doses,
        "records": clinic.records,
        "outlook": clinic.outlook,
        "nonmem": clinic.nonmem,
    },
    "Fields, on a server or from files": {"map": fields.map_field, "removals": fields.removals},
    "Amend it": {
        "void": amend.void,
        "correct": amend.correct,
        "withdraw": amend.withdraw,
        "fail": amend.fail,
        "unreachable": amend.unreachable,
        "narrow": amend.narrow,
    },
    "Work from files, with no server": {
        "design": offline.design,
        "fit": offline.fit,
        "score": offline.score,
        **simulate.COMMANDS,
    },
    "Follow it": operations.COMMANDS,
    "Keep its records": records.COMMANDS,
    "Share a server": access.COMMANDS,
}


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print_line(f"nextpoint {version('nextpoint')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Tells a live experiment where and when to measure next."""


def _with_lines(command: Callable[..., None]) -> Callable[..., None]:
    """A refusal that names a key of the command's experiment file gets that key's line."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        with pointing_at(next(filter(None, map(arguments.get, _SPEC_ARGUMENTS)), None)):
            command(**arguments)

    return run


def _build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, commands in _COMMANDS.items():
        for name, command in commands.items():
            example = f"Example: nextpoint {name} {usage.ARGUMENTS[name]}"
            wrapped = with_credentials(_with_lines(command))
            app.command(name, rich_help_panel=panel, epilog=example)(wrapped)
    return app


def main() -> None:
    """Runs one command. A refusal is one message and the status 1."""
    try:
        _build_app()(prog_name="nextpoint")
    except Error as refusal:
        print_error(f"Error: {refusal}")
        sys.exit(1)
    except Exception as fault:
        if os.environ.get("NEXTPOINT_DEBUG"):
            raise
        print_error(
            f"Error: nextpoint failed ({type(fault).__name__}: {fault}). "
            "Set NEXTPOINT_DEBUG=1 to see where."
        )
        sys.exit(1)

"""The `nextpoint` command: its subcommands, and what a user sees when one is refused."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from nextpoint.cli.catalogue import PANELS
from nextpoint.cli.credentials import with_credentials
from nextpoint.cli.output import print_error, print_line
from nextpoint.late_imports import import_one_at_a_time
from nextpoint_client.errors import Error
from nextpoint_client.spec_lines import pointing_at

_SPEC_ARGUMENTS = ("spec", "spec_path", "source")
_ENTRIES = {name: entry for entries in PANELS.values() for name, entry in entries.items()}


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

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


def load_command(name: str) -> Any:
    function, summary, example = _ENTRIES[name]
    module, attribute = function.split(".")
    command = getattr(import_module(f"nextpoint.cli.{module}"), attribute)
    app = typer.Typer(add_completion=False)
    register = app.command(name, help=summary, epilog=f"Example: nextpoint {name} {example}")
    register(with_credentials(_with_lines(command)))
    return typer.main.get_command(app)


class _Commands(TyperGroup):
    """It lists them all from the catalogue, and loads the one that is named."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for panel, entries in PANELS.items():
            for name, entry in entries.items():
                self.add_command(TyperCommand(name, help=entry.summary, rich_help_panel=panel))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, listed, rest = super().resolve_command(ctx, args)
        return name, load_command(name) if name else listed, rest


def _build_app() -> typer.Typer:
    return typer.Typer(
        cls=_Commands,
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def main() -> None:
    """Runs one command. A refusal is one message and the status 1."""
    import_one_at_a_time()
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

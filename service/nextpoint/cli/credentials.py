"""Gives each command that calls a server the options that say who is calling."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

_OPTIONS = {
    "token": ("TOKEN", "Your token. Prefer the variable: other users can see a command's words."),
    "ca": ("FILE", "The authority that signed the server's certificate."),
    "certificate": ("FILE", "Your certificate and key, for a server that asks for one."),
}


def _variable(name: str) -> str:
    return f"NEXTPOINT_{name.upper()}"


_PARAMETERS = [
    inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[
            str | None,
            Option(
                f"--{name}",
                metavar=metavar,
                envvar=_variable(name),
                help=text,
                rich_help_panel="On a shared server",
            ),
        ],
    )
    for name, (metavar, text) in _OPTIONS.items()
]


def with_credentials(command: Callable[..., None]) -> Callable[..., None]:
    """The options reach `connect` by their variables, so no command can forget to pass them on."""
    signature = inspect.signature(command)
    if "server" not in signature.parameters:
        return command

    @wraps(command)
    def run(**arguments: Any) -> None:
        for name in _OPTIONS:
            if (value := arguments.pop(name)) is not None:
                os.environ[_variable(name)] = value
        command(**arguments)

    parameters = [*signature.parameters.values(), *_PARAMETERS]
    vars(run)["__signature__"] = signature.replace(parameters=parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run

"""The commands that say who may use a server."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}

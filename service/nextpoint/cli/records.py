"""The commands that copy, check and retire what is on record."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}

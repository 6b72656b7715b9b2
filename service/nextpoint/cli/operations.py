"""The commands that follow slow work and changes."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}

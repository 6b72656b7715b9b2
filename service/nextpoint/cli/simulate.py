"""The command that runs whole studies on simulated truths."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}

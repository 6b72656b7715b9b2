"""Shows on standard error that long work is going on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nextpoint.cli.output import print_error

# Takes what is being done, and the fraction of it that is finished.
Report = Callable[[str, float], None]

_SECONDS_BETWEEN_LINES = 2.0


@contextmanager
def progress(activity: str) -> Iterator[Report]:
    """A bar in a terminal, which vanishes at the end. In a log, a line every few seconds."""
    if not sys.stderr.isatty():
        yield _line_reporter()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(activity, total=None)
        yield lambda doing, done: bar.update(task, description=doing, completed=done, total=1)


def _line_reporter() -> Report:
    last_line = time.monotonic()

    def report(doing: str, done: float) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            print_error(f"{doing}: {done:.0%}")

    return report

"""Shows on standard error that long work is going on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nextpoint.cli.output import print_error

# Takes what is being done, and the fraction of it that is finished.
Report = Callable[[str, float], None]

_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_REPEATS = 2.0, 30.0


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
    last_time, last_line = time.monotonic(), ""

    def report(doing: str, done: float) -> None:
        nonlocal last_time, last_line
        line = f"{doing}: {done:.0%}"
        pause = _SECONDS_BETWEEN_REPEATS if line == last_line else _SECONDS_BETWEEN_LINES
        if time.monotonic() - last_time >= pause:
            last_time, last_line = time.monotonic(), line
            print_error(line)

    return report

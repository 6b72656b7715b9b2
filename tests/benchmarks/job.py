"""What each benchmark provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nextpoint_client import Client, connect
from tests.benchmarks.copies import Copies
from tests.benchmarks.timing import Result, Stopwatch
from tests.servers import ServerProcess
from tests.studies.harness import Instrument, measure

OURS = "nextpoint, gRPC, warm"


@dataclass(frozen=True)
class Command:
    """The same job as one call of `nextpoint design`."""

    spec: dict
    options: Sequence[str] = ()
    data: Sequence[dict] = ()
    # Describes the quality of the points that it prints, where one call decides that.
    score: Callable[[list[dict]], str] = lambda points: ""


class Job(ABC):
    name: str
    # Says exactly what is inside the timing.
    timed: str
    # How many times faster than the first peer we aim to be.
    target: float
    # The same for the whole process of `nextpoint design`, with an empty cache and a filled one.
    command_targets: tuple[float, ...] = ()
    # How the repeats are summarised.
    average: Callable = staticmethod(np.median)

    def __init__(self, repeats: int, copies: Copies | None = None) -> None:
        self.repeats = repeats
        self.copies = copies or Copies()

    def missing(self) -> str | None:
        """What the job needs and does not have."""
        return None

    @abstractmethod
    def ours(self, client, stopwatch: Stopwatch) -> Result:
        """Warms the server with other prior numbers, then times it."""

    @abstractmethod
    def peers(self) -> list[Result]:
        """The first, if there is any, is the one that the target refers to."""

    @abstractmethod
    def command(self) -> Command: ...


@contextmanager
def fresh_server(database: Path) -> Iterator[Client]:
    with ServerProcess(database) as server, connect(server.address) as client:
        yield client


def timed_steps(experiment, instrument: Instrument, steps: int, stopwatch: Stopwatch) -> list[dict]:
    """Times so many calls of `step`, and gives the readings of every stage that was handed out."""
    rows = told = measure(experiment.ask().points, instrument, 0)
    for _ in range(steps):
        with stopwatch:
            stage = experiment.step(told)
        told = measure(stage.points, instrument, len(rows))
        rows = rows + told
    return rows

"""Where the time of each job goes. Only this file of the benchmarks looks inside the product."""

import functools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

from nextpoint_client import connect
from tests.benchmarks.job import Job
from tests.benchmarks.timing import LULL_SECONDS, Stopwatch

# The functions that lead into each part, named where their callers look them up. A part's time
# leaves out that of any other part that it calls.
ENTRANCES = {
    "history and messages": [
        f"nextpoint.api.handlers.Handlers.{call}"
        for call in ("CreateExperiment", "Ask", "Tell", "Step", "GetPosterior")
    ],
    "store: read": ["nextpoint.store.store.Store.news"],
    "store: commit": [
        "nextpoint.store.store.Store.append",
        "nextpoint.store.store.Store.add_experiment",
    ],
    "building the model": ["nextpoint.experiments.keeper.build_problem"],
    "posterior update": [
        f"nextpoint.engine.{kind}.believe" for kind in ("formula", "field", "cohort")
    ],
    "design: set-up": ["nextpoint.engine.plan.make_task"],
    "design: search and rules": ["nextpoint.experiments.stages.plan"],
}
REMAINDER = "client and gRPC"


class Ledger(Stopwatch):
    """A stopwatch that also adds up, during its laps, the time spent in each part."""

    def __init__(self) -> None:
        super().__init__(LULL_SECONDS)
        self._seconds: dict[str, float] = defaultdict(float)
        self._open_parts: dict[int, list[str]] = defaultdict(list)

    def charging(self, part: str, function: Callable) -> Callable:
        @functools.wraps(function)
        def charged(*arguments, **keywords):
            if not self.running:
                return function(*arguments, **keywords)
            callers, start = self._open_parts[threading.get_ident()], time.perf_counter()
            callers.append(part)
            try:
                return function(*arguments, **keywords)
            finally:
                elapsed = time.perf_counter() - start
                self._seconds[callers.pop()] += elapsed
                if callers:
                    self._seconds[callers[-1]] -= elapsed

        return charged

    def seconds_per_lap(self) -> dict[str, float]:
        totals = {REMAINDER: sum(self.laps) - sum(self._seconds.values())}
        totals |= {part: self._seconds[part] for part in ENTRANCES}
        return {part: seconds / len(self.laps) for part, seconds in totals.items()}


def profile(jobs: Sequence[Job], database: Path) -> dict[str, dict[str, float]]:
    return {job.name: _profile_job(job, database) for job in jobs}


def _profile_job(job: Job, database: Path) -> dict[str, float]:
    # A server changes its process's settings for JAX and BLAS, so this must follow the peers.
    from nextpoint.api.server import start_server

    ledger = Ledger()
    with ExitStack() as stack:
        for part, names in ENTRANCES.items():
            for name in names:
                stack.enter_context(mock.patch(name, ledger.charging(part, resolve_name(name))))
        server = start_server(0, f"sqlite:///{database}")
        stack.callback(server.stop)
        job.ours(stack.enter_context(connect(f"127.0.0.1:{server.port}")), ledger)
    return ledger.seconds_per_lap()

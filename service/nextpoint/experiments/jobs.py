"""One request's computing, packed up for a Dask worker, and what the worker does with it.

A job brings the history and the posterior, so any worker can run it, and run it again. Between
jobs a worker keeps models and their compiled code, and no readings.
"""

import io
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle
from distributed import get_worker

from nextpoint.checkpoints import Watcher, advanced, watched_by
from nextpoint.engine.build import build_problem
from nextpoint.engine.problem import Problem
from nextpoint.experiments.cluster import RELEASE, Job, prepare_worker
from nextpoint.experiments.draft import Draft
from nextpoint.history.course import Course
from nextpoint.history.events import Event
from nextpoint_client.errors import Error
from nextpoint_client.v1.spec_pb2 import Spec

_PROBLEMS_KEPT = 16
_SECONDS_BETWEEN_REPORTS = 0.25


# Dask may log the repr of a task's result.
@dataclass(frozen=True, repr=False)
class Outcome:
    worker: str
    reply: Any = None
    events: list[Event] = field(default_factory=list)
    snapshot: bytes | None = None
    update_seconds: float = 0.0
    cpu_seconds: float = 0.0
    refusal: Error | None = None
    # The type of the exception, if the worker could not do the job.
    fault: str = ""


class Report(NamedTuple):
    key: str
    worker: str
    doing: str
    done: float | None


def job_for(draft: Draft, compute: Callable[[Draft], Any]) -> Job:
    problem, work = draft.history.problem, io.BytesIO()
    _Pickler(work, problem).dump((draft.history, compute))
    spec = problem.spec.SerializeToString(deterministic=True)
    return Job(RELEASE, spec, work.getvalue(), draft.snapshot())


def apply(outcome: Outcome, draft: Draft) -> Any:
    """Leaves the draft as if it had done the work itself. Returns the reply."""
    if outcome.refusal:
        raise outcome.refusal
    draft.record(*outcome.events)
    draft.restore(outcome.snapshot)
    draft.update_seconds += outcome.update_seconds
    return outcome.reply


def work_on(job: Job, key: str, topic: str) -> Outcome:
    """Runs on a worker, as the task `key`. Progress goes to the topic."""
    worker, started = get_worker(), time.process_time()
    try:
        with watched_by(_reporter(key, topic)):
            prepare_worker(job.release)
            history, compute = _Unpickler(io.BytesIO(job.work), _problem(job.spec)).load()
            (draft := Draft(history)).restore(job.snapshot)
            try:
                reply = compute(draft)
            except Error as refusal:
                return Outcome(worker.address, refusal=refusal)
        return Outcome(
            worker.address,
            reply,
            draft.events,
            draft.snapshot(),
            draft.update_seconds,
            time.process_time() - started,
        )
    except Exception as fault:
        return Outcome(worker.address, fault=type(fault).__name__)


@lru_cache(maxsize=_PROBLEMS_KEPT)
def _problem(spec: bytes) -> Problem:
    return build_problem(Spec.FromString(spec))


def _reporter(key: str, topic: str) -> Watcher:
    worker = get_worker()
    latest: tuple[str, float | None] = "Computing", None
    due = 0.0

    def report(doing: str, done: float | None) -> None:
        nonlocal latest, due
        latest = advanced(latest, doing, None if done is None else float(done))
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_BETWEEN_REPORTS
            # Dask cannot stop a task that has begun. It only marks it as unwanted.
            task = worker.state.tasks.get(key)
            if not task or task.state == "cancelled" or worker.status.name.startswith("clos"):
                raise InterruptedError
            worker.log_event(topic, (key, worker.address, *latest))

    report("", None)
    return report


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, problem: Problem) -> None:
        super().__init__(file)
        self._problem = problem

    def persistent_id(self, value: object) -> str | None:
        return "problem" if value is self._problem else None

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Course):
            # Without what it has cached, which other threads may be adding to.
            return Course, (value.problem, value.name, value.entries)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, problem: Problem) -> None:
        super().__init__(file)
        self._problem = problem

    def persistent_load(self, _: str) -> Problem:
        return self._problem

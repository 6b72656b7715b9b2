"""Designs the stage that is likely to be asked for next, while the server has nothing else to do.

An ask is a function of the history and its options, so one that matches gets the answer that it
would have computed. Until then nothing is stored or handed out.
"""

import logging
import math
import threading
import time
import weakref
from collections import deque
from dataclasses import dataclass, field

from nextpoint.checkpoints import advanced, checkpoint, watched_by
from nextpoint.engine.problem import DEFAULT_TIME_LIMIT
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.executor import COMPUTING, STORING, Executor
from nextpoint.experiments.traffic import Traffic
from nextpoint.history.state import History
from nextpoint_client.errors import Error, LimitExceeded
from nextpoint_client.v1.service_pb2 import AskOptions, AskResponse

# An ask that takes less gains nothing from a hand-over.
_WORTH_SECONDS = 0.005
_MOST_WAITING, _MOST_MISSES = 64, 2
# It goes on to its next checkpoint after so long, in case it holds a lock that a request needs.
_LONGEST_PAUSE_SECONDS = 0.1
# A search's time limit runs through pauses, so work that has lost this share of it is dropped.
_MOST_PAUSED = 0.05

_log = logging.getLogger(__name__)


class _Dropped(Exception):
    pass


@dataclass(eq=False)
class _Job:
    experiment_id: str
    history: History
    options: AskOptions
    draft: Draft
    has_begun: bool = False
    is_wanted: bool = False
    is_dropped: bool = False
    paused: float = 0.0
    seconds: float = 0.0
    progress: tuple[str, float | None] = (COMPUTING, None)
    outcome: AskResponse | Error | None = None
    finished: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class Forecast:
    """What an experiment's next ask is likely to be: the same as its last."""

    options: AskOptions = field(default_factory=AskOptions)
    # How many points were pending at that ask, and how long it took.
    pending: int = 0
    seconds: float = math.inf
    # How much work has been dropped since an ask was last as foreseen.
    misses: int = 0
    job: _Job | None = None

    def drop(self) -> None:
        if job := self.job:
            self.job, job.is_dropped = None, True
            self.misses += job.has_begun

    def is_due(self, history: History) -> bool:
        return (
            self.seconds > _WORTH_SECONDS
            and self.misses < _MOST_MISSES
            and len(history.pending) <= self.pending
            and not history.is_archived
            # The time will have moved on.
            and not (self.options.HasField("now") or self.options.now_date)
        )


class Ahead:
    """One thread, which takes the experiments in turn."""

    def __init__(self, executor: Executor, traffic: Traffic) -> None:
        self._executor, self._traffic = executor, traffic
        # Held weakly, so that one that is dropped frees its history at once.
        self._waiting: deque[weakref.ref[_Job]] = deque(maxlen=_MOST_WAITING)
        self._bell = threading.Event()
        self._thread = threading.Thread(target=self._keep_working, name="ahead", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Once the traffic is stopping."""
        self._bell.set()
        self._thread.join()

    def start(self, experiment_id: str, forecast: Forecast, draft: Draft) -> None:
        """From the draft's history, if an ask is likely to come next."""
        # A cluster's workers cannot be made to give way, and its server is meant to stay free.
        if forecast.is_due(history := draft.history) and not self._executor.has_cluster:
            forecast.drop()
            own = Draft(history, draft.belief)
            forecast.job = job = _Job(experiment_id, history, forecast.options, own)
            self._waiting.append(weakref.ref(job))
            self._bell.set()

    def take(
        self, forecast: Forecast, history: History, options: AskOptions
    ) -> tuple[Draft, AskResponse] | None:
        """Waits for the work on this very ask, if that has begun. Any other is dropped."""
        job, is_as_foreseen = forecast.job, options == forecast.options
        try:
            if not (job and job.has_begun and job.history is history and job.options == options):
                return None
            checkpoint(COMPUTING)
            job.is_wanted = not job.finished.is_set()
            while not job.finished.wait(0.05):
                checkpoint(*job.progress)
            if isinstance(job.outcome, LimitExceeded) and job.is_wanted:
                raise job.outcome
            if not isinstance(job.outcome, AskResponse):
                return None
            checkpoint(STORING)
            forecast.seconds = job.seconds
            return job.draft, job.outcome
        finally:
            forecast.drop()
            forecast.pending = len(history.pending)
            if is_as_foreseen:
                forecast.misses = 0
            else:
                forecast.options = AskOptions.FromString(options.SerializeToString())

    def _keep_working(self) -> None:
        while not self._traffic.stopping.is_set():
            self._bell.wait()
            self._bell.clear()
            while self._waiting and self._traffic.wait_until_idle():
                self._work_on(self._waiting.popleft()())

    def _work_on(self, job: _Job | None) -> None:
        if not job or job.is_dropped:
            return
        job.has_begun, started, options = True, time.monotonic(), job.options
        try:
            with watched_by(lambda doing, done: self._watch(job, doing, done)):
                stage = self._executor.run(
                    job.experiment_id, job.draft, lambda d: d.ask(options), is_spare=True
                )
            job.outcome = AskResponse(stage=stage)
        except Error as refusal:
            job.outcome = refusal.with_traceback(None)
        except _Dropped:
            pass
        except Exception:
            _log.exception("The next stage of %s could not be designed ahead", job.experiment_id)
        finally:
            job.seconds = time.monotonic() - started - job.paused
            job.finished.set()

    def _watch(self, job: _Job, doing: str, done: float | None) -> None:
        if doing != STORING:
            job.progress = advanced(job.progress, doing, done)
        if (traffic := self._traffic).is_busy() and not job.is_wanted:
            started = time.monotonic()
            end = started + _LONGEST_PAUSE_SECONDS
            while traffic.is_busy() and not (job.is_wanted or job.is_dropped):
                if traffic.stopping.wait(0.002) or time.monotonic() > end:
                    break
            job.paused += time.monotonic() - started
            limit = job.history.problem.spec.design.time_limit or DEFAULT_TIME_LIMIT
            job.is_dropped |= job.paused > _MOST_PAUSED * limit
        traffic.check_open()
        if job.is_dropped:
            raise _Dropped

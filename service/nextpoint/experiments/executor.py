"""Decides where a request is computed, and holds it to the limit on compute time.

Work starts in this process, since sending it away costs more than a short step takes. With a
cluster, work that turns out slow is dropped and sent to a worker, and its like go straight there.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from google.protobuf.message import Message

from nextpoint.checkpoints import Watcher, checkpoint, watched_by
from nextpoint.engine.problem import Problem
from nextpoint.experiments.courtesy import Courtesy
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.turns import DEFAULT_COMPUTE_LIMIT
from nextpoint_client.errors import InvalidInput, LimitExceeded, Unavailable

if TYPE_CHECKING:
    from nextpoint.experiments.workers import Workers

SLOW_SECONDS = 0.5
# XLA hands large loops to threads of its own, whose time the fuse does not see.
_LONGEST_TRY_SECONDS = 5.0
# What the first and the last checkpoints of a run say.
COMPUTING, STORING = "Computing", "Storing"

Reply = TypeVar("Reply")


class _Slow(Exception):
    pass


class Executor:
    def __init__(
        self, scheduler: str | None = None, compute_limit: float = DEFAULT_COMPUTE_LIMIT
    ) -> None:
        if not 0 < compute_limit < math.inf:
            raise InvalidInput("--compute-limit: must be more than zero")
        self._limit, self._closed = compute_limit, False
        self._workers: Workers | None = None
        if scheduler:
            from nextpoint.experiments.cluster import check_scheduler

            check_scheduler(scheduler)
            from nextpoint.experiments import workers

            self._workers = workers.Workers(scheduler, SLOW_SECONDS)

    def close(self) -> None:
        """Work in hand ends at its next checkpoint."""
        self._closed = True
        if self._workers:
            self._workers.close()

    def admit(self, problem: Problem) -> None:
        """Refuses a new experiment whose searches would be cut off."""
        if problem.spec.design.time_limit > self._limit:
            raise LimitExceeded(
                f"design.time_limit: this server computes for {self._limit:,g} s a call at most"
            )

    @property
    def has_cluster(self) -> bool:
        return self._workers is not None

    def worker_of(self, experiment_id: str) -> str:
        return self._workers.worker_of(experiment_id) if self._workers else ""

    def run(
        self,
        experiment_id: str,
        draft: Draft,
        compute: Callable[[Draft], Reply],
        is_spare: bool = False,
    ) -> Reply:
        """`compute(draft)`, with the same reply and the same effect on the draft anywhere.

        Work that `is_spare` has no caller waiting for it, and gives way to all that has.
        """
        with Courtesy(is_spare) as courtesy, watched_by(self._time_keeper(courtesy)):
            checkpoint(COMPUTING)
            if not (self._workers and self._workers.available):
                reply = compute(draft)
            elif _is_portable(compute):
                reply = _here_or_there(self._workers, experiment_id, draft, compute)
            else:
                _here_or_there(self._workers, experiment_id, draft, _refit)
                reply = compute(draft)
            checkpoint(STORING)
        return reply

    def _time_keeper(self, courtesy: Courtesy) -> Watcher:
        end = time.monotonic() + self._limit

        def check(doing: str, done: float | None) -> None:
            if doing == STORING:
                return
            if self._closed:
                raise Unavailable("the server is stopping")
            courtesy.give_way(now := time.monotonic())
            if now > end:
                raise LimitExceeded(
                    f"a call may compute for {self._limit:,g} s at most, and nothing was stored; "
                    "send less at once, or raise the server's --compute-limit"
                )

        return check


def _here_or_there(
    workers: "Workers", experiment_id: str, draft: Draft, compute: Callable[[Draft], Reply]
) -> Reply:
    from nextpoint.experiments.jobs import apply

    if not workers.was_slow(experiment_id, kind := compute.__qualname__):
        trial = Draft(draft.history, draft.belief)
        with suppress(_Slow), watched_by(_fuse()):
            reply = compute(trial)
            draft.adopt(trial)
            return reply
    outcome = workers.run(experiment_id, kind, draft, compute)
    checkpoint(COMPUTING)
    return apply(outcome, draft) if outcome else compute(draft)


def _fuse() -> Watcher:
    """It counts this thread's own time, so that a busy machine does not make short steps slow."""
    started, own_start = time.monotonic(), time.thread_time()

    def check(doing: str, done: float | None) -> None:
        waited = time.monotonic() - started
        if waited > SLOW_SECONDS and (
            time.thread_time() - own_start > SLOW_SECONDS or waited > _LONGEST_TRY_SECONDS
        ):
            raise _Slow

    return check


def _is_portable(compute: Callable[[Draft], object]) -> bool:
    """Whether it is a function of the request alone, which can affect nothing but its draft."""
    if not hasattr(compute, "__closure__") or hasattr(compute, "__self__"):
        return False
    plain = Message, type, str, bytes, int, float, type(None)
    return all(isinstance(cell.cell_contents, plain) for cell in compute.__closure__ or ())


def _refit(draft: Draft) -> None:
    draft.situation()

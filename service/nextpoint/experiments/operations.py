"""Slow asks and steps, as operations that any server can watch, cancel and pick up.

The history alone makes a request count once. An operation's row only tells of its progress and
carries the wish to stop it, so a quick request never writes one.
"""

import contextvars
import itertools
import logging
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from nextpoint.checkpoints import advanced, watched_by
from nextpoint.experiments import executor
from nextpoint.experiments.keeper import Keeper
from nextpoint.experiments.signing import check_label, check_same, digest_of, request_key
from nextpoint.store import operations as rows
from nextpoint.store.operations import Key, OperationStore, StoredOperation
from nextpoint_client.errors import Cancelled, Error, LimitExceeded, NotFound, Unavailable
from nextpoint_client.v1.service_pb2 import AskRequest, StepRequest

MAX_STARTED = 200
_LISTED_AFTER_SECONDS = 1.0
_TICK_SECONDS = 0.25
_TICKS_BETWEEN_RENEWALS = 4
_MOST_DETAIL = 1000
_WAITING = "Waiting for its turn"
_REQUESTS = {kind.DESCRIPTOR.name: kind for kind in (AskRequest, StepRequest)}

_log = logging.getLogger(__name__)
Request = AskRequest | StepRequest


@dataclass(eq=False)
class _Run:
    request: Request
    # Whether it has a row.
    listed: bool
    # The experiment's latest purge, as it began.
    purged: int
    created: float = field(default_factory=time.time)
    progress: tuple[str, float | None] = (_WAITING, None)
    published: object = None
    # Its row has ended, or gone, by another's hand.
    lost: bool = False
    # It has computed its reply, or ended, and so needs no row if it has none.
    settled: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def key(self) -> Key:
        return Key(self.request.experiment_id, self.request.request_id)

    def row(self) -> StoredOperation:
        request = self.request
        content = request.DESCRIPTOR.name, request.SerializeToString(), digest_of(request)
        return StoredOperation(
            request.experiment_id, request.request_id, *content, self.created, time.time()
        )._replace(doing=_WAITING)


class _Lost(Exception):
    pass


class Operations:
    """`handlers` has the plain handlers of Ask and Step, by the type of their requests."""

    def __init__(self, keeper: Keeper, handlers: Mapping[Any, Callable[[Any], Any]]) -> None:
        self._keeper, self._handlers = keeper, handlers
        self.rows = OperationStore(keeper.store.engine)
        self._runs: set[_Run] = set()
        self._started = threading.BoundedSemaphore(MAX_STARTED)
        self._closed = threading.Event()
        self._ticker = threading.Thread(target=self._tick, name="operations", daemon=True)
        self._ticker.start()

    def close(self) -> None:
        """What is unfinished can be picked up at once."""
        self._closed.set()
        self._ticker.join()
        for run in [*self._runs]:
            with suppress(Unavailable):
                if run.listed:
                    self.rows.update(run.key, seen=0.0)

    def perform(self, request: Request) -> Any:
        """A plain call."""
        return self._perform(self._run(request, listed=False))

    def start(self, request: AskRequest) -> StoredOperation:
        run = self._run(request, listed=True)
        if not self._launch(run, lambda: self.rows.add(run.row())):
            check_same(self.get(run.key).digest, digest_of(request), request.request_id)
        return self.resume(run.key)

    def get(self, key: Key) -> StoredOperation:
        self._keeper.loaded(key.experiment_id)
        check_label("operation_id", key.id)
        if (found := self.rows.get(key)) is None:
            raise NotFound(f"this experiment has no operation {key.id!r}")
        return self._checked(found)

    def latest(self, experiment_id: str) -> list[StoredOperation]:
        self._keeper.loaded(experiment_id)
        return [self._checked(found) for found in self.rows.latest(experiment_id)]

    def resume(self, key: Key) -> StoredOperation:
        if not (found := self.get(key)).is_interrupted:
            return found
        run = self._run(_REQUESTS[found.kind].FromString(found.request), listed=True)
        self._launch(run, lambda: self.rows.take_over(key))
        return self.get(key)

    def cancel(self, key: Key) -> StoredOperation:
        """Returns once it has ended, one way or another."""
        while self.get(key).state in rows.LIVE and not self.rows.cancel(key):
            time.sleep(0.05)
        return self.get(key)

    def _run(self, request: Request, listed: bool) -> _Run:
        stored = self._keeper.loaded(request.experiment_id).stored
        if listed:
            # The copy in memory may not know of the latest purge.
            stored = self._keeper.stored(stored.id)
        check_label("request_id", request.request_id)
        request.request_id = request.request_id or uuid.uuid4().hex
        return _Run(request, listed, stored.purged)

    def _checked(self, found: StoredOperation) -> StoredOperation:
        """The history has the last word: a server may have died just after it committed."""
        if found.state == rows.DONE:
            return found
        reply = self.rows.committed_reply(found, request_key(found.id))
        return (
            found._replace(state=rows.DONE, reply=reply, error_code="", error="")
            if reply
            else found
        )

    def _launch(self, run: _Run, claim: Callable[[], bool]) -> bool:
        """Performs it in the background, as the caller, if the claim to its row succeeds."""

        def perform() -> None:
            try:
                self._perform(run)
            except Error:
                pass  # Its row has the refusal.
            except Exception:
                _log.exception("An operation failed")
            finally:
                self._started.release()

        if not self._started.acquire(blocking=False):
            raise LimitExceeded(f"a server may have {MAX_STARTED} started operations at most")
        claimed = False
        try:
            claimed = claim()
        finally:
            if not claimed:
                self._started.release()
        if claimed:
            threading.Thread(target=contextvars.copy_context().run, args=[perform]).start()
        return claimed

    def _perform(self, run: _Run) -> Any:
        self._runs.add(run)
        try:
            with watched_by(lambda doing, done: self._note(run, doing, done)):
                reply = self._handlers[type(run.request)](run.request)
        except _Lost:
            return self._fate(run)
        except Exception as error:
            self._end(run, None, error)
            raise
        finally:
            self._runs.discard(run)
        self._end(run, reply, None)
        return reply

    def _note(self, run: _Run, doing: str, done: float | None) -> None:
        if doing in (executor.COMPUTING, executor.STORING):
            with run.lock:
                # It computes again if another server committed first.
                was_settled, run.settled = run.settled, doing == executor.STORING
                if run.listed and (run.settled or was_settled):
                    # Of this and a cancellation, the database lets only one succeed.
                    state = rows.STORING if run.settled else rows.RUNNING
                    run.lost = not self.rows.update(run.key, state=state)
        if run.lost:
            raise _Lost
        run.progress = advanced(run.progress, doing, None if done is None else float(done))

    def _fate(self, run: _Run) -> Any:
        """Why its row ended: it was cancelled, or another run of the request finished."""
        found = self.rows.get(run.key)
        if found and found.state == rows.CANCELLED:
            raise Cancelled(f"the operation {run.key.id} was cancelled, and nothing was stored")
        if not found:
            raise Unavailable("the experiment was purged meanwhile, and nothing was stored")
        return self._handlers[type(run.request)](run.request)

    def _end(self, run: _Run, reply: Any, error: Exception | None) -> None:
        with run.lock:
            run.settled = True
        if not run.listed:
            return
        # If this cannot be written, the lease runs out.
        with suppress(Unavailable):
            # Its answer may tell of what was purged before it had a row for the purge to delete.
            is_stale = self._keeper.stored(run.key.experiment_id).purged != run.purged
            if is_stale or isinstance(error, Unavailable):
                self.rows.update(run.key, seen=0.0)
            elif error is None:
                self.rows.end(run.key, rows.DONE, reply=reply.SerializeToString())
            else:
                shown = error if isinstance(error, Error) else Error("the server failed")
                text = str(shown)[:_MOST_DETAIL].replace("\0", "")
                self.rows.end(run.key, rows.FAILED, error_code=shown.code, error=text)

    def _tick(self) -> None:
        ticks = itertools.cycle(range(_TICKS_BETWEEN_RENEWALS))
        while not self._closed.wait(_TICK_SECONDS):
            try:
                for run in [*self._runs]:
                    with run.lock:
                        self._publish(run)
                if not next(ticks):
                    self._renew([run for run in [*self._runs] if run.listed])
            except Unavailable:
                pass  # The leases run out, which is true enough.
            except Exception:
                _log.exception("The progress of operations was not saved")

    def _publish(self, run: _Run) -> None:
        if not (run.listed or run.settled) and time.time() > run.created + _LISTED_AFTER_SECONDS:
            run.listed = self.rows.add(row := run.row()) or self.rows.restart(row)
        doing, done = run.progress
        if run.listed and doing != _WAITING:
            worker = self._keeper.executor.worker_of(run.key.experiment_id)
            news = {"doing": doing, "progress": done and round(done, 2), "worker": worker}
            if news != run.published:
                run.lost |= not self.rows.update(run.key, **news)
                run.published = news

    def _renew(self, runs: list[_Run]) -> None:
        live = self.rows.renew({run.key for run in runs}) if runs else set()
        for run in runs:
            run.lost |= run.key not in live

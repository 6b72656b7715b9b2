"""A server's link to a Dask cluster, which may come and go."""

import logging
import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from distributed import KilledWorker

from nextpoint.checkpoints import checkpoint
from nextpoint.experiments.cluster import connect_cluster, run_job
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.jobs import Outcome, Report, job_for
from nextpoint_client.errors import LimitExceeded

_SECONDS_BETWEEN_LOOKS = 1.0
# A scheduler that is silent for so long is taken to be gone.
_PATIENCE_SECONDS = 20
_HOMES_KEPT = 10_000

_log = logging.getLogger(__name__)


class _Home(NamedTuple):
    worker: str
    # The processor time that each kind of work took there, the last time.
    seconds: dict[str, float]


@dataclass
class _Flight:
    experiment_id: str
    report: Report


class Workers:
    def __init__(self, address: str, slow_seconds: float) -> None:
        self._address, self._slow_seconds = address, slow_seconds
        self._topic = f"nextpoint-{uuid.uuid4().hex}"
        # None unless the scheduler answers and has workers.
        self._client: Any = None
        self._lock = threading.Lock()
        self._homes: OrderedDict[str, _Home] = OrderedDict()
        self._jobs: dict[str, _Flight] = {}
        self._closed = threading.Event()
        self._link = threading.Thread(target=self._stay_connected, name="dask", daemon=True)
        self._link.start()

    def close(self) -> None:
        self._closed.set()
        self._link.join(2)

    @property
    def available(self) -> bool:
        return self._client is not None

    def was_slow(self, experiment_id: str, kind: str) -> bool:
        home = self._homes.get(experiment_id)
        return home is not None and home.seconds.get(kind, 0.0) > self._slow_seconds

    def worker_of(self, experiment_id: str) -> str:
        """The one that is working on it now, if any."""
        own = (job for job in [*self._jobs.values()] if job.experiment_id == experiment_id)
        return max((job.report.worker for job in own), default="")

    def run(
        self, experiment_id: str, kind: str, draft: Draft, compute: Callable[[Draft], Any]
    ) -> Outcome | None:
        """None if the cluster could not do it. Dask itself reruns the job of a worker that dies."""
        key, client = f"nextpoint-{uuid.uuid4().hex}", self._client
        home = self._homes.get(experiment_id, _Home("", {}))
        place = {"workers": [home.worker], "allow_other_workers": True} if home.worker else {}
        self._jobs[key] = _Flight(experiment_id, Report(key, "", "Waiting for a worker", None))
        try:
            job = job_for(draft, compute)
            future = client.submit(run_job, job, key, self._topic, key=key, **place)
            outcome = self._await(client, future)
        except KilledWorker:
            # It would most likely kill this server too.
            raise LimitExceeded(
                "every worker that took this call died, perhaps for want of memory; "
                "nothing was stored"
            ) from None
        except Exception as error:
            outcome = Outcome("", fault=type(error).__name__)
        finally:
            self._remember(experiment_id, self._jobs.pop(key).report.worker)
        if outcome.fault:
            _log.warning("The cluster failed a job (%s), so the server computes it", outcome.fault)
            return None
        self._remember(experiment_id, outcome.worker, {kind: outcome.cpu_seconds})
        return outcome

    def _remember(
        self, experiment_id: str, worker: str, seconds: dict[str, float] | None = None
    ) -> None:
        with self._lock:
            home = self._homes.pop(experiment_id, _Home("", {}))
            self._homes[experiment_id] = _Home(
                worker or home.worker, home.seconds | (seconds or {})
            )
            if len(self._homes) > _HOMES_KEPT:
                self._homes.popitem(last=False)

    def _await(self, client: Any, future: Any) -> Outcome:
        finished = threading.Event()
        future.add_done_callback(lambda _: finished.set())
        try:
            while not finished.wait(0.1):
                if self._client is not client:
                    raise ConnectionError
                report = self._jobs[future.key].report
                checkpoint(report.doing, report.done)
            return client.sync(client.gather, future, callback_timeout=6 * _PATIENCE_SECONDS)
        finally:
            # The cluster forgets the job and its readings, and a worker that has it stops.
            future.release()

    def _hear(self, event: tuple[float, Any]) -> None:
        report = Report(*event[1])
        if job := self._jobs.get(report.key):
            job.report = report

    def _stay_connected(self) -> None:
        warned = False
        while not self._closed.is_set():
            try:
                client = connect_cluster(self._address)
                warned = False
                self._follow(client)
            except Exception:
                if not warned:
                    _log.warning("The Dask scheduler does not answer; computing here until it does")
                warned = True
            self._closed.wait(_SECONDS_BETWEEN_LOOKS)

    def _follow(self, client: Any) -> None:
        """Returns if the scheduler was restarted, since it has then forgotten the topic."""

        def look() -> dict[str, Any]:
            return client.sync(client.scheduler.identity, callback_timeout=_PATIENCE_SECONDS)

        try:
            client.subscribe_topic(self._topic, self._hear)
            first = now = look()
            while now["id"] == first["id"]:
                if bool(now["workers"]) != self.available:
                    self._client = client if now["workers"] else None
                    _log.info("The Dask cluster has %s", "workers" if self.available else "none")
                if self._closed.wait(_SECONDS_BETWEEN_LOOKS):
                    return
                now = look()
        finally:
            self._client = None
            with suppress(Exception):
                client.close(timeout=2)

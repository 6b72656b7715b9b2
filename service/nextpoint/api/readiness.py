"""Whether the server should be sent work: its database answers, and it is not stopping."""

import logging
import threading
from collections.abc import Callable

from grpc_health.v1 import health
from grpc_health.v1.health_pb2 import HealthCheckResponse

from nextpoint_client.services import SERVICES

_PROBE_EVERY_SECONDS = 1
# A database behind a broken network does not fail; it never answers.
_PATIENCE_SECONDS = 5

_log = logging.getLogger(__name__)


class Readiness:
    def __init__(self, probe: Callable[[], object], stopping: threading.Event) -> None:
        self.checks = health.HealthServicer()
        self._probe = probe
        self._stopping = stopping
        self._lock = threading.Lock()
        self._database_answers = True
        self._publish()

    @property
    def is_ready(self) -> bool:
        return self._database_answers and not self._stopping.is_set()

    def start(self) -> None:
        threading.Thread(target=self._follow, name="readiness", daemon=True).start()

    def _follow(self) -> None:
        while not self._stopping.wait(_PROBE_EVERY_SECONDS):
            overdue, failure = threading.Timer(_PATIENCE_SECONDS, self._note, [False]), None
            overdue.start()
            try:
                self._probe()
            except Exception as error:
                failure = error
            overdue.cancel()
            self._note(failure is None, failure)

    def _note(self, answers: bool, error: Exception | None = None) -> None:
        with self._lock:
            if answers != self._database_answers and not self._stopping.is_set():
                self._database_answers = answers
                self._publish()
                _log.warning("the database is %s", "back" if answers else "away", exc_info=error)

    def _publish(self) -> None:
        status = HealthCheckResponse.SERVING if self.is_ready else HealthCheckResponse.NOT_SERVING
        for name in ("", *(service.full_name for service in SERVICES)):
            self.checks.set(name, status)

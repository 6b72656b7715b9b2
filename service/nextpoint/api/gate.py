"""The one way to the handlers, for gRPC and HTTP: access, limits, metrics, logs and errors."""

import logging
import re
import threading
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack
from contextvars import Context
from typing import Any

from google.protobuf.message import Message

from nextpoint.api.access import Access, caller_with
from nextpoint.api.codecs import Codec
from nextpoint.api.metrics import Metrics
from nextpoint.api.quotas import BURST_SECONDS, LOGGED_A_SECOND, OpenCalls, Rate
from nextpoint.experiments.caller import CALLER
from nextpoint_client.errors import (
    Error,
    LimitExceeded,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
)
from nextpoint_client.services import Method

# gRPC drops a status whose text, in percent-encoded bytes, is too long for its headers.
_MOST_DETAIL_BYTES = 2000
_IDLE_CHECK_SECONDS = 0.5
_EXPERIMENT_ID = re.compile(r"[0-9a-f]{12,32}")

_log = logging.getLogger(__name__)


class Disconnected(Error):
    """The client went away, or its deadline passed."""

    code = "CANCELLED"


class Gate:
    def __init__(
        self, handlers: Mapping[type[Message], Callable[[Any], Any]], access: Access, rate: float
    ) -> None:
        self.handlers = handlers
        self.access = access
        self.metrics = Metrics()
        self.rate = Rate(rate)
        self.open_calls = OpenCalls()
        self.stopping = threading.Event()
        self._refusals = Rate(LOGGED_A_SECOND)

    def log_refusal(self, fields: Mapping[str, object]) -> None:
        if self._refusals.allows():
            _log.warning("refused", extra={"fields": fields})


class Call:
    """One request: `admit` it before its body is read, take its `answer` or `replies`, `end` it."""

    def __init__(
        self, gate: Gate, method: Method, protocol: str, peer: str, authorization: str
    ) -> None:
        self._gate = gate
        self._method = method
        self._authorization = authorization
        self._fields: dict[str, Any] = {"method": method.name, "protocol": protocol, "peer": peer}
        self._started = time.perf_counter()
        # Threads take turns at a stream, and serve other callers in between.
        self._context = Context()

    def admit(self) -> None:
        self.check_access()
        rate = self._gate.rate
        if not rate.allows(self._fields.get("token_id", "")):
            raise LimitExceeded(
                f"too many requests: the limit is {rate.per_second:g} a second, in bursts of "
                f"{BURST_SECONDS * rate.per_second:g}; wait, and send this one again"
            )

    def check_access(self) -> None:
        if grant := self._gate.access.grant_of(self._authorization):
            self._fields |= {"token_id": grant.id, "caller": grant.name, "project": grant.project}
        self._context.run(CALLER.set, caller_with(grant, self._method.role))

    def answer(self, payload: bytes, codec: Codec) -> bytes:
        self._open()
        try:
            return codec.encode(self._handle(payload, codec))
        finally:
            self._close()

    def replies(self, payload: bytes, codec: Codec) -> Generator[bytes | None, None, None]:
        """None while there is nothing to send. A token that is revoked ends the stream."""
        self._open()
        with ExitStack() as at_end:
            at_end.callback(self._close)
            source, checked = self._handle(payload, codec), time.monotonic()
            at_end.callback(self._context.run, source.close)
            while (reply := self._context.run(next, source, source)) is not source:
                if self._gate.stopping.is_set():
                    raise Unavailable("the server is stopping")
                if reply is not None or time.monotonic() - checked > _IDLE_CHECK_SECONDS:
                    self.check_access()
                    checked = time.monotonic()
                yield None if reply is None else codec.encode(reply)

    def end(self, error: BaseException | None) -> tuple[str, str]:
        """Records the call. Returns the name of its status, and the text that goes with it."""
        seconds = time.perf_counter() - self._started
        code = "OK" if error is None else error.code if isinstance(error, Error) else Error.code
        self._gate.metrics.calls(self._method.name, self._fields["protocol"], code).inc()
        if error is None and not self._method.is_stream:
            self._gate.metrics.seconds(self._method.name).observe(seconds)
        if error is None and not _log.isEnabledFor(logging.INFO):
            return code, ""
        # The text of a refusal may quote a reading, so only its status is logged.
        fields = self._fields | {"code": code, "seconds": round(seconds, 4)}
        if code == Error.code:
            _log.error("failed", exc_info=error, extra={"fields": fields})
        elif isinstance(error, Unauthenticated | PermissionDenied | LimitExceeded):
            self._gate.log_refusal(fields)
        else:
            _log.info("call", extra={"fields": fields})
        if error is not None and not isinstance(error, Error):
            return code, "the server failed; its log says where"
        text = str(error or "").encode(errors="backslashreplace")[:_MOST_DETAIL_BYTES]
        return code, text.decode(errors="ignore")

    def _handle(self, payload: bytes, codec: Codec) -> Any:
        request = codec.decode(payload, self._method.request)
        # Anything may have been pasted there by mistake, even a token.
        if _EXPERIMENT_ID.fullmatch(experiment := getattr(request, "experiment_id", "")):
            self._fields["experiment"] = experiment
        return self._context.run(self._gate.handlers[self._method.request], request)

    def _open(self) -> None:
        if token_id := self._fields.get("token_id"):
            self._gate.open_calls.add(token_id)
        self._gate.metrics.open_calls(self._method.name).inc()

    def _close(self) -> None:
        if token_id := self._fields.get("token_id"):
            self._gate.open_calls.remove(token_id)
        self._gate.metrics.open_calls(self._method.name).dec()

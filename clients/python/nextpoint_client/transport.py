"""Carries requests to the server: retries what is safe to retry, and turns statuses into errors."""

import threading
import time
from collections.abc import Generator
from typing import Any, Protocol

import grpc
from google.protobuf.message import Message

from nextpoint_client.errors import Error, InvalidInput, LimitExceeded, Unavailable
from nextpoint_client.route import Route
from nextpoint_client.services import MAX_MESSAGE_BYTES, METHODS
from nextpoint_client.session import IDLE_SECONDS, Session

# An address that has never answered is more likely wrong than restarting.
_FIRST_CONTACT_SECONDS = 3.0
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.5
# A server that is shutting down cancels the calls that it cannot finish.
_RETRIED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_CALLS_BEFORE_SESSION, _CALLS_AFTER_TURNED_AWAY = 4, 50
# A larger request would gain nothing, and its wrapping could pass the limit on a message.
_MOST_SESSION_BYTES = 1 << 16
_ERRORS = {error.code: error for error in Error.__subclasses__()}


class Transport(Protocol):
    """All that a client needs of a server. A request's type says which method it is for."""

    def call(self, request: Message) -> Any:
        """The reply."""

    def stream(self, request: Message) -> Generator[Any, None, None]:
        """The replies, as they come. Closing the generator ends the call.

        After a lost connection the request is sent again as it then stands, so a reader that
        moves its cursor as the replies arrive misses none and sees none twice.
        """

    def close(self) -> None:
        """Ends the calls in flight and frees the connection."""


class GrpcTransport:
    """One channel to one server. Threads may share it."""

    def __init__(self, route: Route, retry_seconds: float) -> None:
        self._route = route
        self._retry_seconds = retry_seconds
        self._has_answered = False
        self._is_closed = False
        self._channel = route.open_channel()
        self._session: Session | None = None
        self._lock = threading.Lock()
        # The calls in a row that each came soon after the one before, and when the last ended.
        self._quick_calls, self._last_call = 0, 0.0

    def call(self, request: Message) -> Any:
        method, payload = METHODS[type(request)], _payload(request)
        pauses = self._pauses()
        while not self._is_closed:
            try:
                reply = self._send(method.path, payload)
            except grpc.RpcError as failure:
                self._quick_calls = 0
                self._wait_or_raise(request, failure, pauses)
            else:
                self._has_answered, self._last_call = True, time.monotonic()
                return method.response.FromString(reply)
        raise _closed()

    def stream(self, request: Message) -> Generator[Any, None, None]:
        method, pauses = METHODS[type(request)], self._pauses()
        while not self._is_closed:
            start: Any = self._channel.unary_stream(method.path, None, method.response.FromString)
            replies = start(_payload(request), metadata=self._route.metadata)
            try:
                # The server sends these once it has admitted the call, which may then be quiet.
                if replies.initial_metadata():
                    self._has_answered, pauses = True, self._pauses()
                for reply in replies:
                    self._has_answered, pauses = True, self._pauses()
                    yield reply
                return
            except grpc.RpcError as failure:
                self._wait_or_raise(request, failure, pauses)
            finally:
                replies.cancel()
        raise _closed()

    def close(self) -> None:
        self._is_closed = True
        if self._session:
            self._session.close()
        self._channel.close()

    def _send(self, path: str, payload: bytes) -> bytes:
        session = self._open_session() if len(payload) <= _MOST_SESSION_BYTES else None
        reply = session.call(path, payload) if session else None
        if reply is None:
            if self._is_closed:
                raise _closed()
            if session and not session.is_open:
                # A server that is full would turn the next away too.
                self._quick_calls = -_CALLS_AFTER_TURNED_AWAY
            plain: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(path)
            reply = plain(payload, metadata=self._route.metadata)
        return reply

    def _open_session(self) -> Session | None:
        """Opening one costs about two calls, so it waits until calls are coming quickly."""
        if (session := self._session) and session.is_open:
            return session
        with self._lock:
            is_quick = time.monotonic() < self._last_call + IDLE_SECONDS
            self._quick_calls = self._quick_calls + 1 if is_quick else 0
            if self._quick_calls < _CALLS_BEFORE_SESSION or self._session is not session:
                return None
            self._quick_calls, self._session = 0, Session(self._channel, self._route.metadata)
            return self._session

    def _pauses(self) -> Generator[float, None, None]:
        """Counted from the first failure, since a search may run long before a crash."""
        patience = self._retry_seconds
        if not self._has_answered:
            patience = min(patience, _FIRST_CONTACT_SECONDS)
        pause, give_up_at = _FIRST_PAUSE_SECONDS, time.monotonic() + patience
        while time.monotonic() < give_up_at:
            yield pause
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _wait_or_raise(
        self, request: Message, failure: grpc.RpcError, pauses: Generator[float, None, None]
    ) -> None:
        if failure.code() not in _RETRIED:
            self._has_answered = True
            raise self._refusal(failure) from None
        if (pause := next(pauses, None)) is None:
            raise self._unavailable(request, failure) from None
        time.sleep(pause)

    def _refusal(self, failure: grpc.RpcError) -> Error:
        if failure.code() is grpc.StatusCode.UNIMPLEMENTED:
            address = self._route.address
            return Error(f"The server at {address} is not nextpoint, or is an older version.")
        return _ERRORS.get(failure.code().name, Error)(failure.details() or failure.code().name)

    def _unavailable(self, request: Message, failure: grpc.RpcError) -> Unavailable:
        message = f"The server at {self._route.address} is not available ({failure.details()})."
        if not self._has_answered:
            message += f" {self._route.advice}"
        elif request_id := getattr(request, "request_id", ""):
            message += f" Send the call again with the request id {request_id}, and it counts once."
        return Unavailable(message)


def _payload(request: Message) -> bytes:
    # Every attempt sends the same bytes; protobuf may order a map differently each time.
    payload = request.SerializeToString(deterministic=True)
    if len(payload) > MAX_MESSAGE_BYTES:
        raise LimitExceeded(
            f"The request has {len(payload) / 2**20:.1f} MiB, and the limit is "
            f"{MAX_MESSAGE_BYTES >> 20} MiB. Send it in parts."
        )
    return payload


def _closed() -> InvalidInput:
    return InvalidInput("The client is closed. Call connect() again.")

"""Carries requests to the server: retries what is safe to retry, and turns statuses into errors."""

import ipaddress
import time
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from nextpoint_client.errors import Error, InvalidInput, Unavailable
from nextpoint_client.v1 import service_pb2

MAX_MESSAGE_BYTES = 64 << 20

# An address that has never answered is more likely wrong than restarting.
_FIRST_CONTACT_SECONDS = 3.0
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.5
# A server that is shutting down cancels the calls that it cannot finish.
_RETRIED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_ERRORS = {error.code: error for error in Error.__subclasses__()}
_CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # gRPC fails calls at once while it waits to reconnect, by default for up to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # Despite its name, this is how long one attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", 3000),
    # Otherwise a new client inherits the backoff of an older one.
    ("grpc.use_local_subchannel_pool", 1),
]


class Transport:
    """One channel to one server. Threads may share it."""

    def __init__(self, address: str, retry_seconds: float) -> None:
        self._address = address
        self._retry_seconds = retry_seconds
        self._has_answered = False
        self._is_closed = False
        use_proxy = int(not _is_loopback(_host(address)))
        self._channel = grpc.insecure_channel(
            address, options=[*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", use_proxy)]
        )
        service = service_pb2.DESCRIPTOR.services_by_name["ExperimentService"]
        self._methods: dict[type, grpc.UnaryUnaryMultiCallable[bytes, Any]] = {
            GetMessageClass(method.input_type): self._channel.unary_unary(
                f"/{service.full_name}/{method.name}",
                response_deserializer=GetMessageClass(method.output_type).FromString,
            )
            for method in service.methods
        }

    def call(self, request: Message) -> Any:
        """The reply of the method that takes this type of request."""
        method = self._methods[type(request)]
        # Every attempt sends the same bytes; protobuf may order a map differently each time.
        payload = request.SerializeToString(deterministic=True)
        pause = _FIRST_PAUSE_SECONDS
        give_up_at = None
        while not self._is_closed:
            try:
                reply = method(payload)
            except grpc.RpcError as failure:
                if failure.code() not in _RETRIED:
                    self._has_answered = True
                    raise self._refusal(failure) from None
                # Counted from the first failure, since a search may run long before a crash.
                give_up_at = give_up_at or time.monotonic() + self._patience()
                if time.monotonic() >= give_up_at:
                    raise self._unavailable(request, failure) from None
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self._has_answered = True
                return reply
        raise InvalidInput("The client is closed. Call connect() again.")

    def close(self) -> None:
        """Ends the calls in flight and frees the connection."""
        self._is_closed = True
        self._channel.close()

    def _patience(self) -> float:
        if self._has_answered:
            return self._retry_seconds
        return min(self._retry_seconds, _FIRST_CONTACT_SECONDS)

    def _refusal(self, failure: grpc.RpcError) -> Error:
        if failure.code() is grpc.StatusCode.UNIMPLEMENTED:
            return Error(f"The server at {self._address} is not nextpoint, or is an older version.")
        return _ERRORS.get(failure.code().name, Error)(failure.details() or failure.code().name)

    def _unavailable(self, request: Message, failure: grpc.RpcError) -> Unavailable:
        message = f"The server at {self._address} is not available ({failure.details()})."
        if not self._has_answered:
            message += " Check the address, or start a server with `nextpoint serve`."
        elif request_id := getattr(request, "request_id", ""):
            message += f" Send the call again with the request id {request_id}, and it counts once."
        return Unavailable(message)


def _host(address: str) -> str:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname
    except ValueError:
        pass
    raise InvalidInput(f"The address {address!r} must be HOST:PORT, such as 127.0.0.1:50051.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

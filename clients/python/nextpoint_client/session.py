"""A stream that is kept open while calls come quickly, since a message costs less than a call."""

import threading
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from typing import Any

import grpc

from nextpoint_client.services import CONVERSE
from nextpoint_client.v1.session_pb2 import ConverseRequest, ConverseResponse

# An open stream holds one of the server's threads.
IDLE_SECONDS = 1.0
# The server ended the stream, and not the call; or it has no such streams.
_DECLINED = (grpc.StatusCode.CANCELLED, grpc.StatusCode.UNIMPLEMENTED)


class Session:
    """It carries one call at a time. Once it has failed, or been idle, it carries no more."""

    def __init__(self, channel: grpc.Channel, metadata: tuple[tuple[str, str], ...]) -> None:
        self.is_open = True
        self._in_use = threading.Lock()
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        converse: Any = channel.stream_stream(CONVERSE.path, None, ConverseResponse.FromString)
        self._replies = converse(self._until_idle(), metadata=metadata)

    def call(self, path: str, payload: bytes) -> bytes | None:
        """None if the request is to go as a plain call. Raises the call's own failure."""
        if not self._in_use.acquire(blocking=False):
            return None
        try:
            if not self.is_open:
                return None
            self._requests.put(ConverseRequest(method=path, request=payload).SerializeToString())
            response: bytes = next(self._replies).response
            return response
        except BaseException as failure:
            # After an interrupt too, or the next call would take this one's reply.
            self.close()
            if isinstance(failure, StopIteration) or (
                isinstance(failure, grpc.RpcError) and failure.code() in _DECLINED
            ):
                return None
            raise
        finally:
            self._in_use.release()

    def close(self) -> None:
        self.is_open = False
        self._requests.put(None)
        self._replies.cancel()

    def _until_idle(self) -> Iterator[bytes]:
        """gRPC runs this in a thread of its own."""
        while self.is_open:
            try:
                if request := self._requests.get(timeout=IDLE_SECONDS):
                    yield request
            except Empty:
                if self._in_use.acquire(blocking=False):
                    self.is_open = False
                    self._in_use.release()

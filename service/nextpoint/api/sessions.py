"""Bounds the threads that wait in `Converse` streams for a client's next call."""

import threading
import time

import grpc

MOST_IDLE = 250
IDLE_SECONDS = 10.0
_SECONDS_BETWEEN_LOOKS = 1.0


class IdleSessions:
    """A thread that waits for a message can be woken only by cancelling its stream.

    Whoever takes a stream out of `_since` decides whether it goes on, so no lock is needed.
    """

    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._since: dict[grpc.ServicerContext, float] = {}

    def start(self) -> None:
        threading.Thread(target=self._end_the_idle, name="sessions", daemon=True).start()

    def add(self, stream: grpc.ServicerContext) -> bool:
        """False if the stream is to end instead."""
        self._since[stream] = time.monotonic()
        if len(self._since) <= MOST_IDLE and not self._stopping.is_set():
            return True
        self.remove(stream)
        return False

    def remove(self, stream: grpc.ServicerContext) -> bool:
        """False if it was not idle, as when it has been cancelled."""
        return self._since.pop(stream, None) is not None

    def _end_the_idle(self) -> None:
        is_stopping = False
        while not is_stopping:
            is_stopping = self._stopping.wait(_SECONDS_BETWEEN_LOOKS)
            for stream, since in self._since.copy().items():
                if (is_stopping or time.monotonic() > since + IDLE_SECONDS) and self.remove(stream):
                    stream.cancel()

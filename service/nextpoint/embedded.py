"""The Python client with no separate server: the service runs in the caller's process."""

import os
from collections.abc import Generator
from typing import Any

# Two threads that are both first to enter one of these can fail, and the service has threads of its
# own. The process is the caller's, so `late_imports` is not for it.
import jax  # noqa: F401
import scipy.stats  # noqa: F401
from google.protobuf.message import Message

from nextpoint.api.service import Service
from nextpoint.api.settings import database_url
from nextpoint_client import Client, InvalidInput


class _Direct:
    """A transport that calls the handlers itself."""

    def __init__(self, service: Service) -> None:
        self._service: Service | None = service

    def call(self, request: Message) -> Any:
        return _copy(self._handle(request))

    def stream(self, request: Message) -> Generator[Any, None, None]:
        for reply in self._handle(request):
            if self._service is None:
                return
            if reply is not None:
                yield _copy(reply)

    def close(self) -> None:
        service, self._service = self._service, None
        if service:
            service.close()

    def _handle(self, request: Message) -> Any:
        if self._service is None:
            raise InvalidInput("The client is closed. Call embed() again.")
        return self._service.handlers[type(request)](request)


def _copy(reply: Message) -> Message:
    """The service may keep what it returns, and the caller may change what it gets."""
    return type(reply).FromString(reply.SerializeToString())


def embed(database: str | os.PathLike[str] | None = None) -> Client:
    """A client of a SQLite file or a SQLAlchemy URL; by default, of what `nextpoint serve` uses.

    A server may have the same database open, and its page then shows the experiment.
    """
    location = os.fspath(database) if database else os.environ.get("NEXTPOINT_DB")
    return Client(_Direct(Service(database_url(location))))

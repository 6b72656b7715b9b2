"""What the HTTP port serves: the API, the page, metrics and the probes of health."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Iterator
from concurrent.futures import Executor
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

from nextpoint.api.access import caller_with
from nextpoint.api.browsers import SECURITY_HEADERS, is_from_another_site, is_our_host
from nextpoint.api.gate import Gate
from nextpoint.api.http_routes import TOO_LARGE, HttpRoutes
from nextpoint.api.readiness import Readiness
from nextpoint_client.errors import Unauthenticated, Unavailable
from nextpoint_client.services import MAX_MESSAGE_BYTES, METHODS
from nextpoint_client.v1.access_pb2 import ROLE_READ

_Send = Callable[[dict[str, Any]], Awaitable[None]]
_METHODS = {method.path: method for method in METHODS.values()}
# Written out, since Windows' registry may call a script text/plain.
_FILE_TYPES = {
    "html": "text/html; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "json": "application/json",
    "svg": "image/svg+xml",
    "png": "image/png",
}


class _Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes


class HttpApp:
    def __init__(
        self, gate: Gate, readiness: Readiness, threads: Executor, host_names: Collection[str]
    ) -> None:
        self._gate = gate
        self._readiness = readiness
        self._threads = threads
        self._host_names = host_names
        self._api = HttpRoutes(gate, threads)
        # No path in a request ever reaches the file system.
        self._files = dict(_page_files(files("nextpoint.web") / "static", "/"))

    async def __call__(self, scope: dict[str, Any], receive: Any, send: _Send) -> None:
        async def send_guarded(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                challenge = [(b"www-authenticate", b"Bearer")] if message["status"] == 401 else []
                message["headers"] = [*message["headers"], *SECURITY_HEADERS, *challenge]
            await send(message)

        # Another program on this host may have left a cookie that is not UTF-8.
        scope["headers"] = [
            (key, value.decode("latin-1").encode()) for key, value in scope["headers"]
        ]
        if scope["scheme"] == "http":
            # Only loopback goes without TLS, and there a compressed reply would be the slower.
            scope["headers"] = [each for each in scope["headers"] if each[0] != b"accept-encoding"]
        if (reply := await self._own_reply(scope)) is None:
            await self._api(scope, receive, send_guarded)
            return
        size = str(len(reply.body)).encode()
        headers = [(b"content-type", reply.content_type.encode()), (b"content-length", size)]
        await send_guarded(
            {"type": "http.response.start", "status": reply.status, "headers": headers}
        )
        await send({"type": "http.response.body", "body": reply.body})

    async def _own_reply(self, scope: dict[str, Any]) -> _Reply | None:
        """None for a call that may go on to the API."""
        path, verb = scope["path"], scope["method"]
        headers = {key.decode(): value.decode() for key, value in scope["headers"]}
        is_reading = verb in ("GET", "HEAD")
        # These say nothing private, and an orchestrator asks for them under any name.
        if is_reading and path in ("/healthz", "/readyz"):
            if path == "/readyz" and not self._readiness.is_ready:
                return _refusal(
                    503, "unavailable", "the database is away, or the server is stopping"
                )
            return _Reply(200, "text/plain", b"ok\n")
        if not is_our_host(headers.get("host", ""), self._host_names):
            return self._forbid(scope, "the host name is neither loopback nor in the certificate")
        if is_from_another_site(verb, scope["scheme"], headers):
            return self._forbid(scope, "the request comes from another site")
        if method := _METHODS.get(path):
            return _check_form(verb, headers, method.is_stream)
        if is_reading and path == "/metrics":
            work = self._threads.submit(self._metrics, headers.get("authorization", ""))
            return await asyncio.wrap_future(work)
        if is_reading and path in self._files:
            return self._files[path]
        return _refusal(
            404, "unimplemented", "no such path; one is /nextpoint.v1.ExperimentService/Ask"
        )

    def _forbid(self, scope: dict[str, Any], reason: str) -> _Reply:
        peer = ":".join(map(str, scope["client"] or ()))
        self._gate.metrics.calls("", "http", "PERMISSION_DENIED").inc()
        self._gate.log_refusal({"protocol": "http", "peer": peer, "reason": reason})
        return _refusal(403, "permission_denied", reason)

    def _metrics(self, authorization: str) -> _Reply:
        try:
            caller_with(self._gate.access.grant_of(authorization), ROLE_READ)
        except (Unauthenticated, Unavailable) as error:
            status = 401 if isinstance(error, Unauthenticated) else 503
            return _refusal(status, error.code.lower(), str(error))
        return _Reply(200, self._gate.metrics.content_type, self._gate.metrics.text())


def _check_form(verb: str, headers: dict[str, str], is_stream: bool) -> _Reply | None:
    if verb != "POST":
        return _refusal(405, "unimplemented", "a method of the API is called with POST")
    # No form can send these types, and no script of another site can without a preflight.
    prefix = "application/connect+" if is_stream else "application/"
    content_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if content_type not in (f"{prefix}json", f"{prefix}proto"):
        return _refusal(415, "invalid_argument", f"send the header `Content-Type: {prefix}json`")
    if not is_stream and int(headers.get("content-length", 0)) > MAX_MESSAGE_BYTES:
        return _refusal(429, "resource_exhausted", TOO_LARGE)
    return None


def _refusal(status: int, code: str, message: str) -> _Reply:
    """In the form of Connect's errors."""
    return _Reply(
        status, "application/json", json.dumps({"code": code, "message": message}).encode()
    )


def _page_files(folder: Traversable, path: str) -> Iterator[tuple[str, _Reply]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _page_files(entry, f"{path}{entry.name}/")
        elif content_type := _FILE_TYPES.get(entry.name.rpartition(".")[2]):
            name = "" if entry.name == "index.html" else entry.name
            yield path + name, _Reply(200, content_type, entry.read_bytes())

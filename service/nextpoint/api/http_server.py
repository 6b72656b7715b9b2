"""The HTTP port, served from a thread of its own."""

import selectors
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any

from nextpoint_client.errors import Unavailable

_POLL_SECONDS = 0.1


class HttpServer:
    """The port is taken at once, but its libraries are imported only when someone connects: that
    takes a fifth of a second, which a server that only speaks gRPC should not pay."""

    def __init__(self, host: str, port: int, context: ssl.SSLContext | None) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server(
                (host, port), family=family, dualstack_ipv6=host == "::"
            )
        except OSError as error:
            raise Unavailable(
                f"the HTTP port {port} cannot be used on {host} ({error.strerror}); is another "
                "server running? --http-port chooses another"
            ) from None
        # asyncio sets this only on sockets of its own making. Without it a reply waits 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.port: int = self._socket.getsockname()[1]
        self._context = context
        self._stopping = threading.Event()
        self._server: Any = None
        self._thread: threading.Thread | None = None

    def start(self, make_app: Callable[[], Any], grace_seconds: int) -> None:
        self._thread = threading.Thread(
            target=self._serve, args=(make_app, grace_seconds), name="http", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        """Lets the calls in progress finish."""
        self._stopping.set()
        if self._server:
            self._server.should_exit = True
        if self._thread:
            self._thread.join()
        self._socket.close()

    def _serve(self, make_app: Callable[[], Any], grace_seconds: int) -> None:
        # If this thread fails, the port is closed and leaves no client waiting.
        with self._socket, selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            while not selector.select(_POLL_SECONDS):
                if self._stopping.is_set():
                    return
            self._run(make_app(), grace_seconds)

    def _run(self, app: Any, grace_seconds: int) -> None:
        import uvicorn

        config = uvicorn.Config(
            app,
            interface="asgi3",
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            # Otherwise any client on loopback could choose the scheme and the peer that we see.
            proxy_headers=False,
            timeout_graceful_shutdown=grace_seconds,
        )
        config.load()
        config.ssl = self._context
        self._server = uvicorn.Server(config)
        if not self._stopping.is_set():
            self._server.run([self._socket])

"""Starts and stops a server: gRPC on one port, and HTTP on another."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from nextpoint.api.access import Access
from nextpoint.api.gate import Gate
from nextpoint.api.grpc_routes import GrpcRoutes
from nextpoint.api.http_server import HttpServer
from nextpoint.api.memory import collect_less, share_arenas
from nextpoint.api.readiness import Readiness
from nextpoint.api.service import Service
from nextpoint.api.sessions import IdleSessions
from nextpoint.api.settings import Settings, join_address
from nextpoint.experiments.turns import THREADS
from nextpoint.store.tokens import Tokens
from nextpoint_client.errors import InvalidInput, Unavailable
from nextpoint_client.route import KEEPALIVE
from nextpoint_client.services import CONVERSE, MAX_MESSAGE_BYTES, SERVICES

if TYPE_CHECKING:
    from nextpoint.api.tls import Tls

_GRACE_SECONDS = 10
_GRPC_OPTIONS = [
    # By default a second server would share the port in silence, and take half the calls.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    *KEEPALIVE,
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
]

_log = logging.getLogger(__name__)


class RunningServer:
    """Made by `start_server`."""

    def __init__(self, service: Service, port: int, settings: Settings, tls: "Tls | None") -> None:
        access = Access(Tokens(service.engine))
        if not settings.is_local and not access.needs_token:
            raise InvalidInput(
                f"--host {settings.host} is not loopback, so it needs tokens, and the database has "
                "none. `nextpoint grant` makes one."
            )
        self._service = service
        self._gate = gate = Gate(service.handlers, access, settings.rate)
        self._readiness = Readiness(self._probe, gate.stopping)
        gate.metrics.ready.set_function(lambda: self._readiness.is_ready)
        gate.metrics.certificate_expiry.set(tls.expires.timestamp() if tls else 0)
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="call")
        self._host_names = tls.names if tls else []
        self._idle_sessions = IdleSessions(gate.stopping)
        self._grpc = self._grpc_server()
        self._http = HttpServer(settings.host, settings.http_port, tls.context if tls else None)
        self.http_port = self._http.port
        address = join_address(settings.host, port)
        try:
            self.port = (
                self._grpc.add_secure_port(address, tls.credentials)
                if tls
                else self._grpc.add_insecure_port(address)
            )
        except RuntimeError:
            self._http.stop()
            raise Unavailable(f"port {port} cannot be used; is another server running?") from None
        self.address = join_address(settings.host, self.port)
        named = [name for name in self._host_names if "*" not in name]
        host = settings.host if settings.host in named else next(iter(named), settings.host)
        self.page = f"{'https' if tls else 'http'}://{join_address(host, self.http_port)}/"
        self._grpc.start()
        self._http.start(self._http_app, _GRACE_SECONDS)
        self._readiness.start()
        self._idle_sessions.start()
        fields = {"address": self.address, "page": self.page, "tokens": access.needs_token}
        _log.info("started", extra={"fields": fields})

    def wait(self) -> None:
        """For a process that does nothing but serve."""
        collect_less()
        self._grpc.wait_for_termination()

    def stop(self) -> None:
        """Takes no new calls, ends the streams, and lets the calls in progress finish."""
        self._gate.stopping.set()
        self._readiness.checks.enter_graceful_shutdown()
        finished = self._grpc.stop(_GRACE_SECONDS)
        self._http.stop()
        finished.wait()
        self._threads.shutdown(wait=False)
        self._service.close()
        _log.info("stopped")

    def _probe(self) -> None:
        self._gate.access.refresh()
        self._service.keeper.store.check()

    def _grpc_server(self) -> grpc.Server:
        routes = GrpcRoutes(self._gate, self._idle_sessions)
        server = grpc.server(self._threads, [routes], options=_GRPC_OPTIONS)
        health_pb2_grpc.add_HealthServicer_to_server(self._readiness.checks, server)
        names = [service.full_name for service in SERVICES]
        reflection.enable_server_reflection(
            [*names, CONVERSE.service, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        return server

    def _http_app(self) -> Any:
        from nextpoint.api.http_app import HttpApp

        return HttpApp(self._gate, self._readiness, self._threads, self._host_names)


def start_server(
    port: int, database_url: str | None, settings: Settings | None = None, **work: Any
) -> RunningServer:
    """Port 0 picks a free one. `work` is for the `Service`."""
    share_arenas()
    settings, tls = settings or Settings(), None
    if settings.tls:
        from nextpoint.api.tls import load_tls

        tls = load_tls(settings.tls, settings.tls_key, settings.client_ca)
    with ExitStack() as on_failure:
        service = Service(database_url, **work)
        on_failure.callback(service.close)
        service.keeper.warm()
        server = RunningServer(service, port, settings, tls)
        on_failure.pop_all()
    return server

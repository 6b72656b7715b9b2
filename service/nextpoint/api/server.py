"""The gRPC server: the service, health checks and reflection, on loopback."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from nextpoint.api.service import Service
from nextpoint_client.errors import Error, Unavailable
from nextpoint_client.services import MAX_MESSAGE_BYTES, METHODS, SERVICES, Method

SERVICE = SERVICES[0]
_THREADS = 32
_GRACE_SECONDS = 10
# gRPC drops a status whose text is too long for its headers.
_MOST_DETAIL = 1000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunningServer:
    port: int
    _server: grpc.Server
    _health: Any
    _service: Service

    def wait(self) -> None:
        self._server.wait_for_termination()

    def stop(self) -> None:
        """Lets the calls in progress finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(_GRACE_SECONDS).wait()
        self._service.close()


def start_server(port: int, database_url: str | None) -> RunningServer:
    """Port 0 picks a free one."""
    service = Service(database_url)
    server = grpc.server(
        ThreadPoolExecutor(_THREADS, thread_name_prefix="call"),
        handlers=[_Routes(service)],
        # By default a second server would share the port in silence, and take half the calls.
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)],
    )
    checks = health.HealthServicer()
    checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    names = SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME
    reflection.enable_server_reflection(names, server)
    try:
        bound = server.add_insecure_port(f"127.0.0.1:{port}")
    except RuntimeError:
        service.close()
        raise Unavailable(f"port {port} cannot be used; is another server running?") from None
    server.start()
    return RunningServer(bound, server, checks, service)


class _Routes(grpc.GenericRpcHandler):
    def __init__(self, service: Service) -> None:
        self._routes = {
            method.path: _route(method, service.handlers[request])
            for request, method in METHODS.items()
        }

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        return self._routes.get(handler_call_details.method)


def _route(method: Method, handle: Callable[[Message], Any]) -> Any:
    def call(request: Message, context: grpc.ServicerContext) -> Message:
        with _statuses(context):
            return handle(request)

    def stream(request: Message, context: grpc.ServicerContext) -> Iterator[Message]:
        with _statuses(context), closing(handle(request)) as replies:
            for reply in replies:
                if not context.is_active():
                    return
                if reply is not None:
                    yield reply

    codec = method.request.FromString, method.response.SerializeToString
    if method.is_stream:
        return grpc.unary_stream_rpc_method_handler(stream, *codec)
    return grpc.unary_unary_rpc_method_handler(call, *codec)


@contextmanager
def _statuses(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except Error as refusal:
        context.abort(grpc.StatusCode[refusal.code], str(refusal)[:_MOST_DETAIL])
    except Exception:
        _log.exception("A call failed")
        context.abort(grpc.StatusCode.INTERNAL, "the server failed; its log has the cause")

"""The gRPC server: the service, health checks and reflection, on loopback."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from nextpoint.api.handlers import Handlers
from nextpoint.engine.compiling import configure
from nextpoint.experiments.keeper import Keeper
from nextpoint.store.database import open_database
from nextpoint.store.store import Store
from nextpoint_client.errors import Error, Unavailable
from nextpoint_client.v1 import service_pb2

SERVICE = service_pb2.DESCRIPTOR.services_by_name["ExperimentService"]
MAX_MESSAGE_BYTES = 64 * 2**20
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
    _keeper: Keeper

    def wait(self) -> None:
        self._server.wait_for_termination()

    def stop(self) -> None:
        """Lets the calls in progress finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(_GRACE_SECONDS).wait()
        self._keeper.close()


def start_server(port: int, database_url: str | None) -> RunningServer:
    """Port 0 picks a free one."""
    configure()
    keeper = Keeper(Store(open_database(database_url)))
    server = grpc.server(
        ThreadPoolExecutor(_THREADS, thread_name_prefix="call"),
        handlers=[_service_handler(Handlers(keeper))],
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
        keeper.close()
        raise Unavailable(f"port {port} cannot be used; is another server running?") from None
    server.start()
    return RunningServer(bound, server, checks, keeper)


def _service_handler(handlers: Handlers) -> grpc.GenericRpcHandler:
    methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        method.name: grpc.unary_unary_rpc_method_handler(
            _with_status(getattr(handlers, method.name)),
            GetMessageClass(method.input_type).FromString,
            GetMessageClass(method.output_type).SerializeToString,
        )
        for method in SERVICE.methods
    }
    return grpc.method_handlers_generic_handler(SERVICE.full_name, methods)


def _with_status(handle: Callable[[Message], Message]) -> Callable[..., Message]:
    """The one place where errors become status codes."""

    def call(request: Message, context: grpc.ServicerContext) -> Message:
        try:
            return handle(request)
        except Error as refusal:
            context.abort(grpc.StatusCode[refusal.code], str(refusal)[:_MOST_DETAIL])
        except Exception:
            _log.exception("%s failed", handle.__name__)
            context.abort(grpc.StatusCode.INTERNAL, "the server failed; its log has the cause")

    return call

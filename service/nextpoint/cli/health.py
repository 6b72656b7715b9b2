"""The command behind a container's health check."""

import grpc

from nextpoint.cli.options import Server
from nextpoint.cli.output import print_line
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.errors import Unavailable
from nextpoint_client.route import Route

_PATIENCE_SECONDS = 10


def health(server: Server = DEFAULT_ADDRESS) -> None:
    from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
    from grpc_health.v1.health_pb2_grpc import HealthStub

    route = Route(server)
    with route.open_channel() as channel:
        try:
            reply = HealthStub(channel).Check(HealthCheckRequest(), timeout=_PATIENCE_SECONDS)
        except grpc.RpcError as failure:
            raise Unavailable(
                f"The server at {server} is not available ({failure.details()}). {route.advice}"
            ) from None
    if reply.status != HealthCheckResponse.SERVING:
        raise Unavailable(f"The server at {server} has lost its database, or is stopping.")
    print_line("ready")

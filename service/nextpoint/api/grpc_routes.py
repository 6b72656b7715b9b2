"""The API as gRPC."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import grpc

from nextpoint.api.codecs import BINARY
from nextpoint.api.gate import Call, Disconnected, Gate
from nextpoint_client.services import METHODS, Method


class GrpcRoutes(grpc.GenericRpcHandler):
    """Requests are taken as streams of one message, which is the same on the wire. That way a
    caller is admitted before the server waits for their message or holds it in memory."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._routes: dict[str, Any] = {
            method.path: grpc.stream_stream_rpc_method_handler(partial(self._stream, method))
            if method.is_stream
            else grpc.stream_unary_rpc_method_handler(partial(self._answer, method))
            for method in METHODS.values()
        }

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        return self._routes.get(handler_call_details.method)

    def _answer(
        self, method: Method, requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> bytes:
        with self._admitted(method, context) as call:
            return call.answer(_first(requests), BINARY)

    def _stream(
        self, method: Method, requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        with (
            self._admitted(method, context) as call,
            closing(call.replies(_first(requests), BINARY)) as replies,
        ):
            for count, reply in enumerate(replies):
                if not context.is_active():
                    raise Disconnected
                if reply is not None:
                    yield reply
                elif count == 0:
                    # Tells the client that a quiet stream is alive.
                    context.send_initial_metadata((("nextpoint-stream", "open"),))

    @contextmanager
    def _admitted(self, method: Method, context: grpc.ServicerContext) -> Iterator[Call]:
        headers: dict[str, Any] = dict(context.invocation_metadata())
        call = Call(self._gate, method, "grpc", context.peer(), headers.get("authorization", ""))
        try:
            call.admit()
            yield call
        except (GeneratorExit, grpc.RpcError):
            call.end(Disconnected())
            raise
        except Exception as error:
            code, text = call.end(error)
            context.abort(grpc.StatusCode[code], text)
        else:
            call.end(None)


def _first(requests: Iterator[bytes]) -> bytes:
    if (payload := next(requests, None)) is None:
        raise Disconnected("the request never arrived")
    return payload

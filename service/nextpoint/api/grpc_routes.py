"""The API as gRPC."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, NoReturn

import grpc

from nextpoint.api.codecs import BINARY
from nextpoint.api.gate import Call, Disconnected, Gate
from nextpoint.api.sessions import IdleSessions
from nextpoint_client.errors import InvalidInput
from nextpoint_client.services import CONVERSE, METHODS, Method
from nextpoint_client.v1.session_pb2 import ConverseRequest, ConverseResponse

_CARRIED = {method.path: method for method in METHODS.values() if not method.is_stream}


class GrpcRoutes(grpc.GenericRpcHandler):
    """Requests are taken as streams of one message, which is the same on the wire. That way a
    caller is admitted before the server waits for their message or holds it in memory."""

    def __init__(self, gate: Gate, idle: IdleSessions) -> None:
        self._gate, self._idle = gate, idle
        self._routes: dict[str, Any] = {
            method.path: grpc.stream_stream_rpc_method_handler(partial(self._stream, method))
            if method.is_stream
            else grpc.stream_unary_rpc_method_handler(partial(self._answer, method))
            for method in METHODS.values()
        }
        self._routes[CONVERSE.path] = grpc.stream_stream_rpc_method_handler(self._converse)

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        return self._routes.get(handler_call_details.method)

    def _answer(
        self, method: Method, requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> bytes:
        return _answered(Call(self._gate, method, *_origin(context)), requests, context)

    def _stream(
        self, method: Method, requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        call = Call(self._gate, method, *_origin(context))
        try:
            call.admit()
            with closing(call.replies(_first(requests), BINARY)) as replies:
                for count, reply in enumerate(replies):
                    if not context.is_active():
                        raise Disconnected
                    if reply is not None:
                        yield reply
                    elif count == 0:
                        # Tells the client that a quiet stream is alive.
                        context.send_initial_metadata((("nextpoint-stream", "open"),))
        except (GeneratorExit, Exception) as error:
            _fail(call, error, context)
        call.end(None)

    def _converse(
        self, requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        """The stream is recorded only if it is refused. Each call in it is a call of its own."""
        origin = _origin(context)
        session = Call(self._gate, CONVERSE, *origin)
        try:
            session.check_access()
        except Exception as error:
            _fail(session, error, context)
        try:
            goes_on = self._idle.add(context)
            while goes_on and (payload := next(requests, None)) is not None:
                if not self._idle.remove(context):
                    return
                try:
                    method, request = _unwrapped(payload)
                except InvalidInput as error:
                    _fail(session, error, context)
                reply = _answered(Call(self._gate, method, *origin), iter([request]), context)
                # Already, since a client that does not read its reply holds the thread too.
                goes_on = self._idle.add(context)
                yield ConverseResponse(response=reply).SerializeToString()
        finally:
            self._idle.remove(context)


def _origin(context: grpc.ServicerContext) -> tuple[str, str, str]:
    headers: dict[str, Any] = dict(context.invocation_metadata())
    return "grpc", context.peer(), headers.get("authorization", "")


def _unwrapped(payload: bytes) -> tuple[Method, bytes]:
    message = BINARY.decode(payload, ConverseRequest)
    assert isinstance(message, ConverseRequest)
    if (method := _CARRIED.get(message.method)) is None:
        raise InvalidInput("method: expected the path of a method that does not stream")
    return method, message.request


def _answered(call: Call, requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
    try:
        call.admit()
        reply = call.answer(_first(requests), BINARY)
    except Exception as error:
        _fail(call, error, context)
    call.end(None)
    return reply


def _fail(call: Call, error: BaseException, context: grpc.ServicerContext) -> NoReturn:
    if isinstance(error, GeneratorExit | grpc.RpcError):
        call.end(Disconnected())
        raise error
    code, text = call.end(error)
    context.abort(grpc.StatusCode[code], text)


def _first(requests: Iterator[bytes]) -> bytes:
    if (payload := next(requests, None)) is None:
        raise Disconnected("the request never arrived")
    return payload

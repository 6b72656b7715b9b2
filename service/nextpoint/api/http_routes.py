"""The API as HTTP, in the Connect protocol."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint

from nextpoint.api.codecs import BINARY, JSON, Codec
from nextpoint.api.gate import Call, Disconnected, Gate
from nextpoint_client.errors import Error, InvalidInput, LimitExceeded
from nextpoint_client.services import MAX_MESSAGE_BYTES, METHODS, Method

TOO_LARGE = f"a request may have {MAX_MESSAGE_BYTES >> 20} MiB; send it in parts"

_CALL: ContextVar[Call] = ContextVar("call")
_Context = RequestContext[Any, Any]


class _Body(NamedTuple):
    payload: bytes
    codec: Codec


class _DeferredCodec:
    """Leaves the work to the call's own thread, so that a long message holds up no other."""

    def __init__(self, name: str, codec: Codec) -> None:
        self._name = name
        self._codec = codec

    def name(self) -> str:
        return self._name

    def encode(self, message: bytes) -> bytes:
        return message

    def decode(self, data: bytes | bytearray, message_class: Any) -> Any:
        return _Body(bytes(data), self._codec)


class _Admission:
    """connectrpc runs this around each call, and before it reads the body."""

    def __init__(self, gate: Gate, threads: Executor) -> None:
        self._gate = gate
        self._threads = threads

    async def on_start(self, ctx: _Context) -> Call:
        authorization = ctx.request_headers.get("authorization", "")
        method = METHODS[ctx.method.input]
        call = Call(self._gate, method, "http", ctx.client_address or "", authorization)
        try:
            # Only a token has to be looked up, which may block.
            if authorization:
                await asyncio.wrap_future(self._threads.submit(call.admit))
            else:
                call.admit()
        except Exception as error:
            raise _status(call, error) from None
        _CALL.set(call)
        return call

    async def on_end(self, token: Call, ctx: _Context, error: Exception | None) -> None:
        if error is None:
            token.end(None)
        else:
            raise _status(token, _ours(error) if isinstance(error, ConnectError) else error)


class HttpRoutes(ConnectASGIApplication[None]):
    path = "/"

    def __init__(self, gate: Gate, threads: Executor) -> None:
        super().__init__(
            service=None,
            endpoints=lambda _: {m.path: _endpoint(m, threads) for m in METHODS.values()},
            interceptors=[_Admission(gate, threads)],
            read_max_bytes=MAX_MESSAGE_BYTES,
            # The usual level takes longer than the time that it saves on a network.
            compressions=[GzipCompression(level=1)],
            codecs=[_DeferredCodec("proto", BINARY), _DeferredCodec("json", JSON)],
        )


def _endpoint(method: Method, threads: Executor) -> Any:
    info = MethodInfo(
        name=method.name,
        service_name=method.service,
        input=method.request,
        output=method.response,
        # Any other level would allow GET, which a link on another site can send.
        idempotency_level=IdempotencyLevel.UNKNOWN,
        stream_type=StreamType.SERVER_STREAM if method.is_stream else StreamType.UNARY,
    )
    function: Callable[..., Any] = partial(_stream if method.is_stream else _answer, threads)
    return (Endpoint.server_stream if method.is_stream else Endpoint.unary)(info, function)


async def _answer(threads: Executor, body: _Body, _: _Context) -> bytes:
    return await asyncio.wrap_future(threads.submit(_CALL.get().answer, *body))


async def _stream(threads: Executor, body: _Body, _: _Context) -> AsyncIterator[Any]:
    replies = _CALL.get().replies(*body)
    advance = partial(next, replies, replies)
    step = threads.submit(advance)
    try:
        while (reply := await asyncio.wrap_future(step)) is not replies:
            if reply is not None:
                yield reply
            step = threads.submit(advance)
    finally:
        # A generator cannot be closed while a thread is in it.
        step.add_done_callback(lambda _: replies.close())


def _ours(error: ConnectError) -> Error:
    """For what connectrpc itself refused."""
    if error.code in (Code.CANCELED, Code.DEADLINE_EXCEEDED):
        return Disconnected(error.message)
    if error.code is Code.RESOURCE_EXHAUSTED:
        return LimitExceeded(TOO_LARGE)
    return InvalidInput(error.message)


def _status(call: Call, error: Exception) -> ConnectError:
    code, text = call.end(error)
    return ConnectError(Code.CANCELED if code == Disconnected.code else Code[code], text)

"""Messages to and from bytes. A request that says anything which would be ignored is refused."""

from collections.abc import Callable
from typing import NamedTuple

from google.protobuf.message import DecodeError, Message

from nextpoint.api.json_reader import from_json
from nextpoint.api.json_writer import to_json
from nextpoint_client.errors import InvalidInput


class Codec(NamedTuple):
    decode: Callable[[bytes, type[Message]], Message]
    encode: Callable[[Message], bytes]


def _from_binary(payload: bytes, kind: type[Message]) -> Message:
    try:
        message = kind.FromString(payload)
    except DecodeError:
        raise InvalidInput(f"the request is not a {kind.__name__} in protobuf's form") from None
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise InvalidInput("the request has a field that this server does not know; upgrade it")
    return message


BINARY = Codec(_from_binary, lambda message: message.SerializeToString())
JSON = Codec(from_json, to_json)

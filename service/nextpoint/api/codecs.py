"""Messages to and from bytes. A request that says anything which would be ignored is refused."""

import json
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from nextpoint_client.errors import InvalidInput

# As in protobuf's own parsers.
_MOST_DEPTH = 100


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


def _from_json(payload: bytes, kind: type[Message]) -> Message:
    try:
        # Given bytes, this also reads the byte-order marks and UTF-16 of Windows' tools.
        document = json.loads(payload, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the request is not JSON ({error}); an empty one is {{}}") from None
    _check_object(document, kind.DESCRIPTOR, "request", 0)
    try:
        return json_format.ParseDict(document, kind())
    except (json_format.ParseError, ValueError, TypeError, OverflowError) as error:
        raise InvalidInput(str(error)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key!r} is given twice")
        found[key] = value
    return found


@cache
def _fields(descriptor: Any) -> dict[str, Any]:
    return {name: field for field in descriptor.fields for name in (field.name, field.json_name)}


def _check_object(document: object, descriptor: Any, path: str, depth: int) -> None:
    """Protobuf's parser takes `true` for 1, `[]` for `{}`, and the later of two spellings."""
    if descriptor.full_name.startswith("google.protobuf."):
        return
    if not isinstance(document, dict):
        raise InvalidInput(f"{path}: expected an object with keys among {_keys(descriptor)}")
    if depth > _MOST_DEPTH:
        raise InvalidInput(f"the request is nested more than {_MOST_DEPTH} deep")
    fields = _fields(descriptor)
    for key, value in document.items():
        if (field := fields.get(key)) is None:
            near = get_close_matches(key[:100], fields, 1)
            hint = f"did you mean {near[0]!r}?" if near else f"the keys are {_keys(descriptor)}"
            raise InvalidInput(f"{path}: unknown key {key[:100]!r}; {hint}")
        if key != field.name and field.name in document:
            raise InvalidInput(f"{path}: {key!r} and {field.name!r} are the same key")
        if value is not None:
            _check_field(value, field, f"{path}.{key}", depth)


def _check_field(value: Any, field: Any, path: str, depth: int) -> None:
    items = [(path, value)]
    if field.message_type and field.message_type.GetOptions().map_entry:
        if not isinstance(value, dict):
            raise InvalidInput(f"{path}: expected an object")
        items = [(f"{path}.{key}", item) for key, item in value.items()]
        field = field.message_type.fields_by_name["value"]
    elif field.is_repeated:
        if not isinstance(value, list):
            raise InvalidInput(f"{path}: expected a list, even of one item")
        items = [(f"{path}[{index}]", item) for index, item in enumerate(value)]
    for place, item in items:
        if field.message_type:
            _check_object(item, field.message_type, place, depth + 1)
        elif isinstance(item, bool) and field.type != field.TYPE_BOOL:
            raise InvalidInput(f"{place}: it cannot be true or false")


def _keys(descriptor: Any) -> list[str]:
    return [field.json_name for field in descriptor.fields]


def _to_json(message: Message) -> bytes:
    # With zeros written out, `done` and `points` are there for a client that has no schema.
    document = json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
    return json.dumps(document, separators=(",", ":")).encode()


BINARY = Codec(_from_binary, lambda message: message.SerializeToString())
JSON = Codec(_from_json, _to_json)

"""Writes a message as protobuf's JSON. Protobuf's own writer asks afresh what each value is.

Zeros are written out, so that `done` and `points` are there for a client that has no schema.
"""

import json
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from math import isfinite
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

_Convert = Callable[[Any], Any]
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def to_json(message: Message) -> bytes:
    return _compact(_document(message)).encode()


def _document(message: Message) -> dict[str, Any]:
    zeros, fields = _layout(message.DESCRIPTOR)
    document = zeros.copy()
    for field, value in message.ListFields():
        key, convert = fields[field]
        document[key] = convert(value)
    return document


@cache
def _layout(descriptor: Any) -> tuple[dict[str, Any], dict[Any, tuple[str, _Convert]]]:
    empty = GetMessageClass(descriptor)()
    zeros = json_format.MessageToDict(empty, always_print_fields_with_no_presence=True)
    return zeros, {field: (field.json_name, _converter(field)) for field in descriptor.fields}


def _converter(field: Any) -> _Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = _converter(field.message_type.fields_by_name["value"])
        return lambda entries: {key: entry(entries[key]) for key in entries}
    one = _one_value(field)
    if not field.is_repeated:
        return one
    if one is _number:
        return lambda numbers: own if isfinite(sum(own := numbers[:])) else [*map(_number, own)]
    return lambda values: [*map(one, values)]


def _one_value(field: Any) -> _Convert:
    if field.message_type:
        is_ours = field.message_type.file.package != "google.protobuf"
        return _document if is_ours else json_format.MessageToDict
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    by_type: dict[int, _Convert] = {
        field.TYPE_DOUBLE: _number,
        field.TYPE_STRING: str,
        field.TYPE_BOOL: bool,
        field.TYPE_UINT32: int,
        field.TYPE_UINT64: str,
        field.TYPE_BYTES: lambda content: b64encode(content).decode(),
    }
    return by_type[field.type]


def _number(value: float) -> float | str:
    # Python spells the others as protobuf does, but without the quotes.
    return value if isfinite(value) else json.dumps(value)

"""Reads a message from protobuf's JSON, and refuses whatever could be misread.

Protobuf's own parser takes `true` for 1, `[]` for `{}`, and the later of two spellings. It is also
slow, so it gets only the values that need converting, such as enums and numbers in quotes.
"""

import json
from difflib import get_close_matches
from functools import cache
from math import isfinite
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from nextpoint_client.errors import InvalidInput

# As in protobuf's own parsers.
_MOST_DEPTH = 100
# What JSON gives that a field of each type takes as it is.
_PLAIN: dict[int, tuple[type, ...]] = {
    FieldDescriptor.TYPE_DOUBLE: (float, int),
    FieldDescriptor.TYPE_STRING: (str,),
    FieldDescriptor.TYPE_BOOL: (bool,),
    FieldDescriptor.TYPE_UINT32: (int,),
    FieldDescriptor.TYPE_UINT64: (int,),
}


class _Field(NamedTuple):
    name: str
    # `dict` for a map, `list` for a repeated field, or None.
    container: Any
    # Whether its values are messages that are read here.
    is_nested: bool
    plain: tuple[type, ...]
    oneof: str


class _Wrong(Exception):
    """Its path is gathered on the way out, so that a right request spends nothing on paths."""

    path = ""

    def under(self, step: str) -> "_Wrong":
        self.path = step + self.path
        return self


def from_json(payload: bytes, kind: type[Message]) -> Message:
    try:
        # Given bytes, this also reads the byte-order marks and UTF-16 of Windows' tools.
        document = json.loads(payload, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the request is not JSON ({error}); an empty one is {{}}") from None
    try:
        _fill(message := kind(), document, 0)
    except _Wrong as wrong:
        raise InvalidInput(f"request{wrong.path}: {wrong}") from None
    return message


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"{key!r} is given twice")
            seen.add(key)
    return found


@cache
def _fields(descriptor: Any) -> dict[str, _Field]:
    found = {}
    for field in descriptor.fields:
        is_map = field.message_type and field.message_type.GetOptions().map_entry
        own = field.message_type.fields_by_name["value"] if is_map else field
        found[field.name] = found[field.json_name] = _Field(
            field.name,
            dict if is_map else list if field.is_repeated else None,
            bool(own.message_type and own.message_type.file.package != "google.protobuf"),
            _PLAIN.get(own.type, ()),
            field.containing_oneof.name if field.containing_oneof else "",
        )
    return found


def _fill(message: Any, document: object, depth: int) -> None:
    if type(document) is not dict:
        raise _Wrong(f"expected an object with keys among {_keys(message)}")
    if depth > _MOST_DEPTH:
        raise InvalidInput(f"the request is nested more than {_MOST_DEPTH} deep")
    fields = _fields(message.DESCRIPTOR)
    for key, value in document.items():
        if (field := fields.get(key)) is None:
            near = get_close_matches(key[:100], fields, 1)
            hint = f"did you mean {near[0]!r}?" if near else f"the keys are {_keys(message)}"
            raise _Wrong(f"unknown key {key[:100]!r}; {hint}")
        if key != field.name and field.name in document:
            raise _Wrong(f"{key!r} and {field.name!r} are the same key")
        if value is None:
            continue
        if len(document) > 1 and field.oneof and (other := message.WhichOneof(field.oneof)):
            raise _Wrong(f"it cannot have multiple of {field.oneof}: {other!r} and {key!r}")
        try:
            _set(message, field, value, depth + 1)
        except _Wrong as wrong:
            raise wrong.under(f".{key}") from None
        except (json_format.ParseError, ValueError, TypeError, OverflowError) as error:
            raise _Wrong(error).under(f".{key}") from None


def _set(message: Any, field: _Field, value: Any, depth: int) -> None:
    name, container, is_nested, plain, _ = field
    if container is None:
        if type(value) in plain and (type(value) is not float or isfinite(value)):
            setattr(message, name, value)
        elif is_nested:
            (inner := getattr(message, name)).SetInParent()
            _fill(inner, value, depth)
        else:
            _convert(message, field, value, [value])
    elif type(value) is not container:
        raise _Wrong(
            "expected a list, even of one item" if container is list else "expected an object"
        )
    elif is_nested:
        entries = getattr(message, name)
        for place, item in value.items() if container is dict else enumerate(value):
            try:
                _fill(entries[place] if container is dict else entries.add(), item, depth)
            except _Wrong as wrong:
                raise wrong.under(f".{place}" if container is dict else f"[{place}]") from None
    elif container is dict:
        _convert(message, field, value, value.values())
    elif {*map(type, value)}.issubset(plain) and (float not in plain or all(map(isfinite, value))):
        getattr(message, name).extend(value)
    else:
        _convert(message, field, value, value)


def _convert(message: Message, field: _Field, value: object, items: Any) -> None:
    if bool not in field.plain and bool in map(type, items):
        raise _Wrong("it cannot be true or false")
    json_format.ParseDict({field.name: value}, message)


def _keys(message: Message) -> list[str]:
    return [field.json_name for field in message.DESCRIPTOR.fields]

"""A spec as keys and values. It follows the descriptors, so a new key needs nothing here."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from nextpoint.report.wording import counted
from nextpoint_client.v1.spec_pb2 import Column, Numbers, Polygon, Row

_MOST_LISTED = 40
# As in a file, these follow the keys that they build on.
_LAST = "define", "responses", "lloq", "uloq", "design"
# What may be very long is only counted.
_COUNTED: dict[type, str] = {Row: "row", Numbers: "row", Polygon: "polygon"}


def spec_lines(message: Message, prefix: str = "") -> Iterator[tuple[str, str]]:
    for field, value in sorted(message.ListFields(), key=_place):
        key = prefix + field.name
        if not field.message_type:
            yield key, _text(value)
        elif not field.is_repeated:
            yield from spec_lines(value, f"{key}.")
        elif isinstance(value[0], Column):
            names = ", ".join(column.name for column in value)
            yield "candidates", f"{counted(len(value[0].values), 'row')} of {names}"
        elif type(value[0]) in _COUNTED:
            yield key, counted(len(value), _COUNTED[type(value[0])])
        else:
            for position, entry in enumerate(value, 1):
                yield f"{key}.{getattr(entry, 'name', '') or position}", _inline(entry)


def _place(entry: tuple[Any, Any]) -> int:
    return _LAST.index(entry[0].name) if entry[0].name in _LAST else -1


def _inline(entry: Any) -> str:
    others = [field.name for field in entry.DESCRIPTOR.fields if field.name != "name"]
    if len(others) == 1:
        return _text(getattr(entry, others[0]))
    return ", ".join(f"{key}: {text}" for key, text in spec_lines(entry) if key != "name")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float):
        return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
    items = [*map(_text, value[:_MOST_LISTED])]
    items += [f"and {len(value) - _MOST_LISTED:,} more"] * (len(value) > _MOST_LISTED)
    return items[0] if len(items) == 1 else f"[{', '.join(items)}]"

"""Checks that a value read from JSON has the type that it is taken for."""

import sys
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from nextpoint_client.errors import InvalidInput
from nextpoint_client.values import describe

_WORDS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number from 0",
    float: "a finite number",
    str: "text",
    list: "a list",
    dict: "a mapping",
}
_hints = cache(get_type_hints)


def check_shape(value: Any, shape: Any, key: str = "") -> None:
    """A union is of mappings that differ in their `kind`, or else of one type and None."""
    origin, arguments = get_origin(shape), get_args(shape)
    if origin in (Union, UnionType):
        if value is not None or NoneType not in arguments:
            check_shape(value, _member(value, arguments, key), key)
    elif origin is Literal:
        _expect(value in arguments, key, f"one of {', '.join(arguments)}", value)
    elif is_typeddict(shape):
        _check_keys(value, shape, key)
    elif shape is not Any:
        _expect(_is_a(value, origin or shape), key, _WORDS[origin or shape], value)
        if origin:
            for name, item in value.items() if origin is dict else enumerate(value):
                check_shape(item, arguments[-1], f"{key}[{name!a:.40}]")


def _is_a(value: Any, kind: type) -> bool:
    if kind is float:
        return type(value) in (int, float) and abs(value) <= sys.float_info.max
    return type(value) is kind and (kind is not int or 0 <= value < 2**31)  # type: ignore[operator]


def _member(value: Any, members: tuple[Any, ...], key: str) -> Any:
    if NoneType in members:
        return members[0]
    by_kind = {kind: m for m in members for kind in get_args(_hints(m)["kind"])}
    _expect(isinstance(value, dict), key, _WORDS[dict], value)
    kind = value.get("kind")
    _expect(kind in [*by_kind], f"{key}.kind", f"one of {', '.join(by_kind)}", kind)
    return by_kind[kind]


def _check_keys(value: Any, shape: Any, key: str) -> None:
    _expect(isinstance(value, dict), key, _WORDS[dict], value)
    hints, where = _hints(shape), f"{key}: " * bool(key)
    if unknown := sorted(value.keys() - hints.keys()):
        raise InvalidInput(f"{where}the key {unknown[0]!a:.40} is unknown")
    if missing := sorted(shape.__required_keys__ - value.keys()):
        raise InvalidInput(f"{where}it has no {missing[0]}")
    for name, item in value.items():
        check_shape(item, hints[name], f"{key}.{name}")


def _expect(holds: bool, key: str, expected: str, value: object) -> None:
    if not holds:
        where = f"{key.lstrip('.')}: " * bool(key)
        raise InvalidInput(f"{where}expected {expected}, got {describe(value)}")

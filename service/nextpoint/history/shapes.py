"""Checks that a value read from JSON has the type that it is taken for."""

import sys
from collections.abc import Callable, Sequence, Set
from functools import cache, partial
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
_Check = Callable[[Any], None]


class _Misfit(Exception):
    """Its place is filled in on the way out, so that sound values cost no words."""

    place = ""


def check_shape(value: Any, shape: Any, key: str = "") -> None:
    """A union is of mappings that differ in their `kind`, or else of one type and None."""
    try:
        _check_of(shape)(value)
    except _Misfit as misfit:
        place = (key + misfit.place).lstrip(".")
        raise InvalidInput(f"{place}: " * bool(place) + str(misfit)) from None


@cache
def _check_of(shape: Any) -> _Check:
    origin, arguments = get_origin(shape), get_args(shape)
    if origin in (Union, UnionType):
        if NoneType in arguments:
            return partial(_check_optional, _check_of(arguments[0]))
        kinds = {kind: m for m in arguments for kind in get_args(get_type_hints(m)["kind"])}
        return partial(_check_member, {kind: _check_of(m) for kind, m in kinds.items()})
    if origin is Literal:
        return partial(_check_choice, arguments)
    if is_typeddict(shape):
        checks = {name: _check_of(hint) for name, hint in get_type_hints(shape).items()}
        return partial(_check_keys, checks, shape.__required_keys__)
    if origin:
        return partial(_check_items, origin, _check_of(arguments[-1]))
    return partial(_check_type, shape)


def _check_type(kind: Any, value: Any) -> None:
    if kind is float:
        fits = type(value) in (int, float) and abs(value) <= sys.float_info.max
    else:
        fits = kind is Any or (type(value) is kind and (kind is not int or 0 <= value < 2**31))
    if not fits:
        raise _Misfit(f"expected {_WORDS[kind]}, got {describe(value)}")


def _check_optional(check: _Check, value: Any) -> None:
    if value is not None:
        check(value)


def _check_choice(choices: Sequence[str], value: Any) -> None:
    if value not in choices:
        raise _Misfit(f"expected one of {', '.join(choices)}, got {describe(value)}")


def _check_member(checks: dict[str, _Check], value: Any) -> None:
    _check_type(dict, value)
    _check_keys({"kind": partial(_check_choice, [*checks])}, set(), {"kind": value.get("kind")})
    checks[value["kind"]](value)


def _check_items(kind: type, check: _Check, value: Any) -> None:
    _check_type(kind, value)
    for name, item in value.items() if kind is dict else enumerate(value):
        try:
            check(item)
        except _Misfit as misfit:
            misfit.place = f"[{name!a:.40}]{misfit.place}"
            raise


def _check_keys(checks: dict[str, _Check], required: Set[str], value: Any) -> None:
    _check_type(dict, value)
    if not value.keys() <= checks.keys():
        raise _Misfit(f"the key {min(value.keys() - checks.keys())!a:.40} is unknown")
    if not value.keys() >= required:
        raise _Misfit(f"it has no {min(required - value.keys())}")
    for name, item in value.items():
        try:
            checks[name](item)
        except _Misfit as misfit:
            misfit.place = f".{name}{misfit.place}"
            raise

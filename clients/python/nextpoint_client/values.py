"""Checks the Python values that users pass, and names them in messages."""

import numbers
import reprlib
from collections.abc import Mapping
from decimal import Decimal

from nextpoint_client.errors import InvalidInput


def unwrap(value: object) -> object:
    """The Python value of a NumPy or JAX scalar or array; anything else as it is."""
    to_list = getattr(value, "tolist", None)
    return to_list() if callable(to_list) else value


def describe(value: object) -> str:
    """A short description of a value, to follow "got"."""
    if value is None:
        return "nothing"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    return reprlib.repr(value)


def wrong_type(where: str, expected: str, value: object) -> InvalidInput:
    """The refusal of a value of the wrong kind."""
    return InvalidInput(f"{where}: expected {expected}, got {describe(value)}.")


def as_number(value: object, where: str) -> float:
    """A real number of any numeric type. A bool is not one."""
    value = unwrap(value)
    if isinstance(value, bool) or not isinstance(value, float | int | Decimal | numbers.Real):
        raise wrong_type(where, "a number", value)
    try:
        return float(value)
    except (OverflowError, ValueError):
        raise InvalidInput(f"{where}: the number does not fit a 64-bit float.") from None


def as_whole(value: object, where: str, bits: int = 64) -> int:
    """A whole number that fits an unsigned field. `3.0` is one."""
    value = unwrap(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise wrong_type(where, "a whole number that is not negative", value)
    if value >> bits:
        raise InvalidInput(f"{where}: the number must be below 2^{bits}.")
    return value


def as_text(value: object, where: str) -> str:
    """Text that protobuf can carry."""
    if not isinstance(value, str):
        raise wrong_type(where, "text", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"{where}: {value!a} is not valid Unicode.") from None
    return value

"""Reads the mappings, lists and scalars of an experiment, and names the key of a wrong one."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from nextpoint_client.dates import spellings
from nextpoint_client.documents import DUPLICATE
from nextpoint_client.errors import InvalidInput
from nextpoint_client.values import as_number, as_text, as_whole, unwrap, wrong_type

_UNSIGNED_BITS = {FieldDescriptor.TYPE_UINT32: 32, FieldDescriptor.TYPE_UINT64: 64}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_BASED_INTEGER = re.compile(r"0x[0-9a-fA-F]{1,30}|0o[0-7]{1,30}")
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)


def entries(value: object, path: str) -> Iterator[tuple[str, object, str]]:
    """Each key, its value and its path. A section with nothing under it is empty."""
    if value is None:
        return
    if not isinstance(value, Mapping):
        raise wrong_type(path, "a mapping (`name: value`)", value)
    _refuse_split_at_comma(value, path)
    for key, item in value.items():
        name = as_text(key, f"A key of {path or 'the experiment'}")
        where = f"{path}.{name}" if path else name
        if item is DUPLICATE:
            raise InvalidInput(f"{where}: this key is given twice.")
        yield name, item, where


def _refuse_split_at_comma(mapping: Mapping[Any, object], path: str) -> None:
    """Inside braces YAML ends a value at its first comma, and takes the rest for another key."""
    for (name, text), (rest, nothing) in pairwise(mapping.items()):
        if not (nothing is None or nothing is DUPLICATE) or not isinstance(text, str):
            continue
        if text.count("(") > text.count(")"):
            raise InvalidInput(
                f"{path}.{name}: the formula was cut at its comma, after `{text}`. "
                "Inside { }, put a formula in quotes; or write it on a line of its own."
            )
        if _INTEGER.fullmatch(text) and isinstance(rest, str) and rest.isdigit():
            raise InvalidInput(f"{path}.{name}: write {text},{rest} with a point, {text}.{rest}.")


def items(value: object, path: str) -> Iterator[tuple[object, str]]:
    value = unwrap(value)
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise wrong_type(path, "a list, in [ ]", value)
    return ((item, f"{path}[{index}]") for index, item in enumerate(value))


def scalar(field: FieldDescriptor, value: object, path: str) -> object:
    value = unwrap(value)
    if field.type == FieldDescriptor.TYPE_BOOL:
        if not isinstance(value, bool):
            raise wrong_type(path, "true or false", value)
        return value
    if field.type in _UNSIGNED_BITS:
        return as_whole(resolved(value), path, _UNSIGNED_BITS[field.type])
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        if isinstance(value, str) and spellings(value):
            raise InvalidInput(
                f"{path}: here a time is a number, such as the hours since the clock's `start`, "
                f"and not {value[:40]!r}."
            )
        return as_number(resolved(value), path)
    if isinstance(value, str):
        return as_text(value, path)
    if value is None or isinstance(value, bool | list | tuple | Mapping):
        raise wrong_type(path, "a formula" if field.name == "text" else "text", value)
    number = as_number(value, path)
    return str(value) if isinstance(value, int) else repr(number)


def resolved(value: object) -> object:
    """The number that text stands for in YAML 1.2; anything else as it is."""
    if not isinstance(value, str):
        return value
    if _INTEGER.fullmatch(value):
        return int(value)
    if _BASED_INTEGER.fullmatch(value):
        return int(value, 0)
    if _FLOAT.fullmatch(value):
        return float(value)
    if _NOT_FINITE.fullmatch(value):
        return float(value.replace(".", ""))
    return value


def unknown_key(key: str, where: str, known: list[str]) -> InvalidInput:
    nearest = difflib.get_close_matches(key.lower()[:100], known, n=1, cutoff=0.5)
    hint = f" Did you mean `{nearest[0]}`?" if nearest else ""
    if ":" in key:
        hint = " Put a space after the colon."
    return InvalidInput(f"{where}: unknown key.{hint} The keys here are {', '.join(known)}.")

"""Turns an experiment file into a `Spec`. It checks the structure; the server checks the meaning.

The message descriptors drive the reading, so a new field in the schema needs no code here.
"""

import difflib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from nextpoint_client.documents import DUPLICATE, MAX_TEXT_BYTES, parse_document
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.tables import read_matrix, read_rows, to_row
from nextpoint_client.text_files import FilePath, read_text
from nextpoint_client.v1.spec_pb2 import Numbers, Row, Spec
from nextpoint_client.values import as_number, as_text, as_whole, unwrap, wrong_type

_NOT_SUPPORTED_YET = ("individual", "odes", "doses", "design.subjects")
_ONE_OR_A_LIST = ("field.length", "field.trend", "field.trend_mean", "field.trend_sd")
_UNSIGNED_BITS = {FieldDescriptor.TYPE_UINT32: 32, FieldDescriptor.TYPE_UINT64: 64}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_BASED_INTEGER = re.compile(r"0x[0-9a-fA-F]{1,30}|0o[0-7]{1,30}")
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)


def load_spec(source: FilePath | Mapping[str, Any]) -> Spec:
    """Reads a YAML or JSON file, or a mapping of the same shape, and inlines its tables.

    A table's file name is relative to the experiment file, or for a mapping to the working folder.
    """
    if isinstance(source, Mapping):
        return _build(source, Path())
    if not isinstance(source, str | os.PathLike):
        raise wrong_type("The experiment", "a file's path or a mapping", source)
    text = read_text(source, MAX_TEXT_BYTES)
    try:
        return _build(parse_document(text), Path(source).parent)
    except (InvalidInput, LimitExceeded) as error:
        raise type(error)(f"{source}: {error}") from None


def parse_spec(text: str) -> Spec:
    """Reads the text of an experiment file. It opens no path, so tables must be inline."""
    return _build(parse_document(text), None)


def _build(document: object, folder: Path | None) -> Spec:
    if not isinstance(document, Mapping):
        raise wrong_type("The experiment", "keys such as `parameters` and `responses`", document)
    unsupported = [f"`{path}`" for path in _NOT_SUPPORTED_YET if _has_key(document, path)]
    if unsupported:
        verb = "is" if len(unsupported) == 1 else "are"
        raise InvalidInput(f"{', '.join(unsupported)} {verb} not supported yet.")
    spec = Spec()
    _fill_message(spec, document, "", folder)
    return spec


def _has_key(document: object, path: str) -> bool:
    for key in path.split("."):
        if not isinstance(document, Mapping) or key not in document:
            return False
        document = document[key]
    return True


def _fill_message(
    message: Any, value: object, path: str, folder: Path | None, *, named: bool = False
) -> None:
    fields = dict(message.DESCRIPTOR.fields_by_name)
    if named:
        del fields["name"]
    for key, item, where in _entries(value, path):
        if key not in fields:
            raise _unknown_key(key, where, list(fields))
        field = fields[key]
        if field.is_repeated:
            _fill_repeated(getattr(message, key), field, item, where, folder)
        elif field.message_type:
            _fill_message(getattr(message, key), item, where, folder)
        else:
            setattr(message, key, _scalar(field, item, where))


def _fill_repeated(
    target: Any, field: FieldDescriptor, value: object, path: str, folder: Path | None
) -> None:
    kind = field.message_type
    if kind is None:
        if path in _ONE_OR_A_LIST and not isinstance(unwrap(value), list | tuple):
            value = [value]
        target.extend(_scalar(field, item, where) for item, where in _items(value, path))
    elif kind is Row.DESCRIPTOR:
        target.extend(_table(value, path, folder))
    elif kind is Numbers.DESCRIPTOR:
        for row in _matrix(value, path, folder):
            target.add(values=row)
    elif "name" in kind.fields_by_name:
        # Named things are written as a mapping. Those with one other field give it bare.
        others = [other for other in kind.fields if other.name != "name"]
        for name, item, where in _entries(value, path):
            if len(others) == 1:
                target.add(name=name, **{others[0].name: _scalar(others[0], item, where)})
            else:
                _fill_message(target.add(name=name), item, where, folder, named=True)
    else:
        for item, where in _items(value, path):
            _fill_message(target.add(), item, where, folder)


def _entries(value: object, path: str) -> Iterator[tuple[str, object, str]]:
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


def _items(value: object, path: str) -> Iterator[tuple[object, str]]:
    value = unwrap(value)
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise wrong_type(path, "a list, in [ ]", value)
    return ((item, f"{path}[{index}]") for index, item in enumerate(value))


def _table(value: object, path: str, folder: Path | None) -> list[Row]:
    if not isinstance(value, str | os.PathLike):
        rows = [
            to_row({key: _resolved(cell) for key, cell, _ in _entries(row, where)}, where)
            for row, where in _items(value, path)
        ]
    elif folder is None:
        raise InvalidInput(f"{path}: the server opens no files. Give the table as a list of rows.")
    else:
        try:
            rows = read_rows(folder / value)
        except InvalidInput as error:
            raise InvalidInput(f"{path}: {error}") from None
    if not rows:
        # Protobuf cannot tell an empty table from none, which would allow every point.
        raise InvalidInput(f"{path}: the table has no rows.")
    return rows


def _matrix(value: object, path: str, folder: Path | None) -> list[list[float]]:
    if isinstance(value, str | os.PathLike) and folder is not None:
        return read_matrix(folder / value)
    return [
        [as_number(_resolved(cell), place) for cell, place in _items(row, where)]
        for row, where in _items(value, path)
    ]


def _scalar(field: FieldDescriptor, value: object, path: str) -> object:
    value = unwrap(value)
    if field.type == FieldDescriptor.TYPE_BOOL:
        if not isinstance(value, bool):
            raise wrong_type(path, "true or false", value)
        return value
    if field.type in _UNSIGNED_BITS:
        return as_whole(_resolved(value), path, _UNSIGNED_BITS[field.type])
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return as_number(_resolved(value), path)
    if isinstance(value, str):
        return as_text(value, path)
    if value is None or isinstance(value, bool | list | tuple | Mapping):
        raise wrong_type(path, "a formula" if field.name == "text" else "text", value)
    number = as_number(value, path)
    return str(value) if isinstance(value, int) else repr(number)


def _resolved(value: object) -> object:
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


def _unknown_key(key: str, where: str, known: list[str]) -> InvalidInput:
    nearest = difflib.get_close_matches(key.lower()[:100], known, n=1, cutoff=0.5)
    hint = f" Did you mean `{nearest[0]}`?" if nearest else ""
    if ":" in key:
        hint = " Put a space after the colon."
    return InvalidInput(f"{where}: unknown key.{hint} The keys here are {', '.join(known)}.")

"""Turns an experiment file into a `Spec`. It checks the structure; the server checks the meaning.

The message descriptors drive the reading, so a new field in the schema needs no code here.
"""

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from nextpoint_client.documents import MAX_TEXT_BYTES, parse_document
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.spec_lines import line_of
from nextpoint_client.spec_tables import Inliner, Opener
from nextpoint_client.spec_values import entries, items, scalar, unknown_key
from nextpoint_client.text_files import FilePath, file_and_sheet, read_text, text_of
from nextpoint_client.v1.spec_pb2 import Dose, Group, Numbers, Row, Spec
from nextpoint_client.values import unwrap, wrong_type

ONE_OR_A_LIST = ("length", "trend", "trend_mean", "trend_sd", "hours")


def load_spec(source: FilePath | Mapping[str, Any]) -> Spec:
    """Reads a YAML or JSON file, or a mapping of the same shape, and inlines its tables.

    A table's file name is relative to the experiment file, or for a mapping to the working folder.
    """
    if isinstance(source, Mapping):
        return _build(source, _in_folder(Path()))
    if not isinstance(source, str | os.PathLike):
        raise wrong_type("The experiment", "a file's path or a mapping", source)
    return _from_file(source, read_text(source, MAX_TEXT_BYTES), _in_folder(Path(source).parent))


def parse_spec_files(name: str, files: Mapping[str, bytes]) -> Spec:
    """Reads `files[name]`, and finds the tables that it names among the rest. It opens no path."""

    def uploaded(path: str, max_bytes: int) -> tuple[str, str]:
        last = PureWindowsPath(path).name
        if (file := file_and_sheet(last)[0]) not in files:
            raise InvalidInput(f"choose the file {file} too.")
        return last, text_of(files[file], last, max_bytes)

    return _from_file(name, uploaded(name, MAX_TEXT_BYTES)[1], uploaded)


def parse_spec(text: str) -> Spec:
    """Reads the text of an experiment file. It opens no path, so tables must be inline."""
    return _build(parse_document(text), _no_files)


def _in_folder(folder: Path) -> Opener:
    return lambda name, max_bytes: (str(folder / name), read_text(folder / name, max_bytes))


def _no_files(name: str, max_bytes: int) -> tuple[str, str]:
    raise InvalidInput("the server opens no files. Give the content inline.")


def _from_file(name: FilePath, text: str, opener: Opener) -> Spec:
    try:
        return _build(parse_document(text), opener)
    except (InvalidInput, LimitExceeded) as error:
        line = line_of(text, str(error))
        raise type(error)(f"{name}{f', line {line}' if line else ''}: {error}") from None


def _build(document: object, opener: Opener) -> Spec:
    if not isinstance(document, Mapping):
        raise wrong_type("The experiment", "keys such as `parameters` and `responses`", document)
    spec = Spec()
    _fill_message(spec, document, "", Inliner(spec, opener))
    return spec


def _fill_message(
    message: Any, value: object, path: str, inliner: Inliner, *, named: bool = False
) -> None:
    fields = dict(message.DESCRIPTOR.fields_by_name)
    if named:
        del fields["name"]
    # How the candidates travel is the reader's choice.
    fields.pop("candidate_columns", None)
    own = {
        "candidates": inliner.candidates,
        "region": inliner.region,
        "forbidden": inliner.forbidden,
    }
    if value is not None and not isinstance(value, Mapping):
        raise wrong_type(path, f"a mapping, with keys such as `{next(iter(fields))}:`", value)
    # Coordinates and lengths are read by the names of the inputs.
    for key, item, where in sorted(entries(value, path), key=lambda entry: entry[2] != "inputs"):
        if key not in fields:
            raise unknown_key(key, where, list(fields))
        field = fields[key]
        if where in own:
            own[where](item, where)
        elif field.is_repeated:
            _fill_repeated(getattr(message, key), field, item, where, inliner)
        elif field.message_type:
            # A `field` with nothing under it is still a field.
            if where == "field":
                message.field.SetInParent()
            _fill_message(getattr(message, key), item, where, inliner)
        else:
            setattr(message, key, scalar(field, item, where))


def _fill_repeated(
    target: Any, field: FieldDescriptor, value: object, path: str, inliner: Inliner
) -> None:
    kind = field.message_type
    if kind is None:
        if path == "field.length" and isinstance(value, Mapping):
            value = _by_input(value, inliner.spec, path)
        if field.name in ONE_OR_A_LIST and not isinstance(unwrap(value), list | tuple):
            value = [value]
        target.extend(scalar(field, item, where) for item, where in items(value, path))
    elif kind is Row.DESCRIPTOR:
        target.extend(inliner.table(value, path))
    elif kind is Numbers.DESCRIPTOR:
        target.extend(inliner.matrix(value, path))
    elif is_written_as_mapping(kind):
        # Those with one other field give it bare.
        others = [other for other in kind.fields if other.name != "name"]
        if path in ("lloq", "uloq") and isinstance(value, str | int | float):
            raise wrong_type(path, "each response and its limit, as in {conc: 0.5}", value)
        for name, item, where in entries(value, path):
            if len(others) == 1:
                target.add(name=name, **{others[0].name: scalar(others[0], item, where)})
            else:
                _fill_message(target.add(name=name), item, where, inliner, named=True)
    else:
        for item, where in items(value, path):
            is_size = kind is Group.DESCRIPTOR and not isinstance(item, Mapping)
            _fill_message(target.add(), {"subjects": item} if is_size else item, where, inliner)


def is_written_as_mapping(kind: Any) -> bool:
    """Whether a list of these messages is written as `name: ...`."""
    return "name" in kind.fields_by_name and kind is not Dose.DESCRIPTOR


def _by_input(lengths: Mapping[str, object], spec: Spec, path: str) -> list[object]:
    given = {name: length for name, length, _ in entries(lengths, path)}
    names = [entry.name for entry in spec.inputs]
    if set(given) != set(names):
        raise InvalidInput(f"{path}: give one for all inputs, or one for each: {', '.join(names)}.")
    return [given[name] for name in names]

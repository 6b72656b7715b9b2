"""Prints the JSON Schema of the experiment file, from the messages and their comments."""

import json
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

from nextpoint.criteria.registry import CRITERIA
from nextpoint.search.registry import SEARCHES
from nextpoint_client.spec_file import ONE_OR_A_LIST, is_written_as_mapping
from nextpoint_client.v1.spec_pb2 import Spec

Schema = dict[str, Any]

_TEXT: Schema = {"type": ["string", "number"]}
_FILE: Schema = {"type": "string"}
_GEOJSON: Schema = {"type": "object", "required": ["type"]}
_NUMBERS: Schema = {"type": "array", "items": {"type": "number"}}
_TABLE: Schema = {"anyOf": [_FILE, {"type": "array", "items": {"type": "object"}}, _GEOJSON]}
_BY_MESSAGE: dict[str, Schema] = {
    "Row": _TABLE,
    "Forbidden": _TABLE,
    "Polygon": {"anyOf": [_FILE, _GEOJSON]},
    "Numbers": {"anyOf": [_FILE, {"type": "array", "items": _NUMBERS}]},
}
_OTHER_FORMS: dict[str, Schema] = {
    "Spec.candidates": {"type": "object", "additionalProperties": _NUMBERS},
    "Field.length": {"type": "object", "additionalProperties": _TEXT},
}
_CHOICES = {
    "Design.criterion": [*CRITERIA],
    "Design.search": sorted({*SEARCHES, "branch_and_bound"}),
}


def comments() -> dict[str, str]:
    """By `Message.field`. The stubs have none, so they come from the source."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--include_source_info", "--include_imports", f"-o{folder}/set"]
        if protoc.main(
            ["protoc", f"-I{Path(__file__).parent}", *options, Spec.DESCRIPTOR.file.name]
        ):
            raise SystemExit(1)
        files = FileDescriptorSet.FromString(Path(folder, "set").read_bytes()).file
    found = {}
    for file in files:
        for place in file.source_code_info.location:
            # The path of a field is message_type[i].field[j].
            if place.path[::2] == [4, 2] and len(place.path) == 4:
                message = file.message_type[place.path[1]]
                key = f"{message.name}.{message.field[place.path[3]].name}"
                found[key] = " ".join(place.leading_comments.split())
    return found


def of_message(message: Descriptor, notes: dict[str, str], without: str = "") -> Schema:
    properties = {}
    for field in message.fields:
        if field.name not in (without, "candidate_columns"):
            key, schema = f"{message.name}.{field.name}", of_field(field, notes)
            if key in _CHOICES:
                schema = {"enum": _CHOICES[key]}
            if key in _OTHER_FORMS:
                schema = {"anyOf": [schema, _OTHER_FORMS[key]]}
            properties[field.name] = {"description": notes[key], **schema}
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def of_field(field: FieldDescriptor, notes: dict[str, str]) -> Schema:
    kind = field.message_type
    if kind and kind.name in _BY_MESSAGE:
        return _BY_MESSAGE[kind.name]
    if kind and field.is_repeated and is_written_as_mapping(kind):
        others = [other for other in kind.fields if other.name != "name"]
        each = of_field(others[0], notes) if len(others) == 1 else of_message(kind, notes, "name")
        return {"type": ["object", "null"], "additionalProperties": each}
    one = of_message(kind, notes) if kind else of_scalar(field)
    if not field.is_repeated:
        return one
    if kind and kind.name == "Group":
        one = {"anyOf": [one, {"type": "integer"}]}
    many = {"type": "array", "items": one}
    return {"anyOf": [one, many]} if field.name in ONE_OR_A_LIST else many


def of_scalar(field: FieldDescriptor) -> Schema:
    if field.type == FieldDescriptor.TYPE_STRING:
        return _TEXT
    if field.type == FieldDescriptor.TYPE_BOOL:
        return {"type": "boolean"}
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return {"type": "number"}
    return {"type": "integer", "minimum": 0}


if __name__ == "__main__":
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A nextpoint experiment"}
    print(json.dumps(head | of_message(Spec.DESCRIPTOR, comments()) | {"type": "object"}, indent=1))

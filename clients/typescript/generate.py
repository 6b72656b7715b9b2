"""Prints the TypeScript types of the API, from the descriptors of its proto files."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)

PROTO = Path(__file__).resolve().parents[2] / "proto"
PACKAGE = ".nextpoint.v1."
Field = FieldDescriptorProto
# Where each kind of thing is listed in a file's descriptor, which is how comments name it.
MESSAGES, ENUMS, SERVICES, MEMBERS = 4, 5, 6, 2
# JSON spells these as text, or may do so.
DECODED = {
    Field.TYPE_DOUBLE: "number",
    Field.TYPE_FLOAT: "number",
    Field.TYPE_UINT64: "number",
    Field.TYPE_INT64: "number",
    Field.TYPE_BYTES: "Uint8Array",
}
PLAIN = {
    Field.TYPE_BOOL: "boolean",
    Field.TYPE_STRING: "string",
    Field.TYPE_UINT32: "number",
    Field.TYPE_INT32: "number",
}


def read_files() -> list[FileDescriptorProto]:
    names = sorted(str(path.relative_to(PROTO)) for path in PROTO.rglob("*.proto"))
    # HTTP does not carry it.
    names.remove(str(Path("nextpoint/v1/session.proto")))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "descriptors"
        options = ["-I.", "--include_source_info", f"--descriptor_set_out={out}"]
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *options, *names], cwd=PROTO, check=True
        )
        return sorted(FileDescriptorSet.FromString(out.read_bytes()).file, key=lambda f: f.name)


def comment(file: FileDescriptorProto, *path: int) -> str:
    places = file.source_code_info.location
    text = " ".join(next(p.leading_comments for p in places if tuple(p.path) == path).split())
    indent = "  " * (len(path) > 2)
    return f"{indent}/** {text.replace('*/', '* /')} */\n{indent}" if text else indent


def value_of(message: DescriptorProto, field: Field) -> Field | None:
    """The field that holds a map's values; None if this one is no map."""
    name = field.type_name.removeprefix(f"{PACKAGE}{message.name}.")
    return next((entry.field[1] for entry in message.nested_type if entry.name == name), None)


def type_of(field: Field) -> str:
    # A seed may have more digits than a JavaScript number keeps.
    if field.type_name == ".google.protobuf.Timestamp" or field.name == "seed":
        return "string"
    return field.type_name.removeprefix(PACKAGE) or (DECODED | PLAIN)[field.type]


def types(file: FileDescriptorProto) -> Iterator[str]:
    for index, enum in enumerate(file.enum_type):
        names = "".join(f'\n  | "{value.name}"' for value in enum.value)
        yield f"{comment(file, ENUMS, index)}export type {enum.name} ={names};\n"
    for index, message in enumerate(file.message_type):
        yield f"{comment(file, MESSAGES, index)}export interface {message.name} {{"
        for position, field in enumerate(message.field):
            if value := value_of(message, field):
                declared = f": {{ [key: string]: {type_of(value)} }}"
            elif field.label == Field.LABEL_REPEATED:
                declared = f": {type_of(field)}[]"
            else:
                may_lack = field.HasField("oneof_index") or field.type == Field.TYPE_MESSAGE
                declared = f"{'?' * may_lack}: {type_of(field)}"
            yield f"{comment(file, MESSAGES, index, MEMBERS, position)}{field.json_name}{declared};"
        yield "}\n"


def calls(file: FileDescriptorProto) -> Iterator[str]:
    for index, service in enumerate(file.service):
        for position, method in enumerate(service.method):
            request = f"request: Given<{method.input_type.removeprefix(PACKAGE)}>"
            form = "AsyncGenerator" if method.server_streaming else "Promise"
            reply = f"{form}<{method.output_type.removeprefix(PACKAGE)}>"
            about = comment(file, SERVICES, index, MEMBERS, position)
            yield f"{about}{lowered(method.name)}({request}, signal?: AbortSignal): {reply};"


def routes(file: FileDescriptorProto, retried: set[str]) -> Iterator[str]:
    for service in file.service:
        for method in service.method:
            yield (
                f"  {lowered(method.name)}: {{ "
                f'path: "{file.package}.{service.name}/{method.name}", '
                f'reply: "{method.output_type.removeprefix(PACKAGE)}", '
                f"streams: {str(method.server_streaming).lower()}, "
                f"hasId: {str(method.input_type.removeprefix(PACKAGE) in retried).lower()} }},"
            )


def decodings(message: DescriptorProto) -> Iterator[str]:
    for field in message.field:
        value = value_of(message, field)
        own = value or field
        if (own.type in DECODED or own.type == Field.TYPE_MESSAGE) and type_of(own) != "string":
            yield f'{field.json_name}: "{"*" * bool(value)}{type_of(own)}"'


def lowered(name: str) -> str:
    return name[0].lower() + name[1:]


def module(files: list[FileDescriptorProto]) -> Iterator[str]:
    messages = [message for file in files for message in file.message_type]
    retried = {m.name for m in messages if any(field.name == "request_id" for field in m.field)}
    yield "// Generated from proto/ by `make stubs`.\n"
    yield 'import type { Given, Route } from "./wire.js";\n'
    yield from (line for file in files for line in types(file))
    yield "/** Every method of the API. */\nexport interface Client {"
    yield from (line for file in files for line in calls(file))
    yield "}\n\nexport const ROUTES: { [name in keyof Client]: Route } = {"
    yield from (line for file in files for line in routes(file, retried))
    yield "};\n\n/** The fields that JSON spells otherwise, and their types. `*` marks a map. */"
    yield "export const DECODED: { [message: string]: { [field: string]: string } } = {"
    for message in messages:
        if fields := ", ".join(decodings(message)):
            yield f"  {message.name}: {{ {fields} }},"
    yield "};"


if __name__ == "__main__":
    sys.stdout.buffer.write("".join(f"{line}\n" for line in module(read_files())).encode())

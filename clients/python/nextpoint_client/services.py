"""Every method of the API. The server and the client both learn them from this one list."""

from typing import NamedTuple

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from nextpoint_client.v1 import (
    access_pb2,
    operations_pb2,
    records_pb2,
    service_pb2,
    session_pb2,
    views_pb2,
)

MAX_MESSAGE_BYTES = 64 << 20

SERVICES = [
    access_pb2.DESCRIPTOR.services_by_name["AccessService"],
    service_pb2.DESCRIPTOR.services_by_name["ExperimentService"],
    records_pb2.DESCRIPTOR.services_by_name["RecordService"],
    views_pb2.DESCRIPTOR.services_by_name["ViewService"],
    operations_pb2.DESCRIPTOR.services_by_name["OperationService"],
]


class Method(NamedTuple):
    service: str
    name: str
    request: type[Message]
    response: type[Message]
    is_stream: bool
    # The least role that may call it.
    role: int
    path: str


def role_name(role: int) -> str:
    return access_pb2.Role.Name(access_pb2.Role.ValueType(role)).removeprefix("ROLE_").lower()


def _method(descriptor: MethodDescriptor) -> Method:
    role = descriptor.GetOptions().Extensions[access_pb2.role]
    assert role, f"{descriptor.full_name} declares no role"
    return Method(
        descriptor.containing_service.full_name,
        descriptor.name,
        GetMessageClass(descriptor.input_type),
        GetMessageClass(descriptor.output_type),
        descriptor.server_streaming,
        role,
        f"/{descriptor.containing_service.full_name}/{descriptor.name}",
    )


# Each method has a request type of its own, so a request says which method it is for.
METHODS = {
    method.request: method for service in SERVICES for method in map(_method, service.methods)
}
# It has no handler: it carries calls of the others.
CONVERSE = _method(session_pb2.DESCRIPTOR.services_by_name["SessionService"].methods[0])

"""Who is making the request in hand. The API sets it; the history records it."""

from contextvars import ContextVar
from typing import NamedTuple

from nextpoint_client.v1.access_pb2 import ROLE_MANAGE


class Caller(NamedTuple):
    name: str
    # The only project whose experiments exist for this caller.
    project: str
    # A value of the Role enum.
    role: int = ROLE_MANAGE


# Whoever reaches a server that has no access control.
LOCAL = Caller("local", "default")
CALLER: ContextVar[Caller] = ContextVar("caller", default=LOCAL)

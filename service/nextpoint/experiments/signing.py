"""What goes on record with a change: who made it, when, with which release and request."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

from google.protobuf.message import Message

from nextpoint.history.chain import Link, linked, salted
from nextpoint_client.errors import Conflict, InvalidInput, LimitExceeded

MAX_LABEL = 200
# The releases on which the digits of a stage depend.
VERSION = ", ".join(f"{n} {version(n)}" for n in ("nextpoint", "jax", "numpy", "scipy"))


def signed(
    actor: str, revision: int, previous: str, events: Iterable[Mapping[str, Any]], is_cohort: bool
) -> Link:
    link = Link(revision, time.time(), actor, VERSION, salted(events, is_cohort), "")
    return linked(link, previous)


def request_key(request_id: str) -> str | None:
    check_label("request_id", request_id)
    return hashlib.sha256(request_id.encode()).hexdigest() if request_id else None


def digest_of(message: Message) -> bytes:
    content = message.DESCRIPTOR.name.encode() + message.SerializeToString(deterministic=True)
    return hashlib.sha256(content).digest()


def check_same(earlier: bytes, digest: bytes, request_id: str) -> None:
    if not earlier:
        raise Conflict(
            f"the request id {request_id!r} was used before. That request was carried out, and "
            "its reply went in a purge; the history shows what it did"
        )
    if earlier != digest:
        raise Conflict(f"the request id {request_id!r} was used before, with other content")


def check_label(key: str, text: str) -> None:
    if len(text) > MAX_LABEL:
        raise LimitExceeded(f"{key}: it may have {MAX_LABEL} characters at most")
    # PostgreSQL cannot store one.
    if "\0" in text:
        raise InvalidInput(f"{key}: it may not have a null character")

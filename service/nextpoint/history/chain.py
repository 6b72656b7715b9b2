"""The hash chain over an experiment's changes. It is a file format: see docs/audit.md.

Whatever may have to be purged is stored with a random salt, and is hashed as its *seal*. A purge
leaves the seal in its place, so no hash changes, and with the salt gone nothing can be guessed.
"""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast

from nextpoint.history.events import Event

# An event as it is stored, or a part of one.
Node = dict[str, Any]

# Neither can be the name of an input.
SALT, SEAL = "$salt", "$seal"
# The parts of an event that belong to a subject: entries, by what they count as, and details.
ENTRIES = {
    "points": "points",
    "readings": "observations",
    "replacement": "observations",
    "records": "records",
}
_DETAILS = {"reason": "", "now": None}
_SLOTS = {
    "asked": ("points", "now"),
    "told": ("readings", "records"),
    "corrected": ("replacement", "reason"),
    "released": ("reason",),
    "voided": ("reason",),
    "struck": ("reason",),
}
_spare_salts: list[str] = []


class Link(NamedTuple):
    """One change. Revision 0 is the creation, whose one event holds the spec."""

    revision: int
    # Seconds since 1970.
    created: float
    actor: str
    version: str
    events: list[Node]
    hash: str

    @property
    def time(self) -> str:
        return datetime.fromtimestamp(self.created, UTC).isoformat(timespec="microseconds")

    @property
    def plain(self) -> list[Event]:
        return [plain(event) for event in self.events]


def hash_of(link: Link, previous: str) -> str:
    events = [sealed_event(event) for event in link.events]
    return _digest([previous, link.revision, link.time, link.actor, link.version, events])


def linked(link: Link, previous: str) -> Link:
    return Link(*link[:-1], hash_of(link, previous))


def salted(events: Iterable[Mapping[str, Any]], is_cohort: bool) -> list[Node]:
    """Only in a cohort can a part of an event be purged alone."""

    def salt(key: str, part: Any) -> Node:
        return {**({"value": part} if key in _DETAILS else part), SALT: _salt()}

    return [salt("", with_parts(event, salt) if is_cohort else event) for event in events]


def _salt() -> str:
    """Asking the system for random bytes takes longer than hashing a step, so it is done seldom."""
    while True:
        try:
            return _spare_salts.pop()
        except IndexError:
            _spare_salts.extend(secrets.token_bytes(4096).hex(" ", 16).split())


def creation(spec: Node, salt: str, seal: str) -> list[Node]:
    """The events of revision 0."""
    return [{"kind": "created", **({SEAL: seal} if seal else {"spec": spec, SALT: salt})}]


def plain(event: Node) -> Event:
    """As the loop reads it: with no salts, and with the ids of purged entries under `erased`."""
    bare = event.copy()
    bare.pop(SALT, None)
    if not has_parts(event):
        return cast(Event, bare)

    def unsalted(key: str, part: Node) -> Any:
        if key in _DETAILS:
            return part.get("value", _DETAILS[key])
        return None if SEAL in part else {k: value for k, value in part.items() if k != SALT}

    bare = with_parts(bare, unsalted)
    for key, part in parts(event):
        if key in ENTRIES and SEAL in part:
            gone = {"of": ENTRIES[key], "id": part["id"], "point": part.get("point", 0)}
            bare.setdefault("erased", []).append(gone)
    for key in _slots(bare) if "erased" in bare else ():
        if isinstance(bare[key], list):
            bare[key] = [*filter(None, bare[key])]
    return cast(Event, bare)


def sealed_event(event: Node) -> Node:
    """What the purge of its experiment leaves of an event."""
    if SEAL in event:
        return event
    whole = with_parts(event, lambda _, part: sealed_part(part)) if has_parts(event) else event
    return {"kind": event["kind"], SEAL: _digest(whole)}


def sealed_part(part: Node) -> Node:
    """What the purge of its subject leaves of an entry or a detail."""
    if SEAL in part:
        return part
    return {**{key: part[key] for key in ("id", "point") if key in part}, SEAL: _digest(part)}


def has_parts(event: Node) -> bool:
    for key in _SLOTS.get(event["kind"], ()):
        if key in event and (slot := event[key]) != []:
            first = slot[0] if isinstance(slot, list) else slot
            return isinstance(first, dict) and (SALT in first or SEAL in first)
    return False


def parts(event: Node) -> Iterator[tuple[str, Any]]:
    for key in _slots(event):
        for part in event[key] if isinstance(event[key], list) else [event[key]]:
            yield key, part


def with_parts(event: Mapping[str, Any], change: Callable[[str, Any], Any]) -> Node:
    changed = dict(event)
    for key in _slots(event):
        old = event[key]
        changed[key] = [change(key, p) for p in old] if isinstance(old, list) else change(key, old)
    return changed


def _slots(event: Mapping[str, Any]) -> list[str]:
    return [key for key in _SLOTS.get(event["kind"], ()) if key in event]


_canonical = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), allow_nan=False, check_circular=False
).encode


def _digest(value: object) -> str:
    return hashlib.sha256(_canonical(value).encode()).hexdigest()

"""What a purge takes out of the stored events, and the check that nothing else has changed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nextpoint.history.chain import (
    ENTRIES,
    SEAL,
    Link,
    Node,
    has_parts,
    hash_of,
    parts,
    sealed_part,
    with_parts,
)
from nextpoint_client.errors import InvalidInput

# The ids of the points, observations and records that are purged.
Gone = Mapping[str, set[int]]

_LEAST_DIGITS = 16


def gone_by(purges: Sequence[Mapping[str, Any]]) -> Gone:
    return {of: {number for purge in purges for number in purge[of]} for of in ENTRIES.values()}


def without(event: Node, gone: Gone) -> Node:
    if not has_parts(event):
        return event
    is_about = _is_about(event, gone)
    return with_parts(
        event, lambda key, part: sealed_part(part) if _goes(key, part, is_about, gone) else part
    )


def fault_in(links: Sequence[Link], noted_head: str = "") -> str:
    """The first thing that is wrong with a whole chain, in words, or "" if it holds."""
    noted = noted_head.strip().lower()
    if noted and (len(noted) < _LEAST_DIGITS or noted.strip("0123456789abcdef")):
        raise InvalidInput(f"head: give a hash, or at least its first {_LEAST_DIGITS} digits")
    previous = ""
    for revision, link in enumerate(links):
        if link.revision != revision:
            return f"revision {revision} is missing"
        try:
            is_whole = link.hash == hash_of(link, previous)
        except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError):
            is_whole = False
        if not is_whole:
            return f"revision {revision} does not match its hash"
        previous = link.hash
    if not any(link.hash.startswith(noted) for link in links):
        return "no revision has the hash that was noted, so the history was cut short or rewritten"
    try:
        return _unaccounted(links)
    except (LookupError, TypeError):
        return "it has an event that nextpoint did not write"


def _unaccounted(links: Sequence[Link]) -> str:
    """A seal hides a deletion from the hashes, so each must be one that a purge owns up to."""
    purges = [e for e in _events(links) if e["kind"] == "purged" and SEAL not in e]
    is_whole, gone = any(purge["whole"] for purge in purges), gone_by(purges)
    for link in links:
        for event in link.events:
            found = [(SEAL in event, is_whole and link is not links[-1])]
            if has_parts(event):
                is_about = _is_about(event, gone)
                found += [(SEAL in p, _goes(key, p, is_about, gone)) for key, p in parts(event)]
            if (True, False) in found:
                return f"revision {link.revision} has lost data that no purge accounts for"
            if (False, True) in found:
                return f"revision {link.revision} has data that were purged"
    return ""


def _events(links: Sequence[Link]) -> Iterable[Node]:
    return (event for link in links for event in link.events)


def _goes(key: str, part: Node, is_about: bool, gone: Gone) -> bool:
    return part["id"] in gone[ENTRIES[key]] if key in ENTRIES else is_about


def _is_about(event: Node, gone: Gone) -> bool:
    """Whether its reason, or its `now`, may speak of what is gone."""
    if event["kind"] == "asked":
        return any(point["id"] in gone["points"] for point in event["points"])
    if event["kind"] == "released":
        return not gone["points"].isdisjoint(event["points"])
    return (
        event.get("observation") in gone["observations"] or event.get("record") in gone["records"]
    )

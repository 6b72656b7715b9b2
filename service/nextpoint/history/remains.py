"""Events as they count once a purge has taken a subject's entries out of them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from nextpoint.history.events import Event, Told

if TYPE_CHECKING:
    from nextpoint.history.state import History


def remains(history: "History", events: Iterable[Event]) -> Iterator[Event]:
    """`history` must take each event before the next is drawn. It is told what was erased."""
    for event in events:
        if event["kind"] == "asked" or event["kind"] == "told" or event["kind"] == "corrected":
            for gone in event.get("erased", ()):
                history.erased[gone["of"]] += 1
                # Another subject's point, if the observation was later found to be mislabelled.
                if gone["point"] in history.points:
                    history.pending.pop(gone["point"], None)
                    history.released[gone["point"]] = "voided"
        if event["kind"] == "released":
            event = event.copy()
            event["points"] = [number for number in event["points"] if number in history.points]
        elif event["kind"] == "corrected" and event["observation"] not in history.observations:
            event = Told(kind="told", readings=[] if "erased" in event else [event["replacement"]])
        is_moot = event["kind"] == "struck" and event["record"] not in history.records
        is_moot |= event["kind"] == "voided" and event["observation"] not in history.observations
        if not is_moot:
            yield event

"""Wording that many refusals share."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from nextpoint_client.errors import InvalidInput, LimitExceeded


def suggestion(word: str, known: Iterable[str]) -> str:
    """A hint to end a message with, or nothing if no known word is close."""
    by_case = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_case, n=1)
    return f"; did you mean {by_case[close[0]]!r}?" if close else ""


def listing(words: Iterable[object], most: int = 8) -> str:
    *others, last = map(str, words)
    if len(others) >= most:
        return f"{', '.join(others[:most])} and {len(others) + 1 - most} more"
    return f"{', '.join(others)} and {last}" if others else last


@contextmanager
def about(place: str) -> Iterator[None]:
    """Puts the key or the row in front of any refusal raised inside."""
    try:
        yield
    except (InvalidInput, LimitExceeded) as refusal:
        raise type(refusal)(f"{place}: {refusal}") from None

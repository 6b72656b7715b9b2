"""Reads dates and times of day as people write them, and respells them in ISO 8601."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import filterfalse

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_PART = r"(\d{1,4}|[a-z]{3,9})"
_DAY = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?{_PART}(?:st|nd|rd|th)?"
    rf"(\. ?|[-/ ]|(?=[a-z])){_PART}(?:st|nd|rd|th)?(?:[-/ ]|[.,] ?|(?<=[a-z])){_PART}\.?"
)
_TIME = re.compile(
    r"(?:^|t|,? (?:at )?|(?<=\d{4}):)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)(?: ?([ap])\.?m\.?)?"
    r" ?(z|utc|[-+]\d\d(?::?\d\d)?)?$"
)
# Such a cell is spelled as it should be, and says nothing about the order of the others.
_SETTLED = re.compile(r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}( [0-9]{2}(:[0-9]{2}){1,2})?")
_LONGEST = 80


def spellings(text: str) -> dict[str, str]:
    """What the text may mean, by the order of its parts: `dmy`, `mdy` or `ymd`.

    It is empty if the text is neither a date nor a time of day.
    """
    day, clock = " ".join(text[:_LONGEST].lower().split()), ""
    if ":" in day and (found := _TIME.search(day)):
        hour, rest, half, zone = found.groups("")
        if half and not 1 <= int(hour) <= 12:
            return {}
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        offset = "Z" if zone in ("z", "utc") else zone
        day, clock = day[: found.start()], f"{hours:02}{rest}{offset}"
        if not day:
            return dict.fromkeys(("dmy", "mdy", "ymd"), clock)
    return {order: f"{when} {clock}".strip() for order, when in _days(day).items()}


def respelled(column: Sequence[str]) -> list[str]:
    """One writer keeps one order, so 26/03/2027 settles what 01/04/2027 means.

    A date that is still open stays as it was written, since nothing may be reading its column.
    """
    unsettled = filterfalse(_SETTLED.fullmatch, {*column})
    meanings = {text: found for text in unsettled if (found := spellings(text))}
    open_ones = [set(found) for text, found in meanings.items() if not _is_iso(text)]
    orders = set.intersection(*open_ones) if open_ones else set()
    settled = {}
    for text, found in meanings.items():
        likely = {found[order] for order in orders.intersection(found) or found}
        # A span such as 1:30 is not a time of day unless its reader says so.
        if len(likely) == 1 and not text.replace(":", "").isdigit():
            settled[text] = likely.pop()
    return [settled.get(text, text) for text in column]


def _is_iso(text: str) -> bool:
    return text[:4].isdigit()


# A column of times has few days.
@lru_cache(4096)
def _days(text: str) -> dict[str, str]:
    if not (parts := _DAY.fullmatch(text)):
        return {}
    first, mark, second, third = parts.groups()
    orders = ["dmy", "mdy", "ymd"]
    if len(first) != 4 and (mark.startswith(".") or second.isalpha()) and not first.isalpha():
        # Whoever writes 01.02.27 or 01-Feb-27 puts the day first.
        orders = ["dmy"]
    days = {}
    for order in orders:
        given = dict(zip(order, (first, second, third), strict=True))
        if len(given["y"]) in (2, 4) and len(given["d"]) <= 2:
            with suppress(ValueError):
                days[order] = str(date(_year(given["y"]), _month(given["m"]), int(given["d"])))
    return days


def _year(text: str) -> int:
    """Two digits follow POSIX: 69 is 1969, and 68 is 2068."""
    return int(text) if len(text) == 4 else 1969 + (int(text) - 69) % 100


def _month(text: str) -> int:
    return next((n for n, name in enumerate(_MONTHS, 1) if name.startswith(text)), 0) or int(text)

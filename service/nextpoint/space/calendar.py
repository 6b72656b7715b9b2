"""Dates and times of day on a clock that counts elapsed time from a start."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.messages import about, suggestion
from nextpoint_client.dates import spellings
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Input

MAX_DAYS = 3660
_UNITS = {
    1: ("s", "sec", "second", "seconds"),
    60: ("min", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours"),
    86400: ("d", "day", "days"),
    604800: ("wk", "week", "weeks"),
}
_DAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_HOURS = re.compile(r"(.*?)\s*(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d)")


class Opening(NamedTuple):
    # Monday is 0.
    days: frozenset[int]
    # On the wall clock, from midnight. It may close on the next day.
    opens: timedelta
    closes: timedelta


@dataclass(frozen=True)
class Calendar:
    """Every datetime here is in UTC, since Python subtracts two of one zone by the wall clock."""

    zone: ZoneInfo
    unit: timedelta
    # None if each subject must be told one.
    start: datetime | None
    hours: tuple[Opening, ...]

    def time_of(self, text: str, start: datetime | None) -> float:
        return (moment_in(text, self.zone) - needed(start)) / self.unit

    def date_of(self, value: float, start: datetime | None) -> str:
        """To the second, with the offset that tells the two halves of a repeated hour apart."""
        if start is None:
            return ""
        try:
            moment = start + timedelta(seconds=round(value * self.unit.total_seconds()))
            local = moment.astimezone(self.zone)
        except OverflowError:
            return ""
        return local.isoformat(" ", "seconds" if local.second else "minutes")

    def open_times(self, start: datetime, low: float, high: float) -> Floats:
        """[intervals, 2] on the clock: sorted, disjoint, and covering `low` to `high`."""
        first, last = ((start + end * self.unit).astimezone(self.zone) for end in (low, high))
        intervals = []
        for ordinal in range(first.toordinal() - 1, last.toordinal() + 1):
            midnight = datetime.combine(date.fromordinal(ordinal), time(), self.zone)
            for days, *ends in self.hours:
                if midnight.weekday() in days:
                    intervals.append([(midnight + end - start) / self.unit for end in ends])
        return joined([interval for interval in intervals if interval[0] <= interval[1]])


def joined(intervals: list[list[float]]) -> Floats:
    """Sorted, with those that overlap joined."""
    kept: list[list[float]] = []
    for low, high in sorted(intervals):
        if kept and low <= kept[-1][1]:
            kept[-1][1] = max(kept[-1][1], high)
        else:
            kept.append([low, high])
    return np.reshape(kept, (-1, 2))


def needed(start: datetime | None) -> datetime:
    if start is None:
        raise InvalidInput("the clock has no start; tell a row with the subject's `start` first")
    return start


def moment_in(text: str, zone: ZoneInfo) -> datetime:
    meanings = sorted(set(spellings(text).values()))
    if len(meanings) > 1:
        raise InvalidInput(
            f"{text!r} could be {' or '.join(meanings)}; write the one that is meant"
        )
    try:
        (meaning,) = meanings
        moment = datetime.fromisoformat(meaning)
        if ":" not in meaning or not 1900 <= moment.year < 3000:
            raise ValueError
    except ValueError:
        raise InvalidInput(
            f"{text[:40]!r} is not a date and time; write it like 2027-03-26 14:30"
        ) from None
    if moment.tzinfo:
        return moment.astimezone(UTC)
    before, after = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if (gap := before.timestamp() - after.timestamp()) > 0:
        raise InvalidInput(f"{text!r} does not exist in {zone.key}, where the clocks went forward")
    if gap:
        first, second = (each.isoformat(" ", "minutes") for each in (before, after))
        raise InvalidInput(
            f"{text!r} came twice in {zone.key}, where the clocks went back; "
            f"write {first} or {second}"
        )
    return before.astimezone(UTC)


def calendar_of(entry: Input, low: float, high: float) -> Calendar | None:
    """For an input with this range. None if it has no time zone."""
    keys = [key for key in ("start", "time_zone", "hours") if getattr(entry, key)]
    if not keys:
        return None
    with about(f"inputs.{entry.name}.{keys[0]}"):
        if not entry.clock:
            raise InvalidInput("it needs `clock: true`")
        if not entry.time_zone:
            raise InvalidInput("it needs a `time_zone`, such as Europe/London")
        seconds = next((n for n, names in _UNITS.items() if entry.unit.lower() in names), None)
        if seconds is None:
            raise InvalidInput("it needs a `unit` of s, min, h, d or wk")
        if max(-low, high) * seconds > MAX_DAYS * 86400:
            raise LimitExceeded(f"a clock with dates may run for {MAX_DAYS:,} days at most")
    try:
        zone = ZoneInfo(entry.time_zone)
    except (KeyError, ValueError, OSError):
        hint = suggestion(entry.time_zone[:60], available_timezones())
        raise InvalidInput(
            f"inputs.{entry.name}.time_zone: {entry.time_zone[:60]!r} is unknown{hint}"
        ) from None
    with about(f"inputs.{entry.name}.start"):
        start = moment_in(entry.start, zone) if entry.start else None
    with about(f"inputs.{entry.name}.hours"):
        if len(entry.hours) > 50:
            raise LimitExceeded("there may be 50 entries at most")
        return Calendar(zone, timedelta(seconds=seconds), start, tuple(map(_opening, entry.hours)))


def _opening(text: str) -> Opening:
    if not (parts := _HOURS.fullmatch(text.strip()[:200])):
        raise InvalidInput(f"write {text[:40]!r} like Mon-Fri 08:00-17:00, or 08:00-17:00")
    opens, closes = (timedelta(hours=int(parts[i]), minutes=int(parts[i + 1])) for i in (2, 4))
    if max(opens, closes) > (day := timedelta(days=1)):
        raise InvalidInput(f"{text!r} has a time after 24:00")
    days: set[int] = set()
    for run in (parts[1] or "Mon-Sun").split(","):
        first, dash, last = run.replace("–", "-").partition("-")
        begin, end = _weekday(first), _weekday(last if dash else first)
        days.update((begin + step) % 7 for step in range((end - begin) % 7 + 1))
    return Opening(frozenset(days), opens, closes + day * (closes < opens))


def _weekday(word: str) -> int:
    word = word.strip()
    for number, name in enumerate(_DAYS):
        if len(word) > 2 and name.startswith(word.lower()):
            return number
    raise InvalidInput(f"{word!r} is not a day; write Mon, Tue, Wed, Thu, Fri, Sat or Sun")

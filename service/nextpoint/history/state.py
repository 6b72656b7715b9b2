"""Where an experiment stands after its events."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, chain
from typing import Self, TypeVar

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.engine.problem import Problem
from nextpoint.history.course import Course
from nextpoint.history.events import Event, HandedOut, Reading, Record
from nextpoint.history.growing import GrowingArray, GrowingMap
from nextpoint.history.remains import remains
from nextpoint.history.table import Table
from nextpoint.history.whose import Whose, roster, whose
from nextpoint.model.data import Readings
from nextpoint.model.dynamics.regimen import after_dose
from nextpoint.model.subjects import Roster
from nextpoint_client.errors import Conflict

Entry = TypeVar("Entry", bound=HandedOut | Reading | Record)

# What must be copied before an event: for the two of every step, and for any at all.
_CHANGED_BY = {
    "asked": ("points", "pending"),
    "told": ("pending", "settled", "released", "displaced", "observations"),
}
_CHANGED_IN_PLACE = (
    *("points", *_CHANGED_BY["told"], "voided", "corrects", "ranges", "unreachable"),
    *("records", "struck", "courses", "enrolled", "erased", "purged_subjects"),
)


class History:
    """`after` makes a new history and leaves this one as it is, so threads may share one."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.points: GrowingMap[HandedOut] = GrowingMap()
        self.pending: dict[int, HandedOut] = {}
        # The observation that settles each measured point, and why each other point was given up.
        self.settled: GrowingMap[int] = GrowingMap()
        self.released: GrowingMap[str] = GrowingMap()
        # Where no point may be used again: the observation of each that was measured elsewhere.
        self.displaced: GrowingMap[int] = GrowingMap()
        self.observations: GrowingMap[Reading] = GrowingMap()
        # The reason for each observation that no longer counts, and what each correction replaced.
        self.voided: dict[int, str] = {}
        self.corrects: dict[int, int] = {}
        self.ranges: dict[str, tuple[float, float]] = {}
        # The observations that count, in order, and how many there are after each batch.
        self._counted = GrowingArray(np.zeros(0, np.intp))
        self._batch_ends = GrowingArray(np.zeros(0, np.intp))
        self.unreachable: list[HandedOut] = []
        self.records: GrowingMap[Record] = GrowingMap()
        # The reason for each record that no longer counts.
        self.struck: dict[int, str] = {}
        # Where the model follows subjects: each one that has appeared, in that order.
        self.courses: dict[str, Course] = {}
        # The names in each group of the latest cohort that an ask started.
        self.cohort: list[list[str]] = []
        # Every name that an ask has given out.
        self.enrolled: list[str] = []
        # What the rows have called the one subject of a model that has no cohort.
        self.patient = ""
        self.is_archived = False
        # How many entries purges took, and the serial numbers of the subjects who had them.
        self.erased = {"points": 0, "observations": 0, "records": 0}
        self.purged_subjects: list[str] = []
        # Made when they are needed. The table may lack the last observations until then.
        self._table = Table.empty(problem)
        self._whose: Whose | None = None
        self._blank = Course(problem, "")

    def after(self, events: Iterable[Event]) -> Self:
        later = object.__new__(type(self))
        later.__dict__ = parts = self.__dict__.copy()
        events = [*events]
        kind = events[0]["kind"] if len(events) == 1 and not self.problem.follows_subjects else ""
        for name in _CHANGED_BY.get(kind, _CHANGED_IN_PLACE):
            parts[name] = parts[name].copy()
        # The ids in each batch that is yet to be counted. A replay counts them all at once.
        batches: list[list[int]] = []
        for event in remains(later, events) if self.problem.is_cohort else events:
            later._apply(event, batches)
            if self.problem.follows_subjects:
                later._follow(event)
        later._count(batches)
        return later

    def _apply(self, event: Event, batches: list[list[int]]) -> None:
        if event["kind"] == "asked":
            for point in event["points"]:
                self.points[point["id"]] = self.pending[point["id"]] = point
        elif event["kind"] == "told":
            for reading in event["readings"]:
                self._add(reading)
            if event["readings"]:
                batches.append([reading["id"] for reading in event["readings"]])
        elif event["kind"] == "released":
            for number in event["points"]:
                point, self.released[number] = self.pending.pop(number), event["state"]
                if event["state"] == "unreachable":
                    self.unreachable.append(point)
        elif event["kind"] == "voided":
            self._count(batches)
            position = self._retire(event["observation"], event["reason"])
            self._counted = GrowingArray(np.delete(self._counted.array, position))
            ends = self._batch_ends.array - (self._batch_ends.array > position)
            self._batch_ends = GrowingArray(ends[np.diff(ends, prepend=0) > 0])
        elif event["kind"] == "corrected":
            self._count(batches)
            # The replacement takes the old row's place, as if it had been told so at first.
            replacement, counted = event["replacement"], self._counted.array.copy()
            counted[self._retire(event["observation"], event["reason"])] = replacement["id"]
            self._counted = GrowingArray(counted)
            self.corrects[replacement["id"]] = event["observation"]
            self._add(replacement)
        elif event["kind"] == "narrowed":
            self.ranges[event["input"]] = event["min"], event["max"]
        elif event["kind"] in ("archived", "reopened"):
            self.is_archived = event["kind"] == "archived"

    def _count(self, batches: list[list[int]]) -> None:
        if batches:
            _, *ends = accumulate(map(len, batches), initial=len(self._counted.array))
            self._counted = self._counted.extended([*chain(*batches)])
            self._batch_ends = self._batch_ends.extended(ends)
            batches.clear()

    def _follow(self, event: Event) -> None:
        """Keeps each subject's course up to date."""
        if event["kind"] not in ("asked", "released"):
            self._whose = None
        if event["kind"] == "asked":
            self.cohort = event.get("cohort", self.cohort)
            # Those with covariates have appeared already, ahead of their turn.
            for subject in (name for group in event.get("cohort", ()) for name in group):
                self.courses[subject] = self.courses.pop(subject, self.course(subject))
                self.enrolled.append(subject)
            for subject in (point.get("subject", "") for point in event["points"]):
                self.courses[subject] = self.course(subject)
        elif event["kind"] == "told":
            self.patient = event.get("patient", self.patient)
            for record in event.get("records", []):
                self.records[record["id"]] = record
            added: dict[str, list[Reading | Record]] = {}
            for entry in (*event["readings"], *event.get("records", [])):
                added.setdefault(entry.get("subject", ""), []).append(entry)
            for subject, entries in added.items():
                self.courses[subject] = self.course(subject).adding(entries)
        elif event["kind"] == "struck":
            first = self.records[event["record"]]
            last = first["id"] + (first["doses"] if first["kind"] == "history" else 0)
            for number in range(first["id"], last + 1):
                if number not in self.struck:
                    self.struck[number] = event["reason"]
                    self._swap(self.records[number], None)
        elif event["kind"] == "voided":
            self._swap(self.observations[event["observation"]], None)
        elif event["kind"] == "corrected":
            self._swap(self.observations[event["observation"]], event["replacement"])
        elif event["kind"] == "purged" and (gone := event["subject"]):
            self.purged_subjects.append(gone)
            self.courses.pop(gone, None)
            groups = [[name for name in group if name != gone] for group in self.cohort]
            self.cohort = groups if any(groups) else []

    def _swap(self, old: Reading | Record, new: Reading | None) -> None:
        subject = old.get("subject", "")
        moves = new is not None and new.get("subject", "") != subject
        entries = (
            (None if moves else new) if e is old else e for e in self.courses[subject].entries
        )
        self.courses[subject] = Course(self.problem, subject, tuple(filter(None, entries)))
        if new and moves:
            self.courses[new["subject"]] = self.course(new["subject"]).adding([new])
        if not self.courses[subject].entries:
            self.patient = ""

    def _add(self, reading: Reading) -> None:
        self.observations[reading["id"]] = reading
        if point := reading["point"]:
            self.pending.pop(point, None)
            self.released.discard(point)
            self.settled[point] = reading["id"]
            if not self.problem.space.repeats and self.points[point]["inputs"] != reading["inputs"]:
                self.displaced[point] = reading["id"]

    def _retire(self, observation: int, reason: str) -> int:
        self.voided[observation] = reason
        if point := self.observations[observation]["point"]:
            self.settled.discard(point)
            self.displaced.discard(point)
            self.released[point] = "voided"
        position = int(np.flatnonzero(self._counted.array == observation)[0])
        self._table = self._table.first(position)
        return position

    @property
    def counted(self) -> Sequence[int]:
        """The ids of the observations that count, in order."""
        return self._counted.array.data

    @property
    def point_count(self) -> int:
        """Purged ones included, as in the next two, so that no id is used twice."""
        return len(self.points) + self.erased["points"]

    @property
    def observation_count(self) -> int:
        return len(self.observations) + self.erased["observations"]

    @property
    def record_count(self) -> int:
        return len(self.records) + self.erased["records"]

    @property
    def spent(self) -> int:
        return len(self.pending) + len(self.settled)

    @property
    def cost_spent(self) -> float:
        """What the pending and measured points were planned to cost."""
        if not (space := self.problem.space).cost:
            return 0.0
        points = (self.points[number] for number in (*self.settled, *self.pending))
        return math.fsum(space.costs(self.settings_of(points)))

    def course(self, subject: str) -> Course:
        if course := self.courses.get(subject):
            return course
        return Course(self.problem, subject) if subject else self._blank

    def refuse_purged(self, subject: str) -> None:
        if subject in self.purged_subjects:
            raise Conflict(f"subject {subject} was purged, and that number is not used again")

    def has_begun(self, subject: str) -> bool:
        """Whether any time has been counted on that subject's clock."""
        course = self.course(subject)
        timed = [r for r in course.records if r["kind"] in ("dose", "history") or r.get("time")]
        return bool(course.readings or timed or of_subjects(self.pending.values(), [subject]))

    @property
    def table(self) -> Table:
        table = self._table
        if new := self.counted[len(table) :]:
            readings = map(self.observations.__getitem__, new)
            self._table = table = table.extended(self.problem, readings, self.points)
        return table

    @property
    def whose(self) -> Whose:
        """Only where the model follows subjects."""
        if (found := self._whose) is None:
            width = len(self.problem.model.structure.settings)
            self._whose = found = whose(self._counted.array, self.courses.values(), width)
        return found

    def roster(self, focus: Sequence[Course], later: Sequence[Sequence[Course]]) -> Roster:
        """The courses given stand in for those of the same name."""
        waiting = [point.get("subject", "") for point in self.pending.values()]
        alone = [] if self.problem.is_cohort else [""]
        names = dict.fromkeys([*self.whose.names, *waiting, *alone])
        return roster(self.whose, map(self.course, names), waiting, [focus, *later])

    def readings(self) -> Readings:
        readings = self.table.readings(self.problem, self._batch_ends.array.data)
        if not self.problem.follows_subjects:
            return readings
        roster, is_cohort = self.roster([], []), self.problem.is_cohort
        covariates = readings.covariates if is_cohort else roster.subjects[0].covariates
        return readings._replace(settings=self.whose.settings, covariates=covariates, roster=roster)

    def settings_of(self, points: Iterable[HandedOut | Reading]) -> Floats:
        rows = [self.course(point.get("subject", "")).settings_of(point) for point in points]
        return np.array(rows, float).reshape(len(rows), len(self.problem.model.structure.settings))

    def points_of(self, places: Sequence[Reading]) -> Floats:
        """To predict at or to score. A place that follows a dose is a hair later than it."""
        points, clock = self.settings_of(places), self.problem.model.clock
        for point, place in zip(points, places, strict=True):
            if place.get("after_dose"):
                point[clock] = after_dose(point[clock])
        return points


def of_subjects(entries: Iterable[Entry], subjects: Collection[str]) -> list[Entry]:
    return [entry for entry in entries if entry.get("subject", "") in subjects]

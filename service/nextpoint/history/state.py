"""Where an experiment stands after its events."""

import copy
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self, TypeVar

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.engine.problem import Problem
from nextpoint.history.course import Course
from nextpoint.history.events import Event, HandedOut, Reading, Record
from nextpoint.history.remains import remains
from nextpoint.history.table_rows import table_row
from nextpoint.model.data import Readings
from nextpoint.model.dynamics.regimen import after_dose
from nextpoint.model.subjects import Roster
from nextpoint_client.errors import Conflict

Entry = TypeVar("Entry", bound=HandedOut | Reading | Record)


class History:
    """`after` makes a new history and leaves this one as it is, so threads may share one."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.points: dict[int, HandedOut] = {}
        self.pending: dict[int, HandedOut] = {}
        # The observation that settles each measured point, and why each other point was given up.
        self.settled: dict[int, int] = {}
        self.released: dict[int, str] = {}
        self.observations: dict[int, Reading] = {}
        # The reason for each observation that no longer counts, and what each correction replaced.
        self.voided: dict[int, str] = {}
        self.corrects: dict[int, int] = {}
        self.ranges: dict[str, tuple[float, float]] = {}
        # The observations that count, in order, and how many there are after each batch.
        self.counted: list[int] = []
        self._batch_ends: list[int] = []
        self.unreachable: list[HandedOut] = []
        self.records: dict[int, Record] = {}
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
        # A row for each counted observation: settings (NaN if not carried), values and kinds, and
        # last the time that it holds the clock at.
        structure = problem.model.structure
        self._table = np.zeros((0, len(structure.settings) + 2 * len(structure.responses) + 1))

    def after(self, events: Iterable[Event]) -> Self:
        later = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list):
                setattr(later, name, value.copy())
        for event in remains(later, events) if self.problem.is_cohort else events:
            later._apply(event)
            if self.problem.follows_subjects:
                later._follow(event)
        if new := later.counted[len(later._table) :]:
            rows = [table_row(self.problem, later.observations[n], later.points) for n in new]
            later._table = np.concatenate([later._table, rows])
        return later

    def _apply(self, event: Event) -> None:
        if event["kind"] == "asked":
            for point in event["points"]:
                self.points[point["id"]] = self.pending[point["id"]] = point
        elif event["kind"] == "told":
            for reading in event["readings"]:
                self._add(reading)
                self.counted.append(reading["id"])
            if event["readings"]:
                self._batch_ends.append(len(self.counted))
        elif event["kind"] == "released":
            for number in event["points"]:
                point, self.released[number] = self.pending.pop(number), event["state"]
                if event["state"] == "unreachable":
                    self.unreachable.append(point)
        elif event["kind"] == "voided":
            position = self._retire(event["observation"], event["reason"])
            del self.counted[position]
            ends = (end - (end > position) for end in self._batch_ends)
            self._batch_ends = [end for end in dict.fromkeys(ends) if end]
        elif event["kind"] == "corrected":
            # The replacement takes the old row's place, as if it had been told so at first.
            replacement = event["replacement"]
            self.counted[self._retire(event["observation"], event["reason"])] = replacement["id"]
            self.corrects[replacement["id"]] = event["observation"]
            self._add(replacement)
        elif event["kind"] == "narrowed":
            self.ranges[event["input"]] = event["min"], event["max"]
        elif event["kind"] in ("archived", "reopened"):
            self.is_archived = event["kind"] == "archived"

    def _follow(self, event: Event) -> None:
        """Keeps each subject's course up to date."""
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
            self.records.update({record["id"]: record for record in event.get("records", [])})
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
            self.released.pop(point, None)
            self.settled[point] = reading["id"]

    def _retire(self, observation: int, reason: str) -> int:
        self.voided[observation] = reason
        if point := self.observations[observation]["point"]:
            del self.settled[point]
            self.released[point] = "voided"
        position = self.counted.index(observation)
        self._table = self._table[:position]
        return position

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
        return self.courses.get(subject) or Course(self.problem, subject)

    def refuse_purged(self, subject: str) -> None:
        if subject in self.purged_subjects:
            raise Conflict(f"subject {subject} was purged, and that number is not used again")

    def has_begun(self, subject: str) -> bool:
        """Whether any time has been counted on that subject's clock."""
        course = self.course(subject)
        timed = [r for r in course.records if r["kind"] in ("dose", "history") or r.get("time")]
        return bool(course.readings or timed or of_subjects(self.pending.values(), [subject]))

    def roster(self, focus: Sequence[Course], later: Sequence[Sequence[Course]]) -> Roster:
        """The courses given stand in for those of the same name."""
        readings = [self.observations[number] for number in self.counted]
        names = [
            [entry.get("subject", "") for entry in e] for e in (readings, self.pending.values())
        ]
        courses = {name: self.course(name) for name in dict.fromkeys([*names[0], *names[1]])}
        if not self.problem.is_cohort:
            courses[""] = self.course("")
        courses.update({course.name: course for group in (focus, *later) for course in group})
        places = {name: place for place, name in enumerate(courses)}
        of_readings, of_pending = (np.array([places[n] for n in each], np.intp) for each in names)
        first, *others = (tuple(places[c.name] for c in group) for group in (focus, *later))
        return Roster(
            tuple(course.subject for course in courses.values()),
            of_readings,
            of_pending,
            np.array([reading.get("after_dose", False) for reading in readings], bool),
            first,
            tuple(others),
        )

    @property
    def held_times(self) -> Floats:
        """For each counted observation, the time that it holds its subject's clock at."""
        return self._table[:, -1]

    def readings(self) -> Readings:
        model = self.problem.model
        structure, covariates = model.structure, model.defaults.copy()
        inputs, width, count = (
            len(structure.inputs),
            len(structure.settings),
            len(structure.responses),
        )
        settings = self._table[:, :width].copy()
        roster = self.roster([], []) if self.problem.follows_subjects else None
        if roster:
            for row in np.flatnonzero(np.isnan(settings).any(axis=1)):
                settings[row] = self._settings(self.observations[self.counted[row]])
            covariates = covariates if self.problem.is_cohort else roster.subjects[0].covariates
        for name in () if roster else self.problem.subject_covariates:
            index = structure.covariates.index(name)
            recorded = settings[~np.isnan(settings[:, inputs + index])]
            if len(recorded):
                earliest = 0 if model.clock is None else recorded[:, model.clock].argmin()
                covariates[index] = recorded[earliest, inputs + index]
        np.copyto(settings[:, inputs:], model.defaults, where=np.isnan(settings[:, inputs:]))
        values, kinds = self._table[:, width : width + count], self._table[:, width + count : -1]
        return Readings(settings, values, kinds, tuple(self._batch_ends), covariates, roster)

    def settings_of(self, points: Iterable[HandedOut | Reading]) -> Floats:
        rows = [self._settings(point) for point in points]
        return np.array(rows, float).reshape(len(rows), len(self.problem.model.structure.settings))

    def points_of(self, places: Sequence[Reading]) -> Floats:
        """To predict at or to score. A place that follows a dose is a hair later than it."""
        points, clock = self.settings_of(places), self.problem.model.clock
        for point, place in zip(points, places, strict=True):
            if place.get("after_dose"):
                point[clock] = after_dose(point[clock])
        return points

    def _settings(self, entry: HandedOut | Reading) -> list[float]:
        inputs, given = entry["inputs"], entry["covariates"]
        if course := self.courses.get(entry.get("subject", "")):
            given = course.covariates_at(course.time_of(inputs)) | given
        return [*(inputs[n] for n in self.problem.model.structure.inputs), *self.covariates(given)]

    def covariates(self, given: Mapping[str, float]) -> list[float]:
        model = self.problem.model
        return list(map(given.get, model.structure.covariates, model.defaults.tolist()))


def of_subjects(entries: Iterable[Entry], subjects: Collection[str]) -> list[Entry]:
    return [entry for entry in entries if entry.get("subject", "") in subjects]

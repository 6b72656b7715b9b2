"""Gathers the records of one batch, so that each is checked against those before it."""

from collections.abc import Iterable, Sequence

from nextpoint.history.cells import subject_name, text_in
from nextpoint.history.course import Course
from nextpoint.history.events import CovariateRecord, Reading, Record, StartRecord, Told
from nextpoint.history.lines import Line, marks_of
from nextpoint.history.state import History
from nextpoint.history.told_doses import (
    check_dose_count,
    check_size,
    dose_record,
    double_dose_note,
    overtaking_note,
)
from nextpoint.model.cells import number_in
from nextpoint.model.dynamics.regimen import MAX_DOSES
from nextpoint.model.messages import about
from nextpoint.space.calendar import moment_in
from nextpoint_client.errors import Conflict, InvalidInput, LimitExceeded
from nextpoint_client.v1.results_pb2 import ToldDose

MAX_RECORDS = 100_000


class Ledger:
    def __init__(self, history: History) -> None:
        self.history = history
        self.records: list[Record] = []
        self.notes: list[str] = []
        # What the rows call the one subject of a model that has no cohort.
        self.patient = history.patient
        self._started: set[str] = set()
        self._courses: dict[str, Course] = {}
        self._unapplied: dict[str, list[Record]] = {}

    @property
    def next_id(self) -> int:
        return self.history.record_count + len(self.records) + 1

    def subject(self, text: str) -> str:
        """The name under which the history keeps a subject that a row or a dose names."""
        name, problem = subject_name(text), self.history.problem
        if problem.is_cohort:
            if not name:
                raise InvalidInput("it names no `subject`")
            self.history.refuse_purged(name)
            return name
        if name and self.patient not in ("", name):
            raise InvalidInput(
                f"it is of subject {name!r}, and others are of {self.patient!r}; several subjects "
                "need `individual` in the model, or an experiment each"
            )
        self.patient = name or self.patient
        return ""

    def subject_of(self, line: Line) -> str:
        """A row that names a point need not name its subject."""
        if "subject" not in line.cells and not self.history.problem.is_cohort:
            return ""
        text, cell = text_in(line.cells.get("subject")), line.cells.get("point")
        number = number_in(cell, "point") if cell and self.history.problem.is_cohort else 0
        if number in self.history.points:
            point = self.history.points[int(number)]
            if text and subject_name(text) != point["subject"]:
                raise InvalidInput(
                    f"point {point['id']} is for subject {point['subject']!r}, not {text[:60]!r}"
                )
            return point["subject"]
        return self.subject(text)

    def course(self, subject: str) -> Course:
        if subject not in self._courses:
            self._courses[subject] = self.history.course(subject)
        if subject in self._unapplied:
            self._courses[subject] = self._courses[subject].adding(self._unapplied.pop(subject))
        return self._courses[subject]

    def add(self, record: Record) -> None:
        if record["id"] > MAX_RECORDS:
            raise LimitExceeded(f"an experiment may have {MAX_RECORDS:,} records at most")
        self.records.append(record)
        self._unapplied.setdefault(record["subject"], []).append(record)

    def add_starts(self, lines: Iterable[Line]) -> None:
        """They come first, since every date is counted from one."""
        for line in lines if "start" in marks_of(self.history.problem) else ():
            if text := text_in(line.cells.get("start")):
                with about(line.label):
                    self.add_start(self.subject_of(line), text)

    def add_start(self, subject: str, text: str) -> None:
        calendar, history = self.history.problem.calendar, self.history
        assert calendar is not None
        with about("start"):
            start = moment_in(text, calendar.zone)
        fixed = subject in self._started
        self._started.add(subject)
        if (earlier := self.course(subject).start) == start:
            return
        if fixed or (earlier and history.has_begun(subject)):
            raise Conflict(
                f"the clock of {repr(subject) if subject else 'this subject'} started at "
                f"{calendar.date_of(0, earlier)}, and times have been counted from there"
            )
        self.add(
            StartRecord(id=self.next_id, subject=subject, kind="start", date=start.isoformat())
        )

    def add_covariates(self, subject: str, time: float, values: dict[str, float]) -> None:
        self.add(
            CovariateRecord(
                id=self.next_id, subject=subject, kind="covariates", time=time, values=values
            )
        )

    def add_doses(self, doses: Sequence[ToldDose]) -> None:
        if len(doses) > MAX_DOSES:
            raise LimitExceeded(f"one request may tell {MAX_DOSES:,} doses at most")
        for position, told in enumerate(doses, 1):
            with about(f"dose {position}"):
                course = self.course(self.subject(told.subject))
                record = dose_record(course, told, self.next_id)
                self.notes += double_dose_note(course, record)
                self.add(record)
                check_dose_count(self.course(course.name))
                self.notes += overtaking_note(self.course(course.name), record)

    def event(self, readings: list[Reading]) -> Told | None:
        if not readings and not self.records:
            return None
        event = Told(kind="told", readings=readings)
        if self.records:
            event["records"] = self.records
        if self.patient and self.history.problem.follows_subjects:
            event["patient"] = self.patient
        for subject in {record["subject"] for record in self.records}:
            check_size(self.course(subject))
        return event

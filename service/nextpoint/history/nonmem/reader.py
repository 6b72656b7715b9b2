"""Turns a NONMEM data set into the loop's own rows and records."""

import math
import re
from collections.abc import Sequence

from nextpoint.engine.problem import Problem
from nextpoint.history.cells import row_time, text_in
from nextpoint.history.course import Course
from nextpoint.history.events import DoseRecord, HistoryRecord
from nextpoint.history.ledger import Ledger
from nextpoint.history.lines import Line, columns_of, lines_of, marks_of, model_names, receipt_for
from nextpoint.history.nonmem.columns import data_items, is_comment
from nextpoint.history.nonmem.notes import dosing_notes
from nextpoint.history.nonmem.record import RESET, RESET_AND_DOSE, SAMPLE, DataRecord, reads_of
from nextpoint.history.nonmem.repeats import Repeats
from nextpoint.model.cells import all_columns, number_in
from nextpoint.model.messages import about, listing
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import Receipt
from nextpoint_client.v1.spec_pb2 import Cell, Row

# Among numbered subjects: a row that is commented out, or that sums up a spreadsheet.
_NO_SUBJECT = re.compile(r"c\d*|(grand )?totals?:?|sum|mean|average|median", re.IGNORECASE)


def read_data_set(ledger: Ledger, rows: Sequence[Row]) -> tuple[list[Line], Receipt]:
    """The rows with a reading. Doses, and covariates on other rows, go into the ledger."""
    problem = ledger.history.problem
    items = data_items(problem, rows)
    columns = _model_columns(problem, rows, items)
    receipt = receipt_for(problem, all_columns(rows), dict.fromkeys(items, "") | columns)
    by_subject: dict[str, list[DataRecord]] = {}
    reads = reads_of(problem)
    for row, line in zip(rows, lines_of(rows, columns), strict=True):
        record = DataRecord(problem, line, row, items, reads)
        if record.is_plain or not is_comment(row, items):
            with about(line.label):
                subject = ledger.subject_of(line)
            by_subject.setdefault(subject, []).append(record)
    _refuse_remarks(by_subject)
    has_doses = False
    for records in by_subject.values():
        for record in records:
            with about(record.line.label):
                has_doses |= record.is_dose
    readers = [_Reader(ledger, name, receipt, has_doses) for name in by_subject]
    for reader, records in zip(readers, by_subject.values(), strict=True):
        reader.read(records)
    if repeated := sum(reader.repeats.count for reader in readers):
        receipt.notes.append(f"{repeated} of the readings had been told before, and count once.")
    if unused := [number for reader in readers for number in reader.unused_censored]:
        receipt.notes.append(
            f"Censored, but left out by MDV 1: line {listing(unused)}. With MDV 0 they would count."
        )
    if problem.spec.odes and any(reader.covariates_change for reader in readers):
        receipt.notes.append(
            "A covariate's new value holds from its record on. NONMEM would apply it from the "
            "record before."
        )
    receipt.notes.extend(dosing_notes(ledger, set(items.values())))
    receipt.skipped_rows.sort()
    return [line for reader in readers for line in reader.lines], receipt


def _model_columns(problem: Problem, rows: Sequence[Row], items: dict[str, str]) -> dict[str, str]:
    columns = columns_of(problem, rows, (*model_names(problem), *marks_of(problem)))
    for column, item in items.items():
        name = {"ID": "subject", "TIME": problem.clock_name}.get(item)
        if item == "DV":
            columns.pop(column, None)
        elif name and name not in columns.values():
            columns[column] = name
    if "DV" not in items.values() and not {"AMT", "EVID"} & {*items.values()}:
        raise InvalidInput("the data set has no column DV")
    return columns


def _refuse_remarks(by_subject: dict[str, list[DataRecord]]) -> None:
    flagged = [name for name in by_subject if _NO_SUBJECT.fullmatch(name)]
    if flagged and any(name.isdecimal() for name in by_subject):
        raise InvalidInput(
            f"{by_subject[flagged[0]][0].line.label}: the ID {flagged[0]!r} could be a subject or "
            "a remark; start a remark with #"
        )


class _Reader:
    """Goes through one subject's records in order."""

    def __init__(self, ledger: Ledger, subject: str, receipt: Receipt, has_doses: bool) -> None:
        self.lines: list[Line] = []
        self.covariates_change = False
        self.unused_censored: list[int] = []
        self._ledger, self._subject, self._receipt = ledger, subject, receipt
        self._problem, self._has_doses = ledger.history.problem, has_doses
        self._is_dated = "date" in marks_of(self._problem)
        self._covariates: dict[str, float] = {}
        self._doses: list[tuple[DataRecord, float]] = []
        self._resets: list[float] = []
        self._time = self._recorded = -math.inf
        # Whether a dose or a reset has come at this very time, and then a reading.
        self._dosed = self._sampled_after = False
        self.repeats = Repeats(ledger.course(subject) if has_doses else Course(self._problem, ""))

    def read(self, records: Sequence[DataRecord]) -> None:
        self._ledger.add_starts(record.line for record in records)
        course, times = self._ledger.course(self._subject), []
        for record in records:
            with about(record.line.label):
                if math.isnan(time := row_time(record.line.cells, course, None)):
                    if self._problem.clock_name:
                        raise InvalidInput("it has no TIME")
                    time = 0.0
                self._take(record, time)
            times.append(time)
        self.repeats.refuse_changed()
        # Among subjects with doses, one with none had a placebo, unless some were told earlier.
        is_placebo = self._has_doses and not any(r["kind"] == "dose" for r in course.records)
        if self._problem.spec.odes and (self._doses or self._resets or is_placebo):
            self._add_history(times[0])

    def _take(self, record: DataRecord, time: float) -> None:
        if time < self._time and self._has_doses:
            raise InvalidInput(
                f"TIME goes back from {self._time:g} to {time:g}; sort each subject's records, and "
                "keep one clock running through all its occasions"
            )
        if time != self._time:
            self._time, self._dosed, self._sampled_after = time, False, False
        if record.is_dose or record.event == RESET:
            self._take_dose(record, time)
        cells, values = dict(record.line.cells), {}
        for name in self._problem.model.structure.covariates:
            # AMT may be a covariate of a closed form, and is zero on the other records.
            if name in cells and (record.is_dose or name.upper() != "AMT"):
                values[name] = number_in(cells[name], name)
        changed = {n: v for n, v in values.items() if v == v and v != self._covariates.get(n)}
        self.covariates_change |= not self._covariates.keys().isdisjoint(changed)
        self._covariates |= changed
        carried = record.event == SAMPLE and self._take_sample(record, cells, time)
        # At one time a record outranks a reading, so a later reading's change is recorded too.
        if changed and self._problem.follows_subjects and (not carried or time == self._recorded):
            self._ledger.add_covariates(self._subject, time, changed)
            self._recorded = time

    def _take_dose(self, record: DataRecord, time: float) -> None:
        if not self._problem.spec.odes:
            is_covariate = "AMT" in map(str.upper, self._problem.model.structure.covariates)
            is_single = not (time or self._doses or record.event >= RESET)
            is_plain = not any(abs(record.number(item)) > 0 for item in ("ADDL", "SS"))
            if not (is_covariate and is_single and is_plain):
                raise InvalidInput(
                    "it is a dose, and the model has no `odes` for it to go into; a closed form "
                    "can read one dose at TIME 0 from a covariate called AMT"
                )
        if time < 0:
            raise InvalidInput(f"it is a dose at {time:g}, and the model starts at 0")
        if self._sampled_after:
            raise InvalidInput("it puts a sample between two doses at one TIME; give it its own")
        if record.event in (RESET, RESET_AND_DOSE) and (time or self._doses):
            if self._doses and self._doses[-1][1] == time:
                raise InvalidInput("it resets a dose at the same TIME; drop that dose")
            self._resets.append(time)
        if record.is_dose:
            self._doses.append((record, time))
        self._dosed = True

    def _take_sample(self, record: DataRecord, cells: dict[str, Cell], time: float) -> bool:
        """Whether it has a reading to store."""
        structure = self._problem.model.structure
        if record.code("MDV", range(2)):
            if any(abs(record.number(item)) > 0 for item in ("CENS", "BLQ")):
                self.unused_censored.append(record.line.number)
            self._receipt.skipped_rows.append(record.line.number)
            return False
        if record.text("DV") or any(record.text(i) not in ("", "0") for i in ("CENS", "BLQ")):
            response = record.response()
            if text_in(cells.get(response)):
                raise InvalidInput(f"it has {response} both in DV and in a column of that name")
            cells[response] = record.reading(response)
        given = [name for name in structure.responses if text_in(cells.get(name))]
        if not given:
            self._receipt.skipped_rows.append(record.line.number)
        new = {
            name: cells[name]
            for name in given
            if not self.repeats.match(record.line.label, time, name, cells[name], self._covariates)
        }
        if not new:
            return False
        settings = {n: cell for n, cell in cells.items() if n not in structure.responses}
        settings |= {name: Cell(number=value) for name, value in self._covariates.items()}
        if self._problem.clock_name:
            settings[self._problem.clock_name] = Cell(number=time)
        if self._is_dated:
            settings.pop("date", None)
        if self._dosed and self._problem.spec.odes:
            settings["after_dose"], self._sampled_after = Cell(number=1), True
        # Responses that were measured together are one point of the budget.
        last = self.lines[-1].cells if self.lines else {}
        has_room = self.lines and last.keys().isdisjoint(new)
        if has_room and {n: c for n, c in last.items() if n not in structure.responses} == settings:
            last.update(new)
        else:
            self.lines.append(record.line._replace(cells=settings | new))
        return True

    def _add_history(self, first: float) -> None:
        ledger, number = self._ledger, self._ledger.next_id
        doses: list[DoseRecord] = []
        for record, time in self._doses:
            with about(record.line.label):
                doses.append(record.dose(number + 1 + len(doses), self._subject, time))
        ends = [d["time"] + (d.get("count", 1) - 1) * d.get("every", 0.0) for d in doses]
        for dose, end, (record, _) in zip(doses, ends, self._doses, strict=True):
            if any(dose["time"] < reset <= end for reset in self._resets):
                raise InvalidInput(f"{record.line.label}: its ADDL doses run on past a reset")
        history = HistoryRecord(
            id=number,
            subject=self._subject,
            kind="history",
            first=first,
            doses=len(doses),
            last=(last := max([self._time, *ends])),
            includes_last=last in ends,
        )
        if self._resets:
            history["resets"] = self._resets
        ledger.add(history)
        for dose in doses:
            ledger.add(dose)

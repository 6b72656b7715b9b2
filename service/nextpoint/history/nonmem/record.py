"""What one record of a NONMEM data set says."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

from nextpoint.engine.problem import Problem
from nextpoint.history.cells import says_below_limit, text_in
from nextpoint.history.dosing import planned_durations, states_of
from nextpoint.history.events import DoseRecord
from nextpoint.history.lines import Line
from nextpoint.history.nonmem.columns import DOSING
from nextpoint.history.told_doses import usual_state
from nextpoint.model.cells import number_in, reading_in
from nextpoint.model.dynamics.regimen import MAX_DOSES
from nextpoint.model.laws import Law
from nextpoint.model.messages import listing
from nextpoint.model.structure import names_in
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Cell, Row

SAMPLE, DOSE, OTHER, RESET, RESET_AND_DOSE = range(5)

# For each response, the names that it reads itself, and not just through what they drive.
Reads = Mapping[str, set[str]]


class DataRecord:
    """It keeps plain numbers, since a data set has many cells and each is looked at often."""

    def __init__(
        self, problem: Problem, line: Line, row: Row, items: Mapping[str, str], reads: Reads
    ) -> None:
        # The cells under the model's own names.
        self.line = line
        self.problem, self._reads = problem, reads
        self._numbers: dict[str, float] = {}
        # The items that are not finite numbers.
        self._others: dict[str, Cell] = {}
        cells = row.cells
        for column in filter(cells.__contains__, items):
            if (cell := cells[column]).HasField("number") and math.isfinite(cell.number):
                self._numbers[items[column]] = cell.number
            else:
                self._others[items[column]] = cell

    @property
    def is_plain(self) -> bool:
        """Whether it has a number, and no text that could comment it out."""
        return bool(self._numbers) and "C" not in self._others and "ID" not in self._others

    def has(self, item: str) -> bool:
        return item in self._numbers or item in self._others

    def number(self, item: str) -> float:
        """NaN where it is empty."""
        if item in self._others:
            return number_in(self._others[item], item)
        return self._numbers.get(item, math.nan)

    def text(self, item: str) -> str:
        if item in self._numbers:
            return f"{self._numbers[item]:.15g}"
        return text_in(self._others.get(item))

    def code(self, item: str, allowed: range) -> int:
        """Zero where it is empty."""
        if math.isnan(value := self.number(item)):
            return 0
        if value not in allowed:
            raise InvalidInput(f"{item} is {value:g}, and must be one of {listing(allowed)}")
        return int(value)

    @cached_property
    def event(self) -> int:
        given = [item for item in DOSING if item != "II" and abs(self.number(item)) > 0]
        if math.isnan(self.number("EVID")):
            # RATE and the like may have been filled down the column.
            reading = self.text("DV")
            if "AMT" in given and reading not in ("", "0") and self.number("MDV") != 1:
                raise InvalidInput("it has both an AMT and a DV; give each a record of its own")
            return DOSE if "AMT" in given or (given and not reading) else SAMPLE
        event = self.code("EVID", range(5))
        if event not in (DOSE, RESET_AND_DOSE) and "AMT" in given:
            raise InvalidInput(f"AMT is {self.number('AMT'):g}, but EVID {event} is not a dose")
        return event

    @property
    def is_dose(self) -> bool:
        return self.event in (DOSE, RESET_AND_DOSE)

    def dose(self, number: int, subject: str, time: float) -> DoseRecord:
        amount, every, steady = self.number("AMT"), self.number("II"), self.code("SS", range(4))
        if not amount >= 0:
            raise InvalidInput("it is a dose, and needs an AMT of zero or more")
        if steady == 2:
            raise InvalidInput("SS 2, which adds one steady state to another, is not supported")
        if (more := self.number("ADDL")) < 0 or more % 1 > 0:
            raise InvalidInput(f"ADDL is {more:g}, and must be a whole number, zero or more")
        if more >= MAX_DOSES:
            raise LimitExceeded(f"ADDL: a subject may have {MAX_DOSES:,} doses at most")
        if (steady or more > 0) and not every > 0:
            raise InvalidInput(f"{'SS' if steady else 'ADDL'} needs an II of more than zero")
        into = self._state() or usual_state(self.problem, "CMT")
        record = DoseRecord(
            id=number, subject=subject, kind="dose", name="", time=time, amount=amount, into=into
        )
        if steady or more > 0:
            record["every"] = every
        if steady:
            record["steady_state"] = True
        if more > 0:
            record["count"] = int(more) + 1
        self._add_duration(record)
        return record

    def _add_duration(self, record: DoseRecord) -> None:
        rate, duration = self.number("RATE"), self.number("DUR")
        if duration < 0:
            raise InvalidInput(f"DUR is {duration:g}, and must be zero or more")
        if rate > 0:
            record["duration"], record["fixed_rate"] = record["amount"] / rate, True
            if duration > 0 and not math.isclose(duration, record["duration"], rel_tol=0.01):
                raise InvalidInput(f"DUR is {duration:g}, but AMT / RATE is {record['duration']:g}")
        elif rate < 0 and rate != -2:
            raise InvalidInput(
                f"RATE {rate:g} is not supported; give the rate, or -2 for the spec's `duration`"
            )
        elif rate != -2 or duration > 0:
            record["duration"] = duration if duration > 0 else 0.0
        elif len(planned := planned_durations(self.problem, record["into"])) != 1:
            raise InvalidInput(
                f"RATE -2 needs one `duration` among the spec's doses into {record['into']}"
            )
        elif known := planned.pop():
            record["duration"] = known

    def _state(self) -> str | None:
        states = states_of(self.problem)
        if not states or math.isnan(number := self.number("CMT")) or not number:
            return None
        if number not in range(1, len(states) + 1):
            raise InvalidInput(f"CMT is {number:g}, and the odes are {_numbered(states)}")
        return states[int(number) - 1]

    def response(self) -> str:
        """The one that DV is a reading of."""
        structure = self.problem.model.structure
        names = structure.responses
        if (label := self.text("DVID")) in names:
            return label
        if label not in ("", "0"):
            if not label.isdecimal() or int(label) > len(names):
                raise InvalidInput(
                    f"DVID is {label[:40]}, and the responses are {_numbered(names)}"
                )
            return names[int(label) - 1]
        # Those with a column of their own are not in DV.
        names = tuple(name for name in names if name not in self.line.cells) or names
        if state := self._state():
            names = tuple(name for name in names if state in self._reads[name])
            if not names:
                raise InvalidInput(
                    f"CMT {self.number('CMT'):g} is {state}, which no response measures; CMT "
                    f"counts the odes: {_numbered(states_of(self.problem))}"
                )
        if len(names) > 1:
            raise InvalidInput(f"it needs a DVID: {_numbered(structure.responses)}")
        return names[0]

    def reading(self, response: str) -> Cell:
        """DV, or the limit that it lies beyond."""
        cell = (
            Cell(number=self._numbers["DV"])
            if "DV" in self._numbers
            else self._others.get("DV", Cell())
        )
        censored = self.code("CENS", range(-1, 2))
        if self.code("BLQ", range(2)) and censored < 0:
            raise InvalidInput("BLQ says that it is below the limit, and CENS that it is above")
        key, relation = ("uloq", ">") if censored < 0 else ("lloq", "<")
        limit = self.number(key.upper())
        if not (censored or self.code("BLQ", range(2))):
            return self._unflagged(cell)
        if math.isnan(limit) and not says_below_limit(cell):
            value, written = reading_in(cell, "DV")
            # Under CENS, DV holds the limit. Under BLQ it is often zero, or half of the limit.
            limit = value if written or (censored and value) else math.nan
        if math.isnan(limit):
            if (response, relation) not in self.problem.limits:
                raise InvalidInput(
                    f"it is censored, and needs its limit in {key.upper()} or in the spec's `{key}`"
                )
            limit = self.problem.limits[response, relation]
        return Cell(text=f"{relation}{limit!r}")

    def _unflagged(self, cell: Cell) -> Cell:
        """Where no column says whether a value is beyond a limit, the value itself does."""
        low, high = self.number("LLOQ"), self.number("ULOQ")
        if says_below_limit(cell):
            return cell if math.isnan(low) else Cell(text=f"<{low!r}")
        value, relation = reading_in(cell, "DV")
        if not relation and not self.has("CENS"):
            if value < low and not self.has("BLQ"):
                return Cell(text=f"<{low!r}")
            if value > high:
                return Cell(text=f">{high!r}")
        return cell


def reads_of(problem: Problem) -> Reads:
    laws = problem.model.structure.likelihoods if problem.spec.odes else ()
    return {name: _read_by(problem, law) for name, law in laws}


def _read_by(problem: Problem, law: Law) -> set[str]:
    defined, names = problem.model.structure.defined, names_in(law.arguments)
    waiting = [*names]
    while waiting:
        if (name := waiting.pop()) in defined:
            waiting += (found := names_in([defined[name]]) - names)
            names |= found
    return names


def _numbered(names: Sequence[str]) -> str:
    return listing(f"{number} {name}" for number, name in enumerate(names, 1))

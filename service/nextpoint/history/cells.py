"""Cells that take more than a number: subjects, dates, and values below a limit."""

import math
import re
from collections.abc import Mapping
from datetime import datetime, timedelta

from nextpoint.engine.problem import Problem
from nextpoint.history.course import Course
from nextpoint.history.events import HandedOut
from nextpoint.history.lines import marks_of
from nextpoint.model.cells import number_in, reading_in
from nextpoint.model.messages import about
from nextpoint_client.errors import InvalidInput
from nextpoint_client.numerals import EMPTY_CELLS
from nextpoint_client.v1.spec_pb2 import Cell

# People write times to the minute.
SAME_MOMENT_SECONDS = 60
_DATE_LIKE = re.compile(r"\d:\d\d|\d[-/]\d+[-/]\d")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?")
_WHOLE = re.compile(r"(0|[1-9]\d*)\.0*|\d\.\d+[eE]\+\d\d")
_SERIAL, _SERIAL_EPOCH = re.compile(r"[2-7]\d{4}(\.\d*)?"), datetime(1899, 12, 30)
_MAX_NAME = 200
_EMPTY = Cell()
_BELOW_LIMIT = "blq", "bql", "bloq", "blloq", "<lloq", "<loq"


def text_in(cell: Cell | None) -> str:
    """Empty if the cell is."""
    if cell is None:
        return ""
    if cell.WhichOneof("content") == "number":
        return f"{cell.number:.15g}"
    return "" if cell.text.strip().casefold() in EMPTY_CELLS else cell.text.strip()


def says_below_limit(cell: Cell) -> bool:
    return cell.text.replace(" ", "").casefold() in _BELOW_LIMIT


def value_in(problem: Problem, cell: Cell, response: str) -> tuple[float, str]:
    """As `reading_in`, and where the response has an `lloq` the cell may just say BLQ."""
    if (response, "<") in problem.limits and says_below_limit(cell):
        return problem.limits[response, "<"], "<"
    return reading_in(cell, response)


def subject_name(text: str) -> str:
    """`7`, and `7.0` from a table of floats, are one subject."""
    if len(text := text.strip()) > _MAX_NAME:
        raise InvalidInput(f"a subject's name may have {_MAX_NAME} characters at most")
    return f"{float(text):.15g}" if _WHOLE.fullmatch(text) else text


def time_in(cell: Cell, name: str, course: Course) -> float:
    """NaN if the cell is empty."""
    if not (cell.text and _DATE_LIKE.search(cell.text)):
        return number_in(cell, name)
    if not (calendar := course.problem.calendar):
        raise InvalidInput(
            f"{name} is {cell.text[:40]!r}; give a number, or for dates give the clock input a "
            "`start` and a `time_zone`"
        )
    with about(name):
        return calendar.time_of(cell.text, course.start)


def _date_in(cell: Cell) -> str:
    """A spreadsheet that has lost a date's format shows the days since its epoch."""
    if not _SERIAL.fullmatch(text := text_in(cell)):
        return text
    moment = _SERIAL_EPOCH + timedelta(seconds=round(float(text) * 86400))
    # A whole number is a day with no time, which is not to be taken for midnight.
    return str(moment if float(text) % 1 else moment.date())


def row_time(cells: Mapping[str, Cell], course: Course, planned: HandedOut | None) -> float:
    """From the clock's own column, a `date`, or both. NaN if the row gives none."""
    name, calendar = course.problem.clock_name or "", course.problem.calendar
    cell = cells.get(name, _EMPTY)
    if (
        not calendar
        or "date" not in marks_of(course.problem)
        or not (date := _date_in(cells.get("date", _EMPTY)))
    ):
        return time_in(cell, name, course)
    if _TIME_OF_DAY.fullmatch(cell.text.strip()):
        return time_in(Cell(text=f"{date} {cell.text}"), "date", course)
    with about("date"):
        dated = calendar.time_of(date, course.start)
    given = time_in(cell, name, course)
    near = SAME_MOMENT_SECONDS / calendar.unit.total_seconds()
    if math.isnan(given):
        return dated
    if abs(given - dated) < near:
        return given
    # A point comes with both. The one that was changed is the actual time.
    if planned and given == planned["inputs"][name]:
        return dated
    if planned and abs(dated - planned["inputs"][name]) < near:
        return given
    raise InvalidInput(f"{name} is {given:g}, but the date makes it {dated:g}; give only one")

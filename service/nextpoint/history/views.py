"""The history as the messages that users see."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice

from nextpoint.history import dosing
from nextpoint.history.cells import subject_name
from nextpoint.history.events import HandedOut
from nextpoint.history.lines import marks_of
from nextpoint.history.rows import fill_row
from nextpoint.history.standing import spent_by
from nextpoint.history.state import Entry, History, of_subjects
from nextpoint.history.wording import describe_record
from nextpoint.model.messages import suggestion
from nextpoint_client.errors import InvalidInput, NotFound
from nextpoint_client.v1 import results_pb2 as results
from nextpoint_client.v1.spec_pb2 import Cell, NamedNumber

_ALL = slice(None)
_STATES = {name.removeprefix("POINT_STATE_").lower(): n for name, n in results.PointState.items()}


def known_subject(history: History, text: str) -> str:
    """The name as the history keeps it. A misspelt one must not pass for a new subject."""
    if (name := subject_name(text)) in ("", history.patient):
        return ""
    if not history.problem.is_cohort:
        raise InvalidInput("subject: it needs `individual` in the model")
    if name not in history.courses:
        raise NotFound(f"there is no subject {name!r}{suggestion(name, history.courses)}")
    return name


def date_of(history: History, subject: str, time: float) -> str:
    calendar = history.problem.calendar
    return calendar.date_of(time, history.course(subject).start) if calendar else ""


def point_message(history: History, point: HandedOut, state: str) -> results.Point:
    return fill_point(results.Point(), history, point, state)


def fill_point(
    message: results.Point, history: History, point: HandedOut, state: str
) -> results.Point:
    """Quicker than to make a message and copy it into its place."""
    message.id, message.state = point["id"], _STATES[state]
    for name, value in point["inputs"].items():
        message.inputs.add(name=name, value=value)
    for name, value in point["covariates"].items():
        message.covariates.add(name=name, value=value)
    if subject := point.get("subject", ""):
        message.subject = subject
    if "sensor" in point or "group" in point:
        message.sensor, message.group = point.get("sensor", 0), point.get("group", 0)
    if history.problem.site_names:
        message.names.update(history.problem.site_names.at(point["inputs"]))
    if history.problem.calendar:
        message.date = date_of(history, subject, history.course(subject).time_of(point["inputs"]))
    if window := point.get("window"):
        message.window.min, message.window.max = window
        message.window_dates.extend(filter(None, (date_of(history, subject, t) for t in window)))
    return message


def points(
    history: History, pending_only: bool, subject: str = "", part: slice = _ALL
) -> list[results.Point]:
    def state(number: int) -> str:
        return "measured" if number in history.settled else history.released.get(number, "pending")

    chosen = _of(history, subject, (history.pending if pending_only else history.points).values())
    return [point_message(history, point, state(point["id"])) for point in _cut(chosen, part)]


def observations(
    history: History, include_voided: bool, subject: str = "", part: slice = _ALL
) -> list[results.Observation]:
    found, is_dated = [], history.problem.calendar and "date" in marks_of(history.problem)
    own = _of(history, subject, history.observations.values())
    if history.voided and not include_voided:
        own = (reading for reading in own if reading["id"] not in history.voided)
    for reading in _cut(own, part):
        number = reading["id"]
        found.append(observation := results.Observation(id=number, point=reading["point"]))
        row = fill_row(observation.row, reading)
        if is_dated:
            course = history.course(reading.get("subject", ""))
            if date := date_of(history, course.name, course.time_of(reading["inputs"])):
                row.cells["date"].text = date
        if number in history.voided:
            observation.voided, observation.reason = True, history.voided[number]
        if number in history.corrects:
            observation.corrects = history.corrects[number]
    return found


def records(
    history: History, include_voided: bool, subject: str, part: slice = _ALL
) -> list[results.Record]:
    own = _of(history, subject, history.records.values())
    return [
        results.Record(
            id=record["id"],
            subject=record["subject"],
            kind=record["kind"],
            description=describe_record(record),
            voided=record["id"] in history.struck,
            reason=history.struck.get(record["id"], ""),
        )
        for record in [r for r in own if include_voided or r["id"] not in history.struck][part]
    ]


def subjects(history: History) -> list[results.Subject]:
    spent, pending = spent_by(history), Counter(p.get("subject") for p in history.pending.values())
    return [
        results.Subject(
            name=name,
            covariates=_named(course.baseline),
            observation_count=len(course.readings),
            pending_count=pending[name],
            budget_spent=spent[name],
            start=date_of(history, name, 0),
        )
        for name, course in history.courses.items()
        if name
    ]


def doses(history: History, subject: str, part: slice = _ALL) -> list[results.DoseInUse]:
    """With no subject yet, the plan."""
    problem, name = history.problem, known_subject(history, subject)
    if not problem.spec.odes:
        return []
    states, found = dosing.states_of(problem), []
    names = [name] if name else history.courses or [""]
    in_use = (
        (n, given) for n in names for given in dosing.in_use(history.course(n).doses.values())
    )
    for each, given in islice(in_use, part.start, part.stop):
        dose, entry = given.dose, dosing.entry_of(problem, given.dose)
        message = results.DoseInUse(
            subject=each,
            name=given.name,
            time=dose.time,
            date=date_of(history, each, dose.time),
            amount=_number_or_formula(dose.amount, entry.amount),
            into=states[dose.into],
            duration=_number_or_formula(dose.duration, entry.duration),
            steady_every=dose.steady_interval,
            record=given.record,
        )
        found.append(message)
    return found


def _number_or_formula(value: float | None, formula: str) -> Cell:
    try:
        return Cell(number=float(formula or 0) if value is None else value)
    except ValueError:
        return Cell(text=formula)


def _cut(entries: Iterable[Entry], part: slice) -> Iterable[Entry]:
    return islice(entries, part.start, part.stop)


def _of(history: History, subject: str, entries: Iterable[Entry]) -> Iterable[Entry]:
    name = known_subject(history, subject)
    return of_subjects(entries, [name]) if name else entries


def _named(values: Mapping[str, float]) -> list[NamedNumber]:
    return [NamedNumber(name=name, value=value) for name, value in values.items()]

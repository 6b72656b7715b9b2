"""Checks each change to what was asked or told, and makes its event."""

import math
from collections.abc import Sequence

from nextpoint.history.cells import subject_name
from nextpoint.history.events import Corrected, Narrowed, Purged, Release, Released, Struck, Voided
from nextpoint.history.lines import marks_of, model_names
from nextpoint.history.rows import Batch, read_batch, row_of
from nextpoint.history.state import History, of_subjects
from nextpoint.history.views import known_subject
from nextpoint.model.cells import column_names
from nextpoint.model.messages import listing, suggestion
from nextpoint_client.errors import Conflict, Infeasible, InvalidInput, LimitExceeded, NotFound
from nextpoint_client.v1.spec_pb2 import Row, Window

MAX_REASON = 2000
# A longer number may be one by which a hospital knows the person.
_SERIAL_DIGITS = 4


def release(history: History, points: Sequence[int], state: Release, reason: str) -> Released:
    if not points:
        raise InvalidInput("name at least one point")
    for point in points:
        if point not in history.points:
            raise NotFound(f"there is no point {point}")
        if point in history.settled:
            raise Conflict(
                f"point {point} is measured; void observation {history.settled[point]} instead"
            )
        if point not in history.pending:
            raise Conflict(f"point {point} is {history.released[point]} already")
    unique = list(dict.fromkeys(points))
    return Released(
        kind="released", points=unique, state=state, reason=checked_reason(reason, needed=False)
    )


def void(history: History, observation: int, reason: str) -> Voided:
    if observation not in history.observations:
        raise NotFound(f"there is no observation {observation}")
    if observation in history.voided:
        raise Conflict(f"observation {observation} has been voided or corrected already")
    return Voided(
        kind="voided", observation=observation, reason=checked_reason(reason, needed=True)
    )


def strike(history: History, number: int, reason: str) -> Struck:
    if not (record := history.records.get(number)):
        raise NotFound(f"there is no record {number}")
    if number in history.struck:
        raise Conflict(f"record {number} has been voided already")
    if record["kind"] == "start" and history.has_begun(record["subject"]):
        raise Conflict("times have been counted from that start; void or withdraw those first")
    return Struck(kind="struck", record=number, reason=checked_reason(reason, needed=True))


def correct(
    history: History, observation: int, changes: Row, reason: str
) -> tuple[Corrected, Batch]:
    without = history.after([void(history, observation, reason)])
    old, problem = history.observations[observation], history.problem
    fixed = "start", "group", *["subject"] * (not problem.is_cohort)
    names = [*model_names(problem), *(name for name in marks_of(problem) if name not in fixed)]
    columns = column_names([changes], names)
    if unknown := sorted(set(changes.cells).difference(columns)):
        raise InvalidInput(f"the model has no column {unknown[0]!r}{suggestion(unknown[0], names)}")
    if not columns:
        raise InvalidInput("give the values that change")
    row = row_of(old)
    if old["point"]:
        row.cells["point"].number = old["point"]
    if "date" in marks_of(problem) and "date" in columns.values():
        del row.cells[problem.clock_name or ""]
    for column, name in columns.items():
        row.cells[name].CopyFrom(changes.cells[column])
    batch = read_batch(without, [row])
    if not batch.readings:
        raise InvalidInput("that would leave the observation with no response; void it instead")
    event = Corrected(
        kind="corrected", observation=observation, replacement=batch.readings[0], reason=reason
    )
    return event, batch


def narrow(history: History, name: str, limits: Window, reason: str) -> tuple[Narrowed, list[str]]:
    """The event, and notes on the pending points that it leaves outside."""
    axes = {axis.name: axis for axis in history.problem.space.axes}
    if name not in axes:
        raise InvalidInput(f"{name!r} is not an input{suggestion(name, axes)}")
    axis = axes[name]
    low, high = history.ranges.get(name, (axis.low, axis.high))
    low = limits.min if limits.HasField("min") else low
    high = limits.max if limits.HasField("max") else high
    if not limits.ListFields() or math.isnan(low + high) or low > high:
        raise InvalidInput(f"give {name} a min, a max, or both with the min no larger")
    if low < axis.low or high > axis.high:
        raise InvalidInput(f"the range of {name} must stay within {axis.low:g} to {axis.high:g}")
    if not len(axis.within(low, high).starts):
        raise Infeasible(f"{name} has no allowed value from {low:g} to {high:g}")
    outside = [
        n for n, point in history.pending.items() if not low <= point["inputs"][name] <= high
    ]
    notes = [f"Still pending, outside the new range: point {listing(outside)}."] if outside else []
    return Narrowed(
        kind="narrowed", input=name, min=low, max=high, reason=checked_reason(reason, needed=False)
    ), notes


def purge(history: History, subject: str, reason: str) -> Purged:
    if not history.problem.is_cohort:
        raise InvalidInput("the model has no `individual`, so purge the whole experiment")
    if not (name := subject_name(subject)):
        raise InvalidInput("name the subject")
    history.refuse_purged(name)
    known_subject(history, name)
    observations = {r["id"] for r in of_subjects(history.observations.values(), [name])}
    # One that was first told under another's name holds this subject's values too.
    for replacement, replaced in reversed(history.corrects.items()):
        if replacement in observations:
            observations.add(replaced)
    is_serial = name in history.enrolled or (name.isdecimal() and len(name) <= _SERIAL_DIGITS)
    return Purged(
        kind="purged",
        whole=False,
        points=[point["id"] for point in of_subjects(history.points.values(), [name])],
        observations=sorted(observations),
        records=[record["id"] for record in of_subjects(history.records.values(), [name])],
        subject=name if is_serial else "",
        reason=checked_reason(reason, needed=True),
    )


def checked_reason(text: str, needed: bool) -> str:
    if needed and not text.strip():
        raise InvalidInput("give a reason; the history keeps it")
    if len(text) > MAX_REASON:
        raise LimitExceeded(f"a reason may have {MAX_REASON:,} characters at most")
    return text

"""Checks the events of an imported history by the rules that they met when they were made.

Anyone can compute a chain, so sound hashes say nothing of whether the events are sound.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import json_format

from nextpoint.checkpoints import checkpoint
from nextpoint.engine.problem import Problem
from nextpoint.history import amendments
from nextpoint.history.cells import subject_name
from nextpoint.history.chain import ENTRIES, SALT, SEAL, Link, Node, has_parts, parts, plain
from nextpoint.history.events import (
    Asked,
    Corrected,
    Erased,
    Event,
    HandedOut,
    Reading,
    Record,
    Told,
)
from nextpoint.history.ledger import Ledger
from nextpoint.history.lines import Line, marks_of
from nextpoint.history.rows import check_room, reading_of, row_of
from nextpoint.history.shapes import check_shape
from nextpoint.history.state import History, of_subjects
from nextpoint.history.told_doses import dose_record
from nextpoint.model.messages import about
from nextpoint.space.axis import SLACK
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import ToldDose
from nextpoint_client.v1.spec_pb2 import Cell, Spec, Window

_ON_THEIR_OWN = "archived", "reopened", "purged"
_DOSE_KEYS = {field.name for field in ToldDose.DESCRIPTOR.fields} - {"time"}


def spec_in(creation: Link) -> Spec:
    if any(SEAL in event for event in creation.events):
        raise InvalidInput("the experiment was purged, so there is nothing to import")
    with about("revision 0"):
        _need([sorted(e) for e in creation.events] == [[SALT, "kind", "spec"]], "it has no spec")
        (event,) = creation.events
        _need(event["kind"] == "created" and _is_salted(event), "it is not a creation")
        check_shape(event["spec"], dict[str, Any], "spec")
        try:
            spec = json_format.ParseDict(event["spec"], Spec())
        except (json_format.ParseError, OverflowError, TypeError, ValueError) as error:
            raise InvalidInput(f"spec: {error!a:.200}") from None
        again = json_format.MessageToDict(spec, preserving_proto_field_name=True)
        _need(again == event["spec"], "spec: it is not in the form that `export` writes")
    return spec


def reread(problem: Problem, links: Sequence[Link]) -> History:
    """Of the changes after the creation."""
    history = History(problem)
    for link in links:
        checkpoint("Checking the history", link.revision / len(links))
        with about(f"revision {link.revision}"):
            _need(bool(link.events), "it has no events")
            for stored in link.events:
                event = _opened(stored, problem.is_cohort)
                if event["kind"] in _ON_THEIR_OWN:
                    _need(len(link.events) == 1, f"{event['kind']} must be its only event")
                else:
                    _need(not history.is_archived, "it changes an experiment that is archived")
                _check(history, event)
                history = history.after([event])
    return history


def _opened(stored: Node, is_cohort: bool) -> Event:
    """Without its salts, which must be where a later purge will need them."""
    _need(_is_salted(stored) and "erased" not in stored, "an event has no salt")
    check_shape(stored.get("kind"), str, "kind")
    _need(is_cohort or not has_parts(stored), "only a cohort's entries have salts of their own")
    for key, part in parts(stored) if is_cohort else ():
        check_shape(part, dict[str, Any], key)
        if SEAL in part:
            is_sound = part.keys() <= {"id", "point", SEAL} and ("id" in part) == (key in ENTRIES)
        else:
            is_sound = _is_salted(part) and (key in ENTRIES or part.keys() == {"value", SALT})
        _need(is_sound, f"{key}: it has neither a salt nor a seal")
    event: Any = plain(stored)
    if event["kind"] == "corrected" and "erased" in event:
        check_shape(event["erased"], list[Erased], "replacement")
        _need(len(event["erased"]) == 1 and not event["replacement"], "it has two replacements")
        rest = {key: event[key] for key in event.keys() - {"erased", "replacement"}}
        check_shape(rest | {"kind": "voided"}, Event)
    else:
        check_shape(event, Event)
    return event


def _check(history: History, event: Event) -> None:
    if event["kind"] == "asked":
        _check_ids(history.point_count, event["points"], event, "points")
        _need(bool(event["points"]) or "erased" in event, "it hands out no points")
        for point in event["points"]:
            with about(f"point {point['id']}"):
                _check_point(history, point)
        if "cohort" in event:
            _check_cohort(history, event["cohort"])
    elif event["kind"] == "told":
        _check_ids(history.observation_count, event["readings"], event, "observations")
        _check_ids(history.record_count, event.get("records", []), event, "records")
        _check_told(history, event)
    elif event["kind"] == "corrected":
        _check_correction(history, event)
    elif event["kind"] == "released":
        points = [n for n in event["points"] if _is_left(n, history.points, history.point_count)]
        if points or not event["points"]:
            made = amendments.release(history, points, event["state"], event["reason"])
            _need(made["points"] == points, "it names a point twice")
    elif event["kind"] == "voided":
        if _is_left(event["observation"], history.observations, history.observation_count):
            amendments.void(history, event["observation"], event["reason"])
    elif event["kind"] == "struck":
        if _is_left(event["record"], history.records, history.record_count):
            amendments.strike(history, event["record"], event["reason"])
    elif event["kind"] == "narrowed":
        limits = Window(min=event["min"], max=event["max"])
        amendments.narrow(history, event["input"], limits, event["reason"])
    elif event["kind"] == "purged":
        amendments.checked_reason(event["reason"], needed=True)
        _need(history.problem.is_cohort, "only a cohort has subjects to purge")
        own = of_subjects(history.points.values(), [event["subject"]])
        _need(not own and not history.course(event["subject"]).entries, "its subject has data")
    else:
        amendments.checked_reason(event["reason"], needed=False)


def _is_left(number: int, entries: Mapping[int, object], count: int) -> bool:
    """False if it was purged. One that never was is left for the usual check to refuse."""
    return number in entries or not 0 < number <= count


def _check_ids(
    count: int, entries: Sequence[Any], event: Asked | Told | Corrected, of: str
) -> None:
    ids = [entry["id"] for entry in entries]
    every = sorted(ids + [gone["id"] for gone in event.get("erased", ()) if gone["of"] == of])
    in_turn = ids == sorted(ids) and every == [*range(count + 1, count + len(every) + 1)]
    _need(in_turn, f"its {of} must be numbered in turn from {count + 1}")


def _check_point(history: History, point: HandedOut) -> None:
    problem, structure = history.problem, history.problem.model.structure
    _check_inputs(problem, point)
    for axis in problem.space.axes:
        value, margin = point["inputs"][axis.name], SLACK * axis.span
        _need(axis.low - margin <= value <= axis.high + margin, f"{axis.name} is out of its range")
    _need(point["covariates"].keys() <= {*structure.covariates}, "it has an unknown covariate")
    _need(("subject" in point) == problem.is_cohort, "a point has a subject only in a cohort")
    if "subject" in point:
        _check_name(history, point["subject"])
    sensors, groups = len(problem.space.origins), len(problem.spec.design.groups)
    _need(point.get("sensor") in (range(1, sensors + 1) or [None]), "there is no such sensor")
    _need(point.get("group", 0) <= groups, "there is no such group")
    window = point.get("window", [0, 0])
    _need(len(window) == 2 and window[0] <= window[1], "its window needs a start and an end")


def _check_inputs(problem: Problem, entry: HandedOut | Reading) -> None:
    """Puts them back in the spec's order, which JSON's objects need not keep."""
    names = problem.model.structure.inputs
    _need(entry["inputs"].keys() == {*names}, "its inputs are not those of the model")
    entry["inputs"].update([(name, entry["inputs"].pop(name)) for name in names])


def _check_cohort(history: History, groups: list[list[str]]) -> None:
    names, design = [name for group in groups for name in group], history.problem.spec.design
    sizes = [group.subjects for group in design.groups] or [design.subjects or 1]
    fits = history.problem.is_cohort and [*map(len, groups)] == sizes
    _need(fits and len({*names}) == len(names), "its cohort is not one that the design describes")
    for name in names:
        _check_name(history, name)


def _check_name(history: History, name: str) -> None:
    _need(bool(name) and subject_name(name) == name, f"{name!r:.60} is not a subject's name")
    history.refuse_purged(name)


def _check_correction(history: History, event: Corrected) -> None:
    new = [] if "erased" in event else [event["replacement"]]
    _check_ids(history.observation_count, new, event, "observations")
    if _is_left(event["observation"], history.observations, history.observation_count):
        history = history.after([amendments.void(history, event["observation"], event["reason"])])
        _need(bool(new), "its replacement was purged, and what that replaced was not")
    if new:
        _check_told(history, Told(kind="told", readings=new))


def _check_told(history: History, event: Told) -> None:
    problem, ledger, records = history.problem, Ledger(history), event.get("records", [])
    _need(bool(event["readings"] or records) or "erased" in event, "it tells nothing")
    check_room(history, len(event["readings"]))
    _need(not records or problem.follows_subjects, "the model has no subjects to keep records of")
    if "patient" in event:
        _need(not problem.is_cohort, "a cohort has no one patient")
        ledger.subject(event["patient"])
    for position, record in enumerate(records):
        with about(f"record {record['id']}"):
            name = record["subject"]
            _need(ledger.subject(name) == name, f"{name!r:.60} is not a subject's name")
            if record["kind"] == "history":
                own = records[position + 1 : position + 1 + record["doses"]]
                count = sum(r["kind"] == "dose" and r["subject"] == name for r in own)
                _need(count == record["doses"], "its dose records do not follow it")
            _check_record(ledger, record)
            ledger.add(record)
    named: dict[int, str] = {}
    for reading in event["readings"]:
        with about(label := f"observation {reading['id']}"):
            _check_inputs(problem, reading)
            cells = {**row_of(reading).cells}
            if reading["point"]:
                cells["point"] = Cell(number=reading["point"])
            made = reading_of(ledger, Line(label, 0, cells), reading["id"], named)
            usual = {"after_dose": False}
            _need(usual | (made or {}) == usual | reading, "`tell` would not store it as it is")
    ledger.event([])


def _check_record(ledger: Ledger, record: Record) -> None:
    problem = ledger.history.problem
    if record["kind"] == "dose":
        given: dict[str, Any] = {k: v for k, v in record.items() if k in _DOSE_KEYS}
        told = ToldDose(**given)
        if "time" in record:
            told.time.number = record["time"]
        if not record["name"]:
            _need(bool(told.into), "an extra dose needs its `into`")
            # A data set may leave the duration to the plan.
            told.duration = record.get("duration", 0.0)
        _need("duration" in record or not record.get("fixed_rate"), "fixed_rate needs a duration")
        made = dose_record(ledger.course(record["subject"]), told, record["id"])
        _need(made["name"] == record["name"], "its name has spaces around it")
    elif record["kind"] == "covariates":
        known = problem.model.structure.covariates
        _need(record["values"].keys() <= {*known}, "it has an unknown covariate")
    elif record["kind"] == "start":
        _need("start" in marks_of(problem), "the clock has no calendar")
        trial = Ledger(ledger.history)
        trial.add_start(record["subject"], record["date"])
        made_dates = [r["date"] for r in trial.records if r["kind"] == "start"]
        _need(made_dates == [record["date"]], "its date is not new, or not as `tell` writes one")
    else:
        _need(bool(problem.spec.odes), "the model has no `odes` for a dose to go into")
        _need(record["first"] <= record["last"], "its first time is after its last")
        _need(min(record.get("resets", ()), default=0) >= 0, "it has a reset before 0")


def _is_salted(node: Node) -> bool:
    return isinstance(salt := node.get(SALT), str) and bool(re.fullmatch("[0-9a-f]{32}", salt))


def _need(holds: bool, otherwise: str) -> None:
    if not holds:
        raise InvalidInput(otherwise)

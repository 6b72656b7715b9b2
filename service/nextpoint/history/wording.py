"""Events and records in words."""

from collections.abc import Mapping

from nextpoint.engine.loop_keys import EXTRA
from nextpoint.history.chain import SEAL
from nextpoint.history.events import (
    Asked,
    Corrected,
    DoseRecord,
    Event,
    HandedOut,
    Reading,
    Record,
    Told,
)
from nextpoint.model.messages import listing


def describe(event: Event) -> str:
    if SEAL in event:
        return "purged"
    if event["kind"] == "asked":
        points = event["points"]
        asked = [f"point {p['id']}{_whose(p)}: {_values(p['inputs'], {})}" for p in points]
        return "; ".join([*asked, *_erased(event)])
    if event["kind"] == "told":
        told = [
            f"record {r['id']}{_whose(r)}: {describe_record(r)}" for r in event.get("records", ())
        ]
        return "; ".join([*told, *map(_reading, event["readings"]), *_erased(event)])
    if event["kind"] == "released":
        what = f"point {listing(event['points'], most=len(event['points']))}: {event['state']}"
    elif event["kind"] == "voided":
        what = f"observation {event['observation']}"
    elif event["kind"] == "struck":
        what = f"record {event['record']}"
    elif event["kind"] == "corrected":
        (new,) = _erased(event) or [_reading(event["replacement"])]
        what = f"observation {event['observation']} replaced by {new}"
    elif event["kind"] == "narrowed":
        what = f"{event['input']} from {event['min']:.10g} to {event['max']:.10g}"
    elif event["kind"] == "purged" and not event["whole"]:
        counts = (f"{of} {len(event[of])}" for of in ("points", "observations", "records"))
        who = f"subject {event['subject']}" if event["subject"] else "a subject"
        what = f"{who}: {', '.join(counts)}"
    else:
        what = "the experiment"
    return f"{what} ({event['reason']})" if event["reason"] else what


def _erased(event: Asked | Told | Corrected) -> list[str]:
    return [f"{gone['of'][:-1]} {gone['id']}: purged" for gone in event.get("erased", ())]


def _reading(reading: Reading) -> str:
    point = _whose(reading) + (f" for point {reading['point']}" if reading["point"] else "")
    point += ", after the dose" if reading.get("after_dose") else ""
    values = reading["inputs"] | reading["covariates"] | reading["responses"]
    return f"observation {reading['id']}{point}: {_values(values, reading['relations'])}"


def _values(values: Mapping[str, float], relations: Mapping[str, str]) -> str:
    return ", ".join(f"{n} {relations.get(n, '=')} {value:.10g}" for n, value in values.items())


def describe_record(record: Record) -> str:
    if record["kind"] == "dose":
        return _dose(record)
    if record["kind"] == "covariates":
        return f"from {record['time']:.10g}: {_values(record['values'], {})}"
    if record["kind"] == "start":
        return f"the clock starts at {record['date']}"
    resets = "".join(f", with a reset at {time:.10g}" for time in record.get("resets", ()))
    return f"a data set's doses replace the plan up to {record['last']:.10g}{resets}"


def _dose(record: DoseRecord) -> str:
    details = [
        key if value is True else f"{key} {f'{value:.10g}' if isinstance(value, float) else value}"
        for key, value in record.items()
        if key not in ("id", "subject", "kind", "name")
    ]
    name = record["name"] or f"{EXTRA}{record['id']}"
    return f"dose {name}: {', '.join(details) or 'given'}"


def _whose(entry: HandedOut | Reading | Record) -> str:
    return f" of subject {entry['subject']}" if entry.get("subject") else ""

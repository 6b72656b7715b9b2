"""The history as the messages that users see."""

from collections.abc import Mapping

from nextpoint.history.events import Event, HandedOut, Reading
from nextpoint.history.rows import row_of
from nextpoint.history.state import History
from nextpoint.model.messages import listing
from nextpoint_client.v1.results_pb2 import Observation, Point, PointState


def point_message(point: HandedOut, state: str) -> Point:
    message = Point(id=point["id"], state=PointState.Value(f"POINT_STATE_{state.upper()}"))
    message.sensor = point.get("sensor", 0)
    for name, value in point["inputs"].items():
        message.inputs.add(name=name, value=value)
    for name, value in point["covariates"].items():
        message.covariates.add(name=name, value=value)
    return message


def points(history: History, pending_only: bool) -> list[Point]:
    def state(number: int) -> str:
        return "measured" if number in history.settled else history.released.get(number, "pending")

    chosen = history.pending if pending_only else history.points
    return [point_message(point, state(number)) for number, point in chosen.items()]


def observations(history: History, include_voided: bool) -> list[Observation]:
    return [
        Observation(
            id=number,
            point=reading["point"],
            row=row_of(reading),
            voided=number in history.voided,
            reason=history.voided.get(number, ""),
            corrects=history.corrects.get(number, 0),
        )
        for number, reading in history.observations.items()
        if include_voided or number not in history.voided
    ]


def describe(event: Event) -> str:
    if event["kind"] == "asked":
        return "; ".join(f"point {p['id']}: {_values(p['inputs'], {})}" for p in event["points"])
    if event["kind"] == "told":
        return "; ".join(map(_reading, event["readings"]))
    if event["kind"] == "released":
        what = f"point {listing(event['points'], most=len(event['points']))}: {event['state']}"
    elif event["kind"] == "voided":
        what = f"observation {event['observation']}"
    elif event["kind"] == "corrected":
        what = f"observation {event['observation']} replaced by {_reading(event['replacement'])}"
    else:
        what = f"{event['input']} from {event['min']:.10g} to {event['max']:.10g}"
    return f"{what} ({event['reason']})" if event["reason"] else what


def _reading(reading: Reading) -> str:
    point = f" for point {reading['point']}" if reading["point"] else ""
    values = reading["inputs"] | reading["covariates"] | reading["responses"]
    return f"observation {reading['id']}{point}: {_values(values, reading['relations'])}"


def _values(values: Mapping[str, float], relations: Mapping[str, str]) -> str:
    return ", ".join(f"{n} {relations.get(n, '=')} {value:.10g}" for n, value in values.items())

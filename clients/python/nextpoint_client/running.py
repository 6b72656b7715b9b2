"""The whole loop, for an instrument that can be called as a function."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from nextpoint_client.arguments import Time
from nextpoint_client.errors import Error, InvalidInput
from nextpoint_client.results import Point, Stage
from nextpoint_client.v1.spec_pb2 import Spec

if TYPE_CHECKING:
    from nextpoint_client.experiment import Experiment

# Gives the reading at a point, or a mapping of readings and of any inputs that came out otherwise.
Measure = Callable[[Point], Any]


def run(
    experiment: "Experiment",
    measure: Measure,
    stages: int | None,
    now: Callable[[], Time] | None,
    resume: bool,
) -> Stage:
    responses = _responses(experiment.status().spec)

    def report(point: Point, *, then_ask: bool) -> Stage | None:
        row = _row(point, measure(dict(point)), responses)
        try:
            if then_ask and now is None:
                return experiment.step(row)
            experiment.tell(row)
        except Error as refusal:
            # The sample cannot be taken again, so its value must outlive the refusal.
            refusal.add_note(f"The reading to tell again: {row}")
            raise
        return None

    for point in experiment.pending() if resume else []:
        report(point, then_ask=False)
    stage, finished = None, 0
    while True:
        stage = stage or experiment.ask(now=now() if now else None)
        finished += 1
        if not stage.points:
            return stage
        *earlier, last = stage.points
        for point in earlier:
            report(point, then_ask=False)
        following = report(last, then_ask=finished != stages)
        if finished == stages:
            return stage
        stage = following


def _responses(spec: Spec) -> list[str]:
    return [entry.name for entry in spec.responses] or [*filter(None, [spec.field.response])]


def _row(point: Point, reading: Any, responses: list[str]) -> Point:
    if reading is None:
        raise InvalidInput(f"measure returned nothing for {point}, which is still pending.")
    if isinstance(reading, Mapping):
        return {**point, **reading}
    if len(responses) != 1:
        raise InvalidInput(f"measure returned {reading!r} for {point}; name it, in a mapping.")
    return {**point, responses[0]: reading}

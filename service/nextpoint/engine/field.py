"""A Gaussian-process field, as the loop sees it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.field.objective import FieldObjective
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.engine import field_plan, field_summary
from nextpoint.engine.checks import bounds_met
from nextpoint.engine.field_map import map_places
from nextpoint.engine.problem import BaseProblem
from nextpoint.model.data import Readings
from nextpoint.model.field.field import Field
from nextpoint.posterior.field.belief import FieldBelief, believe, from_snapshot, to_snapshot
from nextpoint.posterior.field.predict import moments, predict
from nextpoint.search.task import Deadline, Found, Task
from nextpoint.space.pools import rim
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import Map, Posterior, Prediction, Removal, Summary
from nextpoint_client.v1.service_pb2 import GetMapRequest, PredictResponse

# Under a clock with no budget, this many points stand in for the rest of the study.
_LOOKAHEAD = 20


class FieldSituation(NamedTuple):
    belief: FieldBelief
    readings: Readings
    pending: Floats
    # The pending points, and the existing sensors that have not been read.
    expected: Floats


@dataclass(frozen=True, eq=False)
class FieldProblem(BaseProblem[FieldBelief, FieldSituation]):
    model: Field
    aim: field_plan.FieldAim
    # [sensors, settings]
    existing: Floats

    def with_covariates(self, site: Floats) -> Floats:
        if (here := self.space.typing.close(site[None], self.existing)[0]).any():
            site = np.where(np.isnan(site), self.existing[here.argmax()], site)
        return super().with_covariates(site)

    def needs_exact(self, response: str) -> str | None:
        return "a field needs exact readings; tell a value, or leave the row out"

    def believe(
        self, readings: Readings, pending: Floats, earlier: FieldBelief | None
    ) -> FieldBelief:
        return believe(self.model, readings, earlier, self.spec.seed)

    def to_snapshot(self, belief: FieldBelief) -> bytes:
        return to_snapshot(belief)

    def from_snapshot(self, snapshot: bytes, readings: Readings, pending: Floats) -> FieldBelief:
        return from_snapshot(snapshot, self.model, readings, self.spec.seed)

    def situation(self, belief: FieldBelief, readings: Readings, pending: Floats) -> FieldSituation:
        return FieldSituation(
            belief, readings, pending, np.vstack([self._unread(readings), pending])
        )

    def _unread(self, readings: Readings) -> Floats:
        if not len(self.existing):
            return self.existing
        return self.existing[self.space.typing.far_from(readings.settings)(self.existing)]

    def surprises(self, situation: FieldSituation) -> Sequence[int]:
        return situation.belief.surprises

    def doubts(self, situation: FieldSituation) -> list[str]:
        return field_summary.doubts(situation.belief)

    def summarise(self, situation: FieldSituation, observation_ids: Sequence[int]) -> Posterior:
        return field_summary.summarise(situation.belief, observation_ids)

    @quietly
    def predict(
        self,
        situation: FieldSituation,
        points: Floats,
        response: str,
        original_scale: bool,
        observation_ids: Sequence[int],
    ) -> PredictResponse:
        if response not in ("", name := self.spec.field.response):
            raise InvalidInput(f"{response[:60]!r} is not the field's response, which is {name!r}")
        reply = PredictResponse(
            diagnostics=field_summary.diagnose(situation.belief, observation_ids)
        )
        found = predict(situation.belief, points, original_scale) if len(points) else ()
        for mean, sd, q025, median, q975, low, high in np.transpose(found).tolist():
            value = Summary(name=name, mean=mean, sd=sd, q025=q025, median=median, q975=q975)
            reply.predictions.append(Prediction(value=value, reading_q025=low, reading_q975=high))
        return reply

    @quietly
    def map(
        self, situation: FieldSituation, request: GetMapRequest, observation_ids: Sequence[int]
    ) -> Map:
        structure = self.model.structure
        places = map_places(self.space, structure.settings, request)
        mean, sd = moments(situation.belief, places, request.original_scale)
        diagnostics = field_summary.diagnose(situation.belief, observation_ids)
        found = Map(mean=mean.tolist(), sd=sd.tolist(), diagnostics=diagnostics)
        for name, values in zip(structure.inputs, places.T, strict=False):
            found.inputs.add(name=name, values=values.tolist())
        return found

    def removals(
        self, situation: FieldSituation, sensors: Floats | None, count: int
    ) -> list[Removal]:
        names = self.model.structure.inputs
        if sensors is None:
            sensors = np.vstack([situation.readings.settings, situation.expected])
            # A site that was read many times has one sensor.
            _, first = np.unique(sensors[:, : len(names)], axis=0, return_index=True)
            sensors = sensors[np.sort(first)]
        if not len(sensors):
            raise InvalidInput("sensors: no site is existing, measured or pending; list them")
        removals = []
        for index, loss, utility in field_plan.removals(self.aim, situation.belief, sensors, count):
            removals.append(removal := Removal(loss=loss, utility=utility))
            for name, value in zip(names, sensors[index].tolist(), strict=False):
                removal.inputs.add(name=name, value=value)
        return removals

    def precise_enough(self, situation: FieldSituation) -> str | None:
        stop, belief = self.spec.design.stop, situation.belief
        if not belief.scale_known:
            return None
        for bounds, relative in ((stop.sd, False), (stop.relative_sd, True)):
            if bounds:
                found = {s.name: s for s in field_summary.summaries(belief)}
                sds, means = np.array([(found[b.name].sd, found[b.name].mean) for b in bounds]).T
                if reason := bounds_met(bounds, sds, means, relative):
                    return reason
        if not stop.max_sd or (worst := field_plan.max_sd(self.aim, belief)) > stop.max_sd:
            return None
        # A region's corners, where the sd is often highest, may lie between the places so far.
        if not self.spec.design.over and len(edge := rim(self.space.unrestricted(), 256)):
            worst = max(worst, moments(belief, edge)[1].max())
        reason = f"the field's sd is {worst:.3g} at most, within {stop.max_sd:g}"
        return reason if worst <= stop.max_sd else None

    def lookahead(self) -> int:
        return _LOOKAHEAD

    def task(
        self,
        situation: FieldSituation,
        space: Space,
        fallback: Floats,
        deadline: Deadline,
        rng: np.random.Generator,
    ) -> Task:
        return field_plan.make_task(
            self.aim, situation.belief, situation.expected, space, fallback, deadline, rng
        )

    def run(self, task: Task) -> Found:
        return self.aim.search.run(task)

    def valued(
        self, situation: FieldSituation, task: Task, points: Floats, estimate: float
    ) -> tuple[float, float]:
        if not (self.spec.design.stop.gain and situation.belief.scale_known):
            return estimate, math.inf
        assert isinstance(task.objective, FieldObjective)
        return estimate, task.objective.gain(points, estimate)

    def worth(
        self,
        situation: FieldSituation,
        design: Floats,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Worth:
        return field_plan.worth(self.aim, situation.belief, situation.expected, design)

    def efficiency(self, worth: Worth, best: Worth, points: int) -> float:
        return field_plan.efficiency(self.aim, worth.utility, best.utility, points)

"""One request's work on an experiment, before any of it is stored."""

import math
import time
from collections.abc import Sequence
from typing import Any

from nextpoint.arrays import Floats, quietly
from nextpoint.engine.plan import plan
from nextpoint.engine.problem import MAX_PLAN, Known
from nextpoint.engine.summary import surprise_note
from nextpoint.history import amendments
from nextpoint.history.events import Asked, Event, HandedOut, Told
from nextpoint.history.rows import Batch, read_batch, read_points
from nextpoint.history.state import History
from nextpoint.history.views import point_message
from nextpoint.model.messages import about, suggestion
from nextpoint.posterior.update import Unexplained
from nextpoint.space.sites import read_sites
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.results_pb2 import Map, Posterior, Receipt, Removal, Stage
from nextpoint_client.v1.service_pb2 import (
    AskOptions,
    GetMapRequest,
    ListRemovalsRequest,
    PredictResponse,
)
from nextpoint_client.v1.spec_pb2 import Row

MAX_PREDICTIONS = 10_000


class Draft:
    def __init__(self, history: History, belief: Any = None) -> None:
        self.history = history
        # May lag behind the history; `situation` brings it up to date.
        self.belief = belief
        self.events: list[Event] = []
        # The time that a restart would spend on redoing this draft's updates.
        self.update_seconds = 0.0
        self._situation: Known | None = None

    def record(self, event: Event) -> None:
        self.history = self.history.after([event])
        self.events.append(event)
        self._situation = None

    def situation(self, batch: Batch | None = None) -> Known:
        """Refuses data that the model calls impossible, naming the row of `batch` at fault."""
        if self._situation is None:
            history, problem = self.history, self.history.problem
            readings, pending = history.readings(), history.settings_of(history.pending.values())
            started = time.perf_counter()
            try:
                self.belief = problem.believe(readings, pending, self.belief)
            except Unexplained as error:
                has_gaps = bool(len(pending) and problem.model.structure.lagged_responses)
                raise InvalidInput(self._impossible(error.row, has_gaps, batch)) from None
            self.update_seconds += time.perf_counter() - started
            self._situation = problem.situation(self.belief, readings, pending)
        return self._situation

    def amend(self, event: Event) -> None:
        self.record(event)
        self.situation()

    def tell(self, rows: Sequence[Row]) -> Receipt:
        batch = read_batch(self.history, rows)
        if batch.readings:
            self._take(Told(kind="told", readings=batch.readings), batch)
        return batch.receipt

    def correct(self, observation: int, changes: Row, reason: str) -> Receipt:
        event, batch = amendments.correct(self.history, observation, changes, reason)
        self._take(event, batch)
        return batch.receipt

    @quietly
    def ask(self, options: AskOptions, rows_were_asked: bool = False) -> Stage:
        history, problem = self.history, self.history.problem
        count, now, covariates = self._checked(options)
        standing = history.standing(now, covariates)
        standing = history.as_if_asked(standing) if rows_were_asked else standing
        found = plan(problem, self.situation(), standing, count)
        first = len(history.points) + 1
        points = [self._handed_out(first + index, row) for index, row in enumerate(found.points)]
        for point, sensor in zip(points, found.sensors, strict=False):
            point["sensor"] = sensor + 1
        notes = found.notes + problem.doubts(self.situation())
        if points:
            self.record(Asked(kind="asked", points=points, now=now))
        return Stage(
            points=[point_message(point, "pending") for point in points],
            done=found.done,
            waiting=found.waiting,
            reason=found.reason,
            later=[point_message(self._handed_out(0, row), "unspecified") for row in found.later],
            utility=found.utility,
            notes=notes,
            proved=found.proved,
            gap=found.gap,
            cost=math.fsum(problem.space.costs(found.points)) if problem.space.cost else None,
        )

    def posterior(self) -> Posterior:
        return self.history.problem.summarise(self.situation(), self.history.counted)

    def predict(
        self, rows: Sequence[Row], response: str, original_scale: bool = False
    ) -> PredictResponse:
        history, problem = self.history, self.history.problem
        if len(rows) > MAX_PREDICTIONS:
            raise LimitExceeded(f"one request may predict {MAX_PREDICTIONS:,} points at most")
        points = history.settings_of(read_points(problem, rows))
        return problem.predict(self.situation(), points, response, original_scale, history.counted)

    def map(self, request: GetMapRequest) -> Map:
        return self.history.problem.map(self.situation(), request, self.history.counted)

    def removals(self, request: ListRemovalsRequest) -> list[Removal]:
        problem, sensors = self.history.problem, None
        if request.HasField("count") and not request.count:
            raise InvalidInput("count must be 1 or more")
        if request.sensors:
            with about("sensors"):
                covariates = problem.model.structure.covariates
                sensors = read_sites(problem.space, request.sensors, covariates)
        return problem.removals(self.situation(), sensors, request.count or 1)

    def _take(self, event: Event, batch: Batch) -> None:
        self.record(event)
        problem, counted = self.history.problem, self.history.counted
        situation, first = self.situation(batch), batch.readings[0]["id"]
        if surprising := [counted[r] for r in problem.surprises(situation) if counted[r] >= first]:
            batch.receipt.notes.append(surprise_note(surprising))
        batch.receipt.notes.extend(problem.doubts(situation))

    def _impossible(self, row: int | None, has_gaps: bool, batch: Batch | None) -> str:
        advice = "; if it follows a pending point, tell that one first" if has_gaps else ""
        if row is None:
            return f"no value of the parameters can explain all of these readings together{advice}"
        reading = self.history.observations[self.history.counted[row]]
        labels = {r["id"]: label for r, label in zip(*batch[:2], strict=True)} if batch else {}
        label = labels.get(reading["id"], f"that would conflict with observation {reading['id']}")
        told = ", ".join(
            f"{name} {reading['relations'].get(name, '=')} {value:g}"
            for name, value in reading["responses"].items()
        )
        return f"{label}: the model calls {told} impossible there, whatever the parameters{advice}"

    def _checked(self, options: AskOptions) -> tuple[int | None, float | None, dict[str, float]]:
        model = self.history.problem.model
        if options.HasField("count") and not options.count:
            raise InvalidInput("count must be 1 or more")
        if options.count > MAX_PLAN:
            raise LimitExceeded(f"a stage may have {MAX_PLAN:,} points at most")
        if options.count > (sensors := len(self.history.problem.space.origins)) > 0:
            raise InvalidInput(
                f"count: under design.travel a stage moves {sensors} sensor(s) at most"
            )
        if options.HasField("now") and model.clock is None:
            raise InvalidInput("now needs an input with `clock: true`")
        covariates = {entry.name: entry.value for entry in options.covariates}
        for name, value in (covariates | {"now": options.now}).items():
            if not math.isfinite(value):
                raise InvalidInput(f"{name} must be a finite number")
        for name in covariates:
            if name not in model.structure.covariates:
                hint = suggestion(name, model.structure.covariates)
                raise InvalidInput(f"{name!r} is not a covariate{hint}")
        return options.count or None, options.now if options.HasField("now") else None, covariates

    def _handed_out(self, number: int, settings: Floats) -> HandedOut:
        model = self.history.problem.model
        structure, values = model.structure, settings.tolist()
        inputs = dict(zip(structure.inputs, values, strict=False))
        named = zip(structure.covariates, values[len(inputs) :], model.defaults, strict=True)
        covariates = {name: value for name, value, default in named if value != default}
        return HandedOut(id=number, inputs=inputs, covariates=covariates)

"""One request's work on an experiment, before any of it is stored."""

import time
from collections.abc import Sequence
from typing import Any

from nextpoint.checkpoints import checkpoint
from nextpoint.engine.problem import Known
from nextpoint.engine.summary import surprise_note
from nextpoint.experiments import predictions, stages
from nextpoint.history import amendments
from nextpoint.history.course import Course
from nextpoint.history.events import Event
from nextpoint.history.rows import Batch, read_batch
from nextpoint.history.state import History
from nextpoint.history.views import known_subject
from nextpoint.model.messages import about
from nextpoint.posterior.update import Unexplained
from nextpoint.space.sites import read_sites
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import Map, Posterior, Receipt, Removal, Stage, ToldDose
from nextpoint_client.v1.service_pb2 import (
    AskOptions,
    GetMapRequest,
    ListRemovalsRequest,
    PredictRequest,
    PredictResponse,
)
from nextpoint_client.v1.spec_pb2 import Row


class Draft:
    def __init__(self, history: History, belief: Any = None) -> None:
        self.history = history
        # May lag behind the history; `situation` brings it up to date.
        self.belief = belief
        self.events: list[Event] = []
        # The time that a restart would spend on redoing this draft's updates.
        self.update_seconds = 0.0
        self._situation: Known | None = None

    def record(self, *events: Event) -> None:
        self.history = self.history.after(events)
        self.events += events
        self._situation = None

    def snapshot(self) -> bytes | None:
        return self.history.problem.to_snapshot(self.belief) if self.belief else None

    def restore(self, snapshot: bytes | None) -> None:
        """Takes up a saved belief, if it rests on this history's readings or the first of them."""
        if snapshot and (history := self.history).counted:
            pending = history.settings_of(history.pending.values())
            belief = history.problem.from_snapshot(snapshot, history.readings(), pending)
            self.belief, self._situation = belief or self.belief, None

    def situation(self, batch: Batch | None = None) -> Known:
        """Refuses data that the model calls impossible, naming the row of `batch` at fault."""
        if self._situation is None:
            history, problem = self.history, self.history.problem
            readings, pending = history.readings(), history.settings_of(history.pending.values())
            checkpoint("Updating the posterior")
            started = time.perf_counter()
            try:
                self.belief = problem.believe(readings, pending, self.belief)
            except Unexplained as error:
                has_gaps = bool(len(pending) and problem.model.structure.lagged_responses)
                raise InvalidInput(self._impossible(error.row, has_gaps, batch)) from None
            self.update_seconds += time.perf_counter() - started
            self._situation = problem.situation(self.belief, readings, pending)
        return self._situation

    def focused(self, focus: Sequence[Course], *later: Sequence[Course]) -> Known:
        """The situation of some subjects, whose courses may differ from those on record."""
        situation, problem = self.situation(), self.history.problem
        if not problem.follows_subjects:
            return situation
        readings = situation.readings._replace(roster=self.history.roster(focus, later))
        return problem.situation(self.belief, readings, situation.pending)

    def branch(self) -> "Draft":
        """A draft to try things on. They count only once this one adopts it."""
        trial = Draft(self.history)
        trial._situation, trial.belief = self.situation(), self.belief
        return trial

    def adopt(self, trial: "Draft") -> None:
        self.history, self.belief, self._situation = trial.history, trial.belief, None
        self.events += trial.events
        self.update_seconds += trial.update_seconds

    def amend(self, event: Event) -> None:
        self.record(event)
        self.situation()

    def tell(self, rows: Sequence[Row], doses: Sequence[ToldDose] = ()) -> Receipt:
        batch = read_batch(self.history, rows, doses)
        if batch.event:
            self._take(batch.event, batch)
        return batch.receipt

    def correct(self, observation: int, changes: Row, reason: str) -> Receipt:
        event, batch = amendments.correct(self.history, observation, changes, reason)
        self._take(event, batch)
        return batch.receipt

    def ask(self, options: AskOptions) -> Stage:
        return stages.next_stage(self, options, rows_were_asked=False).stage

    def posterior(self, subject: str = "") -> Posterior:
        name = known_subject(self.history, subject)
        situation = self.focused([self.history.course(name)]) if name else self.situation()
        return self.history.problem.summarise(situation, self.history.counted)

    def predict(self, request: PredictRequest) -> PredictResponse:
        return predictions.predict(self, request)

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
        situation, new = self.situation(batch), {reading["id"] for reading in batch.readings}
        notes = problem.doubts(situation)
        if surprising := [counted[r] for r in problem.surprises(situation) if counted[r] in new]:
            notes = [surprise_note(surprising), *notes]
        for note in notes:
            batch.receipt.notes.append(note)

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

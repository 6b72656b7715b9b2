"""One request's work on an experiment, before any of it is stored."""

import math
import time
from collections.abc import Sequence

from nextpoint.arrays import Floats
from nextpoint.criteria.situation import Situation
from nextpoint.engine import summary
from nextpoint.engine.belief import Belief, believe
from nextpoint.engine.plan import plan
from nextpoint.engine.problem import MAX_PLAN
from nextpoint.history import amendments
from nextpoint.history.events import Asked, Event, HandedOut, Told
from nextpoint.history.rows import Batch, read_batch, read_points
from nextpoint.history.state import History
from nextpoint.history.views import point_message
from nextpoint.model.data import data_of
from nextpoint.model.messages import suggestion
from nextpoint.posterior.update import Unexplained
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.results_pb2 import Posterior, Receipt, Stage
from nextpoint_client.v1.service_pb2 import AskOptions, PredictResponse
from nextpoint_client.v1.spec_pb2 import Row

MAX_PREDICTIONS = 10_000


class Draft:
    def __init__(self, history: History, belief: Belief | None = None) -> None:
        self.history = history
        # May lag behind the history; `situation` brings it up to date.
        self.belief = belief
        self.events: list[Event] = []
        # The time that a restart would spend on redoing this draft's updates.
        self.update_seconds = 0.0
        self._situation: Situation | None = None

    def record(self, event: Event) -> None:
        self.history = self.history.after([event])
        self.events.append(event)
        self._situation = None

    def situation(self, batch: Batch | None = None) -> Situation:
        """Refuses data that the model calls impossible, naming the row of `batch` at fault."""
        if self._situation is None:
            history, problem = self.history, self.history.problem
            readings, pending = history.readings(), history.settings_of(history.pending.values())
            data, started = data_of(problem.model, readings, pending), time.perf_counter()
            try:
                self.belief = believe(problem, data, self.belief)
            except Unexplained as error:
                raise InvalidInput(self._impossible(error.row, bool(data.gaps), batch)) from None
            self.update_seconds += time.perf_counter() - started
            particles = self.belief.particles
            self._situation = Situation(problem.model, problem.aim, readings, pending, particles)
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

    def ask(self, options: AskOptions, also_spent: int = 0) -> Stage:
        history = self.history
        count, now, covariates = self._checked(options)
        standing = history.standing(now, covariates)._replace(spent=history.spent + also_spent)
        found = plan(history.problem, self.situation(), standing, count)
        first = len(history.points) + 1
        points = [self._handed_out(first + index, row) for index, row in enumerate(found.points)]
        notes = found.notes + summary.doubts(self.situation().particles)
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
        )

    def posterior(self) -> Posterior:
        return summary.summarise(self.situation(), self.history.counted)

    def predict(self, rows: Sequence[Row], response: str) -> PredictResponse:
        if len(rows) > MAX_PREDICTIONS:
            raise LimitExceeded(f"one request may predict {MAX_PREDICTIONS:,} points at most")
        points = self.history.settings_of(read_points(self.history.problem, rows))
        diagnostics = summary.diagnose(self.situation().particles, self.history.counted)
        predictions = summary.predict(self.situation(), points, response, diagnostics)
        return PredictResponse(predictions=predictions, diagnostics=diagnostics)

    def _take(self, event: Event, batch: Batch) -> None:
        self.record(event)
        particles, counted = self.situation(batch).particles, self.history.counted
        first = batch.readings[0]["id"]
        if surprising := [counted[row] for row in particles.surprises if counted[row] >= first]:
            batch.receipt.notes.append(summary.surprise_note(surprising))
        batch.receipt.notes.extend(summary.doubts(particles))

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

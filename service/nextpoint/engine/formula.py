"""A model of parameters and responses, as the loop sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.entropy import ENTROPY
from nextpoint.criteria.situation import Aim, Situation
from nextpoint.criteria.worth import Criterion, Progress, Worth
from nextpoint.engine import forecast, formula_plan, summary
from nextpoint.engine.belief import Belief, believe, for_reporting, from_snapshot, to_snapshot
from nextpoint.engine.compiling import compile_ahead
from nextpoint.engine.problem import BaseProblem
from nextpoint.model.data import Readings, data_of, settings_of
from nextpoint.model.model import Model
from nextpoint.search.task import Deadline, Found, Search, Task
from nextpoint.space.pools import make_pool
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import Posterior
from nextpoint_client.v1.service_pb2 import PredictResponse


@dataclass(frozen=True, eq=False)
class FormulaProblem(BaseProblem[Belief, Situation]):
    model: Model
    criterion: Criterion
    search: Search
    aim: Aim

    @property
    def subject_covariates(self) -> tuple[str, ...]:
        return self.model.subject_covariates

    def compile_ahead(self) -> None:
        compile_ahead(self.model, self.aim.targets)

    def needs_exact(self, response: str) -> str | None:
        lagged = response in self.model.structure.lagged
        return f"previous({response}) needs its exact value" if lagged else None

    def believe(self, readings: Readings, pending: Floats, earlier: Belief | None) -> Belief:
        return believe(self, data_of(*self._dosed(readings), pending), earlier)

    def to_snapshot(self, belief: Belief) -> bytes:
        return to_snapshot(belief)

    def from_snapshot(self, snapshot: bytes, readings: Readings, pending: Floats) -> Belief | None:
        return from_snapshot(snapshot, data_of(*self._dosed(readings), pending))

    def situation(self, belief: Belief, readings: Readings, pending: Floats) -> Situation:
        model, readings = self._dosed(readings)
        return Situation(model, self.aim, readings, pending, belief.particles)

    def _dosed(self, readings: Readings) -> tuple[Model, Readings]:
        """The model on the subject's regimen, and readings that are on the right side of a dose."""
        if readings.roster is None:
            return self.model, readings
        subject = readings.roster.subjects[0]
        model = self.model.given(subject.regimen, subject.covariates)
        return model, readings._replace(settings=settings_of(model, readings))

    def surprises(self, situation: Situation) -> Sequence[int]:
        return situation.particles.surprises

    def doubts(self, situation: Situation) -> list[str]:
        return summary.doubts(situation.particles)

    def summarise(self, situation: Situation, observation_ids: Sequence[int]) -> Posterior:
        situation = for_reporting(situation, self.spec.seed)
        posterior = summary.summarise(situation, observation_ids)
        summary.count_failures(situation, situation.pending[-1:], posterior.diagnostics)
        return posterior

    def predict(
        self,
        situation: Situation,
        points: Floats,
        response: str,
        original_scale: bool,
        observation_ids: Sequence[int],
    ) -> PredictResponse:
        if original_scale:
            raise InvalidInput("original_scale: only a `field` has a transform to undo")
        situation = for_reporting(situation, self.spec.seed)
        diagnostics = summary.diagnose(situation.particles, observation_ids)
        summary.count_failures(situation, points[:0], diagnostics)
        predictions = forecast.predict(situation, points, response, diagnostics)
        return PredictResponse(predictions=predictions, diagnostics=diagnostics)

    def probabilities(
        self, situation: Situation, points: Floats, response: str, low: float, high: float
    ) -> Floats:
        return forecast.probabilities(
            for_reporting(situation, self.spec.seed), points, response, low, high
        )

    def precise_enough(self, situation: Situation) -> str | None:
        holds = partial(formula_plan.precise_enough, self.spec.design.stop)
        # The study ends on the very figures that will be reported.
        return holds(situation) and holds(for_reporting(situation, self.spec.seed))

    def lookahead(self) -> int:
        return 2 * len(self.model.structure.parameters)

    def task(
        self,
        situation: Situation,
        space: Space,
        fallback: Floats,
        deadline: Deadline,
        rng: np.random.Generator,
    ) -> Task:
        return formula_plan.stage_task(situation, self.criterion, space, fallback, deadline, rng)

    def run(self, task: Task) -> Found:
        return formula_plan.run(self.search, task)

    def valued(
        self, situation: Situation, task: Task, points: Floats, estimate: float
    ) -> tuple[float, float]:
        least = self.spec.design.stop.gain
        return formula_plan.valued(self.criterion, least, situation, task, points, estimate)

    def worth(
        self,
        situation: Situation,
        design: Floats,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Worth:
        pool = make_pool(self.open_space, 128, rng).points
        return self.criterion.worth(
            for_reporting(situation, self.spec.seed), pool, design, rng, progress
        )

    def efficiency(self, worth: Worth, best: Worth, points: int) -> float:
        size = len(self.aim.targets or self.model.structure.parameters)
        size = points * len(self.model.structure.responses) if self.criterion is ENTROPY else size
        return self.criterion.efficiency(worth.utility, best.utility, size)

    def stage_notes(
        self, situation: Situation, points: Floats, rng: np.random.Generator
    ) -> list[str]:
        notes = summary.failure_notes(summary.failed_share(situation, points[-1:]))
        if len(situation.readings.values) > 4 * len(situation.theta):
            return notes
        return notes + formula_plan.confounding_notes(situation, points, rng)

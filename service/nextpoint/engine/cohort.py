"""A population and its subjects, as the loop sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.engine import cohort_summary, forecast, summary
from nextpoint.engine.cohort_belief import Belief, believe, from_snapshot, to_snapshot
from nextpoint.engine.cohort_plan import Planner
from nextpoint.engine.problem import BaseProblem
from nextpoint.model.cohort.typical import typical_code
from nextpoint.model.data import Readings
from nextpoint.model.model import Model
from nextpoint.posterior.cohort.draws import Knowledge
from nextpoint.search.task import Deadline, Found, Task
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import Posterior
from nextpoint_client.v1.service_pb2 import PredictResponse


@dataclass(frozen=True, eq=False)
class CohortProblem(BaseProblem[Belief, Knowledge]):
    # Of one subject.
    model: Model
    planner: Planner

    @property
    def subject_covariates(self) -> tuple[str, ...]:
        return self.model.subject_covariates

    def compile_ahead(self) -> None:
        # A cohort has no use for the compiled likelihood of a model without `odes`.
        kernels = self.model.kernels
        (kernels if self.model.structure.dynamics else kernels.factors).compile()
        typical_code(self.planner.cohort).compile()

    def needs_exact(self, response: str) -> str | None:
        return None

    def believe(self, readings: Readings, pending: Floats, earlier: Belief | None) -> Belief:
        return believe(self.planner.cohort, readings, self.spec.seed, earlier)

    def to_snapshot(self, belief: Belief) -> bytes:
        return to_snapshot(belief)

    def from_snapshot(self, snapshot: bytes, readings: Readings, pending: Floats) -> Belief | None:
        return from_snapshot(snapshot, self.planner.cohort, readings)

    def situation(self, belief: Belief, readings: Readings, pending: Floats) -> Knowledge:
        return Knowledge(self.planner.cohort, readings, pending, belief.draws)

    def surprises(self, situation: Knowledge) -> Sequence[int]:
        return situation.population.surprises

    def doubts(self, situation: Knowledge) -> list[str]:
        return cohort_summary.doubts(situation.draws)

    def summarise(self, situation: Knowledge, observation_ids: Sequence[int]) -> Posterior:
        posterior = cohort_summary.summarise(situation, observation_ids)
        own = self._in_focus(situation)
        summary.count_failures(own, own.pending[-1:], posterior.diagnostics)
        return posterior

    def predict(
        self,
        situation: Knowledge,
        points: Floats,
        response: str,
        original_scale: bool,
        observation_ids: Sequence[int],
    ) -> PredictResponse:
        if original_scale:
            raise InvalidInput("original_scale: a cohort has no transform to undo")
        diagnostics = cohort_summary.diagnose(situation.draws, observation_ids)
        own = self._in_focus(situation)
        summary.count_failures(own, points[:0], diagnostics)
        predictions = forecast.predict(own, points, response, diagnostics)
        return PredictResponse(predictions=predictions, diagnostics=diagnostics)

    def probabilities(
        self, situation: Knowledge, points: Floats, response: str, low: float, high: float
    ) -> Floats:
        return forecast.probabilities(self._in_focus(situation), points, response, low, high)

    def precise_enough(self, situation: Knowledge) -> str | None:
        return cohort_summary.precise_enough(self.spec.design.stop, situation)

    def lookahead(self) -> int:
        return self.planner.lookahead()

    def task(
        self,
        situation: Knowledge,
        space: Space,
        fallback: Floats,
        deadline: Deadline,
        rng: np.random.Generator,
    ) -> Task:
        return self.planner.task(situation, space, fallback, deadline, rng)

    def run(self, task: Task) -> Found:
        return self.planner.run(task)

    def valued(
        self, situation: Knowledge, task: Task, points: Floats, estimate: float
    ) -> tuple[float, float]:
        return self.planner.valued(situation, task, points, estimate)

    def worth(
        self, situation: Knowledge, design: Floats, rng: np.random.Generator, progress: Progress
    ) -> Worth:
        return self.planner.worth(situation, design, rng, progress)

    def efficiency(self, worth: Worth, best: Worth, points: int) -> float:
        return self.planner.efficiency(worth, best, points)

    def precision(
        self, situation: Knowledge, points: Floats
    ) -> tuple[dict[str, float], dict[str, float]]:
        return self.planner.precision(situation, points)

    def stage_notes(
        self, situation: Knowledge, points: Floats, rng: np.random.Generator
    ) -> list[str]:
        return self.planner.stage_notes(situation, points, rng)

    def _in_focus(self, knowledge: Knowledge) -> Situation:
        subject = knowledge.subjects_in_focus[0]
        return Situation(
            knowledge.model_of(subject),
            self.planner.method.aim,
            knowledge.readings_of(subject),
            knowledge.pending_of(subject),
            knowledge.particles_of(subject),
        )

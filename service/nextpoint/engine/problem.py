"""A whole spec, checked. This is all that the loop knows of a kind of model.

Each kind subclasses `Problem`, with a *belief* of its own (the posterior, which is cached and
saved) and a *situation* (that belief, with all else that is known when a stage is designed).
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.model.data import Readings
from nextpoint.model.structure import Structure
from nextpoint.search.task import Deadline, Found, Task
from nextpoint.space.calendar import Calendar, calendar_of
from nextpoint.space.sites import with_candidate
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput
from nextpoint_client.site_names import SiteNames
from nextpoint_client.v1.results_pb2 import Map, Posterior, Removal
from nextpoint_client.v1.service_pb2 import GetMapRequest, PredictResponse
from nextpoint_client.v1.spec_pb2 import Spec

MAX_PLAN = 1000
DEFAULT_TIME_LIMIT = 60.0


class Described(Protocol):
    """A model, as far as rows and points need it."""

    @property
    def structure(self) -> Structure: ...
    @property
    def defaults(self) -> Floats: ...
    @property
    def clock(self) -> int | None: ...


class Known(Protocol):
    """A situation, as far as the loop's rules need it."""

    @property
    def readings(self) -> Readings: ...
    @property
    def pending(self) -> Floats: ...


Belief = TypeVar("Belief")
Situation = TypeVar("Situation", bound=Known)


@dataclass(frozen=True, eq=False)
class BaseProblem(ABC, Generic[Belief, Situation]):
    spec: Spec
    model: Described
    space: Space

    @property
    def budget(self) -> int | None:
        return self.spec.design.budget or None

    @cached_property
    def open_space(self) -> Space:
        """The space before anything has happened."""
        return self.space.restricted(
            {}, self.space.taken, self.space.unreachable, self.model.defaults
        )

    @cached_property
    def calendar(self) -> Calendar | None:
        """How the clock's values and dates stand for each other."""
        axes = zip(self.spec.inputs, self.space.axes, strict=False)
        found = [calendar_of(entry, axis.low, axis.high) for entry, axis in axes]
        return next(filter(None, found), None)

    @cached_property
    def clock_name(self) -> str | None:
        return None if self.model.clock is None else self.model.structure.inputs[self.model.clock]

    @cached_property
    def limits(self) -> dict[tuple[str, str], float]:
        """Of quantification, by the response and how a value beyond one stands to it."""
        sides = (self.spec.lloq, "<"), (self.spec.uloq, ">")
        return {(limit.name, side): limit.value for limits, side in sides for limit in limits}

    @cached_property
    def is_cohort(self) -> bool:
        return bool(self.spec.individual)

    @cached_property
    def follows_subjects(self) -> bool:
        """Whether doses and covariates belong to a subject, and hold from one row to the next."""
        return self.is_cohort or bool(self.spec.odes)

    @property
    def subject_covariates(self) -> tuple[str, ...]:
        """The covariates that need one value for the whole subject."""
        return ()

    def covariates(self, given: Mapping[str, float]) -> list[float]:
        """In the model's order, with the default of each that is not given."""
        return [*map(given.get, self.model.structure.covariates, self.model.defaults.tolist())]

    @cached_property
    def site_names(self) -> SiteNames:
        return SiteNames(self.spec)

    @cached_property
    def lists_covariates(self) -> bool:
        """Whether the spec may say what the covariates are at some sites."""
        has_sites = self.space.table is not None or self.spec.HasField("field")
        return has_sites and bool(self.model.structure.covariates)

    def with_covariates(self, site: Floats) -> Floats:
        """Fills those of a site's covariates that are NaN, where the spec lists that site."""
        return with_candidate(self.space, site, self.model.structure.covariates)

    def compile_ahead(self) -> None:
        """Does the slow, one-off work that a reply would otherwise wait for."""

    @abstractmethod
    def needs_exact(self, response: str) -> str | None:
        """Why the response cannot be censored, or None."""

    @abstractmethod
    def believe(self, readings: Readings, pending: Floats, earlier: Belief | None) -> Belief:
        """`earlier` only saves work. Raises `Unexplained` if the data are impossible."""

    @abstractmethod
    def to_snapshot(self, belief: Belief) -> bytes: ...

    @abstractmethod
    def from_snapshot(self, snapshot: bytes, readings: Readings, pending: Floats) -> Belief | None:
        """None unless it rests on the first batches of the readings."""

    @abstractmethod
    def situation(self, belief: Belief, readings: Readings, pending: Floats) -> Situation: ...

    @abstractmethod
    def surprises(self, situation: Situation) -> Sequence[int]:
        """The rows of the readings that the model did not expect."""

    @abstractmethod
    def doubts(self, situation: Situation) -> list[str]:
        """Notes, if the posterior's own checks failed."""

    @abstractmethod
    def summarise(self, situation: Situation, observation_ids: Sequence[int]) -> Posterior: ...

    @abstractmethod
    def predict(
        self,
        situation: Situation,
        points: Floats,
        response: str,
        original_scale: bool,
        observation_ids: Sequence[int],
    ) -> PredictResponse: ...

    def probabilities(
        self, situation: Situation, points: Floats, response: str, low: float, high: float
    ) -> Floats:
        """For each point, the probability that the noise-free value lies in the range."""
        raise InvalidInput("range: this kind of model does not give the probability of one")

    def precision(
        self, situation: Situation, points: Floats
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The relative standard errors and the shrinkage that a plan is predicted to leave."""
        return {}, {}

    def map(
        self, situation: Situation, request: GetMapRequest, observation_ids: Sequence[int]
    ) -> Map:
        raise InvalidInput("a map needs a `field`; use predict for other models")

    def removals(self, situation: Situation, sensors: Floats | None, count: int) -> list[Removal]:
        raise InvalidInput("only a `field` has sensors to remove")

    @abstractmethod
    def precise_enough(self, situation: Situation) -> str | None:
        """The rule of `design.stop` on precision that holds, in words."""

    @abstractmethod
    def lookahead(self) -> int:
        """Under a clock with no budget: how many points stand in for the rest of the study."""

    @abstractmethod
    def task(
        self,
        situation: Situation,
        space: Space,
        fallback: Floats,
        deadline: Deadline,
        rng: np.random.Generator,
    ) -> Task: ...

    @abstractmethod
    def run(self, task: Task) -> Found: ...

    @abstractmethod
    def valued(
        self, situation: Situation, task: Task, points: Floats, estimate: float
    ) -> tuple[float, float]:
        """From the objective's estimate: the utility to report, and the gain for `stop.gain`."""

    @abstractmethod
    def worth(
        self,
        situation: Situation,
        design: Floats,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Worth:
        """The careful estimate for one design."""

    @abstractmethod
    def efficiency(self, worth: Worth, best: Worth, points: int) -> float: ...

    def stage_notes(
        self, situation: Situation, points: Floats, rng: np.random.Generator
    ) -> list[str]:
        """What the experimenter should know about a plan."""
        return []


Problem = BaseProblem[Any, Any]

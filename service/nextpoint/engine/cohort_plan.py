"""Designs for a cohort: for the population, or for what its subjects learn of themselves."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.cohort.members import members_of
from nextpoint.criteria.cohort.population import Population, population_objective
from nextpoint.criteria.cohort.precision import CAREFUL, QUICK, population_worth
from nextpoint.criteria.cohort.study import Sample, Study
from nextpoint.criteria.cohort.subjects import situations, subjects_objective, subjects_worth
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.worth import Progress, Worth, silent
from nextpoint.engine.aim import Method, method_of
from nextpoint.engine.checks import choice
from nextpoint.engine.near_doses import breaks_of, jump_times, split_at, with_breaks
from nextpoint.model.backends import NUMPY
from nextpoint.model.cohort.cohort import Cohort
from nextpoint.model.messages import listing
from nextpoint.posterior.cohort.draws import Knowledge
from nextpoint.search.exchange import explore
from nextpoint.search.task import Deadline, Found, Task
from nextpoint.space.pools import make_pool
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Spec

# Draws of the population for a search; under limits fewer, each with simulated subjects.
_DRAWS, _LIMITED_DRAWS, _SIMULATED = 16, 8, 64
_ROUNDS, _SETTLED = 5, 1e-3


@dataclass(frozen=True, eq=False)
class Planner:
    """Its methods are those of a `BaseProblem`."""

    spec: Spec
    cohort: Cohort
    space: Space
    # Its aim is for the flat model.
    method: Method
    full: bool

    @property
    def criterion(self) -> str:
        return self.spec.design.criterion or "information"

    @property
    def for_population(self) -> bool:
        """Whether the criterion can be about nothing else."""
        return self.criterion != "information"

    def lookahead(self) -> int:
        return 2 * len(self.cohort.hierarchy.individual)

    def study(self, knowledge: Knowledge) -> Study | None:
        """None where the design is for what each subject learns of itself."""
        aim, roster, hierarchy = self.method.aim, knowledge.roster, self.cohort.hierarchy
        design = self.spec.design
        alone = len(roster.focus) == 1 and not (design.groups or design.targets)
        if not self.for_population and (alone or _individual_targets(self)):
            return None
        _refuse_individual_at(self)
        if self.method.criterion.distinct_targets and set(hierarchy.population) <= set(aim.targets):
            aim = aim._replace(targets=())
        aim = aim._replace(at=aim.at[: hierarchy.population_count])
        return Study(knowledge, aim, self.full, self.criterion, bool(design.groups))

    def task(
        self,
        knowledge: Knowledge,
        space: Space,
        fallback: Floats,
        deadline: Deadline,
        rng: np.random.Generator,
    ) -> Task:
        members = members_of(knowledge, knowledge.roster.focus)
        breaks = breaks_of([member.model for member in members], space)
        space, fallback = split_at(space, fallback, breaks)
        pool = make_pool(space, 112, rng)
        pool = with_breaks(
            pool if len(pool.points) else pool._replace(points=fallback), space, breaks, rng
        )
        objective: Objective
        if study := self.study(knowledge):
            count = study.count(_DRAWS if study.aim.limits is None else _LIMITED_DRAWS)
            sample = Sample(study, knowledge.population.pick(count, rng), _SIMULATED // count, rng)
            objective = population_objective(sample, study.root(pool.points, rng))
        else:
            found = situations(knowledge, self.method.aim)
            objective = subjects_objective(found, pool.points, len(fallback), rng)
        task = Task(objective, space, pool, fallback, deadline, rng, jump_times(breaks))
        if isinstance(objective, Population) and knowledge.roster.later_groups:
            return replace(task, objective=_with_later_groups(task, objective, knowledge))
        return task

    def run(self, task: Task) -> Found:
        return self.method.search.run(task)

    def valued(
        self, knowledge: Knowledge, task: Task, points: Floats, estimate: float
    ) -> tuple[float, float]:
        baseline = task.objective.baseline
        utility = max(estimate, baseline)
        if utility - baseline < self.spec.design.stop.gain and task.objective.rough:
            found = situations(knowledge, self.method.aim)
            if not any(len(member.pending) for member, _ in found):
                worth = subjects_worth(found, task.pool.points, points, task.rng, silent)
                return utility, worth.utility
        return utility, utility - baseline

    def worth(
        self, knowledge: Knowledge, design: Floats, rng: np.random.Generator, progress: Progress
    ) -> Worth:
        pool = self._probe(design, rng)
        if study := self.study(knowledge):
            return population_worth(study, pool, design, CAREFUL, rng, progress)
        return subjects_worth(situations(knowledge, self.method.aim), pool, design, rng, progress)

    def efficiency(self, worth: Worth, best: Worth, points: int) -> float:
        size = self.cohort.hierarchy.population_count
        size = min(len(self.method.aim.targets) or size, size)
        return self.method.criterion.efficiency(worth.utility, best.utility, size)

    def precision(
        self, knowledge: Knowledge, points: Floats
    ) -> tuple[dict[str, float], dict[str, float]]:
        if not (worth := self._quick_worth(knowledge, points)):
            return {}, {}
        return {name: rse for name, rse in worth.rse.items() if rse is not None}, worth.shrinkage

    def stage_notes(
        self, knowledge: Knowledge, points: Floats, rng: np.random.Generator
    ) -> list[str]:
        if knowledge.roster.later_groups or not (worth := self._quick_worth(knowledge, points)):
            return []
        names = [n for n in self.cohort.hierarchy.population if worth.rse[n] is None]
        if not (names and worth.singular):
            return []
        return [
            f"The points so far and those planned do not determine {listing(names)}; "
            "the prior fills in what they leave open."
        ]

    def _quick_worth(self, knowledge: Knowledge, points: Floats) -> Worth | None:
        if not (study := self.study(knowledge)):
            return None
        # A stage's notes and its precision both rest on it.
        if (key := points.tobytes()) not in knowledge.worths:
            rng = np.random.default_rng([self.spec.seed, 0, 3])
            study = replace(study, aim=study.aim._replace(targets=()))
            pool = self._probe(points, rng)
            knowledge.worths[key] = population_worth(study, pool, points, QUICK, rng, silent)
        return cast(Worth, knowledge.worths[key])

    def _probe(self, design: Floats, rng: np.random.Generator) -> Floats:
        """Points from all over the space, for the scale of a typical one."""
        nothing, inputs = self.space.taken[:0], len(self.space.axes)
        space = self.space.restricted({}, nothing, nothing, design[0, inputs:])
        return make_pool(space, 112, rng).points


def cohort_planner(spec: Spec, cohort: Cohort, space: Space) -> Planner:
    flat, design = cohort.flat, spec.design
    levels = np.random.default_rng(0).uniform(1e-9, 1, (len(flat.structure.priors), 256))
    theta = flat.prior_draws(flat.defaults, levels)[0]
    method = method_of(spec, flat, space, theta)
    if design.at:
        _check_at(cohort, np.where(np.isnan(method.aim.at), theta.T, method.aim.at).T)
    full = choice("information", design.information or "block", {"block": False, "full": True})
    planner = Planner(spec, cohort, space, method, full)
    if own := _individual_targets(planner):
        if planner.for_population:
            raise InvalidInput(
                f"design.targets: {own[0]} differs between subjects, and {planner.criterion} is "
                "about the population; use `information`, or a target made of population parameters"
            )
        for key in ("information", "groups"):
            if getattr(design, key):
                raise InvalidInput(
                    f"design.{key}: it is for a population's design, and the target {own[0]} "
                    "differs between subjects"
                )
    elif planner.for_population or design.targets or design.groups or design.subjects > 1:
        _refuse_individual_at(planner)
    return planner


def _with_later_groups(task: Task, objective: Population, knowledge: Knowledge) -> Population:
    """Counts the schedules that the later groups can be expected to get. To find them, each group
    in turn takes the best one given the others', until none can gain."""
    groups = [objective.members, *(members_of(knowledge, g) for g in knowledge.roster.later_groups)]
    idle = [objective.added(members, task.fallback[:0]) for members in groups]
    # What each group's schedule adds.
    parts, value = [np.zeros_like(idle[0])] * len(groups), -np.inf

    def given_others(index: int) -> Population:
        # The later groups' earlier points are in what is known, and the first group's are not.
        known = sum(parts) - parts[index] + idle[0] - idle[index]
        return objective.shifted(groups[index], known)

    for turn in range(_ROUNDS):
        before = value
        for index, members in enumerate(groups):
            found = explore(replace(task, objective=given_others(index)))
            if not turn or found.value > value:
                parts[index] = objective.added(members, found.design) - idle[index]
                value = found.value
        if value - before < _SETTLED or task.deadline.passed():
            break
    return given_others(0)


def _check_at(cohort: Cohort, theta: Floats) -> None:
    hierarchy, flat = cohort.hierarchy, cohort.flat
    scope = flat.structure.covariate_scope(NUMPY, flat.constants, flat.defaults)
    scope.known.update(zip(flat.structure.parameters, theta, strict=True))
    for name, law in zip(hierarchy.individual, hierarchy.laws, strict=True):
        for rule, holds in law.evaluate(scope).requirements():
            if not np.any(holds):
                raise InvalidInput(f"design.at: for {name}, {rule}, and at these values it is not")
    if not np.any(hierarchy.correlation_root(scope)[-1][-1] > 0):
        raise InvalidInput("design.at: no effects can have the correlations at these values")


def _refuse_individual_at(planner: Planner) -> None:
    for entry in planner.spec.design.at:
        if entry.name in planner.cohort.hierarchy.individual:
            raise InvalidInput(
                f"design.at.{entry.name}: it differs between subjects, and this design is for "
                "the population"
            )


def _individual_targets(planner: Planner) -> list[str]:
    hierarchy = planner.cohort.hierarchy
    shared = hierarchy.population + hierarchy.population_quantities
    return [name for name in planner.spec.design.targets if name not in shared]

"""The whole adaptive study on simulated truths, beside a fixed and an even plan."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nextpoint.criteria.worth import Progress, silent
from nextpoint.engine.build import build_problem
from nextpoint.engine.compiling import configure
from nextpoint.engine.problem import MAX_PLAN, Problem
from nextpoint.experiments.cluster import RELEASE
from nextpoint.simulate import study
from nextpoint.simulate.figures import Performance, performance
from nextpoint.simulate.plans import Stages, make_plans
from nextpoint.simulate.study import PLANS, Job, Outcome
from nextpoint.simulate.truth import Site
from nextpoint.simulate.workers import Map
from nextpoint.simulate.worlds import stand_in_notes, true_world
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Spec

MAX_RUNS = 100_000
# Without a budget: the stages of a study, and the points that a stop rule may take at least.
_STAGES, _POINTS_FOR_A_RULE = 10, 100
_MARKS = 6


@dataclass(frozen=True)
class Request:
    spec: Spec
    runs: int = 100
    # That of the truths; by default the spec's.
    seed: int | None = None
    budget: int | None = None
    cohorts: int | None = None
    # Another model for the truths, and other priors or values in it.
    world: Spec | None = None
    changes: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Simulation:
    # Those that every plan finished. The figures rest on them.
    runs: int
    failed: int
    seed: int
    plans: dict[str, Performance]
    # Those of the fixed and the even plan, in their order.
    points: dict[str, list[Site]]
    notes: list[str]


def simulate(request: Request, mapped: Map = map, progress: Progress = silent) -> Simulation:
    if request.runs > MAX_RUNS:
        raise LimitExceeded(f"--runs: there may be {MAX_RUNS:,} at most")
    configure()
    problem = _believed(request)
    world = true_world(problem, request.world, request.changes)
    size, cohorts, notes = _extent(problem, request.cohorts)
    notes += stand_in_notes(problem, world)
    progress("Making the fixed plans", 0.0)
    fixed, even, plan_notes = make_plans(problem, size, cohorts)
    seed = problem.spec.seed if request.seed is None else request.seed
    specs = problem.spec.SerializeToString(), world.spec.SerializeToString()
    job = Job(RELEASE, *specs, seed, size, cohorts, fixed, even, _marks(fixed))
    finished, failures = list[list[Outcome]](), Counter[str]()
    for done, result in enumerate(mapped(partial(study.run, job), range(request.runs)), 1):
        progress("Simulating", done / request.runs)
        if isinstance(result, str):
            failures[result] += 1
        else:
            finished.append(result)
    if not finished:
        raise InvalidInput(f"no run could be finished: {failures.most_common(1)[0][0]}")
    by_plan = dict(zip(PLANS, zip(*finished, strict=True), strict=True))
    if not any(run.scores[-1] for run in by_plan["adaptive"]):
        raise InvalidInput("--truth: it shares no parameter or defined quantity with the study")
    ruled = bool(problem.spec.design.stop.ListFields())
    return Simulation(
        len(finished),
        failures.total(),
        seed,
        {name: performance(own, by_plan["adaptive"], ruled) for name, own in by_plan.items()},
        {"fixed": [s for each in fixed for s in each], "even": [s for each in even for s in each]},
        notes + plan_notes + _run_notes(by_plan, failures),
    )


def _believed(request: Request) -> Problem:
    spec = Spec()
    spec.CopyFrom(request.spec)
    if request.budget:
        spec.design.budget = min(request.budget, MAX_PLAN + 1)
    return build_problem(spec)


def _extent(problem: Problem, cohorts: int | None) -> tuple[int, int, list[str]]:
    """The points for each subject, the cohorts, and notes on what was assumed."""
    if cohorts and not problem.is_cohort:
        raise InvalidInput("--cohorts: it needs `individual` in the model")
    design, notes = problem.spec.design, []
    batch, size = design.batch or 1, design.budget
    if not size:
        stages = max(_STAGES, -(-_POINTS_FOR_A_RULE // batch) * bool(design.stop.ListFields()))
        size = batch * min(stages, MAX_PLAN // batch)
        notes.append(f"The spec has no budget, so a study ends after {size} points; see --budget.")
    if problem.is_cohort and not cohorts and size <= batch:
        cohorts = 2
        notes.append("A cohort has just one stage, so a study has two cohorts; see --cohorts.")
    elif size <= batch and (cohorts or 1) == 1:
        notes.append("The whole budget is one stage, so the adaptive plan has nothing to adapt to.")
    return size, cohorts or 1, notes


def _marks(plan: Stages) -> tuple[int, ...]:
    """The ends of some stages before the last, closer together early on."""
    ends = np.cumsum(list(map(len, plan)))
    chosen = np.ceil(len(ends) * (np.arange(1, _MARKS) / _MARKS) ** 1.5).astype(int)
    return tuple(ends[np.unique(chosen[chosen < len(ends)]) - 1].tolist())


def _run_notes(by_plan: Mapping[str, Sequence[Outcome]], failures: Counter[str]) -> list[str]:
    notes = []
    if failures:
        notes.append(
            f"{failures.total()} run(s) could not be finished and are left out for every plan, so "
            f"the figures flatter them. One cause: {failures.most_common(1)[0][0]}."
        )
    for name, runs in by_plan.items():
        if doubtful := sum(not run.reliable for run in runs):
            notes.append(f"In {doubtful} {name} run(s) the last posterior failed its own checks.")
    if any(run.hurried for runs in by_plan.values() for run in runs):
        notes.append("The time limit cut some searches short, so the figures may not repeat.")
    return notes

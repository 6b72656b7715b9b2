"""One truth, studied by each plan in turn. A run depends on nothing but its number."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.engine.build import build_problem
from nextpoint.engine.field import FieldProblem
from nextpoint.engine.problem import Problem
from nextpoint.experiments import stages
from nextpoint.experiments.cluster import prepare_worker
from nextpoint.experiments.draft import Draft
from nextpoint.history.state import History
from nextpoint.simulate.plans import Stages, sites_of
from nextpoint.simulate.scores import interim_posterior, scores
from nextpoint.simulate.truth import Site, Truth, draw_truth
from nextpoint_client.errors import Infeasible, InvalidInput
from nextpoint_client.tables import to_rows
from nextpoint_client.v1.results_pb2 import Posterior, Stage
from nextpoint_client.v1.service_pb2 import AskOptions
from nextpoint_client.v1.spec_pb2 import Spec

PLANS = ("adaptive", "fixed", "even")


class Job(NamedTuple):
    """All that a worker needs."""

    release: str
    # The spec that the study believes, and the one that the truths come from.
    believed: bytes
    world: bytes
    seed: int
    # Points for each subject, and cohorts.
    size: int
    cohorts: int
    fixed: Stages
    even: Stages
    # The numbers of samples at which a study is scored on its way. It is also scored at its end.
    marks: tuple[int, ...]


class Outcome(NamedTuple):
    # At each mark and at the end. A study that has ended keeps its last figures.
    samples: list[int]
    scores: list[dict[str, Floats]]
    # Whether `design.stop` ended it.
    stopped: bool
    reliable: bool
    # Whether the time limit cut a search short.
    hurried: bool


def run(job: Job, number: int) -> list[Outcome] | str:
    """An outcome for each plan, or why one could not be followed to its end."""
    prepare_worker(job.release)
    problem, world = _problem(job.believed), _problem(job.world)
    try:
        truth = draw_truth(world, (job.seed, number))
        studies = (_Study(problem, truth, job) for _ in PLANS)
        return [
            s.outcome(plan) for s, plan in zip(studies, (None, job.fixed, job.even), strict=True)
        ]
    except (InvalidInput, Infeasible) as refusal:
        return str(refusal)


@lru_cache(4)
def _problem(spec: bytes) -> Problem:
    return build_problem(Spec.FromString(spec))


class _Study:
    def __init__(self, problem: Problem, truth: Truth, job: Job) -> None:
        self._problem, self._truth, self._job = problem, truth, job
        self._draft, self._measure = Draft(History(problem)), truth.instrument()
        self._subjects: dict[str, Site] = {}
        self._stopped = self._hurried = False

    @quietly
    def outcome(self, plan: Stages | None) -> Outcome:
        problem, marks, taken = self._problem, self._job.marks, 0
        if isinstance(problem, FieldProblem) and len(problem.existing):
            names = problem.model.structure.settings
            self._tell([dict(zip(names, row, strict=True)) for row in problem.existing.tolist()])
        samples, found = list[int](), list[dict[str, Floats]]()
        for sites in self._adaptive() if plan is None else self._following(plan):
            self._tell(sites)
            taken += len(sites)
            if passed := int(np.searchsorted(marks, taken, "right")) - len(found):
                samples += [taken] * passed
                found += [self._scores(interim_posterior(self._draft))] * passed
        posterior = self._draft.posterior()
        last, reliable = self._scores(posterior), posterior.diagnostics.reliable
        rest = len(marks) + 1 - len(found)
        samples, found = samples + [taken] * rest, found + [last] * rest
        return Outcome(samples, found, self._stopped, reliable, self._hurried)

    def _adaptive(self) -> Iterator[Sequence[Site]]:
        for _ in range(self._job.cohorts):
            options, left = AskOptions(new_cohort=self._problem.is_cohort), self._job.size
            while left > 0:
                stage, history = self._draft.ask(options), self._draft.history
                self._note(stage)
                if not (pending := list(history.pending.values())):
                    break
                sites = sites_of(history, pending)
                yield [{**site, "point": p["id"]} for site, p in zip(sites, pending, strict=True)]
                options = AskOptions()
                left -= sum(p.get("subject") == pending[0].get("subject") for p in pending)
            if self._stopped or self._precise([s for g in self._draft.history.cohort for s in g]):
                return

    def _following(self, plan: Stages) -> Iterator[Sequence[Site]]:
        """With no stop rule to check, the stages between two marks are told together."""
        ruled = bool(self._problem.spec.design.stop.ListFields())
        waiting, taken = list[Site](), 0
        for sites in plan:
            if ruled and (self._precise(_names(sites)) or self._spent(_names(sites))):
                return
            waiting, taken = [*waiting, *sites], taken + len(sites)
            if ruled or taken in self._job.marks or sites is plan[-1]:
                yield waiting
                waiting = []
        self._precise(_names(plan[-1]))

    def _precise(self, subjects: Sequence[str]) -> bool:
        if self._problem.spec.design.stop.ListFields():
            situation = self._draft.focused([*map(self._draft.history.course, subjects or [""])])
            self._stopped = bool(self._problem.precise_enough(situation))
        return self._stopped

    def _spent(self, subjects: Sequence[str]) -> bool:
        """Whether the server would now find no stage that is worth `stop.gain`."""
        if self._problem.spec.design.stop.gain:
            options = AskOptions(subjects=subjects)
            self._note(stages.next_stage(self._draft.branch(), options, True).stage)
        return self._stopped

    def _note(self, stage: Stage) -> None:
        self._stopped |= stage.done and "worth" in stage.reason
        self._hurried |= any("time limit" in note for note in stage.notes)

    def _tell(self, sites: Sequence[Site]) -> None:
        for site in sites if self._problem.is_cohort else ():
            self._subjects.setdefault(site["subject"], site)
        readings = zip(sites, self._measure(sites), strict=True)
        self._draft.tell(to_rows({**site, **reading} for site, reading in readings))

    def _scores(self, posterior: Posterior) -> dict[str, Floats]:
        return scores(self._draft, posterior, self._truth, [*self._subjects.values()])


def _names(sites: Sequence[Site]) -> list[str]:
    return list(dict.fromkeys(site["subject"] for site in sites if "subject" in site))

"""How uncertain an experiment was after each stage: a change to what its posterior rests on."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import quietly
from nextpoint.engine.draws import Drawn, posterior_draws, prior_draws
from nextpoint.engine.field import FieldSituation
from nextpoint.engine.formula import FormulaProblem
from nextpoint.engine.problem import Problem
from nextpoint.experiments.draft import Draft
from nextpoint.history.chain import Link
from nextpoint.history.state import History
from nextpoint.posterior.field.predict import moments
from nextpoint_client.errors import InvalidInput

# Each of the first stages gets a checkpoint, and after them one in each stretch of this ratio.
_EVERY_STAGE, _GROWTH = 12, 1.25
_CHANGES_AT_ONCE = 100
_DRAWS, _PLACES = 4096, 400
_DATA_EVENTS = "told", "voided", "corrected", "struck", "purged"

# So many of the changes after a revision.
Links = Callable[[int, int], list[Link]]


class Checkpoint(NamedTuple):
    stage: int
    readings: int
    # The width of each quantity's 95% interval; in a field, the mean and the largest sd.
    spreads: dict[str, float]


class Trail:
    """It uses the loop's own posterior while it keeps up, and else refits a past one."""

    def __init__(self, problem: Problem, links: Links) -> None:
        self._links = links
        # The revision of each stage, among the changes up to `_scanned`.
        self._stages: list[int] = []
        self._scanned = 0
        self._checkpoints: list[Checkpoint] = []
        self._last_stage = 0
        # Where the next refit starts from.
        self._base, self._base_revision = Draft(History(problem)), 0

    def follow(self, live: Draft, revision: int, seconds: float) -> tuple[list[Checkpoint], bool]:
        """The checkpoints, and whether they got as far as `revision` in that much CPU time."""
        end = time.thread_time() + seconds
        while self._scanned < revision or self._is_behind():
            if time.thread_time() > end:
                return [*_start(live), *self._checkpoints], False
            if self._scanned < revision:
                self._scan(revision)
            else:
                self._replay()
        stage = len(self._stages)
        if stage >= self._due:
            self._keep(stage, live)
        self._base, self._base_revision = Draft(live.history, live.belief), revision
        latest = _measured(stage, live) if stage > self._last_stage else []
        return [*_start(live), *self._checkpoints, *latest], True

    @property
    def _due(self) -> int:
        return _after(self._last_stage)

    def _is_behind(self) -> bool:
        return len(self._stages) >= _after(self._due)

    def _scan(self, revision: int) -> None:
        links = self._links(self._scanned, min(revision - self._scanned, _CHANGES_AT_ONCE))
        self._stages += [
            link.revision
            for link in links
            if any(event["kind"] in _DATA_EVENTS for event in link.events)
        ]
        self._scanned = links[-1].revision

    def _replay(self) -> None:
        """Goes some way towards the checkpoint that is due."""
        left = self._stages[self._due - 1] - self._base_revision
        links = self._links(self._base_revision, min(left, _CHANGES_AT_ONCE))
        history = self._base.history.after(event for link in links for event in link.plain)
        draft = Draft(history, self._base.belief)
        if len(links) == left:
            self._keep(self._due, draft)
        elif isinstance(history.problem, FormulaProblem):
            # Its updates resume, so taking them now only cuts the work into short pieces.
            with suppress(InvalidInput):
                draft.situation()
        self._base, self._base_revision = draft, self._base_revision + len(links)

    def _keep(self, stage: int, draft: Draft) -> None:
        self._checkpoints += _measured(stage, draft)
        self._last_stage = stage


def _after(stage: int) -> int:
    return stage + 1 if stage < _EVERY_STAGE else math.ceil(stage * _GROWTH)


def _start(live: Draft) -> list[Checkpoint]:
    problem, situation = live.history.problem, live.situation()
    if isinstance(situation, FieldSituation):
        return _measured(0, Draft(History(problem)))
    return [Checkpoint(0, 0, _widths(problem, prior_draws(situation, _DRAWS, problem.spec.seed)))]


@quietly
def _measured(stage: int, draft: Draft) -> list[Checkpoint]:
    """None while a field's sds are only a guess, or if what a purge left cannot be explained."""
    problem, count = draft.history.problem, len(draft.history.counted)
    try:
        situation = draft.situation()
    except InvalidInput:
        return []
    if not isinstance(situation, FieldSituation):
        draws = posterior_draws(situation, _DRAWS, problem.spec.seed)
        return [Checkpoint(stage, count, _widths(problem, draws))]
    if not situation.belief.scale_known:
        return []
    places = situation.belief.field.domain.points
    chosen = np.random.default_rng(0).permutation(len(places))[:_PLACES]
    sds = moments(situation.belief, places[chosen])[1]
    return [Checkpoint(stage, count, {"average": sds.mean(), "largest": sds.max()})]


def _widths(problem: Problem, draws: Drawn) -> dict[str, float]:
    """The targets come first."""
    names = [name for name in problem.spec.design.targets if name in draws] + list(draws)
    known = {name: draws[name][np.isfinite(draws[name])] for name in names}
    return {
        name: float(np.ptp(np.quantile(values, [0.025, 0.975]))) if len(values) else math.nan
        for name, values in known.items()
    }

"""What a schedule tells each subject about itself: the mean gain of those who follow it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.cohort.members import Member, members_of
from nextpoint.criteria.information import INFORMATION
from nextpoint.criteria.objective import Exchanger, Objective, values_of
from nextpoint.criteria.situation import Aim, Situation
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.model.backends import NUMPY
from nextpoint.posterior.cohort.draws import Knowledge


def situations(knowledge: Knowledge, aim: Aim) -> list[tuple[Member, Situation]]:
    """Each subject in focus, as a model of its own that starts from what the cohort taught."""
    cohort, found = knowledge.cohort, []
    size = cohort.hierarchy.population_count
    for member in members_of(knowledge, knowledge.roster.focus, by_values=True):
        # Where `at` fixes the population, the design is for its typical subject.
        zero, covariates = np.zeros(len(aim.at) - size), member.readings.covariates
        typical = cohort.hierarchy.individual_values(
            cohort.flat.constants, covariates, aim.at[:size], zero, NUMPY
        )
        at = aim.at.copy()
        if not np.isnan(at[:size]).all():
            at[size:] = np.where(np.isnan(at[size:]), typical, at[size:])
        particles = knowledge.particles_of(member.subject)
        own = aim._replace(at=at), member.readings, member.pending, particles
        found.append((member, Situation(member.model, *own, borrowed=True)))
    return found


def subjects_objective(
    found: Sequence[tuple[Member, Situation]], pool: Floats, points: int, rng: np.random.Generator
) -> Objective:
    if len(found) == 1:
        return INFORMATION.objective(found[0][1], pool, points, rng)
    objectives = [INFORMATION.objective(own, m.placed(pool), points, rng) for m, own in found]
    return Averaged([member for member, _ in found], objectives)


def subjects_worth(
    found: Sequence[tuple[Member, Situation]],
    pool: Floats,
    design: Floats,
    rng: np.random.Generator,
    progress: Progress,
) -> Worth:
    worths = [INFORMATION.worth(own, pool, m.placed(design), rng, progress) for m, own in found]
    shares = _shares([member for member, _ in found])
    error = math.hypot(*(shares * [worth.error for worth in worths]))
    notes = list(dict.fromkeys(note for worth in worths for note in worth.notes))
    return Worth("information", float(shares @ [w.utility for w in worths]), error, {}, notes)


class Averaged(NamedTuple):
    members: Sequence[Member]
    objectives: Sequence[Objective]
    baseline: float = 0.0

    @property
    def cost(self) -> float:
        return sum(objective.cost for objective in self.objectives)

    @property
    def rough(self) -> bool:
        return any(objective.rough for objective in self.objectives)

    def value(self, design: Floats) -> float:
        return float(self.values(design[None])[0])

    def values(self, designs: Floats) -> Floats:
        pairs = zip(self.members, self.objectives, strict=True)
        return _shares(self.members) @ np.array([values_of(o, m.placed(designs)) for m, o in pairs])

    def exchanger(self, design: Floats, pool: Floats) -> Exchanger:
        pairs = zip(self.members, self.objectives, strict=True)
        exchangers = [each.exchanger(m.placed(design), m.placed(pool)) for m, each in pairs]
        return _Exchangers(_shares(self.members), exchangers)


class _Exchangers(NamedTuple):
    shares: Floats
    exchangers: Sequence[Exchanger]

    def values(self, slot: int) -> Floats:
        return self.shares @ np.array([each.values(slot) for each in self.exchangers])

    def put(self, slot: int, choice: int) -> None:
        for each in self.exchangers:
            each.put(slot, choice)


def _shares(members: Sequence[Member]) -> Floats:
    counts = np.array([member.subjects for member in members])
    return counts / counts.sum()

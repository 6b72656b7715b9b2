"""What one schedule, followed by some subjects, tells about the population.

`fisher_log_det` counts every subject's readings and pending points. `information` counts the
posterior in place of the readings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.special

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.assay import Assay
from nextpoint.criteria.cohort.first_order import Sampled
from nextpoint.criteria.cohort.linearised import Linearised, responses_of
from nextpoint.criteria.cohort.members import Member, members_of
from nextpoint.criteria.fisher_log_det import RIDGE, unit_root
from nextpoint.criteria.log_det import Draws, bare_draws
from nextpoint.criteria.situation import Aim, Situation
from nextpoint.model.densities import Kind
from nextpoint.posterior.cohort.draws import Knowledge
from nextpoint.posterior.particles import sobol

# Pool points times draws in one call of `increments`, which keeps its arrays in the cache.
_CELLS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Study:
    """A cohort, and what is wanted of its population."""

    knowledge: Knowledge
    aim: Aim
    full: bool
    # Whether the criterion is `fisher_log_det`.
    fisher: bool
    # Whether a gain includes the pending points', since they are the other groups' schedules.
    grouped: bool

    @cached_property
    def situation(self) -> Situation:
        """Its parameters are the population's alone."""
        known = self.knowledge
        return Situation(
            known.cohort.flat, self.aim, known.readings, known.pending, known.population
        )

    def root(self, pool: Floats, rng: np.random.Generator) -> Floats:
        """The working coordinates."""
        if not self.fisher:
            return self.situation.covariance_root
        unlimited = replace(self, aim=self.aim._replace(limits=None))
        sample = Sample(unlimited, self.situation.particles.pick(self.count(8), rng), 1, rng)
        member = members_of(self.knowledge, self.knowledge.roster.focus)[0]
        probe = pool[:: -(-len(pool) // 128)]
        return unit_root(sample.information(member, probe).mean(axis=0) / len(probe))

    def count(self, draws: int) -> int:
        return 1 if self.situation.certain else draws


class Sample:
    """The study at some draws of the population."""

    def __init__(
        self, study: Study, chosen: Indices, simulated: int, rng: np.random.Generator
    ) -> None:
        """Where there are limits, so many subjects are simulated for each draw."""
        self.study, self.chosen = study, chosen
        self.theta = study.situation.theta.take(chosen, 1)
        self._steps = None
        if study.full:
            low, high = np.quantile(study.knowledge.population.theta, [0.25, 0.75], axis=1)[
                ..., None
            ]
            sizes = np.abs(self.theta)
            self._steps = 1e-4 * sizes.clip((high - low) / 100, 10 * (high - low)) + 1e-6 * sizes
        effects = len(study.knowledge.cohort.hierarchy.individual)
        self._effects = np.zeros((effects, len(chosen), 1))
        if study.aim.limits is not None:
            levels = sobol(effects, len(chosen) * simulated, rng)
            self._effects = scipy.special.ndtri(levels).reshape(effects, len(chosen), simulated)
        self._linearised: dict[bytes, Linearised] = {}
        self._earlier: dict[int, Floats] = {}
        self._parts: dict[tuple[int, bytes], Floats] = {}

    @property
    def cells(self) -> int:
        return self._effects[0].size

    def linearised(self, member: Member) -> Linearised:
        covariates, cohort = member.readings.covariates, self.study.knowledge.cohort
        if (key := covariates.tobytes()) not in self._linearised:
            self._linearised[key] = Linearised(cohort, covariates, self.theta, self._steps)
        return self._linearised[key]

    def table(self, member: Member, points: Floats) -> Floats:
        """A search's designs are made of points from its pools, so each point's part is kept."""
        keys = [(member.subject, point.tobytes()) for point in points]
        if keys and all(key in self._parts for key in keys):
            return np.stack([self._parts[key] for key in keys], axis=1)
        assay = Assay(member.model, self.study.aim.limits)
        table = self.linearised(member).censored(assay, points, self._effects)
        self._parts.update(zip(keys, table.swapaxes(0, 1), strict=True))
        return table

    def observed(self, member: Member) -> Floats:
        """A reading that is missing or censored counts for nothing."""
        if member.subject not in self._earlier:
            table = self.linearised(member).table(member.model, member.readings.settings)
            exact = member.readings.kinds[:, responses_of(member.model)] == Kind.EXACT
            self._earlier[member.subject] = table * exact[..., None]
        return self._earlier[member.subject]

    def with_points(self, member: Member, points: Floats) -> Floats:
        """The table of the member's readings, its pending points and these."""
        if not len(points := np.vstack([member.pending, points])):
            return self.observed(member)
        return self.joined(self.observed(member), self.table(member, points))

    def joined(self, earlier: Floats, later: Floats) -> Floats:
        return np.concatenate([np.repeat(earlier, len(later) // len(earlier), axis=0), later], 1)

    def sampled(self, member: Member, table: Floats) -> Sampled:
        return Sampled(self.linearised(member).layout, table)

    def averaged(self, values: Floats) -> Floats:
        """Over each draw's simulated subjects."""
        if len(values) == len(self.chosen):
            return values
        return values.reshape(len(self.chosen), -1, *values.shape[1:]).mean(axis=1)

    def information(self, member: Member, design: Floats) -> Floats:
        """Of all the member's subjects, if they also follow the design."""
        table = self.with_points(member, member.placed(design))
        return member.subjects * self.averaged(self.sampled(member, table).information())

    def slopes(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """Of the parameters along their positions, and of the named quantities along them."""
        knowledge, size = self.study.knowledge, len(self.theta)
        flat, positions = knowledge.cohort.flat, knowledge.population.positions.take(self.chosen, 1)
        # Neither depends on the subject, whose values only have to be there.
        spare = np.ones((len(self._effects), len(self.chosen)))
        stretch, slopes = flat.jacobians(
            flat.defaults, np.vstack([positions, spare]), np.vstack([self.theta, spare]), names
        )
        return stretch[:, :size, :size], slopes[:, :, :size]

    def draws(self, root: Floats) -> Draws:
        """Nothing is known yet but the posterior, or the ridge."""
        study, size = self.study, len(root)
        frames = np.tile(root, (len(self.chosen), 1, 1))
        slopes: Floats = np.zeros((len(self.chosen), 0, size))
        if (unconstrained := not (study.fisher or study.situation.local)) or study.aim.targets:
            stretch, slopes = self.slopes(study.aim.targets)
            frames = stretch @ root if unconstrained else frames
        ridge = RIDGE if study.fisher else None
        return bare_draws(study.situation.assay, self.theta, frames, slopes @ frames, ridge)


class Population(NamedTuple):
    """The objective. Its members follow the design; all else is in `draws.known`."""

    sample: Sample
    draws: Draws
    members: Sequence[Member]
    # The tables of the last pool, which is looked at many times.
    tabled: list[tuple[Floats, list[Floats]]]
    rough: bool = False

    @property
    def cost(self) -> float:
        return 4.0 * self.sample.cells * len(self.members) * len(self.sample.theta)

    @property
    def baseline(self) -> float:
        return self.value(self.members[0].pending[:0])

    def information(self, design: Floats) -> Floats:
        return self.draws.known + self.added(self.members, design)

    def added(self, members: Sequence[Member], design: Floats) -> Floats:
        return self.rotated([self.sample.information(member, design) for member in members])

    def rotated(self, parts: Sequence[Floats]) -> Floats:
        basis = self.draws.basis
        return basis @ sum(parts, np.zeros_like(basis)) @ basis.mT

    def value(self, design: Floats) -> float:
        return float(self.draws.utilities(self.information(design)).mean())

    def exchanger(self, design: Floats, pool: Floats) -> "Exchanger":
        if not self.tabled or self.tabled[0][0] is not pool:
            self.tabled[:] = [(pool, [self.sample.table(m, m.placed(pool)) for m in self.members])]
        return Exchanger(self, design, self.tabled[0][1])

    def shifted(self, members: Sequence[Member], information: Floats) -> "Population":
        """For other members, with more that is known."""
        draws = self.draws._replace(known=self.draws.known + information)
        return Population(self.sample, draws, members, [])


def population_objective(sample: Sample, root: Floats) -> Population:
    study, knowledge = sample.study, sample.study.knowledge
    focus, nothing = knowledge.roster.focus, knowledge.pending[:0]
    members = members_of(knowledge, focus)
    others = members_of(knowledge, sorted({*range(len(knowledge.roster.subjects))} - {*focus}))
    others = [m for m in others if len(m.pending) or (study.fisher and len(m.readings.values))]
    objective = Population(sample, sample.draws(root), members, [])
    objective = objective.shifted(members, objective.added(others, nothing))
    if study.fisher:
        return objective
    counted = [m._replace(pending=nothing) for m in (*members, *others) if len(m.readings.values)]
    objective = objective.shifted(members, -objective.added(counted, nothing))
    if study.grouped:
        return objective
    offset = -objective.draws.utilities(objective.information(nothing))
    return objective._replace(draws=objective.draws._replace(offset=offset))


class Exchanger:
    def __init__(self, objective: Population, design: Floats, pool_tables: list[Floats]) -> None:
        sample = objective.sample
        self._objective, self._pool_tables = objective, pool_tables
        self._tables = [
            sample.joined(sample.with_points(member, member.placed(design)), table[:, :0])
            for member, table in zip(objective.members, pool_tables, strict=True)
        ]
        self._starts = [table.shape[1] - len(design) for table in self._tables]
        self._basis = np.repeat(objective.draws.basis, sample.cells // len(sample.chosen), axis=0)

    def values(self, slot: int) -> Floats:
        objective, sample = self._objective, self._objective.sample
        subjects = [
            sample.sampled(member, self._replaced(index, slot, slice(0)))
            for index, member in enumerate(objective.members)
        ]
        counts = [member.subjects for member in objective.members]
        known = objective.draws.known + objective.rotated(
            [
                n * sample.averaged(each.information())
                for n, each in zip(counts, subjects, strict=True)
            ]
        )
        values, step = [], max(_CELLS_AT_ONCE // sample.cells, 1)
        for start in range(0, self._pool_tables[0].shape[1], step):
            total = known[:, None]
            for count, subject, table in zip(counts, subjects, self._pool_tables, strict=True):
                added = subject.increments(table[:, start : start + step], self._basis)
                total = total + count * sample.averaged(added)
            values.append(objective.draws.utilities(total.swapaxes(0, 1)).mean(axis=1))
        return np.concatenate(values)

    def put(self, slot: int, choice: int) -> None:
        chosen = slice(choice, choice + 1)
        self._tables = [self._replaced(index, slot, chosen) for index in range(len(self._tables))]

    def _replaced(self, member: int, slot: int, chosen: slice) -> Floats:
        table, place = self._tables[member], self._starts[member] + slot
        parts = table[:, :place], self._pool_tables[member][:, chosen], table[:, place + 1 :]
        return np.concatenate(parts, axis=1)

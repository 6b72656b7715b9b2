"""What one schedule, followed by some subjects, tells about the population.

`fisher_log_det` counts every subject's readings and pending points. The other criteria count the
posterior in place of the readings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.cohort.members import Member, members_of
from nextpoint.criteria.cohort.study import OF_VARIANCES, Sample
from nextpoint.criteria.log_det import Draws

# Pool points times draws in one call of `increments`, which keeps its arrays in the cache.
_CELLS_AT_ONCE = 4096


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
        done = [member for member in members if not len(design) + len(member.pending)]
        others = (member for member in members if len(design) + len(member.pending))
        parts = [self.sample.information(member, design) for member in others]
        return self.rotated([*parts, self.sample.in_hand(done)])

    def rotated(self, parts: Sequence[Floats]) -> Floats:
        basis = self.draws.basis
        return basis @ sum(parts, np.zeros_like(basis)) @ basis.mT

    def value(self, design: Floats) -> float:
        return float(self.draws.utilities(self.information(design)).mean())

    def values(self, designs: Floats) -> Floats:
        step, values = max(_CELLS_AT_ONCE // self.sample.cells // max(designs.shape[1], 1), 1), []
        for some in np.split(designs, range(step, len(designs), step)):
            added = self.rotated([self.sample.informations(m, some) for m in self.members])
            values.append(self.draws.utilities(self.draws.known + added).mean(axis=1))
        return np.concatenate(values)

    def error(self, design: Floats) -> float:
        """Of the mean over the population's draws."""
        utilities = self.draws.utilities(self.information(design))
        return float(utilities.std() / max(len(utilities) - 1, 1) ** 0.5)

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
    if study.grouped or study.criterion in OF_VARIANCES:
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

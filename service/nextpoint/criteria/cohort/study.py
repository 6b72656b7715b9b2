"""A cohort's study, and its subjects' information at some draws of the population."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.special

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.alphabet import TOTAL_VARIANCE, WIDEST_VARIANCE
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

# Points times draws whose parts are kept. A search that roams would fill the memory with them.
_CELLS_KEPT = 2**17
# And those of subjects' readings that are taken at a time.
_CELLS_AT_ONCE = 2**13
OF_VARIANCES = {each.name: each for each in (TOTAL_VARIANCE, WIDEST_VARIANCE)}


@dataclass(frozen=True, eq=False)
class Study:
    """A cohort, and what is wanted of its population."""

    knowledge: Knowledge
    aim: Aim
    full: bool
    criterion: str
    # Whether a gain includes the pending points', since they are the other groups' schedules.
    grouped: bool

    @property
    def fisher(self) -> bool:
        return self.criterion == "fisher_log_det"

    @cached_property
    def situation(self) -> Situation:
        """Its parameters are the population's alone."""
        known = self.knowledge
        parts = known.readings, known.pending, known.population
        return Situation(
            known.cohort.flat, self.aim, *parts, declared=self.criterion != "information"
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
        if len(self._parts) * self.cells > _CELLS_KEPT:
            self._parts.clear()
        assay = Assay(member.model, self.study.aim.limits)
        table = self.linearised(member).censored(assay, points, self._effects)
        self._parts.update(zip(keys, table.swapaxes(0, 1), strict=True))
        return table

    def observed(self, member: Member) -> Floats:
        if member.subject not in self._earlier:
            self._earlier[member.subject] = _observed(self.linearised(member), [member])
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

    def in_hand(self, members: Sequence[Member]) -> Floats:
        """The information in all their readings. Those with as many are taken together."""
        cohort, (size, draws) = self.study.knowledge.cohort, self.theta.shape
        total, cases = np.zeros((draws, size, size)), 1 + 2 * size * self.study.full
        alike: dict[int, list[Member]] = {}
        for member in members:
            if count := len(member.readings.settings):
                alike.setdefault(count, []).append(member)
        for count, group in alike.items():
            step = max(_CELLS_AT_ONCE // (count * cases * draws), 1)
            for some in (group[start : start + step] for start in range(0, len(group), step)):
                covariates = np.array([member.readings.covariates for member in some])
                linearised = Linearised(cohort, covariates, self.theta, self._steps)
                found = Sampled(linearised.layout, _observed(linearised, some)).information()
                counts = [member.subjects for member in some]
                total += np.tensordot(counts, found.reshape(len(some), *total.shape), 1)
        return total

    def informations(self, member: Member, designs: Floats) -> Floats:
        """The same for each of [designs, points, settings], which join the axis of the draws."""
        count, points, settings = designs.shape
        later = self.table(member, member.placed(designs.reshape(count * points, settings)))
        later = later.reshape(self.cells * count, points, *later.shape[2:])
        table = self.joined(self.with_points(member, designs[0, :0]), later)
        found = self.sampled(member, table).information()
        found = self.averaged(found.reshape(self.cells, count, *found.shape[1:]))
        return member.subjects * found.swapaxes(0, 1)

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
        if (unconstrained := not study.situation.as_declared) or study.aim.targets:
            stretch, slopes = self.slopes(study.aim.targets)
            frames = stretch @ root if unconstrained else frames
        ridge = RIDGE if study.fisher else None
        draws = bare_draws(study.situation.assay, self.theta, frames, slopes @ frames, ridge)
        variances = OF_VARIANCES.get(study.criterion)
        return variances.measured(study.situation, draws) if variances else draws


def _observed(linearised: Linearised, members: Sequence[Member]) -> Floats:
    """The table of their readings. One that is missing or censored counts for nothing."""
    models, settings, kinds = zip(
        *((m.model, m.readings.settings, m.readings.kinds) for m in members), strict=True
    )
    table = linearised.table(models, np.array(settings))
    exact = np.array(kinds)[..., responses_of(models[0])] == Kind.EXACT
    return table * exact.repeat(len(table) // len(members), 0)[..., None]

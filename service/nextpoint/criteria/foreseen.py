"""Objectives that go through a design's possible results, and value the posterior after each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.checkpoints import checkpoint
from nextpoint.criteria.objective import WholeDesigns
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.spread import Statistic
from nextpoint.model.chain import stratified_levels
from nextpoint.posterior.foreseen.approximations import Foresight
from nextpoint.posterior.foreseen.clouds import Clouds
from nextpoint.posterior.foreseen.results import Results
from nextpoint.posterior.particles import Particles, even_log_weights

_TRUTHS, _DEAR_TRUTHS = 128, 64
# Present draws to reweight, and how many of them a typical result should leave effective.
_REWEIGHTED, _AMPLE, _USABLE = (128, 512, 2048), 24, 6
# Simulated readings that are held at once.
_HELD = 2**15

# From the results of some designs, and the positions of their truths, to [designs, truths].
Judge = Callable[[Results, Floats], Floats]


class Prospect(NamedTuple):
    """What the objectives of one search have in common."""

    situation: Situation
    statistic: Statistic
    # Whether the utility counts only what is gained beyond the pending points.
    incremental: bool
    pool: Floats
    points: int


@dataclass(frozen=True, eq=False)
class Foreseen(ABC):
    prospect: Prospect
    # An exchanger gives up on the rest of its pool once this holds.
    stop: Callable[[], bool] = field(default=lambda: False, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    rough = False

    @property
    def is_summed(self) -> bool:
        """Whether it sums over all the results. Simulated ones make a utility far more jagged."""
        return not isinstance(self, Simulated)

    @abstractmethod
    def expected(self, designs: Floats) -> Floats:
        """The mean of the statistic for each design, the pending points' results included."""

    @cached_property
    def _idle(self) -> float:
        return float(self.expected(self.prospect.pool[None, :0])[0])

    @property
    def origin(self) -> float:
        return self._idle if self.prospect.incremental else 0.0

    @property
    def baseline(self) -> float:
        return self._idle - self.origin

    def value(self, design: Floats) -> float:
        return float(self.values(design[None])[0])

    def values(self, designs: Floats) -> Floats:
        return self.expected(designs) - self.origin

    def exchanger(self, design: Floats, pool: Floats) -> WholeDesigns:
        return WholeDesigns(self._values_in_time, design, pool)

    def _values_in_time(self, designs: Floats) -> Floats:
        values, parts = np.full(len(designs), -np.inf), -(-len(designs) // 16)
        # Each part spreads over the whole pool, so that an early stop still offers a fair choice.
        for part in range(parts):
            values[part::parts] = self.values(designs[part::parts])
            if self.stop():
                break
        return values

    def surrogate(self, rng: np.random.Generator, stop: Callable[[], bool]) -> "Simulated":
        from nextpoint.posterior.foreseen.network import TRAINING_STEPS, trained

        situation, statistic, _, pool, points = self.prospect
        steps = situation.aim.settings.training_steps or TRAINING_STEPS
        network = trained(situation.sequel, situation.particles, pool, points, steps, rng, stop)

        def judge(results: Results, truths: Floats) -> Floats:
            clouds = network.normals(results).clouds(situation.density)
            return statistic(clouds).reshape(len(results.values), -1)

        truths = Truths.of(situation, situation.aim.settings.draws or _TRUTHS, rng)
        return Simulated(self.prospect, judge, truths, 2000.0, stop=self.stop)


class Truths(NamedTuple):
    drawn: Particles
    # By number, the quantiles at which each truth's readings fall.
    levels: Callable[[int], Floats]

    @staticmethod
    def of(situation: Situation, count: int, rng: np.random.Generator) -> "Truths":
        drawn, seed = even_draws(situation.particles, count, rng), int(rng.integers(2**62))

        @cache
        def levels(number: int) -> Floats:
            return stratified_levels(np.random.default_rng([seed, number]), (), 1, count)

        return Truths(drawn, levels)

    def results(self, situation: Situation, designs: Floats) -> Results:
        needed = situation.sequel.levels_needed(designs.shape[1])
        levels = np.array([self.levels(number) for number in range(needed)])
        return situation.sequel.simulate(designs, self.drawn.theta, levels.clip(1e-12))


@dataclass(frozen=True, eq=False)
class Simulated(Foreseen):
    judge: Judge
    truths: Truths
    cost: float

    def expected(self, designs: Floats) -> Floats:
        return self._utilities(designs, self.truths).mean(axis=1)

    def samples(self, designs: Floats, count: int, rng: np.random.Generator) -> Floats:
        truths = Truths.of(self.prospect.situation, count, rng)
        return self._utilities(designs, truths) - self.origin

    def error(self, design: Floats) -> float:
        utilities = self._utilities(design[None], self.truths)[0]
        return float(utilities.std() / math.sqrt(max(len(utilities) - 1, 1)))

    def _utilities(self, designs: Floats, truths: Truths) -> Floats:
        situation, count = self.prospect.situation, len(truths.drawn.weights)
        if not designs.shape[1] + len(situation.pending):
            clouds = Clouds.of(situation.particles)
            return np.full((len(designs), count), self.prospect.statistic(clouds)[0])
        step = max(_HELD // (count * (designs.shape[1] + len(situation.pending))), 1)
        parts = (
            truths.results(situation, designs[i : i + step]) for i in range(0, len(designs), step)
        )
        return np.concatenate([self.judge(results, truths.drawn.positions) for results in parts])


def even_draws(particles: Particles, count: int, rng: np.random.Generator) -> Particles:
    chosen = particles.pick(count, rng)
    positions, theta = particles.positions.take(chosen, 1), particles.theta.take(chosen, 1)
    return Particles(positions, theta, particles.log_density[chosen], even_log_weights(count))


def reweighting(prospect: Prospect, pilot: Floats, rng: np.random.Generator) -> Simulated | None:
    """Importance sampling from the present posterior. None if designs like the pilot teach so much
    that it would fail, and the model is smooth enough to do without it."""
    situation = prospect.situation
    model, truths = (
        situation.model,
        Truths.of(situation, situation.aim.settings.draws or _TRUTHS, rng),
    )
    results = Truths.of(situation, _DEAR_TRUTHS, rng).results(situation, pilot[None]).of(0)
    for count in _REWEIGHTED:
        foresight = Foresight(situation.density, even_draws(situation.particles, count, rng), 0)
        weights = foresight.reweighted(results.crossed(model, foresight.present.theta)).weights
        if (effective := np.median(1 / np.vecdot(weights, weights))) >= _AMPLE:
            break
    if effective < _USABLE and situation.smooth:
        return None

    def judge(results: Results, truths: Floats) -> Floats:
        # Designs in an exchange differ in one point, so the others' terms are worked out once.
        terms: dict[int, tuple[bytes, Floats]] = {}
        utilities = []
        for own in map(results.of, range(len(results.values))):
            checkpoint()
            for step in range(len(own.values)):
                point = own.of(slice(step, step + 1))
                content = point.conditions.tobytes() + point.values.tobytes()
                if step not in terms or terms[step][0] != content:
                    terms[step] = content, point.crossed(model, foresight.present.theta)
            total = np.sum([term for _, term in terms.values()], axis=0)
            utilities.append(prospect.statistic(foresight.reweighted(total)))
        return np.array(utilities)

    return Simulated(prospect, judge, truths, 30.0 * count)


def approximated(prospect: Prospect, method: str, rng: np.random.Generator) -> Simulated:
    """By the method of that name in `Foresight`."""
    situation = prospect.situation
    present = even_draws(situation.particles, 256, rng)
    approximate = getattr(Foresight(situation.density, present, int(rng.integers(2**62))), method)

    def judge(results: Results, truths: Floats) -> Floats:
        each = map(results.of, range(len(results.values)))
        return np.array([prospect.statistic(approximate(own, truths)) for own in each])

    truths = Truths.of(situation, situation.aim.settings.draws or _DEAR_TRUTHS, rng)
    return Simulated(prospect, judge, truths, 1e5)

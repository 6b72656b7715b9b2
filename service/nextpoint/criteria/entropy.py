"""The criterion `entropy` for formulas: that of the new readings, jointly, in nats.

It is what they tell about the parameters plus the entropy of their noise. Where the noise is the
same everywhere, it ranks designs as `information` does.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.criteria.foreseen import Truths
from nextpoint.criteria.information import INFORMATION
from nextpoint.criteria.objective import (
    Exchanger,
    Objective,
    WholeDesigns,
    error_of,
    values_of,
)
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Criterion, Progress, Worth
from nextpoint.model.chain import unlinked
from nextpoint.model.laws import Distribution
from nextpoint.posterior.foreseen.likelihood import count_masses
from nextpoint.posterior.quadrature import standard_nodes

_SEARCH_DRAWS, _SCORED_DRAWS, _ORDER = 64, 1024, 12
# A continuous reading without noise has minus infinity.
_LEAST = -700.0
# Draws times points.
_HELD = 2**12


def noise_entropy(response: Distribution, shape: tuple[int, int]) -> Floats:
    """[draws, points]: a sum over a small count, and else quadrature in normal scores."""
    if response.family.discrete and (found := count_masses(response, np.ones(shape[0]))):
        return np.broadcast_to(scipy.special.entr(found[1]).sum(axis=0), shape)
    (scores,), weights = standard_nodes((_ORDER,))
    densities = response.log_density(response.quantile(scipy.special.ndtr(scores)[:, None, None]))
    # A far node may round onto the edge of the support.
    entropy = -np.tensordot(weights, np.where(np.isfinite(densities), densities, 0.0), 1)
    return np.broadcast_to(np.where(response.valid(), entropy, _LEAST), shape)


class Noise:
    def __init__(self, situation: Situation, count: int, rng: np.random.Generator) -> None:
        lone = situation.certain and not situation.model.structure.lagged_responses
        local = replace(situation.particles, theta=situation.theta)
        self._situation = situation
        self._truths = Truths.of(replace(situation, particles=local), 1 if lone else count, rng)

    def of_points(self, points: Floats) -> Floats:
        """[draws, points], in a model without `previous`."""
        step = max(_HELD // len(self._truths.drawn.weights), 1)
        parts = (unlinked(points[i : i + step]) for i in range(0, len(points), step))
        return np.hstack([np.zeros((len(self._truths.drawn.weights), 0)), *map(self._at, parts)])

    def of_designs(self, designs: Floats) -> Floats:
        """[draws, designs]"""
        count, points, settings = designs.shape
        if not (points and self._situation.model.structure.lagged):
            each = self.of_points(designs.reshape(count * points, settings))
            return each.reshape(len(each), count, points).sum(axis=2)
        found = (self._truths.results(self._situation, design[None]) for design in designs)
        own = (results.conditions[0, -points:].transpose(1, 2, 0) for results in found)
        return np.column_stack([self._at(conditions).sum(axis=1) for conditions in own])

    def _at(self, conditions: Floats) -> Floats:
        theta = self._truths.drawn.theta
        responses = self._situation.model.distributions(theta, conditions)
        shape = theta.shape[1], conditions.shape[-1]
        return np.sum([noise_entropy(response, shape) for response in responses], axis=0)


class Entropy:
    # An entropy depends on the response's units, so no value is that of learning nothing.
    baseline = 0.0

    def __init__(self, information: Objective, noise: Noise, chained: bool) -> None:
        self.information, self._noise, self._chained = information, noise, chained
        self.cost, self.rough = information.cost + _SEARCH_DRAWS, information.rough

    def value(self, design: Floats) -> float:
        return float(self.values(design[None])[0])

    def values(self, designs: Floats) -> Floats:
        return values_of(self.information, designs) + self._noise.of_designs(designs).mean(axis=0)

    def error(self, design: Floats) -> float:
        noise = self._noise.of_designs(design[None])
        return math.hypot(error_of(self.information, design) or 0, noise.std() / len(noise) ** 0.5)

    def exchanger(self, design: Floats, pool: Floats) -> Exchanger:
        if self._chained:
            noise = WholeDesigns(lambda each: self._noise.of_designs(each).mean(0), design, pool)
            return _Both(self.information.exchanger(design, pool), noise)
        own, offered = (self._noise.of_points(each).mean(axis=0) for each in (design, pool))
        return _Both(self.information.exchanger(design, pool), _Sum(own.tolist(), offered))


class _Both(NamedTuple):
    information: Exchanger
    noise: Exchanger

    def values(self, slot: int) -> Floats:
        return self.information.values(slot) + self.noise.values(slot)

    def put(self, slot: int, choice: int) -> None:
        for part in self:
            part.put(slot, choice)


class _Sum(NamedTuple):
    own: list[float]
    offered: Floats

    def values(self, slot: int) -> Floats:
        return sum(self.own[:slot] + self.own[slot + 1 :]) + self.offered

    def put(self, slot: int, choice: int) -> None:
        self.own[slot : slot + 1] = [float(self.offered[choice])]


def _objective(
    situation: Situation, pool: Floats, points: int, rng: np.random.Generator
) -> Objective:
    information = INFORMATION.objective(situation, pool, points, rng)
    chained = bool(situation.model.structure.lagged)
    return Entropy(information, Noise(situation, _SEARCH_DRAWS, rng), chained)


def _worth(
    situation: Situation, pool: Floats, design: Floats, rng: np.random.Generator, progress: Progress
) -> Worth:
    noise = Noise(situation, _SCORED_DRAWS, rng).of_designs(design[None])
    worth = INFORMATION.worth(situation, pool, design, rng, progress)
    error = math.hypot(worth.error, noise.std() / len(noise) ** 0.5)
    return replace(worth, criterion="entropy", utility=worth.utility + noise.mean(), error=error)


# Its efficiency is by the reading, so `size` counts those.
ENTROPY = Criterion(
    lambda structure, targets: None,
    _objective,
    _worth,
    lambda utility, best, size: math.exp(2 * (utility - best) / size),
    frozenset({"posterior"}),
)

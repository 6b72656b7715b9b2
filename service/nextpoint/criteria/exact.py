"""Expectations over small counts, by summing over every result that they can give."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.checkpoints import checkpoint
from nextpoint.criteria.foreseen import Foreseen, Prospect
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.spread import Statistic
from nextpoint.model.families import FAMILIES
from nextpoint.model.structure import Structure
from nextpoint.posterior.foreseen.clouds import Clouds
from nextpoint.posterior.foreseen.sums import RAREST, outcomes_of
from nextpoint.posterior.particles import Particles
from nextpoint.posterior.quadrature import Rule

MOST_AXES = 3
GIVEN_UP = (
    "The counts are too large, too telling or too incomplete for exact sums, so results were "
    "simulated instead."
)
# The statistic of posteriors on the given nodes.
OnNodes = Callable[[Particles], Statistic]


class Effort(NamedTuple):
    outcomes: int
    nodes: int
    # The relative error that is aimed for, and the most that will do.
    wanted: float
    allowed: float


QUICK, CAREFUL = Effort(4096, 256, 1e-4, 3e-3), Effort(2**15, 768, 1e-6, 1e-3)


def objection(structure: Structure) -> str | None:
    for name, law in structure.likelihoods:
        if not FAMILIES[law.family].discrete:
            return f"{name} is continuous, so its results cannot be listed"
    if structure.discrete_parameters:
        return f"quadrature needs a density, and {structure.discrete_parameters[0]} is a count"
    if len(structure.parameters) > MOST_AXES:
        return f"posteriors on quadrature nodes are too coarse beyond {MOST_AXES} parameters"
    return None


class Sum(NamedTuple):
    situation: Situation
    nodes: Particles
    statistic: Statistic
    most: int

    def estimate(self, design: Floats) -> tuple[float, float, float]:
        """The utility; its error from sampling the rarest results; and how rare those are."""
        checkpoint()
        nodes = self.nodes
        if (found := outcomes_of(self.situation.sequel, design, nodes, self.most)) is None:
            return math.nan, math.inf, 1.0
        clouds = Clouds(nodes.positions[:, None], nodes.theta[:, None], found.posteriors)
        utilities, chances = self.statistic(clouds), found.probabilities
        utility = float(chances @ utilities)
        sampled = chances * (chances < 1.5 * found.grain)
        return utility, float(np.linalg.norm(sampled * (utilities - utility))), found.grain


class Sums(NamedTuple):
    fine: Sum
    coarse: Sum

    def estimate(self, design: Floats) -> tuple[float, float]:
        """The utility and its error."""
        utility, error, _ = self.fine.estimate(design)
        return utility, error + abs(utility - self.coarse.estimate(design)[0])


def sums_for(
    situation: Situation, on_nodes: OnNodes, design: Floats, effort: Effort, forced: bool
) -> Sums | None:
    """On nodes that suit designs like this one. None where that is not accurate or, unless
    `forced`, where there are too many results."""
    structure = situation.model.structure
    if (
        objection(structure)
        or situation.borrowed
        or situation.local
        or not situation.sequel.gapless
    ):
        return None

    def summed(nodes: Particles) -> Sum:
        return Sum(situation, nodes, on_nodes(nodes), effort.outcomes)

    quadrature = situation.quadrature
    grain = summed(quadrature.gauss(3).nodes).estimate(design)[2]
    if grain == 1 or (grain > 30 * RAREST and not forced):
        return None
    rule: Rule = quadrature.adaptive(
        lambda nodes: summed(nodes).estimate(design)[0], effort.wanted, effort.nodes
    )
    sums = Sums(summed(rule.nodes), summed(rule.coarser))
    utility, error = sums.estimate(design)
    return sums if error <= effort.allowed * abs(utility) * (10 if forced else 1) + 1e-12 else None


@dataclass(frozen=True, eq=False)
class Summed(Foreseen):
    sums: Sums
    cost = 3000.0

    def expected(self, designs: Floats) -> Floats:
        """A design whose counts are not small is never chosen."""
        return np.fmax([self.sums.fine.estimate(design)[0] for design in designs], -np.inf)

    def error(self, design: Floats) -> float:
        return self.sums.estimate(design)[1]


def summed(prospect: Prospect, on_nodes: OnNodes, pilot: Floats, forced: bool) -> Summed | None:
    sums = sums_for(prospect.situation, on_nodes, pilot, QUICK, forced)
    return Summed(prospect, sums) if sums else None

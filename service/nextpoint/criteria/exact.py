"""Expectations over small counts, by summing over every result that they can give."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.checkpoints import checkpoint
from nextpoint.criteria.foreseen import Foreseen, Simulated
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.spread import Statistic
from nextpoint.model.families import FAMILIES
from nextpoint.model.structure import Structure
from nextpoint.posterior.foreseen.clouds import Clouds
from nextpoint.posterior.foreseen.sums import RAREST, Outcomes, outcomes_of
from nextpoint.posterior.particles import Particles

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
    # The most outcomes times nodes that are worth the time, unless the spec insists.
    terms: int
    # The relative error that is aimed for, and the most that will do.
    wanted: float
    allowed: float


QUICK = Effort(4096, 256, 2**22, 1e-4, 3e-3)
CAREFUL = Effort(2**15, 768, 2**21, 1e-6, 1e-3)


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

    def outcomes(self, design: Floats) -> Outcomes | None:
        checkpoint()
        return outcomes_of(self.situation.sequel, design, self.nodes, self.most)

    def estimate(self, design: Floats) -> tuple[float, float]:
        """The utility, and its error from sampling the rarest results. NaN for large counts."""
        if (found := self.outcomes(design)) is None:
            return math.nan, math.nan
        clouds = Clouds.of(self.nodes)._replace(weights=found.posteriors)
        utilities, chances = self.statistic(clouds), found.probabilities
        utility = float(chances @ utilities)
        sampled = chances * (chances < 1.5 * found.grain)
        return utility, float(np.linalg.norm(sampled * (utilities - utility)))


class Sums(NamedTuple):
    fine: Sum
    coarse: Sum

    def estimate(self, design: Floats) -> tuple[float, float]:
        """The utility and its error."""
        utility, error = self.fine.estimate(design)
        return utility, error + abs(utility - self.coarse.estimate(design)[0])


def sums_for(
    situation: Situation, on_nodes: OnNodes, designs: Floats, effort: Effort
) -> Sums | None:
    """For all the designs, on nodes that suit the first. None where that is not accurate, or where
    there are too many results and the spec does not insist."""
    if objection(situation.model.structure) or situation.borrowed or situation.local:
        return None
    if not situation.sequel.gapless:
        return None
    forced, quadrature = situation.aim.settings.expectation == "exact", situation.quadrature

    def summed(nodes: Particles) -> Sum:
        return Sum(situation, nodes, on_nodes(nodes), effort.outcomes)

    rough, count = summed(quadrature.gauss(3).nodes), 1
    for design in designs:
        found = rough.outcomes(design)
        if found is None or (found.grain > 30 * RAREST and not forced):
            return None
        count = max(count, len(found.probabilities))
    rule = quadrature.adaptive(
        lambda nodes: summed(nodes).estimate(designs[0])[0],
        effort.wanted,
        effort.nodes if forced else min(effort.nodes, effort.terms // count),
    )
    sums = Sums(summed(rule.nodes), summed(rule.coarser))
    utility, error = sums.estimate(designs[0])
    return sums if error <= effort.allowed * abs(utility) * (10 if forced else 1) + 1e-12 else None


@dataclass(frozen=True, eq=False)
class Summed(Foreseen):
    sums: Sums
    # Makes the estimate for a design whose counts turn out not to be small.
    spare: Callable[[], Simulated]
    cost = 3000.0

    def expected(self, designs: Floats) -> Floats:
        values = np.array([self.sums.fine.estimate(design)[0] for design in designs])
        if (large := np.isnan(values)).any():
            values[large] = self.spare().expected(designs[large])
        return values

    def error(self, design: Floats) -> float:
        error = self.sums.estimate(design)[1]
        return self.spare().error(design) if math.isnan(error) else error

"""The criterion `fisher_log_det`: E log det of the Fisher information, earlier points included."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.log_det import Draws, make_draws
from nextpoint.criteria.matrix_objective import FEW_DRAWS, Expectation, Setup
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.settings import QUADRATURES
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.small_matrices import cholesky, inverted
from nextpoint.criteria.worth import Criterion, Progress, Worth
from nextpoint.model.parser import Name
from nextpoint.model.structure import Structure

# Keeps the criterion finite while there are fewer points than parameters. It is relative to the
# information of one typical point.
RIDGE = 1e-9
UNDETERMINED = (
    "The points do not determine what the criterion is about. The figure given counts each "
    "undetermined direction as a billionth of a typical point."
)
_SEARCH_DRAWS = 64
SCORED_DRAWS, _PARTS = 4096, 16


def objection(structure: Structure, targets: tuple[str, ...]) -> str | None:
    if structure.irregularity:
        return f"there is no Fisher information, because {structure.irregularity}"
    if structure.jumps([Name(name) for name in targets]):
        return "a target that compares values has no Fisher information"
    return None


def fisher_setup(situation: Situation, pool: Floats, rng: np.random.Generator) -> Setup:
    """The observed points count in place of the posterior, in coordinates in which a typical point
    of the pool has unit information."""
    size = len(situation.theta)
    untargeted = replace(situation, aim=situation.aim._replace(targets=()))
    plain = make_draws(untargeted, situation.particles.pick(FEW_DRAWS, rng), np.eye(size), 0.0, rng)
    probe = pool[:: -(-len(pool) // 128)]
    points = len(probe) + len(situation.readings.values)
    return Setup(situation, unit_root((plain.information(probe) / points).mean(axis=0)), RIDGE)


def unit_root(typical: Floats) -> Floats:
    """Coordinates in which that information is the identity."""
    # A parameter that no point informs keeps its own units.
    floor = np.where(np.diag(typical) > 1e-280, 1e-12 * np.diag(typical), 1.0)
    return np.linalg.inv(np.linalg.cholesky(typical + np.diag(floor))).T


def _objective(
    situation: Situation, pool: Floats, points: int, rng: np.random.Generator
) -> Objective:
    return fisher_setup(situation, pool, rng).objective(_SEARCH_DRAWS, pool, points, rng)


def _worth(
    situation: Situation, pool: Floats, design: Floats, rng: np.random.Generator, progress: Progress
) -> Worth:
    setup, model = fisher_setup(situation, pool, rng), situation.model
    names, covariates = (
        model.structure.parameters + model.structure.quantities,
        situation.readings.covariates,
    )
    chosen, parts = situation.particles.pick(1 if situation.certain else SCORED_DRAWS, rng), []
    # Each part spreads evenly by itself, so their means differ by less than independent draws do.
    for part in chosen.reshape(-1, min(len(chosen), _PARTS)).T:
        draws = make_draws(situation, part, setup.root, RIDGE, rng)
        _, slopes = model.jacobians(covariates, draws.theta, draws.theta, names)
        values = model.quantities(covariates, draws.theta, names)
        parts.append(Part(draws, draws.information(design), slopes, values))
        progress("Scoring", len(parts) * len(part) / len(chosen))
    worth = worth_of_parts(parts, names)
    if situation.aim.settings.expectation not in QUADRATURES:
        return worth
    utility, error = setup.expectation(SCORED_DRAWS, design, True, rng).estimate(design)
    return replace(worth, utility=utility, error=error)


def matrix_worth(name: str, setup: Setup, expectation: Expectation, design: Floats) -> Worth:
    """For a measure that scales with a power of the information."""
    utility, error = expectation.estimate(design)
    if setup.ridge is None:
        return Worth(name, utility, error)
    # What depends on the ridge is not determined by the points.
    draws = expectation.draws
    eased = draws.information(design) + 9 * RIDGE * np.eye(draws.known.shape[-1])
    if abs(draws.utilities(eased) @ draws.weights - utility) <= 0.05 * abs(utility):
        return Worth(name, utility, error)
    return Worth(name, utility, error, {}, [UNDETERMINED], singular=True)


class Part(NamedTuple):
    """A design's information at some of the draws."""

    draws: Draws
    information: Floats
    # Of the quantities whose errors are wanted: [draws, names, parameters] and [names, draws].
    slopes: Floats
    values: Floats

    def relative_variances(self, information: Floats) -> Floats:
        white = inverted(cholesky(information)) @ self.draws.basis @ self.slopes.mT
        return (white**2).sum(axis=1) / self.values.T**2


def worth_of_parts(parts: Sequence[Part], names: Sequence[str]) -> Worth:
    utilities, errors, deficient = [], [], []
    for part in parts:
        utilities.append(part.draws.utilities(part.information))
        # What depends on the ridge is not determined by the points.
        eased = part.information + 9 * RIDGE * np.eye(part.information.shape[-1])
        deficient.append(part.draws.utilities(eased) - utilities[-1] > 1)
        variances, eased_variances = map(part.relative_variances, (part.information, eased))
        errors.append(np.where(variances > 2 * eased_variances, np.inf, variances))
    values, relative = (
        np.concatenate(utilities),
        100 * np.sqrt(np.median(np.vstack(errors), axis=0)),
    )
    notes = []
    if (share := np.concatenate(deficient).mean()) > 0.01:
        notes.append(
            f"The information matrix is singular for {share:.0%} of the draws, so its log det is "
            "really minus infinity. The figure given counts each undetermined direction as a "
            "billionth of a typical point."
        )
    rse = {n: float(e) if math.isfinite(e) else None for n, e in zip(names, relative, strict=True)}
    error = float(np.mean(utilities, axis=1).std() / math.sqrt(max(len(parts) - 1, 1)))
    return Worth("fisher_log_det", float(values.mean()), error, rse, notes, singular=bool(notes))


FISHER_LOG_DET = Criterion(
    objection,
    _objective,
    _worth,
    lambda utility, best, size: math.exp((utility - best) / size),
    frozenset({"targets"}),
    concave=fisher_setup,
)

"""The criterion `fisher_log_det`: E log det of the Fisher information, earlier points included."""

import math
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.log_det import cholesky, make_draws, objective_of
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Criterion, Progress, Worth
from nextpoint.model.kernels import DRAW_TILE
from nextpoint.model.parser import Name
from nextpoint.model.structure import Structure

# Keeps the criterion finite while there are fewer points than parameters. It is relative to the
# information of one typical point.
RIDGE = 1e-9
_SEARCH_DRAWS = 64
_SCORED_DRAWS, _PARTS = 4096, 16


def _objection(structure: Structure, targets: tuple[str, ...]) -> str | None:
    if structure.irregularity:
        return f"there is no Fisher information, because {structure.irregularity}"
    if structure.jumps([Name(name) for name in targets]):
        return "a target that compares values has no Fisher information"
    return None


def _root(situation: Situation, pool: Floats, rng: np.random.Generator) -> Floats:
    """Coordinates in which a typical point of the pool has unit information."""
    size = len(situation.theta)
    untargeted = replace(situation, aim=situation.aim._replace(targets=()))
    plain = make_draws(untargeted, situation.particles.pick(DRAW_TILE, rng), np.eye(size), 0.0, rng)
    probe = pool[:: -(-len(pool) // 128)]
    typical = (plain.information(probe) / (len(probe) + len(situation.readings.values))).mean(
        axis=0
    )
    # A parameter that no point informs keeps its own units.
    floor = np.where(np.diag(typical) > 1e-280, 1e-12 * np.diag(typical), 1.0)
    return np.linalg.inv(np.linalg.cholesky(typical + np.diag(floor))).T


def _objective(
    situation: Situation, pool: Floats, points: int, rng: np.random.Generator
) -> Objective:
    return objective_of(situation, _root(situation, pool, rng), RIDGE, _SEARCH_DRAWS, rng)


def _worth(
    situation: Situation, pool: Floats, design: Floats, rng: np.random.Generator, progress: Progress
) -> Worth:
    root, structure = _root(situation, pool, rng), situation.model.structure
    chosen = situation.particles.pick(1 if situation.certain else _SCORED_DRAWS, rng)
    utilities, errors, deficient = [], [], []
    # Each part spreads evenly by itself, so their means differ by less than independent draws do.
    for part in chosen.reshape(-1, min(len(chosen), _PARTS)).T:
        draws = make_draws(situation, part, root, RIDGE, rng)
        information = draws.information(design)
        utilities.append(draws.utilities(information))
        # What depends on the ridge is not determined by the points.
        eased = information + 9 * RIDGE * np.eye(len(root))
        deficient.append(draws.utilities(eased) - utilities[-1] > 1)
        variances, eased_variances = (
            _variances(situation, part, draws.basis, matrix) for matrix in (information, eased)
        )
        errors.append(np.where(variances > 2 * eased_variances, np.inf, variances))
        progress("Scoring", len(utilities) * len(part) / len(chosen))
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
    names = structure.parameters + structure.quantities
    rse = {n: float(e) if math.isfinite(e) else None for n, e in zip(names, relative, strict=True)}
    error = float(np.mean(utilities, axis=1).std() / math.sqrt(_PARTS - 1))
    return Worth("fisher_log_det", float(values.mean()), error, rse, notes, singular=bool(notes))


def _variances(situation: Situation, chosen: Indices, basis: Floats, information: Floats) -> Floats:
    """[draws, parameters + quantities]: each one's variance over its squared value."""
    model, covariates = situation.model, situation.readings.covariates
    names = model.structure.parameters + model.structure.quantities
    theta = situation.theta.take(chosen, 1)
    _, slopes = model.jacobians(covariates, theta, theta, names)
    white = np.linalg.solve(cholesky(information), basis @ slopes.transpose(0, 2, 1))
    return (white**2).sum(axis=1) / model.quantities(covariates, theta, names).T ** 2


FISHER_LOG_DET = Criterion(
    _objection, _objective, _worth, lambda utility, best, size: math.exp((utility - best) / size)
)

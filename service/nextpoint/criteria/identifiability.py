"""Names the parameters that a set of points cannot tell apart."""

from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.information_matrix import independent_information
from nextpoint.criteria.log_det import make_draws
from nextpoint.criteria.situation import Aim, Situation
from nextpoint.model.densities import Kind

_DRAWS = 8
# An eigenvalue this small, with every parameter scaled to unit information, is rounding error.
_SINGULAR = 1e-13


def confounded(situation: Situation, design: Floats, rng: np.random.Generator) -> list[str]:
    """The parameters along which the observed, pending and designed points say nothing at all."""
    structure = situation.model.structure
    if not structure.smooth:
        return []
    information = _information(situation, design, rng)
    # A parameter that acts only through other priors is learned through them.
    direct = structure.reach(structure.response_nodes)
    indirect = structure.reach([node for _, law in structure.priors for node in law.arguments])
    judged = [
        i for i, name in enumerate(structure.parameters) if name in direct or name not in indirect
    ]
    information = information[:, judged][:, :, judged]
    scale = np.sqrt(np.diagonal(information, 0, 1, 2)) + 1e-150
    sizes, directions = np.linalg.eigh(information / scale[:, :, None] / scale[:, None])
    blind = (directions**2 * (sizes < _SINGULAR)[:, None]).sum(axis=2).min(axis=0)
    return [structure.parameters[i] for i, share in zip(judged, blind, strict=True) if share > 1e-8]


def _information(situation: Situation, design: Floats, rng: np.random.Generator) -> Floats:
    size, readings = len(situation.theta), situation.readings
    situation = replace(situation, aim=Aim((), np.full(size, np.nan)))
    chosen = situation.particles.pick(_DRAWS, rng)
    if situation.model.structure.lagged or (readings.kinds != Kind.EXACT).any():
        draws = make_draws(situation, chosen, np.eye(size), 0.0, rng)
        return draws.information(design) if len(design) else draws.known
    # Plain readings count as planned points do, so one call of the model serves them all.
    points = np.vstack([readings.settings, situation.pending, design])
    basis = np.tile(np.eye(size), (_DRAWS, 1, 1))
    return independent_information(situation.assay, situation.theta[:, chosen], basis, points)

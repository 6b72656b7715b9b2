"""Names the parameters that a set of points cannot tell apart."""

from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.information_matrix import outer
from nextpoint.criteria.log_det import make_draws
from nextpoint.criteria.situation import Aim, Situation
from nextpoint.model.chain import unlinked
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
    # One draw that is nowhere blind settles it.
    if np.linalg.eigvalsh(_scaled(information[:1]))[0, 0] > 100 * _SINGULAR:
        return []
    # A parameter that acts only through other priors is learned through them.
    direct = structure.reach(structure.response_nodes)
    indirect = structure.reach([node for _, law in structure.priors for node in law.arguments])
    judged = [
        i for i, name in enumerate(structure.parameters) if name in direct or name not in indirect
    ]
    sizes, directions = np.linalg.eigh(_scaled(information[:, judged][:, :, judged]))
    blind = (directions**2 * (sizes < _SINGULAR)[:, None]).sum(axis=2).min(axis=0)
    return [structure.parameters[i] for i, share in zip(judged, blind, strict=True) if share > 1e-8]


def _scaled(information: Floats) -> Floats:
    scale = np.sqrt(information.diagonal(0, 1, 2)) + 1e-150
    return information / scale[:, :, None] / scale[:, None]


def _information(situation: Situation, design: Floats, rng: np.random.Generator) -> Floats:
    model, readings, particles = situation.model, situation.readings, situation.particles
    size, chosen = len(particles.theta), particles.pick(_DRAWS, rng)
    if model.structure.lagged or (readings.kinds != Kind.EXACT.value).any():
        situation = replace(situation, aim=Aim((), np.full(size, np.nan)))
        draws = make_draws(situation, chosen, np.eye(size), 0.0, rng)
        return draws.information(design) if len(design) else draws.known
    # Plain readings count as planned points do, so one call of the model serves them all.
    if not len(points := np.concatenate([readings.settings, situation.pending, design])):
        return np.zeros((_DRAWS, size, size))
    return outer(model.factors(particles.theta.take(chosen, 1), unlinked(points)))

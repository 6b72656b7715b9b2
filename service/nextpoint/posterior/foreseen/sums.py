"""Every result that a design of small counts can give, with its probability at each node."""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.posterior.foreseen.likelihood import count_masses
from nextpoint.posterior.foreseen.results import Sequel
from nextpoint.posterior.particles import Particles

# Results rarer than this are sampled, with weights that keep every sum unbiased.
RAREST = 1e-6


class Outcomes(NamedTuple):
    # [outcomes], summing to one, and the posterior after each: [outcomes, nodes].
    probabilities: Floats
    posteriors: Floats
    # The probability that one sampled outcome stands for.
    grain: float


def outcomes_of(
    sequel: Sequel, design: Floats, nodes: Particles, most: int, offset: float = 0.5
) -> Outcomes | None:
    """At most about `most` of them; None if a count is not small. The sequel must be gapless."""
    model, structure = sequel.model, sequel.model.structure
    names, joint, grain = structure.settings + structure.responses, nodes.weights[None], RAREST
    lagged = [names.index(name) for name in structure.lagged]
    # Outcomes that agree in what `previous` sees share their next point's probabilities.
    before, states = np.zeros((1, len(lagged))), np.zeros(1, np.intp)
    steps, known, awaited = sequel.steps(design[None])
    for number, point in enumerate(steps[:, 0]):
        here = np.tile(np.concatenate([point, known[number]]), (len(joint), 1))
        columns = [*point, *before.T, *([number == 0] if lagged else [])]
        conditions = np.array(np.broadcast_arrays(*columns, np.zeros(len(before))), float)[:-1]
        responses = model.distributions(nodes.theta, conditions[:, None]) if awaited[number] else []
        for column, response in enumerate(responses, len(point)):
            if (found := count_masses(response, nodes.weights)) is None:
                return None
            shape = len(found[0]), joint.shape[1], len(before)
            masses = np.broadcast_to(found[1], shape).transpose(2, 0, 1)
            chances = _chances(joint, masses, states)
            kept, own = _thinned(chances.ravel(), most, offset)
            parents, counts = np.divmod(kept, shape[0])
            boosts = np.maximum(own / chances[parents, counts], 1)
            states, here, grain = states[parents], here[parents], max(grain, own)
            joint = joint[parents] * masses[states, counts] * boosts[:, None]
            here[:, column] = found[0][counts]
        if not len(joint):
            return None
        if lagged and number < len(steps) - 1:
            before, states = np.unique(here[:, lagged], axis=0, return_inverse=True)
    totals = joint.sum(axis=1)
    return Outcomes(totals / totals.sum(), joint / totals[:, None], grain)


def _chances(joint: Floats, masses: Floats, states: Indices) -> Floats:
    """[outcomes, values]: the probability of each outcome so far with each next count."""
    chances = np.empty((len(joint), masses.shape[1]))
    for state, own in enumerate(masses):
        rows = states == state
        chances[rows] = joint[rows] @ own.T
    return chances


def _thinned(chances: Floats, most: int, offset: float) -> tuple[Indices, float]:
    """Keeps each outcome with probability min(1, chance / grain). Gives those, and the grain."""
    grain = RAREST
    while (count := (shares := np.minimum(chances / grain, 1)).sum()) > most:
        grain *= 1.2 * count / most
    marks = np.floor(np.cumsum(shares) + offset)
    return np.flatnonzero((np.diff(marks, prepend=0) > 0) & (shares > 0)), grain

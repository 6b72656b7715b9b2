"""The noise-free predictions whose variance `mean_variance` and `max_variance` are about."""

from collections.abc import Callable

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked
from nextpoint.model.data import timeline

_AT_ONCE = 2**20


def predictor(situation: Situation) -> Callable[[Floats], Floats]:
    """From [parameters, draws] to [responses × places, draws]; zero where undefined."""
    conditions = _conditions(situation)

    def predictions(theta: Floats) -> Floats:
        shape = theta.shape[1], conditions.shape[-1]
        responses = situation.model.distributions(theta, conditions)
        centres = [np.broadcast_to(r.family.centre(*r.arguments), shape) for r in responses]
        return np.hstack(centres).T

    return predictions


def prediction_slopes(situation: Situation, theta: Floats) -> Floats:
    """[draws, responses × places, parameters], by central differences."""
    predictions, over = predictor(situation), situation.aim.over
    assert over is not None
    sds = situation.particles.theta.std(axis=1, keepdims=True) + 1e-150
    step = max(_AT_ONCE // (len(over) * len(theta)), 1)
    parts = (theta[:, start : start + step] for start in range(0, theta.shape[1], step))
    return np.concatenate([_differences(predictions, part, sds) for part in parts])


def _differences(predictions: Callable[[Floats], Floats], theta: Floats, sds: Floats) -> Floats:
    size, count = theta.shape
    steps = 1e-4 * np.clip(np.abs(theta), 1e-4 * sds, sds)
    nudges = np.eye(size)[:, :, None] * steps
    above, below = (
        predictions((theta[:, None] + side).reshape(size, -1)).reshape(-1, size, count)
        for side in (nudges, -nudges)
    )
    return np.nan_to_num((above - below) / (2 * steps), posinf=0, neginf=0).transpose(2, 0, 1)


def _conditions(situation: Situation) -> Floats:
    """Under `previous`, each place follows the last whole reading before it."""
    model, readings, over = situation.model, situation.readings, situation.aim.over
    assert over is not None
    structure = model.structure
    own = np.concatenate([np.zeros(len(structure.inputs)), readings.covariates])
    places = np.where(np.isnan(over), own, over)
    if not structure.lagged:
        return unlinked(places)
    line, names = timeline(model, readings, over[:0]), structure.settings + structure.responses
    after = np.hstack([line.settings, line.values])[:, [names.index(n) for n in structure.lagged]]
    whole = ~np.isnan(after).any(axis=1)
    earlier = np.searchsorted(line.settings[whole, model.clock], places[:, model.clock])
    before = np.vstack([np.zeros(len(structure.lagged)), after[whole]])[earlier]
    return unlinked(np.column_stack([places, before, earlier == 0]))

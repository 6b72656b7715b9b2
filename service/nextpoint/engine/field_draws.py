"""Equally weighted draws of a field's scales and trend, by name."""

from collections.abc import Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.engine.field_summary import quantities
from nextpoint.model.field.priors import ScalePrior
from nextpoint.posterior.field.belief import FieldBelief
from nextpoint.posterior.field.process import Process
from nextpoint.posterior.field.thinning import REPRESENTATIVES
from nextpoint.posterior.particles import shuffled_picks


def posterior_draws(belief: FieldBelief, count: int, seed: int) -> dict[str, Floats]:
    scales = belief.learned.draws[shuffled_picks(belief.learned.weights, count, seed)]
    processes = [process for _, process in belief.processes(REPRESENTATIVES)]
    return _with_trend(belief, scales, processes, np.random.default_rng(seed))


def prior_draws(belief: FieldBelief, count: int, seed: int) -> dict[str, Floats]:
    rng = np.random.default_rng(seed)
    scales = [
        prior.distribution.quantile((rng.permutation(count) + 0.5) / count)
        if isinstance(prior, ScalePrior)
        else np.full(count, prior)
        for prior in belief.priors.scales
    ]
    unread = Process.of(belief.processes(1)[0][1].unread().fit, belief.trend_prior)
    return _with_trend(belief, np.transpose(scales), [unread], rng)


def _with_trend(
    belief: FieldBelief, scales: Floats, processes: Sequence[Process], rng: np.random.Generator
) -> dict[str, Floats]:
    """Only a few draws of the scales have been fitted. Each other one borrows the conjugate
    posterior of the nearest of those, which keeps the trend's dependence on the scales."""
    field, count = belief.field, len(scales)
    learned = [index for index, scale in enumerate(field.scales) if not scale.known]
    logs = np.log(scales[:, learned])
    fitted = np.log([process.fit.scales[learned] for process in processes])
    offsets = (logs[:, None] - fitted) / (logs.std(axis=0) + 1e-12)
    nearest = np.square(offsets).sum(axis=2).argmin(axis=1)
    variances, trend = np.ones(count), np.empty((len(field.trend.names), count))
    for index, process in enumerate(processes):
        own = np.flatnonzero(nearest == index)
        if process.variance_scale:
            shape, scale = process.variance_scale
            variances[own] = scale / rng.gamma(shape, size=len(own))
        if len(trend):
            normals = rng.standard_normal((len(trend), len(own))) * np.sqrt(variances[own])
            trend[:, own] = process.trend_mean[:, None] + process.trend_spread @ normals
    rows = [*scales.T[learned], *[variances] * (field.variance_scale is not None), *trend]
    return dict(zip(quantities(field), rows, strict=True))

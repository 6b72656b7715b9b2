"""The priors that a spec leaves out. They follow the domain's size and the readings' units."""

import math
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.field.field import Field
from nextpoint.model.field.priors import LARGEST, SMALLEST, ScalePrior
from nextpoint.posterior.field.fit import with_rows
from nextpoint.posterior.field.observed import Observed
from nextpoint.posterior.field.process import TrendPrior

# Medians: the length as a share of the domain's extent, and the noise as a share of the sd.
_LENGTH_SHARE, _NOISE_SHARE = 0.2, 0.2
# The sd of each one's logarithm.
_LENGTH_SPREAD, _SD_SPREAD, _NOISE_SPREAD = 1.0, 1.0, 1.5
# How many times wider than the readings the trend's prior is.
_TREND_WIDTH = 10.0


class Priors(NamedTuple):
    # One for each of the field's scales.
    scales: tuple[float | ScalePrior, ...]
    # What the domain and the readings suggest for each: where to look under a vague prior.
    guesses: tuple[float, ...]
    # The priors that were chosen here, as a spec would state them.
    chosen: tuple[str, ...]
    # False while nothing says in what units the response varies.
    scale_known: bool


def scale_priors(field: Field, observed: Observed) -> Priors:
    if all(scale.known for scale in field.scales):
        return Priors(tuple(scale.given or 0.0 for scale in field.scales), (), (), True)
    varied = len(observed.values) > 1 and bool(np.ptp(observed.values) > 0)
    sd = _spread(field, observed) if varied else _guess_sd(field, observed)
    given_sd = field.scales[-2].given
    lengths = [_LENGTH_SHARE * _extent(field, index) for index in range(len(field.scales) - 2)]
    guesses = *lengths, sd, _NOISE_SHARE * sd
    medians = *lengths, sd, _NOISE_SHARE * (sd if given_sd is None else _typical(given_sd))
    spreads = *[_LENGTH_SPREAD] * len(lengths), _SD_SPREAD, _NOISE_SPREAD
    scales, chosen = [], []
    for (name, given), median, spread in zip(field.scales, medians, spreads, strict=True):
        if given is None:
            median = float(f"{np.clip(median, 1e10 * SMALLEST, 1e-10 * LARGEST):.2g}")
            given = ScalePrior.lognormal(median, spread)
            chosen.append(f"{name}: lognormal(log({median:g}), {spread:g})")
        scales.append(given)
    return Priors(tuple(scales), guesses, tuple(chosen), varied or given_sd is not None)


def trend_prior(field: Field, observed: Observed, priors: Priors) -> TrendPrior:
    """Without `trend_sd`, a prior on the trend's values that is wide for any units or origin."""
    mean, given = field.trend.mean, field.trend.sd
    if not len(mean):
        return TrendPrior(mean, np.zeros((0, 0)))
    sd, regressors = _process_sd(field, priors), field.domain_regressors
    if given is None and len(observed.values):
        read = field.regressors(observed.settings)
        offset = math.sqrt(np.mean(np.square(observed.values - mean @ read)))
        if field.variance_scale:
            # The unknown multiplies this prior too, and may turn out as small as this.
            shape, scale = field.variance_scale
            offset /= math.sqrt(scale / (shape + len(observed.values) / 2))
        sd, regressors = max(sd, offset), np.hstack([regressors, read])
    sizes = np.sqrt(np.mean(np.square(regressors), axis=1))
    sizes[sizes == 0] = 1
    if given is not None:
        # An sd of zero fixes the coefficient, for every practical purpose.
        return TrendPrior(mean, np.diag(1 / np.where(given > 0, given, 1e-7 * sd / sizes)))
    rows = regressors.T / (sizes * math.sqrt(regressors.shape[1]))
    _, spreads, directions = np.linalg.svd(_triangle(rows))
    # For a combination of regressors that has never varied, only their sizes are a guide.
    spreads[spreads < 1e-11] = 1
    root = _triangle(spreads[:, None] * directions * sizes)
    return TrendPrior(mean, root / (_TREND_WIDTH * sd))


def _process_sd(field: Field, priors: Priors) -> float:
    unit = 1.0 if isinstance(field.covariance, str) else field.covariance.diagonal().mean()
    return _typical(priors.scales[-2]) * math.sqrt(unit)


def _triangle(rows: Floats) -> Floats:
    return with_rows(np.zeros((rows.shape[1],) * 2), rows)


def _typical(scale: float | ScalePrior) -> float:
    return scale.median if isinstance(scale, ScalePrior) else scale


def _spread(field: Field, observed: Observed) -> float:
    """Of the readings about a least-squares trend, or about their mean if that fits too well."""
    regressors, values = field.regressors(observed.settings).T, observed.values
    regressors /= np.abs(regressors).max(axis=0) + 1e-300
    coefficients, _, rank, _ = np.linalg.lstsq(regressors, values)
    plain, freedom = float(values.std(ddof=1)), len(values) - int(rank)
    left = np.linalg.norm(values - regressors @ coefficients) / math.sqrt(max(freedom, 1))
    return float(left) if freedom > 1 and left > 1e-9 * plain else plain


def _guess_sd(field: Field, observed: Observed) -> float:
    """Designs depend on its ratio to the noise, and hardly on its size."""
    if noise := field.scales[-1].given:
        factor = float(np.median(field.noise_factors(field.domain.points)))
        return _typical(noise) * factor / _NOISE_SHARE or 1.0
    return 1.0 if field.logarithmic else float(np.abs(observed.values).max(initial=0)) or 1.0


def _extent(field: Field, length: int) -> float:
    """The diagonal of a box as wide as the domain, in the inputs that have this length.

    It grows with the number of lengths, so that many inputs do not make all points unrelated.
    """
    own = np.equal(field.geometry.length_of_coordinate, length)
    coordinates: Floats = field.geometry.coordinates(field.domain.points)[:, own]
    return math.sqrt(12 * (len(field.scales) - 2) * coordinates.var(axis=0).sum()) or 1.0

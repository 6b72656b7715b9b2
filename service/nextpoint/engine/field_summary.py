"""What has been learned of a field, as the messages that users see."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.special

from nextpoint.arrays import quietly
from nextpoint.engine.summary import surprise_note
from nextpoint.model.field.field import Field
from nextpoint.model.messages import listing
from nextpoint.posterior.field.belief import FieldBelief, Weighted
from nextpoint.posterior.field.likelihood import MOST_USED
from nextpoint.posterior.field.predict import LEVELS, Blend, Standard, bell
from nextpoint.posterior.field.representation import MOST_EXACT
from nextpoint.posterior.field.thinning import REPRESENTATIVES
from nextpoint.posterior.particles import quantiles
from nextpoint_client.v1.results_pb2 import Diagnostics, Posterior, Summary

_FEW_DRAWS = 100


def quantities(field: Field) -> tuple[str, ...]:
    """The names of the posterior's summaries, in their order."""
    return (
        *(scale.name for scale in field.scales if not scale.known),
        *["variance_scale"] * (field.variance_scale is not None),
        *(f"trend[{name}]" for name in field.trend.names),
    )


@quietly
def summaries(belief: FieldBelief) -> list[Summary]:
    return [
        Summary(name=name, mean=mean, sd=sd, q025=low, median=median, q975=high)
        for name, (mean, sd, low, median, high) in zip(
            quantities(belief.field), _statistics(belief), strict=True
        )
    ]


def summarise(belief: FieldBelief, observation_ids: Sequence[int]) -> Posterior:
    return Posterior(
        parameters=summaries(belief),
        diagnostics=diagnose(belief, observation_ids),
        observation_count=len(observation_ids),
    )


@quietly
def diagnose(belief: FieldBelief, observation_ids: Sequence[int]) -> Diagnostics:
    field, fit, notes = belief.field, belief.fitted(0).fit, doubts(belief)
    learns = len(belief.learned.representatives) > 1
    diagnostics = Diagnostics(
        method="prior" if not observation_ids else "mcmc" if learns else "conjugate",
        reliable=not notes and belief.scale_known,
        effective_draws=round(belief.learned.effective_draws) if learns else 0,
        log_evidence=_log_evidence(belief, learns, len(observation_ids)),
        notes=notes,
        basis="exact",
        truncation_error=0.0,
    )
    if fit.reduced:
        expansion = fit.reduced.expansion
        diagnostics.basis = "nystrom" if field.basis == "auto" else field.basis
        diagnostics.rank = expansion.rank
        sample = field.domain.points[:: -(-len(field.domain.points) // 509)]
        diagnostics.truncation_error = expansion.truncation_error(fit.kernel.places(sample))
    if not belief.scale_known:
        diagnostics.notes.append(
            "Until two readings differ, nothing says how much the response varies: the sds are a "
            "guess, though the sites are not. Give field.sd if you know it."
        )
    if chosen := _chosen(belief):
        diagnostics.notes.append(f"Chosen because the spec does not say: {'; '.join(chosen)}.")
    if learns and (used := min(belief.learned_from, MOST_USED)) < len(observation_ids):
        diagnostics.notes.append(
            f"{listing(s.name for s in field.scales if not s.known)}: learned from {used:,} of "
            f"the {len(observation_ids):,} readings. Predictions use them all."
        )
    if belief.surprises:
        diagnostics.notes.append(surprise_note([observation_ids[r] for r in belief.surprises]))
    return diagnostics


def doubts(belief: FieldBelief) -> list[str]:
    """A note for each check that failed."""
    learned, fitted, notes = belief.learned, belief.fitted(0), []
    if len(learned.representatives) > 1 and (
        not learned.arrived or learned.effective_draws < _FEW_DRAWS
    ):
        notes.append(
            f"Do not rely on the posterior: its kernel parameters mixed poorly "
            f"({learned.effective_draws:.0f} effective draws). Look for a mistyped reading; else "
            "narrower priors or fewer lengths may help."
        )
    if fitted.too_short:
        remedy = (
            f"That is the most for a kernel this rough, and beyond {MOST_EXACT:,} readings the "
            "exact covariance is out of reach."
            if belief.field.basis == "auto"
            else "Leave out field.basis and field.rank to have them chosen."
        )
        notes.append(
            f"An expansion of {fitted.rank:,} terms is too short for these readings, so the map is "
            f"smoother and less sure than the exact one. {remedy}"
        )
    return notes


def _chosen(belief: FieldBelief) -> list[str]:
    trend, chosen = belief.field.trend, [*belief.field.assumptions, *belief.priors.chosen]
    if trend.names and trend.sd is None:
        chosen.append("trend_sd: ten times as wide as the readings")
    return chosen


def _log_evidence(belief: FieldBelief, learns: bool, count: int) -> float | None:
    """None under a prior that followed the readings, since it would compare with nothing."""
    field = belief.field
    if field.scales[-2].given is None or (field.trend.names and field.trend.sd is None):
        return None
    if learns and belief.learned_from < count:
        return None
    value = belief.learned.log_evidence if learns else belief.processes(1)[0][1].log_evidence
    value -= belief.observed.values.sum() if field.logarithmic else 0
    return value if math.isfinite(value) else None


def _statistics(belief: FieldBelief) -> Iterator[Sequence[float]]:
    """The mean, sd and quantiles of each quantity."""
    field, weights = belief.field, belief.learned.weights
    for scale, draws in zip(field.scales, belief.learned.draws.T, strict=True):
        if not scale.known:
            mean = draws @ weights
            sd = math.sqrt(np.square(draws - mean) @ weights)
            yield mean, sd, *quantiles(draws, weights, np.array(LEVELS))
    if not field.variance_scale and not field.trend.names:
        return
    processes = belief.processes(REPRESENTATIVES)
    blends = [_variance_scale(processes)] if field.variance_scale else []
    if field.trend.names:
        means = np.array([process.trend_mean for _, process in processes])
        variances = np.array([process.trend_covariance.diagonal() for _, process in processes])
        blends.append(bell(processes, means, variances))
    for blend in blends:
        yield from zip(*blend.moments(), *map(blend.quantile, LEVELS), strict=True)


def _variance_scale(processes: Weighted) -> Blend:
    shapes, scales = np.array([process.variance_scale for _, process in processes]).T
    shape = shapes[0]
    inverse_gamma = Standard(
        cdf=lambda value: scipy.special.gammaincc(shape, 1 / value),
        quantile=lambda level: 1 / scipy.special.gammainccinv(shape, level),
        mean=1 / (shape - 1) if shape > 1 else math.inf,
        variance=1 / ((shape - 1) ** 2 * (shape - 2)) if shape > 2 else math.inf,
    )
    weights = np.array([weight for weight, _ in processes])
    return Blend(inverse_gamma, weights, np.zeros((len(scales), 1)), scales[:, None])

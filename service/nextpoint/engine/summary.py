"""What has been learned, as the messages that users see: summaries, diagnostics, predictions."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.situation import Situation
from nextpoint.engine.formula_plan import confounding_notes
from nextpoint.model.chain import unlinked
from nextpoint.model.data import data_of
from nextpoint.model.messages import listing
from nextpoint.posterior.intervals import LEVELS, sharpened
from nextpoint.posterior.particles import GOOD_R_HAT, Particles, quantiles
from nextpoint.posterior.update import POORLY_MIXED
from nextpoint_client.v1.results_pb2 import Diagnostics, Posterior, Summary

_FEW_DRAWS = 200
_MANY_FAILURES = 0.1


@quietly
def summarise(situation: Situation, observation_ids: Sequence[int]) -> Posterior:
    model, particles = situation.model, situation.particles
    names = model.structure.parameters + model.structure.quantities
    data = data_of(model, situation.readings, situation.pending)
    diagnostics = diagnose(particles, observation_ids)
    values, weights = sharpened(
        particles, data, lambda theta: model.quantities(data.covariates, theta, names)
    )
    summaries = []
    for name, row in zip(names, values, strict=True):
        # The mean and the sd stay those of the particles, which the stop rules see.
        summary = summary_of(name, row[: len(particles.weights)], particles.weights, diagnostics)
        if len(weights) > len(particles.weights) and (known := np.isfinite(row)).any():
            summary.q025, summary.median, summary.q975 = quantiles(
                row[known], weights[known], LEVELS
            )
        summaries.append(summary)
    if observation_ids:
        observed = Situation(
            model, situation.aim, situation.readings, situation.pending[:0], particles
        )
        diagnostics.notes.extend(
            confounding_notes(observed, observed.pending, np.random.default_rng(0))
        )
        rows = dict(zip(model.structure.parameters, particles.positions, strict=True))
        for name in model.structure.discrete_parameters:
            del rows[name]
        diagnostics.notes.extend(modes_note(rows, particles.weights))
    return Posterior(
        parameters=summaries, diagnostics=diagnostics, observation_count=len(observation_ids)
    )


def diagnose(particles: Particles, observation_ids: Sequence[int]) -> Diagnostics:
    used_nuts, notes = not math.isnan(particles.r_hat), doubts(particles)
    diagnostics = Diagnostics(
        method="nuts" if used_nuts else "particles" if observation_ids else "prior",
        reliable=not notes,
        effective_draws=round(particles.effective_draws),
        r_hat=particles.r_hat if used_nuts else None,
        log_evidence=None if math.isnan(particles.log_evidence) else particles.log_evidence,
        notes=notes,
    )
    if particles.surprises:
        diagnostics.notes.append(surprise_note([observation_ids[r] for r in particles.surprises]))
    return diagnostics


def doubts(particles: Particles) -> list[str]:
    """A note if the sampler's own checks failed."""
    used_nuts = not math.isnan(particles.r_hat)
    faults = []
    if used_nuts and particles.r_hat > GOOD_R_HAT:
        faults.append(f"its chains disagree (R-hat {particles.r_hat:.2f})")
    if particles.divergent_share > 0.02:
        faults.append(f"{particles.divergent_share:.0%} of its steps diverged")
    if not used_nuts and particles.independence < POORLY_MIXED:
        faults.append("its particles hardly moved")
    if particles.effective_draws < _FEW_DRAWS:
        faults.append(f"it rests on only {particles.effective_draws:.0f} effective draws")
    if particles.failed_share > _MANY_FAILURES:
        faults.append(f"the solver failed on {particles.failed_share:.0%} of its draws")
    if particles.lost_in_rounding:
        faults.append("the data are so unlikely that rounding hides the parameters' effect")
    if particles.modes_in_doubt:
        faults.append("each wider search found a better mode, so another may remain")
    advice = "Look for a mistyped reading; else narrower priors or fewer parameters may help."
    return [f"Do not rely on the posterior: {listing(faults)}. {advice}"] if faults else []


def surprise_note(observation_ids: Sequence[int]) -> str:
    several = len(observation_ids) > 1
    return (
        f"Observation{'s' * several} {listing(observation_ids)} {'were' if several else 'was'} "
        "surprising: the model gave such a reading less than 1 chance in 10,000. It counts as "
        "told; void or correct it if it is a mistake."
    )


def failed_share(situation: Situation, points: Floats) -> float:
    """What the solver has lost so far, and would lose at the points."""
    model, particles = situation.model, situation.particles
    lost = particles.failed_share
    if (dynamics := model.structure.dynamics) and dynamics.fallible and len(points):
        theta = particles.theta.take(particles.pick(256, np.random.default_rng(0)), 1)
        lagged = len(model.structure.conditions) - points.shape[1]
        ahead = model.unsolved(theta, unlinked(np.pad(points, ((0, 0), (0, lagged)))))
        lost += (1 - lost) * float(ahead.mean())
    return lost


def failure_notes(share: float) -> list[str]:
    if share <= 0:
        return []
    shown = f"{share:.1%}" if share >= 0.001 else "less than 0.1%"
    return [
        f"The equations could not be solved for {shown} of the draws, which are left out. A state "
        "may grow without bound, a lag be negative, or a dose have no steady state."
    ]


def count_failures(situation: Situation, points: Floats, diagnostics: Diagnostics) -> None:
    if situation.model.structure.dynamics:
        diagnostics.failed_share = failed_share(situation, points)
        diagnostics.notes.extend(failure_notes(diagnostics.failed_share))


def summary_of(name: str, values: Floats, weights: Floats, diagnostics: Diagnostics) -> Summary:
    known = np.isfinite(values) & (weights > 0)
    share = weights[known].sum()
    if share < 0.999:
        note = f"{name} is undefined for {1 - share:.1%} of the draws, which are left out."
        if note not in diagnostics.notes:
            diagnostics.notes.append(note)
    if not share:
        return Summary(
            name=name, **dict.fromkeys(("mean", "sd", "q025", "median", "q975"), math.nan)
        )
    values, weights = values[known], weights[known] / share
    low, median, high = quantiles(values, weights, LEVELS)
    mean = median + (values - median) @ weights
    sd = math.sqrt((values - mean) ** 2 @ weights)
    return Summary(name=name, mean=mean, sd=sd, q025=low, median=median, q975=high)


def modes_note(positions: Mapping[str, Floats], weights: Floats) -> list[str]:
    if not (split := [name for name, row in positions.items() if _has_modes(row, weights)]):
        return []
    return [f"{listing(split)}: the posterior has several modes, and a mean may lie between."]


def _has_modes(values: Floats, weights: Floats) -> bool:
    """Whether the smoothed density has a second peak behind a deep valley."""
    low, high = quantiles(values, weights, np.array([0.005, 0.995]))
    if high - low <= 1e-12 * abs(high):
        return False
    density = np.histogram(values, 100, (low, high), weights=weights)[0]
    density = np.convolve(density, np.exp(-0.5 * (np.arange(-8, 9) / 2) ** 2))
    # The lower of the highest peaks on the two sides of each place.
    rims = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    return bool(((rims - density > 0.04 * density.max()) & (density < 0.4 * rims)).any())

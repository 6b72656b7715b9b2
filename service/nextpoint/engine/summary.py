"""What has been learned, as the messages that users see: summaries, diagnostics, predictions."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.ndimage
import scipy.signal

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria.situation import Situation
from nextpoint.engine.formula_plan import confounding_notes
from nextpoint.model.chain import unlinked, walk
from nextpoint.model.data import data_of, timeline
from nextpoint.model.messages import listing, suggestion
from nextpoint.model.parser import Name
from nextpoint.posterior.intervals import LEVELS, sharpened
from nextpoint.posterior.nuts import GOOD_R_HAT
from nextpoint.posterior.particles import Particles, quantiles
from nextpoint.posterior.update import POORLY_MIXED
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import Diagnostics, Posterior, Prediction, Summary

_FEW_DRAWS = 200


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
        summary = _summary(name, row[: len(particles.weights)], particles.weights, diagnostics)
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
        rows = zip(model.structure.parameters, particles.positions, strict=True)
        split = [
            name
            for name, row in rows
            if name not in model.structure.discrete_parameters
            and _has_modes(row, particles.weights)
        ]
        if split:
            diagnostics.notes.append(
                f"{listing(split)}: the posterior has several modes, and a mean may lie between."
            )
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


@quietly
def predict(
    situation: Situation, points: Floats, name: str, diagnostics: Diagnostics
) -> list[Prediction]:
    """For a response or a definition. Notes on undefined draws are added to `diagnostics`."""
    model, particles = situation.model, situation.particles
    structure, weights = model.structure, particles.weights
    name = name or structure.responses[0]
    if name not in (known := (*structure.responses, *structure.defined, *structure.parameters)):
        raise InvalidInput(
            f"{name!r} is not a response or a defined quantity{suggestion(name, known)}"
        )
    rng = np.random.default_rng(0)
    levels = (rng.permutation(len(weights))[:, None] + 0.5) / len(weights)
    everywhere = np.ones_like(levels)
    predictions = []
    for point in points:
        conditions = _conditions(situation, point, rng)
        interval = {}
        if name in structure.responses:
            response = model.distributions(particles.theta, conditions)[
                structure.responses.index(name)
            ]
            value = np.where(
                response.defined(), response.family.centre(*response.arguments), np.nan
            )
            readings = response.quantile(levels)[:, 0]
            if (known_draws := np.isfinite(readings) & (weights > 0)).any():
                low, _, high = quantiles(readings[known_draws], weights[known_draws], LEVELS)
                interval = {"reading_q025": low, "reading_q975": high}
        else:
            value = model.scope(particles.theta, conditions)(Name(name))
        summary = _summary(name, (value * everywhere)[:, 0], weights, diagnostics)
        predictions.append(Prediction(value=summary, **interval))
    return predictions


def _conditions(situation: Situation, point: Floats, rng: np.random.Generator) -> Floats:
    """Under `previous`, the point follows the observed and pending points before it."""
    model, theta = situation.model, situation.particles.theta
    if not model.structure.lagged:
        return unlinked(point[None])
    line = timeline(model, situation.readings, situation.pending)
    earlier = line.settings[:, model.clock] < point[model.clock]
    steps = np.vstack([line.settings[earlier], point])
    known = np.vstack([line.values[earlier], np.zeros(line.values.shape[1])])
    levels = rng.uniform(1e-12, 1, (*known.shape, theta.shape[1]))
    *_, last = walk(model, theta, steps[:, None], known, levels, None)
    return last.conditions


def _summary(name: str, values: Floats, weights: Floats, diagnostics: Diagnostics) -> Summary:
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


def _has_modes(values: Floats, weights: Floats) -> bool:
    """Whether the smoothed density has a second peak behind a deep valley."""
    low, high = quantiles(values, weights, np.array([0.005, 0.995]))
    if high - low <= 1e-12 * abs(high):
        return False
    density = np.histogram(values, 100, (low, high), weights=weights)[0]
    density = scipy.ndimage.gaussian_filter1d(np.pad(density, 8), 2)
    peaks, details = scipy.signal.find_peaks(density, prominence=0.04 * density.max())
    return int((details["prominences"] > 0.6 * density[peaks]).sum()) > 1

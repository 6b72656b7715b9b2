"""The expected worth of the posterior after one design, to a stated Monte Carlo error."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.exact import GIVEN_UP
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.posterior.foreseen.adaptive import FITTABLE, Sampler
from nextpoint.posterior.mixture import fit_mixture
from nextpoint.posterior.particles import Particles, effective_share
from nextpoint_client.errors import InvalidInput

_BLOCK = 128
_MOST_RESULTS = 4096
_MOST_SECONDS = 20.0


class Scorer(NamedTuple):
    # Of a posterior, given the log of its ratio to the present density at each draw.
    utility: Callable[[Particles, Floats], float]
    # For each present draw, a quick figure that rises and falls with the utility of its results.
    control: Floats
    # The error that will do for an estimate.
    wanted: Callable[[float], float]
    # Whether the pending points' results count with the design's.
    with_pending: bool


def expected_worth(
    name: str,
    situation: Situation,
    design: Floats,
    scorer_of: Callable[[Situation], Scorer],
    rng: np.random.Generator,
    progress: Progress,
) -> Worth:
    """`scorer_of` is given the situation with the draws that the truths will come from."""
    started, density, known = time.monotonic(), situation.density, situation.particles
    if situation.borrowed:
        density = density._replace(stand_in=fit_mixture(known.positions, known.weights, 6, rng, 12))
    sampler = Sampler(density, rng)
    now = sampler.reference(known)
    scorer, sequel = scorer_of(replace(situation, particles=now)), situation.sequel
    log_now = np.where(now.weights > 0, now.log_density, 0.0)
    # Two figures whose expectations are known take most of the noise out of the mean.
    expected_controls = np.array([now.weights @ log_now, now.weights @ scorer.control])

    samples: list[Floats] = []
    estimate, error, shortfall, unsettled = 0.0, math.inf, math.inf, 0
    while shortfall > 1 and len(samples) < _MOST_RESULTS:
        truths = rng.permutation(now.pick(_BLOCK, rng))
        levels = rng.uniform(1e-12, 1, (sequel.levels_needed(len(design)), _BLOCK))
        results = sequel.simulate(design[None], now.theta.take(truths, 1), levels).of(0)
        counted = results.of(slice(0 if scorer.with_pending else -len(design), None))
        for truth, rows in zip(truths, counted.rows(), strict=True):
            if (result := sampler.posterior(now, rows)) is None:
                continue
            after, log_before, log_ratio = result
            unsettled += effective_share(after.log_weights) < FITTABLE
            kept = after.weights > 0
            controls = after.weights[kept] @ log_before[kept], scorer.control[truth]
            samples.append(np.array([scorer.utility(after, log_ratio), *controls]))
            if len(samples) >= 16 and time.monotonic() - started > _MOST_SECONDS:
                break
        if len(samples) < 16 or not counted.kinds.any():
            raise InvalidInput("the model is undefined at these points for nearly every draw")
        estimate, error = _controlled_mean(np.array(samples), expected_controls)
        shortfall = max(error / max(scorer.wanted(estimate), 1e-300), 1e-9)
        elapsed = (time.monotonic() - started) / _MOST_SECONDS
        progress("Scoring", min(max(len(samples) / _MOST_RESULTS, shortfall**-2, elapsed), 1.0))
        if elapsed > 1:
            break
    notes = [GIVEN_UP] if situation.aim.settings.expectation == "exact" else []
    if unsettled > 0.02 * len(samples):
        notes.append(
            f"For {unsettled / len(samples):.0%} of the simulated results the posterior was hard "
            "to sample, so the utility may be off by more than its stated error."
        )
    return Worth(name, estimate, error, {}, notes)


def _controlled_mean(samples: Floats, expected_controls: Floats) -> tuple[float, float]:
    controls = samples[:, 1:] - expected_controls
    spreads = controls.std(axis=0)
    varied = spreads > 1e-9 * np.abs(samples[:, 1:]).max(axis=0)
    regressors = np.column_stack([np.ones(len(samples)), controls[:, varied] / spreads[varied]])
    fitted = np.linalg.lstsq(regressors, samples[:, 0])[0]
    residuals = samples[:, 0] - regressors @ fitted
    return float(fitted[0]), float(residuals.std(ddof=len(fitted)) / math.sqrt(len(samples)))

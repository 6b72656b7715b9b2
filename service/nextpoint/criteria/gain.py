"""The expected information gain of one design, to a stated Monte Carlo error.

Results are simulated, and each one's posterior is found by adaptive importance sampling, which
stays accurate when the gain is far more than the logarithm of the number of draws.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.special

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.log_det import make_draws
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.model.backends import Value
from nextpoint.model.chain import walk
from nextpoint.model.data import Data, data_of, timeline
from nextpoint.model.densities import Kind
from nextpoint.posterior.mixture import Mixture, fit_mixture
from nextpoint.posterior.particles import (
    PARTICLES,
    Particles,
    effective_share,
    even_log_weights,
    from_prior,
    largest_step,
    normalised,
    quantiles,
    sobol,
)
from nextpoint_client.errors import InvalidInput

_BLOCK = 128
_MOST_RESULTS = 4096
_WANTED_ERROR = 0.002
_MOST_SECONDS = 20.0
# Effective shares: enough to reweight with no new draws; enough to fit a proposal; a good one.
_ENOUGH, _FITTABLE, _GOOD = 0.1, 0.02, 0.3


def expected_gain(
    situation: Situation, design: Floats, rng: np.random.Generator, progress: Progress
) -> Worth:
    started = time.monotonic()
    data = data_of(situation.model, situation.readings, situation.pending)
    # What other subjects taught has no density at hand, so a mixture stands in for it all.
    known = situation.particles
    stand_in = (
        fit_mixture(known.positions, known.weights, 6, rng, 12) if situation.borrowed else None
    )
    sampler = _Sampler(data, stand_in, rng)
    now = sampler.reference(situation.particles)
    situation = replace(situation, particles=now)
    entropy = _target_entropy(situation) if situation.aim.targets else None
    draws = make_draws(situation, np.arange(PARTICLES), situation.covariance_root, None, rng)
    laplace = draws.utilities(draws.information(design))
    log_now = np.where(now.weights > 0, now.log_density, 0.0)
    # Two figures whose expectations are known take most of the noise out of the mean.
    expected_controls = np.array([now.weights @ log_now, now.weights @ laplace])

    samples: list[Floats] = []
    error, gain, unsettled = math.inf, 0.0, 0
    while error > _WANTED_ERROR and len(samples) < _MOST_RESULTS:
        truths = rng.permutation(now.pick(_BLOCK, rng))
        for truth, rows in zip(
            truths, _simulated_rows(situation, design, truths, rng), strict=True
        ):
            if (result := sampler.posterior(now, rows)) is None:
                continue
            after, log_before, log_ratio = result
            unsettled += effective_share(after.log_weights) < _FITTABLE
            kept = after.weights > 0
            gained = entropy(after) if entropy else after.weights[kept] @ log_ratio[kept]
            samples.append(
                np.array([gained, after.weights[kept] @ log_before[kept], laplace[truth]])
            )
            if len(samples) >= 16 and time.monotonic() - started > _MOST_SECONDS:
                break
        if len(samples) < 16:
            raise InvalidInput("the model is undefined at these points for nearly every draw")
        gain, error = _controlled_mean(np.array(samples), expected_controls)
        elapsed = (time.monotonic() - started) / _MOST_SECONDS
        done = max(len(samples) / _MOST_RESULTS, (_WANTED_ERROR / max(error, 1e-9)) ** 2, elapsed)
        progress("Scoring", min(done, 1.0))
        if elapsed > 1:
            break
    notes = []
    if unsettled > 0.02 * len(samples):
        notes.append(
            f"For {unsettled / len(samples):.0%} of the simulated results the posterior was hard "
            "to sample, so the gain may be off by more than its stated error."
        )
    return Worth("information", max(gain, 0.0), error, {}, notes)


def _controlled_mean(samples: Floats, expected_controls: Floats) -> tuple[float, float]:
    controls = samples[:, 1:] - expected_controls
    varied = controls.std(axis=0) > 1e-9
    regressors = np.column_stack([np.ones(len(samples)), controls[:, varied]])
    fitted = np.linalg.lstsq(regressors, samples[:, 0])[0]
    residuals = samples[:, 0] - regressors @ fitted
    return float(fitted[0]), float(residuals.std(ddof=len(fitted)) / math.sqrt(len(samples)))


def _simulated_rows(
    situation: Situation, design: Floats, truths: Indices, rng: np.random.Generator
) -> Floats:
    """[truths, points, conditions + values + kinds]"""
    model, theta = situation.model, situation.particles.theta.take(truths, 1)
    count, earlier, limits = len(model.structure.responses), 0, situation.aim.limits
    known = np.full((len(design), count), np.nan)
    if model.structure.lagged:
        line = timeline(model, situation.readings, situation.pending)
        design = np.vstack(
            [line.settings, design[np.argsort(design[:, model.clock], kind="stable")]]
        )
        known, earlier = np.vstack([line.values, known]), len(line.values)
    levels = rng.uniform(1e-12, 1, (len(design), count, len(truths)))
    links = walk(model, theta, design[:, None], known, levels, None)
    rows = []
    for link, level in list(zip(links, levels, strict=True))[earlier:]:
        responses = zip(model.distributions(theta, link.conditions), level, strict=True)
        values = [response.quantile(q[:, None]) for response, q in responses]
        kinds: list[Value] = [Kind.EXACT] * count
        for index, (lower, upper) in enumerate(() if limits is None else limits):
            beyond = [values[index] <= lower, values[index] > upper]
            kinds[index] = np.select(beyond, [Kind.AT_MOST, Kind.ABOVE], Kind.EXACT)
            values[index] = np.clip(values[index], lower, upper)
        rows.append(np.hstack(np.broadcast_arrays(*link.conditions, *values, *kinds)))
    return np.stack(rows, axis=1)


class _Sampler:
    """Adaptive importance sampling, always on one set of Sobol points."""

    def __init__(self, data: Data, stand_in: Mixture | None, rng: np.random.Generator) -> None:
        self._data = data
        self._stand_in = stand_in
        self._rng = rng
        self._normals = scipy.special.ndtri(sobol(len(data.model.structure.priors), PARTICLES, rng))

    def reference(self, particles: Particles) -> Particles:
        """The present posterior, with `log_density` normalised."""
        data = self._data
        if self._stand_in:
            positions = self._stand_in.draw(self._normals, self._rng.random())
            return Particles(positions, *self._present(positions), even_log_weights(PARTICLES))
        if not len(data.rows):
            return from_prior(data.model, data.covariates, PARTICLES, self._rng)
        drawn, _, log_total = self._adapt(particles, np.zeros(PARTICLES), data.rows[:0])
        if effective_share(drawn.log_weights) < _GOOD and not math.isnan(particles.log_evidence):
            drawn, log_total = particles, particles.log_evidence
        return replace(drawn, log_density=drawn.log_density - log_total, log_evidence=log_total)

    def posterior(self, now: Particles, rows: Floats) -> tuple[Particles, Floats, Floats] | None:
        """Draws given `rows`, with the present log density and the log density ratio at each."""
        log_likelihood = self._data.model.log_likelihood(now.theta, rows)
        if (now.log_weights + log_likelihood).max() == -np.inf:
            return None
        log_weights, log_total = normalised(now.log_weights + log_likelihood)
        if effective_share(log_weights) >= _ENOUGH:
            return (
                replace(now, log_weights=log_weights),
                now.log_density,
                log_likelihood - log_total,
            )
        drawn, log_likelihood, log_total = self._adapt(now, log_likelihood, rows)
        log_ratio = log_likelihood - (log_total - now.log_evidence)
        return drawn, drawn.log_density - now.log_evidence, log_ratio

    def _present(self, positions: Floats) -> tuple[Floats, Floats]:
        """The parameters at each position, and the log density there before any new result."""
        data = self._data
        theta, log_prior = data.model.constrain(data.covariates, positions)
        if self._stand_in:
            return theta, self._stand_in.log_density(positions)
        return theta, log_prior + data.log_likelihood(theta, slice(None))

    def _adapt(
        self, drawn: Particles, log_ratio: Floats, rows: Floats
    ) -> tuple[Particles, Floats, float]:
        """Returns the draws, the rows' log likelihood at each, and the log of the total mass."""
        data, rng = self._data, self._rng
        log_weights, last_share, components = drawn.log_weights, 0.0, iter((1, 6, 20))
        size = next(components)
        for _ in range(30):
            step = largest_step(log_weights, log_ratio, 1.0, _FITTABLE)
            weights = np.exp(normalised(log_weights + step * log_ratio)[0])
            proposal = fit_mixture(drawn.positions, weights, size, rng).defended(1 / 8, 2.0)
            positions = proposal.draw(self._normals, rng.random())
            theta, log_density = self._present(positions)
            log_likelihood = data.model.log_likelihood(theta, rows)
            log_ratio = log_density + log_likelihood - proposal.log_density(positions)
            log_weights = np.zeros(PARTICLES)
            final, log_total = normalised(log_ratio)
            drawn = Particles(positions, theta, log_density, final)
            if (share := effective_share(final)) >= _GOOD:
                break
            if share < 2 * last_share:
                size = next(components, size)
            last_share = share
        return drawn, log_likelihood, log_total - math.log(PARTICLES)


def _target_entropy(situation: Situation) -> Callable[[Particles], float]:
    """A function that says how much entropy the targets have lost in some later particles."""
    now = situation.particles
    values = situation.target_values(now.theta)
    levels = scipy.special.ndtr(scores := np.linspace(-3, 3, 25))
    knots = [quantiles(row, now.weights, levels) for row in values]
    few_values = np.unique(values, axis=1).shape[1] <= 256

    def entropy(particles: Particles) -> float:
        weights, values = particles.weights, situation.target_values(particles.theta)
        if few_values:
            groups = np.unique(values, axis=1, return_inverse=True)[1].ravel()
            return float(scipy.special.entr(np.bincount(groups, weights)).sum())
        # The gain is the same on any monotone scale, and mixtures fit normal scores best.
        normal = np.array([_extended(v, k, scores) for v, k in zip(values, knots, strict=True)])
        sample = 1 / float(weights @ weights)
        figures = len(normal) * (len(normal) + 3) / 2 + 1
        return min(
            (size * figures - 1) / (2 * sample)
            - float(weights @ fit_mixture(normal, weights, size, rng, 12).log_density(normal))
            for size, rng in ((size, np.random.default_rng(0)) for size in (1, 6))
        )

    before = entropy(now)
    return lambda particles: before - entropy(particles)


def _extended(values: Floats, knots: Floats, scores: Floats) -> Floats:
    """Piecewise-linear normal scores, continued gently past the outer knots."""
    beyond = np.nan_to_num(values - np.clip(values, knots[0], knots[-1]))
    width = np.where(beyond < 0, knots[4] - knots[0], knots[-1] - knots[-5]) + 1e-300
    return np.nan_to_num(np.interp(values, knots, scores)) + np.arcsinh(beyond / width)

"""The PK model's posterior and information gain, by importance sampling about the mode.

Everything is in the log parameters, and is batched over data sets that share their times.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from tests.oracles import fisher, pk

# The proposal is wider than the Laplace approximation, so that no weight is large.
_WIDENING = 1.25
_LEAST_EFFECTIVE_SHARE = 0.1


class Estimate(NamedTuple):
    value: float
    standard_error: float


class _Sample(NamedTuple):
    draws: np.ndarray  # (data sets, draws, 3)
    weights: np.ndarray  # (data sets, draws), normalised
    log_density: np.ndarray  # (data sets, draws), of the normalised posterior


def log_det_covariance(times: ArrayLike, readings: ArrayLike, draws: int = 8192) -> float:
    """The log det of the posterior covariance of one `pk-staged` patient's log parameters."""
    normals = _sobol_normals(draws, 3, np.random.default_rng(0))
    sample = _importance_sample(times, np.asarray(readings)[None], pk.STAGED_NOISE, normals)
    covariance = np.cov(sample.draws[0].T, aweights=sample.weights[0], ddof=0)
    return float(np.linalg.slogdet(covariance).logabsdet)


def advantage_over_fixed_plan(patient: pk.Patient, times: ArrayLike) -> float:
    """How far these times bring the patient's log det below that of the best fixed plan."""
    fixed, adapted = (
        log_det_covariance(plan, patient.readings(plan)) for plan in (pk.BEST_FIXED_PLAN, times)
    )
    return fixed - adapted


def information_gain(
    times: ArrayLike, noise: pk.Noise = pk.STAGED_NOISE, replicates: int = 8
) -> Estimate:
    """The prior's entropy less the posterior's expected entropy, in nats.

    A posterior's entropy varies far less between data sets than a log likelihood ratio does, so
    a few thousand suffice. Each replicate scrambles its draws afresh, which gives the error.
    """
    rng = np.random.default_rng(0)
    prior_entropy = 3 * stats.norm(scale=pk.PRIOR_LOG_SD).entropy()
    gains = []
    for _ in range(replicates):
        outer = _sobol_normals(256, 3 + len(times), rng)
        truths = pk.PRIOR_LOG_MEAN + pk.PRIOR_LOG_SD * outer[:, :3]
        readings = pk.readings(times, truths, outer[:, 3:], noise)
        sample = _importance_sample(times, readings, noise, _sobol_normals(1024, 3, rng))
        gains.append(prior_entropy + np.sum(sample.weights * sample.log_density, axis=1).mean())
    return Estimate(float(np.mean(gains)), float(stats.sem(gains)))


def log_joint(
    times: ArrayLike, readings: np.ndarray, log_parameters: np.ndarray, noise: pk.Noise
) -> np.ndarray:
    """The log posterior density, up to a constant."""
    level = pk.levels(times, log_parameters)
    variance = noise.variance(level)
    misfit = np.sum((readings - level) ** 2 / variance + np.log(variance), axis=-1)
    distance = np.sum(((log_parameters - pk.PRIOR_LOG_MEAN) / pk.PRIOR_LOG_SD) ** 2, axis=-1)
    return -(misfit + distance) / 2


def _sobol_normals(count: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    return special.ndtri(stats.qmc.Sobol(dimension, bits=52, rng=rng).random(count))


def _importance_sample(
    times: ArrayLike, readings: np.ndarray, noise: pk.Noise, normals: np.ndarray
) -> _Sample:
    mode, precision = _laplace(times, readings, noise)
    root = _WIDENING * np.linalg.cholesky(np.linalg.inv(precision))
    draws = mode[:, None] + normals @ root.mT
    log_proposal = stats.norm.logpdf(normals).sum(1) - np.linalg.slogdet(root).logabsdet[:, None]
    joint = log_joint(times, readings[:, None], draws, noise)
    log_total = special.logsumexp(joint - log_proposal, axis=1, keepdims=True)
    weights = np.exp(joint - log_proposal - log_total)
    if np.mean(1 / np.sum(weights**2, axis=1)) < _LEAST_EFFECTIVE_SHARE * len(normals):
        raise RuntimeError("The posterior is too far from normal for this oracle.")
    return _Sample(draws, weights, joint - log_total + np.log(len(normals)))


def _laplace(
    times: ArrayLike, readings: np.ndarray, noise: pk.Noise
) -> tuple[np.ndarray, np.ndarray]:
    """The mode and the expected curvature there, by Fisher scoring with a bounded step."""
    prior_precision = 1 / pk.PRIOR_LOG_SD**2
    mode = np.tile(pk.PRIOR_LOG_MEAN, (len(readings), 1))
    for _ in range(25):
        level = pk.levels(times, mode)
        slopes = fisher.jacobian(pk.concentration, times, np.exp(mode)) * np.exp(mode)[:, None]
        variance, residual = noise.variance(level), readings - level
        # The noise grows with the level, so the size of a residual is informative too.
        log_sd_slope = noise.proportional * level / variance
        score = residual / variance + log_sd_slope * (residual**2 / variance - 1)
        information = 1 / variance + 2 * log_sd_slope**2
        gradient = np.sum(slopes * score[..., None], axis=1)
        gradient -= prior_precision * (mode - pk.PRIOR_LOG_MEAN)
        precision = slopes.mT @ (slopes * information[..., None]) + prior_precision * np.eye(3)
        step = np.linalg.solve(precision, gradient[..., None])[..., 0]
        mode = mode + step / np.maximum(1, np.abs(step).max(1, keepdims=True) / pk.PRIOR_LOG_SD)
    return mode, precision

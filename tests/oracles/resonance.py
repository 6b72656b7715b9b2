"""The exact posterior of the `resonance` example, and the rule that optbayesexpt follows on it.

Given the centre the model is linear, so the background and the depth are integrated in closed
form and only the centre needs a grid. Everything is batched over experiments.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from tests.oracles.marginal import cell_centres

SETTINGS = np.linspace(1.5, 4.5, 200)
NOISE = 500
WIDTH = 0.1
CENTRE_RANGE = (2, 4)
DEPTH_RANGE = (-2000, -400)
BACKGROUND_MEAN, BACKGROUND_SD = 50000, 1000

_CENTRES = cell_centres(*CENTRE_RANGE, 1000)
# The depth's flat prior is taken as a normal this wide, cut to its range. That is flat to within
# 0.1%, and keeps the closed form finite before the data say anything about the depth.
_DEPTH_SD = 20000


class Truths(NamedTuple):
    """One value of each parameter for each experiment."""

    centre: np.ndarray
    depth: np.ndarray
    background: np.ndarray


def draw_truths(count: int, rng: np.random.Generator) -> Truths:
    return Truths(
        rng.uniform(*CENTRE_RANGE, count),
        rng.uniform(*DEPTH_RANGE, count),
        rng.normal(BACKGROUND_MEAN, BACKGROUND_SD, count),
    )


def line_shape(x, centre):
    return 1 / (1 + ((x - centre) / WIDTH) ** 2)


def signal(x, centre, depth, background):
    return background + depth * line_shape(x, centre)


_SHAPES = line_shape(SETTINGS, _CENTRES[:, None])


class _GivenCentre(NamedTuple):
    """Each is shaped (experiments, centres)."""

    probability: np.ndarray
    depth_mean: np.ndarray
    depth_square: np.ndarray
    # How far the background's mean falls for each unit of depth.
    coupling: np.ndarray


class Posterior:
    """Sufficient statistics, in units of the noise variance, for each centre on the grid."""

    def __init__(self, experiments: int) -> None:
        shape = (experiments, len(_CENTRES))
        self._background_precision = 1 / BACKGROUND_SD**2
        self._background_score = np.zeros((experiments, 1))
        self._depth_precision = np.full(shape, 1 / _DEPTH_SD**2)
        self._depth_score = np.full(shape, np.mean(DEPTH_RANGE) / _DEPTH_SD**2)
        self._cross_precision = np.zeros(shape)

    def observe(self, x: np.ndarray, counts: np.ndarray) -> None:
        """Adds one reading to each experiment."""
        shapes = line_shape(x[:, None], _CENTRES)
        excess = counts[:, None] - BACKGROUND_MEAN
        self._background_precision += 1 / NOISE**2
        self._background_score += excess / NOISE**2
        self._depth_precision += shapes**2 / NOISE**2
        self._depth_score += shapes * excess / NOISE**2
        self._cross_precision += shapes / NOISE**2

    def centre_sd(self) -> np.ndarray:
        probability = self._given_centre().probability
        deviations = _CENTRES - (probability @ _CENTRES)[:, None]
        return np.sqrt(np.sum(probability * deviations**2, axis=1))

    def prediction_variance(self) -> np.ndarray:
        """The variance of the noise-free signal, shaped (experiments, settings)."""
        probability, depth_mean, depth_square, coupling = self._given_centre()
        first, second = probability * depth_mean, probability * depth_square
        # Up to a constant, the signal is depth * (shape - coupling) plus an independent term.
        mean = first @ _SHAPES - np.sum(first * coupling, axis=1, keepdims=True)
        square = second @ _SHAPES**2 - 2 * (second * coupling) @ _SHAPES
        square += np.sum(second * coupling**2, axis=1, keepdims=True)
        return square - mean**2 + 1 / self._background_precision

    def _given_centre(self) -> _GivenCentre:
        coupling = self._cross_precision / self._background_precision
        sd = (self._depth_precision - coupling * self._cross_precision) ** -0.5
        location = (self._depth_score - coupling * self._background_score) * sd**2
        low, high = ((end - location) / sd for end in DEPTH_RANGE)
        log_mass = _log_normal_mass(low, high)
        at_low, at_high = (
            np.exp(-(end**2) / 2 - log_mass) / np.sqrt(2 * np.pi) for end in (low, high)
        )
        mean = location + sd * (at_low - at_high)
        variance = sd**2 * (1 + low * at_low - high * at_high - (at_low - at_high) ** 2)
        probability = special.softmax((location / sd) ** 2 / 2 + np.log(sd) + log_mass, axis=1)
        return _GivenCentre(probability, mean, variance + mean**2, coupling)


def _log_normal_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    # Mirrored into the lower tail, where the distribution function keeps its precision.
    near, far = special.log_ndtr(np.minimum(high, -low)), special.log_ndtr(np.minimum(low, -high))
    return near + np.log1p(-np.exp(far - near))


def centre_sd(settings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The exact sd of the centre after readings shaped (experiments, steps)."""
    posterior = Posterior(len(settings))
    for x, count in zip(settings.T, counts.T, strict=True):
        posterior.observe(x, count)
    return posterior.centre_sd()


def centre_sd_by_largest_variance(truths: Truths, errors: np.ndarray) -> np.ndarray:
    """The sd of the centre after always measuring where the predictions vary most.

    `errors` are standard normal, and shaped (experiments, steps).
    """
    posterior = Posterior(len(errors))
    for error in errors.T:
        x = SETTINGS[posterior.prediction_variance().argmax(axis=1)]
        posterior.observe(x, signal(x, *truths) + NOISE * error)
    return posterior.centre_sd()

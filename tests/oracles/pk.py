"""The one-compartment oral model of the `pk-fisher` and `pk-staged` examples.

The parameters are ke, ka and V, in that order. The model is that of Ryan et al. 2014.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tests.oracles import fisher

NAMES = ("ke", "ka", "V")
DOSE = 400
PRIOR_LOG_MEAN = np.log([0.1, 1, 20])
PRIOR_LOG_SD = np.sqrt(0.05)
LAST_TIME = 24
MIN_GAP = 0.25
BUDGET = 15
BATCH = 3

# The most informative fixed plan known for `pk-staged`: three runs of samples a gap apart.
BEST_FIXED_PLAN = np.concatenate(
    [first + MIN_GAP * np.arange(count) for first, count in [(0.25, 4), (4.5, 5), (20, 6)]]
)


class Noise(NamedTuple):
    """Normal noise whose variance is `additive + proportional * level²`."""

    additive: float
    proportional: float

    def variance(self, level):
        return self.additive + self.proportional * level**2


FISHER_NOISE = Noise(0.1, 0)
STAGED_NOISE = Noise(0.1, 0.01)


def concentration(t, ke, ka, volume, dose=DOSE, exp=np.exp):
    """Pass another library's `exp` to use its arrays."""
    return dose * ka / (volume * (ka - ke)) * (exp(-ke * t) - exp(-ka * t))


def levels(times: ArrayLike, log_parameters: np.ndarray) -> np.ndarray:
    """Concentrations shaped (..., times), for log parameters shaped (..., 3)."""
    parameters = np.moveaxis(np.exp(log_parameters), -1, 0)[..., None]
    return concentration(np.asarray(times), *parameters)


def readings(
    times: ArrayLike, log_parameters: np.ndarray, errors: np.ndarray, noise: Noise = STAGED_NOISE
) -> np.ndarray:
    """What an assay reports, given standard normal `errors`."""
    level = levels(times, log_parameters)
    return level + np.sqrt(noise.variance(level)) * errors


class Patient(NamedTuple):
    """A truth, and the assay's error in each sample, which is the same under every plan."""

    log_parameters: np.ndarray
    errors: np.ndarray

    def readings(self, times: ArrayLike, first: int = 0) -> np.ndarray:
        """The readings of consecutive samples, after `first` earlier ones."""
        return readings(times, self.log_parameters, self.errors[first : first + len(times)])


def draw_patient(rng: np.random.Generator) -> Patient:
    return Patient(rng.normal(PRIOR_LOG_MEAN, PRIOR_LOG_SD), rng.standard_normal(BUDGET))


def expected_log_det(times: ArrayLike) -> float:
    """The criterion of `pk-fisher`, for the parameters as declared."""
    prior = [fisher.lognormal(mean, PRIOR_LOG_SD) for mean in PRIOR_LOG_MEAN]
    return fisher.expected_log_det(times, concentration, FISHER_NOISE.variance, prior)


def is_feasible(times: ArrayLike) -> bool:
    """Whether `pk-staged` allows these samples, taken in the order given."""
    times = np.asarray(times)
    rounding = 1e-9
    spaced = np.all(np.diff(times) >= MIN_GAP - rounding)
    return bool(len(times) == BUDGET and spaced and times[0] >= 0 and times[-1] <= LAST_TIME)

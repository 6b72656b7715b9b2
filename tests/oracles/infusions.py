"""The vancomycin patient in closed form, and what samples leave unknown of its exposure."""

import numpy as np
from scipy import special, stats

TROUGHS = [24, 48, 72, 96]
SECOND_DOSE = 24.2
_STARTS, _RATES, _DURATION, _FLOW = [0, 24.2, 48.2, 72.2], [1000, 500, 500, 500], 2, 6.5
_MEDIANS = np.array([4.5 * (65 / 120) ** 0.8, 58.4, 38.4])
_SDS = np.sqrt([0.147, 0.510, 0.282])


def patients(scores):
    """CL, Vc and Vp from [patients, 3] standard normals."""
    return _MEDIANS * np.exp(_SDS * scores)


def concentrations(values, times):
    """[patients, times]: each infusion is a step up and a step down, through two exponentials."""
    clearance, central, peripheral = values.T[:, :, None]
    back, total = _FLOW / peripheral, (clearance + _FLOW) / central + _FLOW / peripheral
    gap = np.sqrt(total**2 - 4 * back * clearance / central)
    fast, slow = (total + gap) / 2, (total - gap) / 2

    def step(start):
        since = np.maximum(np.asarray(times, float) - start, 0)
        parts = ((fast, fast - back), (slow, back - slow))
        return sum(-share / rate * np.expm1(-rate * since) for rate, share in parts) / gap / central

    return sum(r * (step(s) - step(s + _DURATION)) for s, r in zip(_STARTS, _RATES, strict=True))


def noise(level):
    return 3.4 + 0.227 * level


class Estimator:
    """The posterior mean of log auc24, by importance sampling from the prior."""

    def __init__(self, draws=8192):
        self._values = patients(special.ndtri(stats.qmc.Sobol(3, rng=0).random(draws)))
        self._logs = log_exposures(self._values)

    def __call__(self, times, readings):
        """`readings` is [patients, times]."""
        means = concentrations(self._values, times)
        precisions = noise(means) ** -2
        constant = (np.log(precisions) - means**2 * precisions).sum(axis=1) / 2
        logs = readings @ (means * precisions).T - readings**2 @ precisions.T / 2 + constant
        return special.softmax(logs, axis=1) @ self._logs


def log_exposures(values):
    return np.log(1000 / values[:, 0])

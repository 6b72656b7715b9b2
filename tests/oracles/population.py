"""First-order population Fisher information, from dense matrices and differences."""

import numpy as np

WARFARIN = {
    **{"tvCL": 0.15, "tvV": 8.0, "tvka": 1.0},
    **{"varCL": 0.07, "varV": 0.02, "varka": 0.6, "varprop": 0.01},
}
PUBLISHED_TIMES = [0.5, 1, 2, 6, 24, 36, 72, 120]


def oral(times, clearance, volume, absorption, dose=70.0):
    times, rate = np.asarray(times, float), clearance / volume
    scale = dose / volume * absorption / (absorption - rate)
    return scale * (np.exp(-rate * times) - np.exp(-absorption * times))


def slopes(function, point):
    """[coordinates, ...], by central differences."""
    steps = np.diag(1e-5 * np.where(point == 0, 1, np.abs(point)))
    return np.array([(function(point + s) - function(point - s)) / (2 * s.sum()) for s in steps])


def normal_information(moments, theta, fixed=0):
    """`moments` gives the mean and the covariance. The first `fixed` parameters count as leaving
    the covariance alone."""
    inverse = np.linalg.inv(moments(theta)[1])
    means, covariances = (slopes(lambda t, i=i: moments(t)[i], theta) for i in (0, 1))
    covariances[:fixed] = 0
    pulled = inverse @ covariances
    return means @ inverse @ means.T + np.einsum("iab,jba->ij", pulled, pulled) / 2


def log_slopes(times, typical, dose=70.0):
    """[CL, V, ka; times], exact by complex steps."""
    moved = typical * np.exp(1e-20j * np.eye(3))
    return np.array([oral(times, *values, dose).imag for values in moved]) / 1e-20


def warfarin_information(times, values=WARFARIN, subjects=32, full=False, floor=0.0):
    """`floor` is the sd of a known additive error."""

    def moments(theta):
        mean, effects = oral(times, *theta[:3]), log_slopes(times, theta[:3])
        return mean, effects.T * theta[3:6] @ effects + np.diag(theta[6] * mean**2 + floor**2)

    theta = np.array(list(values.values()))
    return subjects * normal_information(moments, theta, 0 if full else 3)


def log_det(information):
    return np.linalg.slogdet(information).logabsdet

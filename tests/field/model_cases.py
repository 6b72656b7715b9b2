"""Fields built without a server, and a dense Gaussian process written apart from the product."""

import math

import numpy as np
from scipy import special

from nextpoint.engine.compiling import configure
from nextpoint.model.data import Readings
from nextpoint.model.field.build import build_field
from nextpoint.model.field.field import Domain
from nextpoint.posterior.field.belief import believe
from nextpoint_client.spec_file import load_spec

KERNELS = ("squared_exponential", "matern12", "matern32", "matern52")
UNIT = {"min": 0, "max": 1}


def make_field(keys, inputs=None, covariates=None, points=None, **others):
    """Over the inputs' box, or over these `points`."""
    inputs, covariates = inputs or {"x": UNIT, "y": UNIT}, covariates or {}
    document = {"inputs": inputs, "field": {"response": "z", **keys}, **others}
    spec = load_spec(document | ({"covariates": covariates} if covariates else {}))
    lows, highs = np.array([(entry["min"], entry["max"]) for entry in inputs.values()], float).T
    defaults = np.array(list(covariates.values()), float)
    if points is None:
        points = np.random.default_rng(0).uniform(lows, highs, (1024, len(lows)))
        points = np.hstack([points, np.tile(defaults, (len(points), 1))])
    configure()
    return build_field(spec, tuple(covariates), defaults, Domain(points, lows, highs, points))


def matrix_field(matrix, **keys):
    sites = np.arange(len(matrix), dtype=float)[:, None]
    inputs = {"site": {"min": 0, "max": len(matrix) - 1}}
    return make_field({"covariance": np.asarray(matrix).tolist(), **keys}, inputs, points=sites)


def readings_of(settings, values, ends=None):
    ends = tuple(ends or [len(values)]) if len(values) else ()
    values = np.asarray(values, float)[:, None]
    return Readings(np.asarray(settings, float), values, np.ones_like(values), ends, np.zeros(0))


def told(field, settings, values, ends=None, seed=0):
    """The belief after one batch for each of `ends`, each update resumed from the last."""
    ends, belief = list(ends or [len(values)]), None
    for count, end in enumerate(ends, 1):
        belief = believe(
            field, readings_of(settings[:end], values[:end], ends[:count]), belief, seed
        )
    return belief


def correlation(kernel, first, second, length):
    """Matérn kernels come from the general series for half-integer orders."""
    offsets = (first[:, None] - second[None]) / length
    distance = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
    if kernel == "squared_exponential":
        return np.exp(-(distance**2) / 2)
    order = int(kernel[-2]) // 2
    scaled = math.sqrt(2 * order + 1) * distance
    series = sum(
        special.comb(order, i) * math.factorial(order + i) * (2 * scaled) ** (order - i)
        for i in range(order + 1)
    )
    return np.exp(-scaled) * series / math.factorial(2 * order)


def simulate(kernel, points, length, rng):
    covariance = correlation(kernel, points, points, length) + 1e-9 * np.eye(len(points))
    return np.linalg.cholesky(covariance) @ rng.standard_normal(len(points))


def condition(covariance, prior_mean, noise, values):
    """The mean and covariance of the later entries, given noisy readings of the first."""
    count = len(values)
    gain = np.linalg.solve(covariance[:count, :count] + np.diag(noise), covariance[:count, count:])
    mean = prior_mean[count:] + (values - prior_mean[:count]) @ gain
    return mean, covariance[count:, count:] - covariance[count:, :count] @ gain


def waves(kernel, points, length, rng, count=1000):
    """A nearly Gaussian field at any number of points: cosines drawn from the kernel's spectrum."""
    frequencies = rng.standard_normal((count, points.shape[1])) / length
    if kernel != "squared_exponential":
        freedom = int(kernel[-2])
        frequencies /= np.sqrt(rng.chisquare(freedom, (count, 1)) / freedom)
    phases = rng.uniform(0, 2 * np.pi, count)
    total = sum(np.cos(points @ f + phase) for f, phase in zip(frequencies, phases, strict=True))
    return total * np.sqrt(2 / count)

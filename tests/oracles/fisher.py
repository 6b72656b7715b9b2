"""The expected log determinant of the Fisher information, by quadrature."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Rule(NamedTuple):
    """A quadrature rule for one parameter. The weights add up to 1."""

    nodes: np.ndarray
    weights: np.ndarray


def known(value: float) -> Rule:
    return Rule(np.array([value], dtype=float), np.ones(1))


def uniform(low: float, high: float, order: int = 12) -> Rule:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return Rule(low + (high - low) * (nodes + 1) / 2, weights / weights.sum())


def lognormal(log_mean: float, log_sd: float, order: int = 9) -> Rule:
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    return Rule(np.exp(log_mean + log_sd * nodes), weights / weights.sum())


def jacobian(mean: Callable[..., np.ndarray], points: ArrayLike, values: np.ndarray) -> np.ndarray:
    """d mean(points, *parameters) / d parameters, shaped (draws, points, parameters).

    A complex step is exact to rounding, and owes nothing to automatic differentiation.
    """
    step = 1e-30
    columns = [
        mean(np.asarray(points), *(values + 1j * step * direction).T[..., None]).imag / step
        for direction in np.eye(values.shape[1])
    ]
    return np.stack(columns, axis=-1)


def expected_log_det(
    points: ArrayLike,
    mean: Callable[..., np.ndarray],
    variance: Callable[[np.ndarray], ArrayLike],
    prior: Sequence[Rule],
) -> float:
    """E log det Σ ∇m ∇mᵀ / variance(m), for a constant normal noise or an exponential family."""
    values = np.array(list(itertools.product(*(rule.nodes for rule in prior))))
    weights = np.prod(list(itertools.product(*(rule.weights for rule in prior))), axis=1)
    means = mean(np.asarray(points), *values.T[..., None])
    sds = np.sqrt(np.broadcast_to(variance(means), means.shape))
    scaled = jacobian(mean, points, values) / sds[..., None]
    return float(weights @ np.linalg.slogdet(scaled.mT @ scaled).logabsdet)

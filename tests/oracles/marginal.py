"""One quantity's reference posterior, whether it comes from a grid or from a sampler."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike


class Marginal:
    """Weighted values, worth `effective_draws` independent ones (infinitely many for a grid)."""

    def __init__(
        self, values: np.ndarray, weights: np.ndarray, effective_draws: float = math.inf
    ) -> None:
        order = np.argsort(values)
        self.values = values[order]
        self.weights = weights[order] / weights.sum()
        self.effective_draws = effective_draws
        self.mean = float(self.weights @ self.values)
        self.sd = math.sqrt(self.weights @ (self.values - self.mean) ** 2)
        # Half of each value's weight lies on either side of it, out to the edge of a grid's cell.
        half_steps = np.diff(self.values) / 2
        ends = self.values[0] - half_steps[0], self.values[-1] + half_steps[-1]
        self._knots = np.r_[ends[0], self.values, ends[1]]
        self._cumulative = np.r_[0, np.cumsum(self.weights) - self.weights / 2, 1]

    def probability_below(self, value: float) -> float:
        return float(np.interp(value, self._knots, self._cumulative))

    def quantile(self, probability: float) -> float:
        return float(np.interp(probability, self._cumulative, self._knots))


def cell_centres(low: float, high: float, count: int) -> np.ndarray:
    return low + (high - low) * (np.arange(count) + 0.5) / count


def grid_posterior(
    log_density: Callable[..., ArrayLike], axes: Mapping[str, np.ndarray]
) -> dict[str, Marginal]:
    """The marginals of an unnormalised density, which takes each evenly spaced axis by name."""
    mesh = np.meshgrid(*axes.values(), indexing="ij", sparse=True)
    logs = np.asarray(log_density(**dict(zip(axes, mesh, strict=True))))
    mass = np.exp(logs - logs.max())
    return {
        name: Marginal(values, np.moveaxis(mass, axis, 0).reshape(len(values), -1).sum(axis=1))
        for axis, (name, values) in enumerate(axes.items())
    }

"""The posterior of a field whose kernel parameters are known: Gaussian, or Student-t."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.posterior.field.fit import Cross, Fit, with_rows

# Readings in each block of a Cholesky factor.
BLOCK = 128


class TrendPrior(NamedTuple):
    mean: Floats
    # Upper triangular. Its Gram matrix is the precision.
    root: Floats


@dataclass(frozen=True, eq=False)
class Process:
    """Every variance here includes the expected value of an unknown `variance_scale`."""

    fit: Fit
    trend_prior: TrendPrior
    # The shape and scale of the inverse gamma posterior of `variance_scale`.
    variance_scale: tuple[float, float] | None

    @staticmethod
    def of(fit: Fit, trend_prior: TrendPrior) -> "Process":
        process = Process(fit, trend_prior, fit.field.variance_scale)
        if process.variance_scale is None:
            return process
        shape, scale = process.variance_scale
        return replace(process, variance_scale=(shape + fit.count / 2, scale + process.misfit / 2))

    def at(self, settings: Floats) -> "Sites":
        """Takes time and memory in proportion to the points times `width`."""
        places = self.fit.kernel.places(settings)
        regressors = self.fit.field.regressors(settings)
        factors, mean = self.project(lambda o: self.fit.kernel.between(o, places), regressors)
        return Sites(self, settings, places, regressors, factors, mean)

    def given(self, settings: Floats) -> "Process":
        """As if these points had been read too, each as it is now expected to be."""
        fit = self.fit
        for start in range(0, len(settings), BLOCK):
            part = settings[start : start + BLOCK]
            fit = fit.with_exact(part, self.at(part).mean)
        return replace(self, fit=fit) if len(settings) else self

    def unread(self) -> "Process":
        """The prior, under what has been learned of the kernel and of the variance."""
        return replace(self, fit=Fit.empty(self.fit.field, self.fit.scales))

    @property
    def width(self) -> int:
        return len(self.signs)

    @cached_property
    def scale(self) -> float:
        """The mean of `variance_scale`; where that is infinite, a typical value."""
        shape, scale = self.variance_scale or (2.0, 1.0)
        return scale / (shape - 1 if shape > 1 else shape)

    @cached_property
    def signs(self) -> Floats:
        return self.scale * np.concatenate([self.fit.signs, np.ones(len(self.trend_prior.mean))])

    @cached_property
    def summary(self) -> Floats:
        """The fit's, about the trend's prior mean, with that prior as further readings."""
        mean, root = self.trend_prior
        centred = self.fit.summary.copy()
        centred[:, -1] -= centred[:, :-1] @ mean
        return with_rows(centred, np.column_stack([root, np.zeros(len(mean))]))

    @property
    def misfit(self) -> float:
        """The squared Mahalanobis distance of the readings from their prior mean."""
        return self.summary[-1, -1] ** 2

    @cached_property
    def trend_spread(self) -> Floats:
        """Times its transpose and `scale`, the posterior covariance of the trend's coefficients."""
        root = self.summary[:-1, :-1]
        return solve_triangular(root, np.eye(len(root)), check_finite=False)

    @cached_property
    def trend_mean(self) -> Floats:
        return self.trend_prior.mean + self.trend_spread @ self.summary[:-1, -1]

    @property
    def trend_covariance(self) -> Floats:
        return self.scale * self.trend_spread @ self.trend_spread.T

    @property
    def trend_information(self) -> Floats:
        """The readings' Fisher information about the trend, with the process as noise."""
        return self.fit.summary[:, :-1].T @ self.fit.summary[:, :-1] / self.scale

    @property
    def log_evidence(self) -> float:
        """The density of the readings, on the transformed scale."""
        shrinkage = np.abs(self.summary.diagonal()[:-1] / self.trend_prior.root.diagonal())
        log_det = self.fit.log_det + 2 * np.log(shrinkage).sum()
        prior = self.fit.field.variance_scale
        return float(log_density(self.fit.count, log_det, self.misfit, prior))

    def project(self, cross: Cross, regressors: Floats) -> tuple[Floats, Floats]:
        """The factors, with the trend's last, and the mean."""
        projected = self.fit.project(cross, regressors)
        levers = projected[len(self.fit.loadings) : -1]
        mean = self.trend_mean @ levers - projected[-1]
        levers[:] = self.trend_spread.T @ levers
        return projected[:-1], mean


def log_density(
    count: int,
    log_det: Floats | float,
    misfit: Floats | float,
    variance_scale: tuple[float, float] | None,
) -> Floats | float:
    """Of a multivariate normal, or of the Student-t that an unknown variance makes of it."""
    base = -(log_det + count * math.log(2 * math.pi)) / 2
    if variance_scale is None:
        return base - misfit / 2
    shape, scale = variance_scale
    constant = math.lgamma(shape + count / 2) - math.lgamma(shape) + shape * math.log(scale)
    return base + constant - (shape + count / 2) * np.log(scale + misfit / 2)


@dataclass(frozen=True, eq=False)
class Sites:
    """The noise-free field at some points. Covariances are made on demand."""

    process: Process
    settings: Floats
    places: Floats
    # [regressors, points]
    regressors: Floats
    # [width, points]. The covariance is the kernel's plus their inner product under `signs`.
    factors: Floats
    mean: Floats

    def __len__(self) -> int:
        return len(self.places)

    def take(self, chosen: Indices | Mask | slice) -> "Sites":
        rows = self.settings[chosen], self.places[chosen]
        columns = self.regressors[:, chosen], self.factors[:, chosen]
        return Sites(self.process, *rows, *columns, self.mean[chosen])

    @cached_property
    def variances(self) -> Floats:
        process = self.process
        change = np.einsum("i,ij,ij->j", process.signs, self.factors, self.factors)
        return np.maximum(process.scale * process.fit.kernel.variances(self.places) + change, 0)

    @cached_property
    def noise(self) -> Floats:
        """The variance of a reading's noise. It is never quite zero."""
        fit = self.process.fit
        return self.process.scale * fit.noise(self.settings, fit.kernel.variances(self.places))

    def between(self, others: "Sites", trend: bool = True) -> Floats:
        """[points, others]. With `trend` false, the covariance if the trend were known."""
        process = self.process
        covariance = process.fit.kernel.between(self.places, others.places)
        if process.scale != 1:
            covariance *= process.scale
        if width := process.width if trend else len(process.fit.loadings):
            left, right, signs = self.factors[:width], others.factors[:width], process.signs[:width]
            if len(self) <= len(others):
                covariance += (left.T * signs) @ right
            else:
                covariance += left.T @ (right * signs[:, None])
        return covariance

    @property
    def levers(self) -> Floats:
        """[regressors, points]: how far the mean would move with each trend coefficient."""
        return self.process.summary[:-1, :-1].T @ self.factors[len(self.process.fit.loadings) :]

    def pull(self, others: "Sites", weights: Floats, trend: bool = True) -> Floats:
        """[points, inputs]: the gradient of sum(weights * between), with `others` held still."""
        process = self.process
        steep = process.scale * process.fit.kernel.steepness(self.places, others.places) * weights
        push = self.places * steep.sum(axis=1)[:, None] - steep @ others.places
        gradient = np.einsum("dnc,nc->nd", self._tangents, push)
        if width := process.width if trend else len(process.fit.loadings):
            pulled = others.factors[:width] @ weights.T * process.signs[:width, None]
            gradient += np.einsum("dwn,wn->nd", self._factor_slopes[:, :width], pulled)
        return gradient

    @property
    def lever_slopes(self) -> Floats:
        """[inputs, regressors, points]"""
        process = self.process
        return process.summary[:-1, :-1].T @ self._factor_slopes[:, len(process.fit.loadings) :]

    @cached_property
    def _tangents(self) -> Floats:
        """[inputs, points, coordinates]: how each place moves with each input."""
        return self._differences(self.process.fit.kernel.places)

    @cached_property
    def _factor_slopes(self) -> Floats:
        """[inputs, width, points]. Factors are linear in the kernel, so its slopes give theirs."""
        fit = self.process.fit
        trends = self._differences(lambda moved: fit.field.evaluate(fit.field.trend.nodes, moved))
        trends = np.nan_to_num(trends, posinf=0, neginf=0)
        tangents, places = np.concatenate(self._tangents), np.tile(self.places, (len(trends), 1))
        along = (tangents * places).sum(axis=1)

        def cross(others: Floats) -> Floats:
            steep = np.tile(fit.kernel.steepness(others, self.places), len(trends))
            return steep * (along - others @ tangents.T)

        slopes, _ = self.process.project(cross, np.concatenate(trends, axis=1))
        return np.stack(np.hsplit(slopes, len(trends)))

    def _differences(self, function: Callable[[Floats], Floats]) -> Floats:
        steps = 1e-5 * self.process.fit.field.spans
        shifts = np.eye(len(steps), self.settings.shape[1]) * steps[:, None]
        changes = [function(self.settings + s) - function(self.settings - s) for s in shifts]
        return np.array(changes) / (2 * steps[:, None, None])

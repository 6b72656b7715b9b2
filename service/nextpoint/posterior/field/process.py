"""The posterior of a field whose kernel parameters are known: Gaussian, or Student-t."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from nextpoint.arrays import Floats, Indices
from nextpoint.cores import Result, on_cores
from nextpoint.model.field.kernels import Push, Stationary
from nextpoint.posterior.field.fit import Fit, with_rows

# Readings in each block of a Cholesky factor.
BLOCK = 128
# Up to so many factors are kept for all sites, and looked up for so many points or more.
_MOST_KEPT, _FEWEST_LOOKED_UP = 2**23, 64
_FACTORS_AT_ONCE, _FEWEST_AT_ONCE, _MOST_AT_ONCE = 2**17, 512, 8192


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
    # Whether it may keep its factors at all sites for later stages. Answers do not depend on
    # whether they were kept, but in their last digits they depend on this.
    keeps: bool = False

    @staticmethod
    def of(fit: Fit, trend_prior: TrendPrior, keeps: bool = False) -> "Process":
        process = Process(fit, trend_prior, fit.field.variance_scale, keeps)
        if process.variance_scale is None:
            return process
        shape, scale = process.variance_scale
        return replace(process, variance_scale=(shape + fit.count / 2, scale + process.misfit / 2))

    def at(self, settings: Floats) -> "Sites":
        """Takes time and memory in proportion to the points times `width`."""
        fit, field, sites = self.fit, self.fit.field, None
        if self.keeps and len(settings) >= _FEWEST_LOOKED_UP and not fit.reduced:
            worthwhile = fit.count > BLOCK and fit.count * len(field.domain.sites) <= _MOST_KEPT
            sites = field.site_numbers(settings) if worthwhile else None
        return Sites(self, settings, fit.kernel.places(settings), field.regressors(settings), sites)

    def across(self, points: Floats, function: Callable[[Floats], Result]) -> list[Result]:
        """Goes through them on every core, in parts whose factors stay in the processor's cache."""
        size = min(max(_FACTORS_AT_ONCE // (self.width + 1), _FEWEST_AT_ONCE), _MOST_AT_ONCE)
        if len(points) > size and self.keeps:
            # Or else every core would work out what is kept.
            self.at(points[:_FEWEST_LOOKED_UP])
        starts = range(0, max(len(points), 1), size)
        return on_cores(function, [points[start : start + size] for start in starts])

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
        return len(self.fit.loadings) + len(self.trend_prior.mean)

    @cached_property
    def scale(self) -> float:
        """The mean of `variance_scale`; where that is infinite, a typical value."""
        shape, scale = self.variance_scale or (2.0, 1.0)
        return scale / (shape - 1 if shape > 1 else shape)

    @cached_property
    def signs(self) -> Floats:
        """[factors, 1]"""
        return self.scale * self.fit.signs[:, None]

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
        return np.triu(lapack.dtrtri(root)[0]) if len(root) else root

    @cached_property
    def trend_root(self) -> Floats:
        """Its Gram matrix is that covariance."""
        return math.sqrt(self.scale) * self.trend_spread.T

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


class Pull(NamedTuple):
    """The slopes of some function along what `Sites` hold. Zero stands for an array of them."""

    places: Floats | float
    factors: Floats | float
    levers: Floats | float


class Sites:
    """The noise-free field at some points. Covariances are made on demand."""

    def __init__(
        self,
        process: Process,
        settings: Floats,
        places: Floats,
        regressors: Floats,
        numbers: Indices | None = None,
    ) -> None:
        self.process, self.settings, self.places = process, settings, places
        # [regressors, points]
        self.regressors = regressors
        projected, width = (
            process.fit.project(places, regressors, numbers),
            len(process.fit.loadings),
        )
        # [factors, points]. If the trend were known, the covariance would be the kernel's plus
        # their inner product under the process's `signs`.
        self.factors = projected[:width]
        # [regressors, points]: how far the mean would move with each trend coefficient.
        self.levers, self._offsets = projected[width:-1], projected[-1]

    def __len__(self) -> int:
        return len(self.places)

    @property
    def mean(self) -> Floats:
        return self.process.trend_mean @ self.levers - self._offsets

    @property
    def own_variances(self) -> Floats:
        """If the trend were known."""
        fit = self.process.fit
        variances = fit.kernel.variances(self.places)
        if len(self.factors):
            variances -= column_squares(self.factors)
        if fit.reduced:
            rank = fit.reduced.expansion.rank
            variances += 2 * column_squares(self.factors[rank : 2 * rank])
        return self.process.scale * np.maximum(variances, 0)

    @property
    def variances(self) -> Floats:
        return self.own_variances + column_squares(self.process.trend_root @ self.levers)

    @property
    def noise(self) -> Floats:
        """The variance of a reading's noise. It is never quite zero."""
        fit = self.process.fit
        return self.process.scale * fit.noise(self.settings, fit.kernel.variances(self.places))

    def between(self, others: "Sites", trend: bool = True) -> Floats:
        """[points, others]. With `trend` false, the covariance if the trend were known."""
        process = self.process
        covariance = process.fit.kernel.between(self.places, others.places, process.scale)
        if len(self.factors):
            covariance += (self.factors * process.signs).T @ others.factors
        if trend and len(root := process.trend_root):
            covariance += (root @ self.levers).T @ (root @ others.levers)
        return covariance

    def sloped(self, others: Floats, times: Floats | float) -> tuple[Floats, Push]:
        """The kernel's covariance with some places, and its slopes."""
        kernel = self.process.fit.kernel
        assert isinstance(kernel, Stationary)
        return kernel.sloped(self.places, others, times)

    def gradient(self, pull: Pull, regressors: Floats | float = 0.0) -> Floats:
        """[points, inputs], of a function that has these slopes, and those along the regressors."""
        fit, field, places = self.process.fit, self.process.fit.field, pull.places
        assert isinstance(fit.kernel, Stationary)
        if len(self.factors):
            weights = np.zeros(self.factors.shape) + pull.factors
            if isinstance(pull.levers, np.ndarray):
                weights -= fit.loadings[:, :-1] @ pull.levers
            places = places + fit.push(self.places, weights)
        slopes = np.multiply(places, fit.kernel.stretches, out=np.empty(self.places.shape))
        gradient = field.geometry.pulled_back(self.settings, slopes)
        if field.trend_varies and isinstance(regressors := regressors + pull.levers, np.ndarray):
            trends = field.slopes(field.trend.nodes, self.settings)
            gradient += np.einsum("pdn,pn->nd", trends, regressors)
        return gradient


def column_squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->j", matrix, matrix)

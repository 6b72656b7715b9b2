"""The covariance of new readings as a criterion sees it, for one draw of the kernel parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from nextpoint.arrays import Floats
from nextpoint.model.field.field import Field
from nextpoint.posterior.field.process import Process, Sites

# A trend that is this much vaguer than the rest is as good as unknown. Any more would only cost a
# search its digits.
_VAGUEST = 1e8
# The least noise, as a share of a reading's variance, that keeps a design's matrix definite.
_LEAST_NOISE = 1e-13


@dataclass(frozen=True, eq=False)
class Lens:
    """The covariance is what the kernel leaves, plus what an uncertain trend adds."""

    process: Process
    # [directions, regressors]. Its Gram matrix is the covariance of the trend's coefficients.
    root: Floats
    # False if the departures from the trend are taken as known.
    kernel: bool = True

    @staticmethod
    def whole(process: Process, probe: Floats) -> "Lens":
        """Takes nothing as known. `probe` holds a few typical points."""
        return Lens(process, trend_root(process)).tempered(probe)

    def tempered(self, probe: Floats) -> "Lens":
        if not (directions := len(self.root)):
            return self
        view = self.at(probe)
        ceiling = _VAGUEST * (self.kernel * own_variances(view.sites) + view.sites.noise).sum()
        turn, sizes, _ = np.linalg.svd(view.features, full_matrices=len(probe) < directions)
        shrink = np.ones(directions)
        shrink[: len(sizes)] = np.sqrt(ceiling / np.maximum(sizes**2, ceiling))
        return replace(self, root=shrink[:, None] * turn.T @ self.root)

    def at(self, settings: Floats) -> "View":
        sites = self.process.at(settings)
        if not len(self.root):
            return View(self, sites, np.zeros((0, len(sites))))
        return View(self, sites, self.root @ (sites.levers if self.kernel else sites.regressors))


@dataclass(frozen=True, eq=False)
class View:
    lens: Lens
    sites: Sites
    # [directions, points]: the trend's share of the covariance is their inner product.
    features: Floats

    def __len__(self) -> int:
        return len(self.sites)

    def one(self, index: int) -> "View":
        part = slice(index, index + 1)
        return View(self.lens, self.sites.take(part), self.features[:, part])

    def between(self, others: "View") -> Floats:
        if not self.lens.kernel:
            return self.features.T @ others.features
        covariance = self.sites.between(others.sites, trend=False)
        if len(self.features):
            covariance += self.features.T @ others.features
        return covariance

    @cached_property
    def variances(self) -> Floats:
        trend = np.einsum("ij,ij->j", self.features, self.features)
        return trend + own_variances(self.sites) if self.lens.kernel else trend

    @cached_property
    def noise(self) -> Floats:
        return np.maximum(self.sites.noise, _LEAST_NOISE * self.variances)

    @cached_property
    def whitener(self) -> Floats:
        """Lower triangular. It turns readings at these points into independent standard ones."""
        if not len(self):
            return np.zeros((0, 0))
        covariance = self.between(self)
        own = covariance.diagonal().copy()
        for boost in 10.0 ** np.arange(16):
            np.fill_diagonal(covariance, own + boost * self.noise)
            lower, failed = lapack.dpotrf(covariance.T, lower=True)
            if not failed:
                break
        return lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]

    def pull(self, weights: Floats) -> Floats:
        """[points, inputs]: the gradient of sum(weights * the readings' covariance), for symmetric
        weights."""
        lens, sites = self.lens, self.sites
        gradient = weights.diagonal()[:, None] * self.noise_slopes
        if lens.kernel:
            gradient += 2 * sites.pull(sites, weights, trend=False)
        if len(self.features):
            field = lens.process.fit.field
            slopes = (
                sites.lever_slopes
                if lens.kernel
                else _slopes(
                    field, lambda at: field.evaluate(field.trend.nodes, at), sites.settings
                )
            )
            gradient += 2 * np.einsum("dpn,pn->nd", slopes, lens.root.T @ self.features @ weights)
        return gradient

    @cached_property
    def noise_slopes(self) -> Floats:
        """[points, inputs]"""
        process = self.lens.process
        field = process.fit.field
        if (noise := field.noise) is None:
            return np.zeros((len(self), len(field.spans)))
        slopes = _slopes(
            field, lambda at: field.evaluate((noise,), at)[0] ** 2, self.sites.settings
        )
        return process.scale * process.fit.scales[-1] ** 2 * slopes.T


def trend_root(process: Process) -> Floats:
    """Its Gram matrix is the posterior covariance of the trend's coefficients."""
    return np.sqrt(process.scale) * process.trend_spread.T


def own_variances(sites: Sites) -> Floats:
    """The variances if the trend were known."""
    process = sites.process
    factors = sites.factors[: len(process.fit.loadings)]
    change = np.einsum("i,ij,ij->j", process.signs[: len(factors)], factors, factors)
    return np.maximum(process.scale * process.fit.kernel.variances(sites.places) + change, 0)


def _slopes(field: Field, function: Callable[[Floats], Floats], settings: Floats) -> Floats:
    """[inputs, ...], by central differences; zero at the edge of a formula's domain."""
    steps = 1e-5 * field.spans
    shifts = np.eye(len(steps), settings.shape[1]) * steps[:, None]
    slopes = [(function(settings + s) - function(settings - s)) / (2 * s.sum()) for s in shifts]
    return np.nan_to_num(slopes, posinf=0, neginf=0)

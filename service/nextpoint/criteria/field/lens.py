"""The covariance of new readings as a criterion sees it, for one draw of the kernel parameters."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from nextpoint.arrays import Floats
from nextpoint.posterior.field.process import Process, Pull, Sites, column_squares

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
        return Lens(process, process.trend_root).tempered(probe)

    def tempered(self, probe: Floats) -> "Lens":
        if not (directions := len(self.root)):
            return self
        view = self.at(probe)
        ceiling = _VAGUEST * (self.kernel * view.sites.own_variances + view.sites.noise).sum()
        turn, sizes, _ = np.linalg.svd(view.features, full_matrices=len(probe) < directions)
        shrink = np.ones(directions)
        shrink[: len(sizes)] = np.sqrt(ceiling / np.maximum(sizes**2, ceiling))
        return replace(self, root=shrink[:, None] * turn.T @ self.root)

    def at(self, settings: Floats) -> "View":
        return View(self, self.process.at(settings))


class View:
    def __init__(self, lens: Lens, sites: Sites) -> None:
        self.lens, self.sites = lens, sites
        # [directions, points]: the trend's share of the covariance is their inner product.
        self.features = lens.root @ (sites.levers if lens.kernel else sites.regressors)

    def __len__(self) -> int:
        return len(self.sites.places)

    def between(self, others: "View") -> Floats:
        if not self.lens.kernel:
            return self.features.T @ others.features
        covariance = self.sites.between(others.sites, trend=False)
        if len(self.features):
            covariance += self.features.T @ others.features
        return covariance

    def row(self, index: int) -> Floats:
        """Of the covariance of these points with each other."""
        process, sites, features = self.lens.process, self.sites, self.features
        if not self.lens.kernel:
            return features[:, index] @ features
        here = sites.places[index : index + 1]
        row = process.fit.kernel.between(here, sites.places, process.scale)[0]
        if len(sites.factors):
            row += (sites.factors[:, index] * process.signs[:, 0]) @ sites.factors
        if len(features):
            row += features[:, index] @ features
        return row

    @cached_property
    def variances(self) -> Floats:
        trend = column_squares(self.features)
        return trend + self.sites.own_variances if self.lens.kernel else trend

    @cached_property
    def noise(self) -> Floats:
        return np.maximum(self.sites.noise, _LEAST_NOISE * self.variances)


class Layout(View):
    """A design: few enough points to factorise their covariance."""

    def __init__(self, lens: Lens, settings: Floats, sloped: bool = False) -> None:
        super().__init__(lens, sites := lens.process.at(settings))
        if sloped and lens.kernel:
            covariance, self._push = sites.sloped(sites.places, lens.process.scale)
            self._signed = sites.factors * lens.process.signs
            for left, right in ((self._signed, sites.factors), (self.features, self.features)):
                if len(left):
                    covariance += left.T @ right
        else:
            covariance = self.between(self)
        self.noise = np.maximum(sites.noise, _LEAST_NOISE * covariance.diagonal())
        # Lower triangular. It turns readings at these points into independent standard ones.
        self.whitener = _whitener(covariance, self.noise)

    @property
    def log_det(self) -> float:
        return -2 * float(np.log(self.whitener.diagonal()).sum())

    def gradient(self, weights: Floats, pull: Pull, noise: Floats | float = 0.0) -> Floats:
        """[points, inputs], if `sloped`: of sum(weights * the readings' covariance), for symmetric
        weights, plus twice what has this `pull`, plus sum(noise * their noise)."""
        lens, sites, (places, factors, levers) = self.lens, self.sites, pull
        trend = lens.root.T @ (self.features @ weights) if len(self.features) else 0.0
        if lens.kernel:
            factors = factors + self._signed @ weights if len(sites.factors) else 0.0
            gradient = sites.gradient(Pull(places + self._push(weights), factors, levers + trend))
        else:
            gradient = sites.gradient(pull, trend)
        gradient *= 2
        fit = lens.process.fit
        if (formula := fit.field.noise) is not None:
            # The variance is the formula's square.
            factor = 2 * lens.process.scale * fit.scales[-1] ** 2 * (weights.diagonal() + noise)
            factor *= fit.field.noise_factors(sites.settings)
            gradient += (fit.field.slopes((formula,), sites.settings)[0] * factor).T
        return gradient


def _whitener(covariance: Floats, noise: Floats) -> Floats:
    """More noise is the last resort, for a covariance that rounding has made indefinite."""
    if not len(noise):
        return covariance
    diagonal = np.einsum("ii->i", covariance)
    for boost in range(16):
        diagonal += noise * (9 * 10.0 ** (boost - 1)) if boost else noise
        lower, failed = lapack.dpotrf(covariance.T, 1)
        if not failed:
            break
    return lapack.dtrtri(lower, 1, 0, 1)[0]

"""The linear functions of a field that a criterion wants to know."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.field.lens import View
from nextpoint.posterior.field.process import Pull, Sites


@dataclass(frozen=True, eq=False)
class Goal:
    """Each target is a combination of the trend's coefficients. The first few also hold what the
    kernel leaves at one node, times a scale."""

    nodes: Sites | None
    # [nodes]
    scales: Floats
    # [targets, directions]: the combinations, in the directions of `root`.
    loadings: Floats
    # [directions, regressors]. Its Gram matrix is the covariance of the trend's coefficients.
    root: Floats

    def __len__(self) -> int:
        return len(self.loadings)

    def cross(self, view: View) -> Floats:
        """[points, targets]: the covariance with readings there."""
        if (nodes := self.nodes) is None:
            return self._completed(view, None)
        kernel, times = nodes.process.fit.kernel, nodes.process.scale * self.scales
        return self._completed(view, kernel.between(view.sites.places, nodes.places, times))

    def sloped(self, view: View) -> tuple[Floats, Callable[[Floats], Pull]]:
        """The same, and what turns weights on it into the slopes of their weighted sum."""
        own, push, size = None, None, len(self.scales)
        if (nodes := self.nodes) is not None:
            own, push = view.sites.sloped(nodes.places, nodes.process.scale * self.scales)

        def pull(weights: Floats) -> Pull:
            levers = (weights @ self.loadings @ self.root).T if len(self.root) else 0.0
            if push is None:
                return Pull(0.0, 0.0, levers)
            return Pull(push(weights[:, :size]), self._factors @ weights[:, :size].T, levers)

        return self._completed(view, own), pull

    def _completed(self, view: View, own: Floats | None) -> Floats:
        """Adds what the readings and the trend give to the kernel's covariance with the nodes."""
        if own is not None:
            if len(view.sites.factors):
                own += view.sites.factors.T @ self._factors
            if not len(self.root):
                return own
        cross = np.dot((self.root @ view.sites.levers).T, self.loadings.T)
        if own is not None:
            cross[:, : len(self.scales)] += own
        return cross

    @cached_property
    def _factors(self) -> Floats:
        assert self.nodes is not None
        return self.nodes.factors * self.nodes.process.signs * self.scales

    @cached_property
    def variances(self) -> Floats:
        variances = np.einsum("ij,ij->i", self.loadings, self.loadings)
        if self.nodes is not None:
            variances[: len(self.scales)] += self.scales**2 * self.nodes.own_variances
        return variances

    @cached_property
    def covariance(self) -> Floats:
        covariance, size = self.loadings @ self.loadings.T, len(self.scales)
        if self.nodes is not None:
            own = self.nodes.between(self.nodes, trend=False)
            covariance[:size, :size] += self.scales[:, None] * own * self.scales
        return covariance

"""The linear functions of a field that a criterion wants to know."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.field.lens import View, own_variances
from nextpoint.posterior.field.process import Sites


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
        """[targets, points]: the covariance with readings there."""
        if self.nodes is None:
            return self.loadings @ (self.root @ view.sites.levers)
        own = self.nodes.between(view.sites, trend=False)
        own *= self.scales[:, None]
        if not len(self.root):
            return np.ascontiguousarray(own)
        cross = self.loadings @ (self.root @ view.sites.levers)
        cross[: len(own)] += own
        return cross

    @cached_property
    def variances(self) -> Floats:
        variances = np.einsum("ij,ij->i", self.loadings, self.loadings)
        if self.nodes is not None:
            variances[: len(self.scales)] += self.scales**2 * own_variances(self.nodes)
        return variances

    @cached_property
    def covariance(self) -> Floats:
        covariance, size = self.loadings @ self.loadings.T, len(self.scales)
        if self.nodes is not None:
            own = self.nodes.between(self.nodes, trend=False)
            covariance[:size, :size] += self.scales[:, None] * own * self.scales
        return covariance

    def pull(self, view: View, weights: Floats) -> Floats:
        """[points, inputs]: the gradient of sum(weights' * cross)."""
        gradient = np.zeros((len(view), len(view.lens.process.fit.field.spans)))
        if self.nodes is not None:
            scaled = weights[:, : len(self.scales)] * self.scales
            gradient += view.sites.pull(self.nodes, scaled, trend=False)
        if len(self.root):
            pulled = weights @ self.loadings @ self.root
            gradient += np.einsum("dpn,np->nd", view.sites.lever_slopes, pulled)
        return gradient

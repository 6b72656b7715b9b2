"""Which subsets of numbered sites are allowed, in the forms that branch and bound can use."""

from dataclasses import dataclass

import numpy as np
import scipy

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.search.subset_bounds import Plane

_PRICE_HALVINGS = 12


@dataclass(frozen=True)
class Rules:
    size: int
    # [sites, sites]: the pairs that may not both be chosen.
    conflicts: Mask | None = None
    costs: Floats | None = None
    funds: float = np.inf
    # [size, sites]: the sites that each slot may take.
    reaches: Mask | None = None
    # Equal numbers mark copies of one site, which is how a site is used more than once.
    originals: Indices | None = None

    def still_open(self, chosen: Indices, free: Indices) -> Mask | None:
        """Which free sites may join the chosen ones, or None if those cannot be completed."""
        wanted, usable = self.size - len(chosen), np.ones(len(free), bool)
        if self.conflicts is not None:
            blocked = self.conflicts[chosen].sum(axis=0) > 0
            if blocked[chosen].any():
                return None
            usable = ~blocked[free]
        if not 0 <= wanted <= np.count_nonzero(usable):
            return None
        if self.costs is not None:
            cheapest = np.sort(self.costs[free[usable]])[:wanted]
            spare = self.funds - self.costs[chosen].sum() - cheapest.sum()
            if spare < 0:
                return None
            if wanted:
                usable &= self.costs[free] <= cheapest[-1] + spare
        return usable

    def best_filling(self, chosen: Indices, free: Indices, scores: Floats) -> Indices | None:
        """The chosen sites and the free ones of most score, each in a slot that reaches it."""
        if self.reaches is None:
            return np.concatenate([chosen, free[(-scores).argsort()[: self.size - len(chosen)]]])
        sites = np.concatenate([chosen, free])
        first = np.full(len(chosen), scores.max(initial=0) + 1)
        gains = np.where(self.reaches[:, sites], np.concatenate([first, scores]), -np.inf)
        try:
            filling = sites[scipy.optimize.linear_sum_assignment(gains, maximize=True)[1]]
        except ValueError:
            return None
        # Matchable sets form a matroid, so the best one holds all the chosen sites if any does.
        return filling if np.isin(chosen, filling).all() else None

    def arranged(self, sites: Indices) -> Indices | None:
        """A whole design in the order of its slots, or None if it is not allowed."""
        if self.still_open(sites, sites[:0]) is None:
            return None
        return self.best_filling(sites, sites[:0], np.zeros(0))

    def priced(self, plane: Plane, chosen: Indices, free: Indices) -> Plane:
        """A plane that holds for the affordable subsets: a site pays for its cost at the price
        that makes the bound least, and the funds are paid back at that price."""
        if self.costs is None:
            return plane
        costs, wanted = self.costs[free], self.size - len(chosen)
        funds = self.funds - self.costs[chosen].sum()

        def overspends(price: float) -> bool:
            return bool(costs[(price * costs - plane.scores).argsort()[:wanted]].sum() > funds)

        if not overspends(0) or not (spread := np.ptp(costs)):
            return plane
        low, high = 0.0, float(4 * np.ptp(plane.scores) / spread)
        for _ in range(_PRICE_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if overspends(middle) else (low, middle)
        return Plane(plane.constant + high * funds, plane.scores - high * costs)

    def copies(self, site: int, free: Indices) -> Mask:
        return (
            free == site if self.originals is None else self.originals[free] == self.originals[site]
        )

"""Fisher information of whole sets of points, for each parameter draw."""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Mask
from nextpoint.criteria.assay import Assay, told_limits
from nextpoint.criteria.settings import QUADRATURES
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import stratified_levels, unlinked, walk
from nextpoint.model.data import timeline
from nextpoint.model.densities import Kind

# Simulated paths for each draw, where a point depends on the response before it.
_PATHS, _PATHS_FOR_A_NODE, _PATHS_FOR_ONE_DRAW = 8, 32, 256
_POINTS_AT_ONCE = 4096


def _flat(factors: Floats) -> Floats:
    draws, size, rank, points = factors.shape
    return factors.reshape(draws, size, rank * points)


def outer(factors: Floats) -> Floats:
    """[draws, q, rank, points] to the summed information [draws, q, q]."""
    flat = _flat(factors)
    return flat @ flat.transpose(0, 2, 1)


def rotated(basis: Floats, factors: Floats) -> Floats:
    """[draws, m, q] times factors, as into each draw's working coordinates."""
    return (basis @ _flat(factors)).reshape(*basis.shape[:2], *factors.shape[2:])


def independent_information(assay: Assay, theta: Floats, basis: Floats, points: Floats) -> Floats:
    total = np.zeros(basis.shape)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        conditions = unlinked(points[start : start + _POINTS_AT_ONCE])
        total += outer(rotated(basis, assay.factors(theta, conditions)))
    return total


class Chain(NamedTuple):
    """Where each simulated path stands after the observed and pending points."""

    assay: Assay
    # [parameters, draws × paths]
    theta: Floats
    basis: Floats
    before: Floats | None
    # Every design sees the same simulated quantiles, so that their differences are precise.
    seed: int

    def information(self, designs: Floats) -> Floats:
        """[designs, draws, q, q] for [designs, points, settings], averaged over the paths."""
        order = np.argsort(designs[:, :, self.assay.model.clock], axis=1, kind="stable")
        steps = np.take_along_axis(designs, order[:, :, None], 1).transpose(1, 0, 2)
        unknown = np.full((len(steps), len(self.assay.model.structure.responses)), np.nan)
        return self.follow(steps, unknown, np.ones(unknown.shape, bool))[0]

    def follow(self, steps: Floats, known: Floats, counted: Mask) -> tuple[Floats, "Chain"]:
        """The information of each step's counted responses, and the chain after the last step."""
        draws, size, _ = self.basis.shape
        paths = self.theta.shape[1] // draws
        levels = stratified_levels(np.random.default_rng(self.seed), known.shape, draws, paths)
        total, before = np.zeros((steps.shape[1], draws, size, size)), self.before
        links = walk(self.assay.model, self.theta, steps, known, levels, before)
        for link, counts in zip(links, counted, strict=True):
            before = link.after
            if counts.any():
                factors = self.assay.factors(self.theta, link.conditions)
                factors = factors * counts[self.assay.model.factor_responses, None]
                # Paths join the rank axis, so that one product sums over both.
                factors = factors.reshape(draws, paths, *factors.shape[1:]).transpose(4, 0, 2, 1, 3)
                factors = self.basis @ factors.reshape(*factors.shape[:3], -1)
                total += factors @ factors.swapaxes(-1, -2) / paths
        return total, self._replace(before=before, seed=self.seed + 1)


def earlier_information(
    situation: Situation, theta: Floats, basis: Floats, observed: bool, rng: np.random.Generator
) -> tuple[Floats, Chain | None]:
    """The information of the pending points and, if asked, the observed ones."""
    model, readings = situation.model, situation.readings
    if not model.structure.lagged:
        total = independent_information(situation.assay, theta, basis, situation.pending)
        if observed and len(readings.values):
            total += _observed_information(situation, theta, basis)
        return total, None
    # A few nodes hold most of a quadrature's weight.
    paths = _PATHS_FOR_A_NODE if situation.aim.settings.expectation in QUADRATURES else _PATHS
    paths = paths if theta.shape[1] > 1 else _PATHS_FOR_ONE_DRAW
    repeated = np.repeat(theta, paths if model.structure.lagged_responses else 1, axis=1)
    line = timeline(model, readings, situation.pending)
    start = Chain(situation.assay, repeated, basis, None, int(rng.integers(2**62)))
    counted = (observed & ~np.isnan(line.values)) | (line.rows < 0)[:, None]
    total, chain = start.follow(line.settings[:, None], line.values, counted)
    return total[0], chain


def _observed_information(situation: Situation, theta: Floats, basis: Floats) -> Floats:
    """A response that a row left out tells nothing, so it does not count. One that was
    censored counts for what a reading with that limit tells."""
    model, readings = situation.model, situation.readings
    present = ~np.isnan(readings.values)
    complete = (readings.kinds == Kind.EXACT).all(axis=1)
    total = independent_information(Assay(model), theta, basis, readings.settings[complete])
    if not complete.all():
        limits = told_limits(readings.values[~complete], readings.kinds[~complete])
        assay = Assay(model, limits if np.isfinite(limits).any() else None)
        factors = assay.factors(theta, unlinked(readings.settings[~complete]))
        total += outer(rotated(basis, factors * present[~complete].T[model.factor_responses]))
    return total

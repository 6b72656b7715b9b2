"""Parameter draws that value a design by its information matrix: by the log det, until a criterion
puts in a measure of its own.

`fisher_log_det` and the Laplace form of `information` differ only in what counts as known.
"""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.assay import Assay
from nextpoint.criteria.information_matrix import (
    Chain,
    earlier_information,
    independent_information,
    rotated,
)
from nextpoint.criteria.measures import LogDet, Measure
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked


class Draws(NamedTuple):
    """Parameter draws, each with working coordinates in which the nuisance directions are first."""

    assay: Assay
    theta: Floats
    # [draws, q, parameters]: takes a gradient into the working coordinates.
    basis: Floats
    # [draws, q, q]: the information that is there before the design.
    known: Floats
    nuisances: int
    # [draws, targets, q]: the slopes of the targets, or else of the parameters.
    loadings: Floats
    # The utility of a draw is the measure of its information, plus the offset.
    measure: Measure
    offset: Floats
    # [draws], summing to one.
    weights: Floats
    chain: Chain | None = None

    @property
    def baseline(self) -> float:
        return float(self.utilities(self.known) @ self.weights)

    def information(self, design: Floats) -> Floats:
        if self.chain:
            return self.known + self.chain.information(design[None])[0]
        return self.known + independent_information(self.assay, self.theta, self.basis, design)

    def utilities(self, information: Floats) -> Floats:
        return self.measure.utilities(information) + self.offset

    def pulls(self, information: Floats) -> Floats:
        """[draws, q, q]: the slopes of the expected utility in each draw's matrix."""
        return self.measure.slopes(information) * self.weights[:, None, None]

    def factors(self, points: Floats) -> Floats:
        """[draws, q, rank, points], in the working coordinates."""
        return rotated(self.basis, self.assay.factors(self.theta, unlinked(points)))


def local_frames(situation: Situation, chosen: Indices, root: Floats) -> tuple[Floats, Floats]:
    """For each chosen particle, the slopes of the parameters and of the targets along `root`.

    `root` is on the unconstrained scale, unless the situation is `as_declared`.
    """
    stretch, slopes = situation.model.jacobians(
        situation.readings.covariates,
        situation.particles.positions.take(chosen, 1),
        situation.theta.take(chosen, 1),
        situation.aim.targets,
    )
    frames = np.broadcast_to(root, stretch.shape) if situation.as_declared else stretch @ root
    if situation.logged is not None:
        frames = frames * np.where(situation.logged, situation.theta.T[chosen], 1.0)[:, :, None]
    return frames, slopes @ frames


def make_draws(
    situation: Situation,
    chosen: Indices,
    root: Floats,
    ridge: float | None,
    rng: np.random.Generator,
) -> Draws:
    """With no `ridge`, `root` is that of the posterior covariance and the utility is the gain in
    nats. With one, the observed points count in place of the posterior, and the utility is the
    log det for the quantities as declared."""
    theta = situation.theta.take(chosen, 1)
    assay = Assay(situation.model, situation.aim.limits, compact=True)
    draws = bare_draws(assay, theta, *local_frames(situation, chosen, root), ridge)
    earlier, chain = earlier_information(situation, theta, draws.basis, ridge is not None, rng)
    draws = draws._replace(known=draws.known + earlier, chain=chain)
    if ridge is None and len(situation.pending):
        return draws._replace(offset=-draws.utilities(draws.known))
    return draws


def bare_draws(
    assay: Assay, theta: Floats, frames: Floats, slopes: Floats, ridge: float | None
) -> Draws:
    """Before any point counts. `frames` and `slopes` are as from `local_frames`."""
    size = frames.shape[2]
    targets = min(size, slopes.shape[1])
    volumes = loadings = frames
    if targets:
        rotation, triangle = np.linalg.qr(slopes.transpose(0, 2, 1), mode="complete")
        frames, volumes = frames @ rotation[:, :, ::-1], triangle[:, :targets, :targets]
        loadings = triangle.mT[:, :, ::-1]
    basis = np.ascontiguousarray(frames.transpose(0, 2, 1))
    known = np.zeros(basis.shape)
    known.reshape(len(basis), -1)[:, :: size + 1] = 1.0 if ridge is None else ridge
    nuisances = size - (targets or size)
    offset, weights = np.zeros(len(basis)), np.full(len(basis), 1 / len(basis))
    if ridge is not None:
        offset = -2 * np.maximum(np.linalg.slogdet(volumes).logabsdet, -700)
    measure = LogDet(nuisances, 0.5 if ridge is None else 1.0)
    return Draws(assay, theta, basis, known, nuisances, loadings, measure, offset, weights)

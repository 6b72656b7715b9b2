"""Criteria of the form E log det(known + Fisher information), for the targets' block.

`fisher_log_det` and the Laplace form of `information` differ only in what counts as known.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.assay import Assay
from nextpoint.criteria.information_matrix import (
    Chain,
    earlier_information,
    independent_information,
    outer,
    rotated,
)
from nextpoint.criteria.objective import Exchanger, WholeDesigns
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked
from nextpoint.model.kernels import DRAW_TILE


class Draws(NamedTuple):
    """Parameter draws, each with working coordinates in which the nuisance directions are first."""

    assay: Assay
    theta: Floats
    # [draws, q, parameters]: takes a gradient into the working coordinates.
    basis: Floats
    # [draws, q, q]: the information that is there before the design.
    known: Floats
    nuisances: int
    # The utility of a draw is scale × log det + offset.
    scale: float
    offset: Floats
    chain: Chain | None

    @property
    def baseline(self) -> float:
        return float(self.utilities(self.known).mean())

    def information(self, design: Floats) -> Floats:
        if self.chain:
            return self.known + self.chain.information(design[None])[0]
        return self.known + independent_information(self.assay, self.theta, self.basis, design)

    def utilities(self, information: Floats) -> Floats:
        pivots = np.diagonal(cholesky(information), 0, -2, -1)[..., self.nuisances :]
        return 2 * self.scale * np.log(pivots).sum(axis=-1) + self.offset


def cholesky(information: Floats) -> Floats:
    """Rounding can leave a very lopsided matrix indefinite, so its diagonal is eased."""
    return np.linalg.cholesky(information * (1 + 1e-13 * np.eye(information.shape[-1])))


def local_frames(situation: Situation, chosen: Indices, root: Floats) -> tuple[Floats, Floats]:
    """For each chosen particle, the slopes of the parameters and of the targets along `root`.

    `root` is on the unconstrained scale, or on the declared one under `at`.
    """
    stretch, slopes = situation.model.jacobians(
        situation.readings.covariates,
        situation.particles.positions.take(chosen, 1),
        situation.theta.take(chosen, 1),
        situation.aim.targets,
    )
    frames = np.broadcast_to(root, stretch.shape) if situation.local else stretch @ root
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
    draws = bare_draws(situation.assay, theta, *local_frames(situation, chosen, root), ridge)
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
    volumes = frames
    if targets:
        rotation, triangle = np.linalg.qr(slopes.transpose(0, 2, 1), mode="complete")
        frames, volumes = frames @ rotation[:, :, ::-1], triangle[:, :targets, :targets]
    basis = np.ascontiguousarray(frames.transpose(0, 2, 1))
    known = np.zeros_like(basis) + np.eye(size) * (1.0 if ridge is None else ridge)
    nuisances = size - (targets or size)
    if ridge is None:
        return Draws(assay, theta, basis, known, nuisances, 0.5, np.zeros(len(basis)), None)
    log_volumes = np.maximum(np.linalg.slogdet(volumes).logabsdet, -700)
    return Draws(assay, theta, basis, known, nuisances, 1.0, -2 * log_volumes, None)


class LogDet:
    """The objective for points that do not depend on each other."""

    rough = False

    def __init__(self, draws: Draws, fresh: Callable[[int, np.random.Generator], Draws]) -> None:
        self.draws = draws
        self.stochastic = len(draws.known) > 1
        self.cost = len(draws.known) * max(1.0, draws.known.shape[1] ** 2 / 9)
        self._fresh = fresh
        self._tabled: tuple[Floats, Floats] | None = None

    @property
    def baseline(self) -> float:
        return self.draws.baseline

    def value(self, design: Floats) -> float:
        return float(self.draws.utilities(self.draws.information(design)).mean())

    def plain_table(self, pool: Floats) -> Floats:
        """The factors of each pool point, kept because one pool is looked at many times."""
        if self._tabled is None or self._tabled[0] is not pool:
            self._tabled = pool, self.draws.assay.factors(self.draws.theta, unlinked(pool))
        return self._tabled[1]

    def exchanger(self, design: Floats, pool: Floats) -> "RankUpdates":
        return RankUpdates(self.draws, design, self.plain_table(pool))

    def gradient(self, design: Floats, rng: np.random.Generator) -> Floats:
        draws = self._fresh(DRAW_TILE, rng) if self.stochastic else self.draws
        both = draws.assay.slopes(draws.theta, unlinked(design))
        factors, slopes = rotated(draws.basis, both[:, 0]), both[:, 1:]
        # The log det of the targets' block has slope M⁻¹ − (M's nuisance block)⁻¹ = RᵀR.
        rows = np.linalg.inv(cholesky(draws.known + outer(factors)))[:, draws.nuisances :]
        pulled = rotated((rows @ draws.basis).transpose(0, 2, 1) @ rows, factors)
        return 2 * draws.scale * np.einsum("sprn,sdprn->nd", pulled, slopes) / len(pulled)


class ChainedLogDet:
    """The objective where moving one point changes what the next one tells."""

    rough = False

    def __init__(self, draws: Draws, chain: Chain) -> None:
        self.draws = draws
        self.cost = 100.0 * chain.theta.shape[1]
        self._chain = chain

    def _value_all(self, designs: Floats) -> Floats:
        return self.draws.utilities(self.draws.known + self._chain.information(designs)).mean(
            axis=1
        )

    @property
    def baseline(self) -> float:
        return self.draws.baseline

    def value(self, design: Floats) -> float:
        return float(self._value_all(design[None])[0])

    def exchanger(self, design: Floats, pool: Floats) -> Exchanger:
        return WholeDesigns(self._value_all, design, pool)


class RankUpdates:
    """Values a whole pool for one slot with one factorisation for each draw."""

    def __init__(self, draws: Draws, design: Floats, table: Floats) -> None:
        self._draws = draws
        self._table = table
        self._factors = table[..., :0]
        if len(design):
            self._factors = draws.assay.factors(draws.theta, unlinked(design))

    def log_dets(self, slot: int) -> tuple[Floats, Floats]:
        """[draws, pool]: the log det of the whole matrix, and of its nuisance block."""
        others = self._factors * (np.arange(self._factors.shape[-1]) != slot)
        root = cholesky(self._draws.known + outer(rotated(self._draws.basis, others)))
        white = rotated(np.linalg.solve(root, self._draws.basis), self._table)
        pivots = 2 * np.log(np.diagonal(root, 0, 1, 2))

        def leading(size: int) -> Floats:
            return pivots[:, :size].sum(axis=1)[:, None] + _log_det_of_update(white[:, :size])

        nuisances = self._draws.nuisances
        return leading(root.shape[1]), leading(nuisances) if nuisances else np.zeros((len(root), 1))

    def known_log_dets(self) -> tuple[Floats, Floats]:
        """[draws, 1]: the same two figures before any point of the design."""
        pivots = 2 * np.log(np.diagonal(cholesky(self._draws.known), 0, 1, 2))[:, :, None]
        return pivots.sum(axis=1), pivots[:, : self._draws.nuisances].sum(axis=1)

    def values(self, slot: int) -> Floats:
        whole, nuisance = self.log_dets(slot)
        return self._draws.scale * (whole - nuisance).mean(axis=0) + self._draws.offset.mean()

    def put(self, slot: int, choice: int) -> None:
        parts = (
            self._factors[..., :slot],
            self._table[..., choice, None],
            self._factors[..., slot + 1 :],
        )
        self._factors = np.concatenate(parts, axis=-1)


def _log_det_of_update(white: Floats) -> Floats:
    """log det(I + ZᵀZ) for Z of [draws, q, rank, pool], by elimination on whole arrays.

    Batched LAPACK is several times slower on matrices this small.
    """
    rank = white.shape[2]
    gram = {
        (i, j): np.einsum("sqc,sqc->sc", white[:, :, i], white[:, :, j])
        for i in range(rank)
        for j in range(i, rank)
    }
    for k in range(rank):
        for i in range(k + 1, rank):
            ratio = gram[k, i] / (1 + np.maximum(gram[k, k], 0))
            for j in range(i, rank):
                gram[i, j] -= ratio * gram[k, j]
    return sum((np.log1p(np.maximum(gram[k, k], 0)) for k in range(1, rank)), np.log1p(gram[0, 0]))


def objective_of(
    situation: Situation, root: Floats, ridge: float | None, count: int, rng: np.random.Generator
) -> LogDet | ChainedLogDet:
    def fresh(count: int, rng: np.random.Generator) -> Draws:
        chosen = situation.particles.pick(1 if situation.certain else count, rng)
        return make_draws(situation, chosen, root, ridge, rng)

    draws = fresh(DRAW_TILE if situation.model.structure.lagged else count, rng)
    return ChainedLogDet(draws, draws.chain) if draws.chain else LogDet(draws, fresh)

"""The objective of every criterion that is a function of the information matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.information_matrix import outer, rotated
from nextpoint.criteria.log_det import Draws, make_draws
from nextpoint.criteria.measures import Measure, cholesky, updated_log_dets
from nextpoint.criteria.objective import Exchanger, Seen, WholeDesigns
from nextpoint.criteria.settings import QUADRATURES
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked
from nextpoint.model.kernels import DRAW_TILE, POINT_TILE
from nextpoint.posterior.particles import Particles

# The numbers in the factors of the designs that are valued together.
_HELD = 2**20
_PARTS = 8
# Of adaptive quadrature: the relative tolerance, and the most nodes.
_QUICK, _CAREFUL = (1e-3, 512), (1e-7, 8192)


class Expectation(NamedTuple):
    draws: Draws
    # Where the draws do not show their own error, a second estimate: nodes of a lower order.
    coarser: Draws | None = None

    def estimate(self, design: Floats) -> tuple[float, float]:
        """The utility and its error."""
        utilities = self.draws.utilities(self.draws.information(design))
        utility = float(utilities @ self.draws.weights)
        if self.coarser:
            return utility, abs(utility - Expectation(self.coarser).estimate(design)[0])
        return utility, _standard_error(utilities)


def _standard_error(utilities: Floats) -> float:
    # Each part spreads evenly by itself, so their means differ by less than independent draws.
    count = math.gcd(len(utilities), _PARTS)
    parts = utilities.reshape(-1, count).mean(axis=0) if count > 1 else utilities
    return float(parts.std() / math.sqrt(max(len(parts) - 1, 1)))


@dataclass(frozen=True)
class Setup:
    """Makes one criterion's draws. `root` and `ridge` are as for `make_draws`."""

    situation: Situation
    root: Floats
    ridge: float | None
    # Puts in the criterion's own measure.
    measured: Callable[[Draws], Draws] = lambda draws: draws
    # Whether the utility is a curved function of a mean over the draws, so that none has its own.
    pooled: bool = False

    def picked(self, count: int, rng: np.random.Generator) -> Draws:
        chosen = self.situation.particles.pick(1 if self.situation.certain else count, rng)
        return self.measured(make_draws(self.situation, chosen, self.root, self.ridge, rng))

    def on(self, nodes: Particles, rng: np.random.Generator) -> Draws:
        situation, every = replace(self.situation, particles=nodes), np.arange(len(nodes.weights))
        draws = make_draws(situation, every, self.root, self.ridge, rng)
        return self.measured(draws._replace(weights=nodes.weights))

    def expectation(
        self, count: int, design: Floats, careful: bool, rng: np.random.Generator
    ) -> Expectation:
        """By the spec's method: `count` draws, or nodes that suit designs like this one."""
        settings = self.situation.aim.settings
        if self.situation.certain and self.situation.model.structure.lagged_responses:
            # All the error is then in the simulated paths, which a second set of them shows.
            return Expectation(self.picked(1, rng), self.picked(1, rng))
        if settings.expectation not in QUADRATURES or self.situation.certain:
            return Expectation(self.picked(count, rng))
        seed, quadrature = int(rng.integers(2**62)), self.situation.quadrature

        def on(nodes: Particles) -> Draws:
            return self.on(nodes, np.random.default_rng(seed))

        tolerance, most = _CAREFUL if careful else _QUICK
        if settings.expectation == "gauss":
            order = int(np.clip((count if not careful else most) ** (1 / len(self.root)), 3, 32))
            rule = quadrature.gauss(settings.nodes or order)
        else:
            rule = quadrature.adaptive(
                lambda nodes: Expectation(on(nodes)).estimate(design)[0], tolerance, most
            )
        return Expectation(on(rule.nodes), on(rule.coarser))

    def objective(
        self, count: int, pool: Floats, points: int, rng: np.random.Generator
    ) -> "MatrixObjective":
        lagged = self.situation.model.structure.lagged
        count = self.situation.aim.settings.draws or (DRAW_TILE if lagged else count)
        pilot = pool[(np.arange(points) * 2 + 1) * len(pool) // (2 * points)]
        expectation = self.expectation(count, pilot, False, rng)
        return (MatrixObjective if lagged else Independent)(self, expectation)


class MatrixObjective:
    """Values each design whole, as it must where moving one point changes what the next tells."""

    rough = False

    def __init__(self, setup: Setup, expectation: Expectation) -> None:
        self.setup, self.draws, self.expectation = setup, expectation.draws, expectation
        chain, (count, size, _) = self.draws.chain, self.draws.known.shape
        self.cost = 100.0 * chain.theta.shape[1] if chain else count * max(1.0, size**2 / 9)
        self.stochastic = count > 1 and expectation.coarser is None
        self._seen = Seen()

    @property
    def baseline(self) -> float:
        return self.draws.baseline

    def value(self, design: Floats) -> float:
        return float(self.draws.utilities(self.draws.information(design)) @ self.draws.weights)

    def values(self, designs: Floats) -> Floats:
        return _utilities(self.draws, designs) @ self.draws.weights

    def samples(self, designs: Floats, count: int, rng: np.random.Generator) -> Floats:
        if self.setup.pooled or not self.stochastic:
            return np.repeat(self.values(designs)[:, None], count, axis=1)
        return _utilities(self.setup.picked(count, rng), designs)

    def error(self, design: Floats) -> float:
        seen = self._seen.at(design) if self.stochastic and not self.setup.pooled else None
        if seen is None:
            return self.expectation.estimate(design)[1]
        return _standard_error(seen + self.draws.offset)

    def exchanger(self, design: Floats, pool: Floats) -> Exchanger:
        return WholeDesigns(self.values, design, pool)

    def remeasured(self, change: Callable[[Draws], Measure]) -> "MatrixObjective":
        """On the same draws."""

        def changed(draws: Draws) -> Draws:
            return draws._replace(measure=change(draws))

        setup = replace(self.setup, measured=lambda draws: changed(self.setup.measured(draws)))
        return type(self)(setup, self.expectation._replace(draws=changed(self.draws)))


class Independent(MatrixObjective):
    """For points that do not depend on each other, so that their information adds up."""

    _tabled: tuple[Floats, Floats] | None = None

    def plain_table(self, pool: Floats) -> Floats:
        """The factors of each pool point, kept because one pool is looked at many times."""
        if self._tabled is None or self._tabled[0] is not pool:
            self._tabled = pool, self.draws.assay.factors(self.draws.theta, unlinked(pool))
        return self._tabled[1]

    def exchanger(self, design: Floats, pool: Floats) -> "RankUpdates":
        return RankUpdates(
            self.draws, design, self.plain_table(pool), partial(self._seen.add, pool)
        )

    def fresh(self, rng: np.random.Generator) -> Draws:
        return self.setup.picked(DRAW_TILE, rng) if self.stochastic else self.draws

    def gradient(self, design: Floats, rng: np.random.Generator) -> Floats:
        return gradient_of(self.fresh(rng), design)[0]


def gradient_of(draws: Draws, design: Floats) -> tuple[Floats, Floats]:
    """[points, inputs], and the information at which it was taken."""
    both = draws.assay.slopes(draws.theta, unlinked(design))
    factors, slopes = rotated(draws.basis, both[:, 0]), both[:, 1:]
    information = draws.known + outer(factors)
    pulls = draws.basis.mT @ draws.measure.slopes(information) * draws.weights[:, None, None]
    return 2 * np.einsum("sprn,sdprn->nd", rotated(pulls, factors), slopes), information


def sensitivities(draws: Draws, design: Floats, places: Floats) -> Floats:
    """[places]: the rate at which the utility grows as readings at each are added to the design."""
    pulls = draws.measure.slopes(draws.information(design)) * draws.weights[:, None, None]
    rates, step = [], max(_HELD // draws.basis.size, POINT_TILE)
    for start in range(0, len(places), step):
        factors = draws.assay.factors(draws.theta, unlinked(places[start : start + step]))
        factors = rotated(draws.basis, factors)
        rates.append(np.einsum("sqrc,sqrc->c", rotated(pulls, factors), factors))
    return np.concatenate(rates)


def _utilities(draws: Draws, designs: Floats) -> Floats:
    """[designs, draws]"""
    held = (
        (draws.basis.size + draws.loadings.size) * max(designs.shape[1], 1) * 8 ** bool(draws.chain)
    )
    step = max(_HELD // held, 1)
    parts = (designs[start : start + step] for start in range(0, len(designs), step))
    return np.concatenate([draws.utilities(draws.known + _added(draws, part)) for part in parts])


def _added(draws: Draws, designs: Floats) -> Floats:
    """[designs, draws, q, q]"""
    count, points, settings = designs.shape
    if not points:
        return np.zeros((count, *draws.known.shape))
    if draws.chain:
        return draws.chain.information(designs)
    factors = draws.assay.factors(draws.theta, unlinked(designs.reshape(count * points, settings)))
    factors = rotated(draws.basis, factors).reshape(*factors.shape[:3], count, points)
    flat = factors.transpose(3, 0, 1, 2, 4).reshape(count, *factors.shape[:2], -1)
    return flat @ flat.mT


class RankUpdates:
    """Values a whole pool for one slot with one factorisation for each draw."""

    def __init__(
        self, draws: Draws, design: Floats, table: Floats, alone: Callable[[Floats], None]
    ) -> None:
        """`alone` is told each draw's utilities for the pool's points as designs of one."""
        self._alone = alone
        self._draws = draws
        self._table = table
        self._factors = table[..., :0]
        if len(design):
            self._factors = draws.assay.factors(draws.theta, unlinked(design))

    def log_dets(self, slot: int) -> tuple[Floats, Floats]:
        """[draws, pool]: the log det of the whole matrix, and of its nuisance block."""
        return updated_log_dets(*self._vacated(slot), self._draws.nuisances)

    def known_log_dets(self) -> tuple[Floats, Floats]:
        """[draws, 1]: the same two figures before any point of the design."""
        pivots = 2 * np.log(np.diagonal(cholesky(self._draws.known), 0, 1, 2))[:, :, None]
        return pivots.sum(axis=1), pivots[:, : self._draws.nuisances].sum(axis=1)

    def values(self, slot: int) -> Floats:
        draws = self._draws
        utilities = draws.measure.updated(*self._vacated(slot))
        if not slot and self._factors.shape[-1] <= 1:
            self._alone(utilities)
        return draws.weights @ utilities + draws.weights @ draws.offset

    def put(self, slot: int, choice: int) -> None:
        parts = (
            self._factors[..., :slot],
            self._table[..., choice, None],
            self._factors[..., slot + 1 :],
        )
        self._factors = np.concatenate(parts, axis=-1)

    def _vacated(self, slot: int) -> tuple[Floats, Floats]:
        """A root of the other points' information, and the pool's factors whitened by it."""
        others = self._factors * (np.arange(self._factors.shape[-1]) != slot)
        root = cholesky(self._draws.known + outer(rotated(self._draws.basis, others)))
        return root, rotated(np.linalg.solve(root, self._draws.basis), self._table)

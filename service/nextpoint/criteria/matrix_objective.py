"""The objective of every criterion that is a function of the information matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.calibration import Calibration, calibration
from nextpoint.criteria.expansion import expansion, gradients_of
from nextpoint.criteria.information_matrix import outer, rotated
from nextpoint.criteria.log_det import Draws, make_draws
from nextpoint.criteria.measures import Determinant, Measure
from nextpoint.criteria.objective import Exchanger, Expansion, Seen, WholeDesigns
from nextpoint.criteria.rank_updates import RankUpdates, exchanger_of
from nextpoint.criteria.settings import QUADRATURES
from nextpoint.criteria.situation import Situation
from nextpoint.model.chain import unlinked
from nextpoint.posterior.particles import Particles

# The numbers in the factors of the designs that are valued together.
_HELD = 2**20
_PARTS = 8
# Draws for a gradient, or for anything else that a rough mean serves.
FEW_DRAWS = 32
# A design is polished on draws that are worth so many independent ones.
_AS_GOOD_AS = 1024
# Of adaptive quadrature: the relative tolerance, and the most nodes.
_QUICK, _CAREFUL = (1e-3, 512), (1e-7, 8192)


class Expectation(NamedTuple):
    draws: Draws
    # Where the draws do not show their own error, a second estimate: nodes of a lower order.
    coarser: Draws | None = None
    calibration: Calibration | None = None

    def estimate(self, design: Floats) -> tuple[float, float]:
        """The utility and its error."""
        utilities = self.draws.utilities(self.draws.information(design))
        utility = float(utilities @ self.draws.weights)
        if self.coarser:
            return utility, abs(utility - Expectation(self.coarser).estimate(design)[0])
        return utility, self.error(utilities)

    def error(self, utilities: Floats) -> float:
        if self.calibration:
            return math.sqrt(self.calibration.variances(utilities) / len(utilities))
        return _standard_error(utilities)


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

    def calibrated(self, count: int, rng: np.random.Generator) -> Expectation:
        particles = self.situation.particles
        fitted = calibration(particles, chosen := particles.pick(count, rng))
        draws = make_draws(self.situation, chosen, self.root, self.ridge, rng)
        return Expectation(self.measured(draws._replace(weights=fitted.weights)), None, fitted)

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
        lagged, settings = self.situation.model.structure.lagged, self.situation.aim.settings
        count = settings.draws or (FEW_DRAWS if lagged else count)
        drawn = not (self.situation.certain or settings.expectation in QUADRATURES)
        if drawn and not lagged and points > 1:
            return Independent(self, self.calibrated(count, rng))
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

    def information(self, design: Floats) -> Floats:
        return self.draws.information(design)

    def value(self, design: Floats) -> float:
        return float(self.draws.utilities(self.information(design)) @ self.draws.weights)

    def values(self, designs: Floats) -> Floats:
        return _utilities(self.draws, designs) @ self.draws.weights

    def samples(self, designs: Floats, count: int, rng: np.random.Generator) -> Floats:
        if self.setup.pooled or not self.stochastic:
            return np.repeat(self.values(designs)[:, None], count, axis=1)
        return _utilities(self.setup.picked(count, rng), designs)

    def error(self, design: Floats) -> float:
        if self.expectation.coarser:
            return self.expectation.estimate(design)[1]
        if self.setup.pooled or (seen := self._seen.at(design)) is None:
            seen = self.draws.measure.utilities(self.information(design))
        return self.expectation.error(seen + self.draws.offset)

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

    jagged = False
    # The largest pool is looked at many times, and a design is often valued before it is exchanged.
    _tabled: tuple[Floats, Floats] | None = None
    _rotated: tuple[Floats, Floats] | None = None
    _placed: tuple[bytes, Floats] | None = None

    def plain_table(self, pool: Floats) -> Floats:
        """The factors of each pool point, for the parameters as declared."""
        if self._tabled and self._tabled[0] is pool:
            return self._tabled[1]
        table = self.draws.assay.factors(self.draws.theta, unlinked(pool))
        if not self._tabled or len(pool) >= len(self._tabled[0]):
            self._tabled = pool, table
        return table

    def information(self, design: Floats) -> Floats:
        return self.draws.known + outer(self._factors(design)) if len(design) else self.draws.known

    def exchanger(self, design: Floats, pool: Floats) -> RankUpdates:
        if pool is design:
            table = self._factors(design)
        else:
            if self._rotated is None or self._rotated[0] is not pool:
                self._rotated = pool, rotated(self.draws.basis, self.plain_table(pool))
            table = self._rotated[1]
        if len(design):
            table = np.concatenate([table, self._factors(design)], axis=-1)
        return exchanger_of(self.draws, table, len(pool), partial(self._seen.add, pool))

    def fresh(self, rng: np.random.Generator) -> Draws:
        return self.setup.picked(FEW_DRAWS, rng) if self.stochastic else self.draws

    def gradient(self, design: Floats, rng: np.random.Generator) -> Floats:
        return self.gradients(design[None], rng).squeeze(0)

    def gradients(self, designs: Floats, rng: np.random.Generator) -> Floats:
        return gradients_of(self.fresh(rng), designs)[0]

    def expansion(self, places: Floats, counts: Indices, firsts: int) -> Expansion:
        return expansion(self.draws, places, counts, firsts)

    def steadier(
        self, design: Floats, slopes: Floats, tolerance: float, rng: np.random.Generator
    ) -> "Independent":
        if not (self.stochastic and (fitted := self.expectation.calibration)):
            return self
        tolerance = max(tolerance, slopes.var(axis=0).sum() / 2 / _AS_GOOD_AS)
        wanted = fitted.variances(slopes).sum() / 2 / tolerance
        if not wanted > len(slopes):
            return self
        count = 2 ** math.ceil(math.log2(min(wanted, _AS_GOOD_AS)))
        more = self.setup.calibrated(count, rng)
        if isinstance(more.draws.measure, Determinant):
            more = more._replace(draws=_tamed(more.draws, design))
        return Independent(self.setup, more)

    def _factors(self, design: Floats) -> Floats:
        if self._placed is None or self._placed[0] != design.tobytes():
            self._placed = design.tobytes(), self.draws.factors(design)
        return self._placed[1]


def _tamed(draws: Draws, design: Floats) -> Draws:
    """A determinant's tail is so heavy that the more draws there are, the surer one of them is to
    outweigh the rest. The top few count for no more than the next."""
    utilities = draws.utilities(draws.information(design))
    most = np.quantile(utilities, 1 - 0.5 * len(utilities) ** -0.5)
    weights = draws.weights * np.fmin(most / utilities, 1)
    return draws._replace(weights=weights / weights.sum())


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
    factors = draws.factors(designs.reshape(count * points, settings))
    factors = factors.reshape(*factors.shape[:3], count, points)
    flat = factors.transpose(3, 0, 1, 2, 4).reshape(count, *factors.shape[:2], -1)
    return flat @ flat.mT

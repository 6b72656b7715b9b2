"""The criteria that value the posterior's covariance: the alphabet, the variances of predictions
and `posterior_precision`.

Each has a linearised form, in which the precision is the present one plus the Fisher information,
and a full one, which finds the posterior after each possible result.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria import exact
from nextpoint.criteria.careful import Scorer, expected_worth
from nextpoint.criteria.fisher_log_det import SCORED_DRAWS, fisher_setup, matrix_worth
from nextpoint.criteria.foresee import foreseen_objective
from nextpoint.criteria.foreseen import Prospect
from nextpoint.criteria.log_det import Draws
from nextpoint.criteria.matrix_objective import Setup
from nextpoint.criteria.measures import Determinant, LogDet, Size, Variances, size_of
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.predictions import prediction_slopes, predictor
from nextpoint.criteria.settings import QUADRATURES
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.spread import (
    Statistic,
    log_precisions,
    normal_gain,
    statistic_of,
    targets_of,
)
from nextpoint.criteria.worth import Criterion, Progress, Worth
from nextpoint.posterior.foreseen.clouds import Clouds
from nextpoint.posterior.particles import Particles
from nextpoint_client.errors import InvalidInput

_SEARCH_DRAWS = 128
# Draws times predictions, for a search and for a score.
_QUICK_PREDICTIONS, _CAREFUL_PREDICTIONS = 2**14, 2**18
_WANTED_ERROR = 0.001
_LARGEST_LOG = 600


@dataclass(frozen=True)
class Covariance(ABC):
    name: str
    # Whether the utility counts only what is gained beyond the pending points.
    incremental = False

    def search_draws(self, situation: Situation) -> int:
        return _SEARCH_DRAWS

    @abstractmethod
    def measured(self, situation: Situation, draws: Draws) -> Draws: ...

    @abstractmethod
    def statistic(self, situation: Situation) -> Statistic: ...

    def efficiency(self, utility: float, best: float, size: int) -> float:
        return best / utility if utility else 1.0

    def is_full(self, situation: Situation) -> bool:
        """Derivatives miss a jump, so a model with one takes the full form unasked."""
        return situation.aim.settings.follows_results or not (situation.smooth or situation.local)

    def setup(self, situation: Situation, pool: Floats, rng: np.random.Generator) -> Setup:
        # The unconstrained scale would give a bounded parameter unbounded precision at its ends.
        families = [law.family for _, law in situation.model.structure.priors]
        logged = np.isin(families, ["lognormal", "loguniform"]) & (not situation.local)
        declared = replace(situation, declared=True, logged=logged)
        setup = Setup(declared, declared.covariance_root, None)
        if not situation.aim.settings.prior:
            setup = fisher_setup(declared, pool, rng)
        return replace(setup, measured=lambda draws: self.measured(declared, draws))

    def concave(self, situation: Situation, pool: Floats, rng: np.random.Generator) -> Setup | None:
        return None if self.is_full(situation) else self.setup(situation, pool, rng)

    def objective(
        self, situation: Situation, pool: Floats, points: int, rng: np.random.Generator
    ) -> Objective:
        count = _draws(situation, self.search_draws(situation), _QUICK_PREDICTIONS)
        linearised = self.setup(situation, pool, rng).objective(count, pool, points, rng)
        settings = situation.aim.settings
        asked = settings.posterior == "linearised" or settings.expectation in QUADRATURES
        if asked or not self.is_full(situation):
            return linearised
        statistic = self.statistic(situation)
        prospect = Prospect(situation, statistic, self.incremental, pool, points)
        return foreseen_objective(prospect, linearised, self._on_nodes(situation), rng)

    def worth(
        self,
        situation: Situation,
        pool: Floats,
        design: Floats,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Worth:
        if not self.is_full(situation):
            count = _draws(situation, SCORED_DRAWS, _CAREFUL_PREDICTIONS)
            setup = self.setup(situation, pool, rng)
            return matrix_worth(
                self.name, setup, setup.expectation(count, design, True, rng), design
            )
        on_nodes = self._on_nodes(situation)
        if sums := exact.sums_for(situation, on_nodes, design[None], exact.CAREFUL):
            utility, error = sums.estimate(design)
            origin = sums.estimate(design[:0])[0] if self.incremental else 0.0
            return Worth(self.name, utility - origin, error)

        def scorer_of(now: Situation) -> Scorer:
            statistic = self.statistic(now)

            def control() -> Floats:
                if not situation.smooth or situation.aim.over is not None:
                    return np.zeros_like(now.particles.weights)
                draws = self.setup(now, pool, rng).on(now.particles, rng)
                values = np.nan_to_num(draws.utilities(draws.information(design)))
                # A control misleads if its mean rests on draws too rare to be among the truths.
                return np.asarray(values.clip(*np.quantile(values, [0.01, 0.99])))

            return Scorer(
                lambda after, _: float(statistic(Clouds.of(after))[0]),
                control,
                lambda utility: _WANTED_ERROR * abs(utility),
                with_pending=not self.incremental,
            )

        return expected_worth(self.name, situation, design, scorer_of, rng, progress)

    def criterion(self, *uses: str, distinct_targets: bool = True) -> Criterion:
        return Criterion(
            lambda structure, targets: None,
            self.objective,
            self.worth,
            self.efficiency,
            frozenset({"posterior", *uses}),
            distinct_targets,
            self.concave,
        )

    def _on_nodes(self, situation: Situation) -> exact.OnNodes:
        def on_nodes(nodes: Particles) -> Statistic:
            return self.statistic(replace(situation, particles=nodes))

        return on_nodes


def _draws(situation: Situation, count: int, predictions: int) -> int:
    if (over := situation.aim.over) is None:
        return count
    return min(count, max(2 ** int(math.log2(max(predictions / len(over), 1))), 32))


class DOptimal(Covariance):
    """Half the growth in the log det of the targets' precision, in nats."""

    incremental = True

    def measured(self, situation: Situation, draws: Draws) -> Draws:
        return draws

    def statistic(self, situation: Situation) -> Statistic:
        return normal_gain(situation, targets_of(situation))

    def efficiency(self, utility: float, best: float, size: int) -> float:
        return math.exp(2 * (utility - best) / size)


class Precision(Covariance):
    """The expected determinant of the targets' precision. Linearised, it only guides a search."""

    def is_full(self, situation: Situation) -> bool:
        return not situation.local

    def concave(self, situation: Situation, pool: Floats, rng: np.random.Generator) -> None:
        return None

    def measured(self, situation: Situation, draws: Draws) -> Draws:
        volumes = np.linalg.slogdet(draws.loadings[:, :, draws.nuisances :]).logabsdet
        if not np.abs(np.median(volumes)) < _LARGEST_LOG / 4:
            raise InvalidInput(
                "design.criterion: the determinant in posterior_precision is beyond the range of a "
                "number here; use d_optimal, which takes its logarithm"
            )
        measure = Determinant(LogDet(draws.nuisances, 1.0), np.maximum(2 * volumes, -_LARGEST_LOG))
        return draws._replace(measure=measure, offset=0 * draws.offset)

    def statistic(self, situation: Situation) -> Statistic:
        return statistic_of(targets_of(situation), lambda each: np.exp(log_precisions(each)))

    def efficiency(self, utility: float, best: float, size: int) -> float:
        return (utility / best) ** (1 / size) if min(utility, best) > 0 else 0.0


@dataclass(frozen=True)
class OfTargets(Covariance):
    size: Size

    def search_draws(self, situation: Situation) -> int:
        """A largest value is slower to find, and takes several searches."""
        smooth = self.size == "total" or len(situation.aim.targets) == 1
        return _SEARCH_DRAWS if smooth else _SEARCH_DRAWS // 2

    def measured(self, situation: Situation, draws: Draws) -> Draws:
        combinations = situation.aim.combinations
        loadings = draws.loadings if combinations is None else combinations @ draws.loadings
        return draws._replace(measure=Variances.of(self.size, loadings), offset=0 * draws.offset)

    def statistic(self, situation: Situation) -> Statistic:
        size = self.size
        return statistic_of(targets_of(situation), lambda s: -size_of(size, s), size != "widest")

    def concave(self, situation: Situation, pool: Floats, rng: np.random.Generator) -> Setup | None:
        # A largest value has a kink, where no one curve can show that a design is the best.
        return super().concave(situation, pool, rng) if self.size == "total" else None


class OfPredictions(OfTargets):
    def measured(self, situation: Situation, draws: Draws) -> Draws:
        loadings = prediction_slopes(situation, draws.theta) @ draws.basis.mT
        if self.size == "total":
            loadings /= loadings.shape[1] ** 0.5
        measure = Variances.of(self.size, loadings)
        return draws._replace(measure=measure, loadings=measure.loadings, offset=0 * draws.offset)

    def statistic(self, situation: Situation) -> Statistic:
        predictions, largest = predictor(situation), self.size == "largest"
        return statistic_of(
            lambda positions, theta: predictions(theta),
            lambda variances: -(variances.max(axis=-1) if largest else variances.mean(axis=-1)),
            diagonal=True,
        )


POSTERIOR_PRECISION = Precision("posterior_precision").criterion("targets")
D_OPTIMAL = DOptimal("d_optimal").criterion("targets")
TOTAL_VARIANCE, WIDEST_VARIANCE = OfTargets("a_optimal", "total"), OfTargets("e_optimal", "widest")
A_OPTIMAL = TOTAL_VARIANCE.criterion("targets", "weights", "prior", distinct_targets=False)
E_OPTIMAL = WIDEST_VARIANCE.criterion("targets", "prior", distinct_targets=False)
MEAN_VARIANCE = OfPredictions("mean_variance", "total").criterion("over", "prior")
MAX_VARIANCE = OfPredictions("max_variance", "largest").criterion("over", "prior")

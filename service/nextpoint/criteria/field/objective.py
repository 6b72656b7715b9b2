"""A field criterion as a search sees it: exact values, and guides that are quick to follow."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.field.aim import Criterion, Scene
from nextpoint.criteria.field.determinants import DOptimal, Entropy, everything, information
from nextpoint.criteria.field.guide import Ledgers, Sum
from nextpoint.criteria.field.trend import (
    FisherAdversarial,
    FisherLogDet,
    FisherScaled,
    FisherTrace,
    Precision,
)
from nextpoint.criteria.field.variances import (
    AOptimal,
    EOptimal,
    MaxVariance,
    MeanVariance,
)
from nextpoint.criteria.fisher_log_det import UNDETERMINED
from nextpoint.criteria.worth import Worth

CRITERIA: dict[str, Criterion] = {
    "entropy": Entropy(),
    "mean_variance": MeanVariance(),
    "max_variance": MaxVariance(),
    "a_optimal": AOptimal(),
    "d_optimal": DOptimal(),
    "e_optimal": EOptimal(),
    "information": DOptimal(),
    "posterior_precision": Precision(),
    "fisher_trace": FisherTrace(),
    "fisher_scaled": FisherScaled(),
    "fisher_adversarial": FisherAdversarial(),
    "fisher_log_det": FisherLogDet(),
}


@dataclass(frozen=True, eq=False)
class FieldObjective:
    """The utility is the mean over the draws of the kernel parameters."""

    criterion: Criterion
    scene: Scene
    rough = False

    def value(self, design: Floats) -> float:
        scene = self.scene
        return self.mean([self.criterion.utility(scene, draw, design) for _, draw in scene.draws])

    def estimate(self, design: Floats) -> tuple[float, float]:
        """The value and its standard error."""
        values = [self.criterion.utility(self.scene, draw, design) for _, draw in self.scene.draws]
        utility = self.mean(values)
        variance = self.mean([(value - utility) ** 2 for value in values])
        return utility, (variance / max(len(values) - 1, 1)) ** 0.5

    def worth(self, name: str, design: Floats) -> Worth:
        singular = self.criterion.is_singular(self.scene, self.scene.draws[0][1], design)
        return Worth(name, *self.estimate(design), {}, [UNDETERMINED] * singular, singular)

    def error(self, design: Floats) -> float:
        return self.estimate(design)[1] if len(self.scene.draws) > 1 else 0.0

    def mean(self, values: list[float]) -> float:
        return float(np.dot([weight for weight, _ in self.scene.draws], values))

    @cached_property
    def baseline(self) -> float:
        return self.value(self.scene.over[:0])

    def gain(self, design: Floats, value: float) -> float:
        """What a design of that value adds. A log det depends on the response's units and may be
        negative, so the gain of `entropy` is the information in the readings, in nats."""
        if not isinstance(self.criterion, Entropy):
            return value - self.baseline
        draws = self.scene.draws
        return self.mean([information(draw, draw.given(design), design) for _, draw in draws])

    def guide(self, level: int, design: Floats) -> Sum | None:
        return self._guide(level, design) if level else self.sketch

    def _guide(self, level: int, design: Floats) -> Sum | None:
        if (recipe := self.criterion.recipe(self.scene, level, design)) is None:
            return None
        terms = [(w * share, term) for w, draw in self.scene.draws for share, term in recipe(draw)]
        return Sum(terms, self.scene.size, self.scene.over.shape[1])

    @property
    def smooth(self) -> bool:
        return not isinstance(self.criterion, MaxVariance | EOptimal)

    @property
    def slides(self) -> bool:
        scene = self.scene
        return scene.targets.field and not scene.focused and scene.known < scene.size

    def alone(self, points: Floats) -> Floats:
        """One draw is enough to tell the better points from the worse."""
        return self._first_draw.exchanger(points[:0], points).values(0)

    @cached_property
    def _first_draw(self) -> Sum:
        terms = self.sketch.terms
        return replace(self.sketch, terms=terms[: len(terms) // len(self.scene.draws)], size=1)

    def hints(self) -> Floats:
        scene = self.scene
        return scene.over[scene.cells.central(max(256, 2 * scene.size))[0] if scene.focused else []]

    def places(self, points: Floats) -> Floats | None:
        return None if self.scene.tabulated else self.scene.places(points)

    @cached_property
    def sketch(self) -> Sum:
        guide = self._guide(0, self.scene.over[:0])
        assert guide
        return guide

    @property
    def cost(self) -> float:
        return self.sketch.cost

    def exchanger(self, design: Floats, pool: Floats) -> Ledgers:
        return self.sketch.exchanger(design, pool)


class Determinant(FieldObjective):
    """For the criteria that branch and bound can prove."""

    def matrices(self, pool: Floats) -> tuple[Floats, Floats]:
        relative, matrices = isinstance(self.criterion, DOptimal), []
        for _, draw in self.scene.draws:
            sites = draw.at(pool)
            matrix = sites.between(sites) + np.diag(sites.noise)
            sds = np.sqrt(sites.noise) if relative else np.ones(len(pool))
            matrices.append(matrix / np.outer(sds, sds))
        return np.array(matrices), np.array([w for w, _ in self.scene.draws]) / (1 + relative)


def objective_of(criterion: Criterion, scene: Scene) -> FieldObjective:
    provable = isinstance(criterion, Entropy) or (
        isinstance(criterion, DOptimal) and everything(scene.targets)
    )
    return (Determinant if provable else FieldObjective)(criterion, scene)

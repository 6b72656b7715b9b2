"""What a spec asks of a field's design, and what every field criterion provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.field.lens import Lens
from nextpoint.criteria.field.nodes import Cells, Expanse
from nextpoint.criteria.field.terms import Term
from nextpoint.model.field.field import Field
from nextpoint.posterior.field.process import Process, Sites


@dataclass(frozen=True, eq=False)
class Targets:
    # Whether the departures from the trend count, and which of the trend's coefficients do.
    field: bool
    coefficients: Indices
    # [combinations, regressors]. Its Gram matrix is the weight matrix.
    combinations: Floats


@dataclass(frozen=True, eq=False)
class Scene:
    """The fixed facts of one search or one score."""

    # With their weights. Each knows of the readings and of the pending points.
    draws: list[tuple[float, Process]]
    targets: Targets
    expanse: Expanse
    # The number of new points.
    size: int
    # Whether `over` is the spec's own set, which may be a small part of the space.
    focused: bool = False

    @property
    def over(self) -> Floats:
        """[points, settings]: where the field matters."""
        return self.expanse.points

    @property
    def known(self) -> int:
        """The number of readings and pending points."""
        return self.draws[0][1].fit.count

    @property
    def field(self) -> Field:
        return self.draws[0][1].fit.field

    @cached_property
    def probe(self) -> Floats:
        points = self.field.domain.points
        return points[:: 1 + len(points) // 61]

    @property
    def tabulated(self) -> bool:
        return not isinstance(self.field.covariance, str)

    def places(self, points: Floats) -> Floats:
        """Coordinates in which near points are alike."""
        return self.draws[0][1].fit.kernel.places(points)

    @property
    def cells(self) -> Cells:
        return self.expanse.cells

    def whole(self, process: Process) -> Lens:
        return Lens.whole(process, self.probe)

    def across(self, process: Process, function: Callable[[Sites], Floats]) -> Floats:
        """[over]"""
        return np.concatenate(process.across(self.over, lambda part: function(process.at(part))))

    def variances(self, process: Process) -> Floats:
        return self.across(process, lambda sites: sites.variances)


# Makes the weighted terms of one draw.
Recipe = Callable[[Process], list[tuple[float, Term]]]


class Criterion(ABC):
    # Whether the spec may give `targets`, and whether `over` matters when the field is one.
    targeted = False
    spatial = True
    # Why the field cannot be among its targets, if it cannot.
    trend_only = ""

    @abstractmethod
    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        """Exact, for one draw."""

    @abstractmethod
    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        """The stand-in that a search follows at each level, from 0 until there is none. Each is
        closer to the utility than the last, near the best design so far."""

    def efficiency(self, utility: float, best: float, targets: Targets, size: int) -> float:
        return best / utility if utility else 1.0

    def is_singular(self, scene: Scene, before: Process, design: Floats) -> bool:
        """Whether the utility stands in for that of a matrix with no inverse."""
        return False

    def removal_work(self, scene: Scene) -> float:
        """Roughly the multiplications that it takes to choose and value one sensor's removal."""
        spread = len(scene.over) * (self.spatial and scene.targets.field)
        return (scene.size + 100) * scene.size * (4 * scene.size + 3 * min(spread, 4096) + spread)

"""What a finished design is worth, and what every criterion provides."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.matrix_objective import Setup
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.situation import Situation
from nextpoint.model.structure import Structure

# Told what is being done, and the fraction that is finished.
Progress = Callable[[str, float], None]


def silent(doing: str, fraction: float) -> None:
    """The progress of a stage, which nobody watches."""


@dataclass(frozen=True)
class Worth:
    criterion: str
    utility: float
    # The Monte Carlo standard error of the utility.
    error: float
    # Relative standard errors in percent, for Fisher criteria. None where there is no estimate.
    rse: dict[str, float | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # The utility stands in for minus infinity.
    singular: bool = False
    # For a cohort, in percent: how much less the subjects' estimates spread than their true values.
    shrinkage: dict[str, float] = field(default_factory=dict)
    # For `fisher_scaled` with adaptive weights: the scales that they come to at this design.
    scales: dict[str, float] = field(default_factory=dict)


class Criterion(NamedTuple):
    # Why it cannot serve a model with these targets, or None.
    objection: Callable[[Structure, tuple[str, ...]], str | None]
    # The quick estimate that searches use, given a pool of allowed points and the design's size.
    objective: Callable[[Situation, Floats, int, np.random.Generator], Objective]
    # The careful estimate for one design, given the same pool.
    worth: Callable[[Situation, Floats, Floats, np.random.Generator, Progress], Worth]
    # The efficiency of one utility against another, for this many targets.
    efficiency: Callable[[float, float, int], float]
    # The keys of `design`, and of its `criterion_settings`, that only some criteria read.
    uses: frozenset[str] = frozenset()
    # Whether a target that the others determine must be left out, as from a determinant.
    distinct_targets: bool = True
    # Given a pool: its form as a smooth, concave function of the information matrix, if any.
    concave: Callable[[Situation, Floats, np.random.Generator], Setup | None] = lambda *_: None

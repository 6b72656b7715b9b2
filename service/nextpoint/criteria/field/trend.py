"""The criteria that are about a field's trend alone: the Fisher ones, and `posterior_precision`.

The Fisher information is F' C⁻¹ F over all readings, with the field as correlated noise. The
trend's prior does not count in it.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.field.aim import Criterion, Recipe, Scene, Targets
from nextpoint.criteria.field.determinants import DOptimal
from nextpoint.criteria.field.goal import Goal
from nextpoint.criteria.field.lens import Lens
from nextpoint.criteria.field.terms import LogDet, Term, Variances
from nextpoint.criteria.fisher_log_det import RIDGE
from nextpoint.posterior.field.process import Process


class Fisher(Criterion):
    targeted, spatial = True, False
    trend_only = "Fisher information is about fixed coefficients, and the rest of a field is random"

    def efficiency(self, utility: float, best: float, targets: Targets, size: int) -> float:
        return utility / best if best else 1.0


class FisherTrace(Fisher):
    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        chosen = scene.targets.combinations
        return float(np.trace(chosen @ before.given(design).trend_information @ chosen.T))

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        chosen = scene.targets.combinations
        goal = _Levers(None, np.zeros(0), chosen, np.eye(chosen.shape[1]))
        return None if level else lambda draw: [(1.0, Variances(Lens(draw, chosen[:0]), goal))]


class _Levers(Goal):
    """Information grows by what the same readings would explain of targets that had the levers for
    their covariances. Starting those from no variance leaves just that growth."""

    @cached_property
    def variances(self) -> Floats:
        return np.zeros(len(self))


class FisherScaled(Fisher):
    """Under weights of product one that give every coefficient the same share of the trace."""

    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        each = _informations(scene, before.given(design))[scene.targets.coefficients]
        return len(each) * math.exp(np.log(each).mean())

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        def terms(process: Process) -> list[tuple[float, Term]]:
            # The log of a coefficient's information grows as if it alone were unknown.
            roots = np.diag(_informations(scene, process) ** -0.5)[scene.targets.coefficients]
            alone = [Lens(process, root[None]).tempered(scene.probe) for root in roots]
            return [
                (-len(roots), LogDet(Lens(process, roots[:0]))),
                *((1, LogDet(a)) for a in alone),
            ]

        return None if level else terms


class FisherLogDet(Fisher):
    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        return _log_precision(scene, _without_prior(scene, before.given(design)))

    def is_singular(self, scene: Scene, before: Process, design: Floats) -> bool:
        after = before.given(design)
        eased = _log_precision(scene, _without_prior(scene, after, 10 * RIDGE))
        return eased - _log_precision(scene, _without_prior(scene, after)) > 1

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        terms = DOptimal().recipe(scene, level, design)
        return terms and (lambda process: terms(_without_prior(scene, process)))

    def efficiency(self, utility: float, best: float, targets: Targets, size: int) -> float:
        return math.exp((utility - best) / len(targets.coefficients))


class FisherAdversarial(FisherLogDet):
    """The closed form of the least trace, m det^(1/m)."""

    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        size = len(scene.targets.coefficients)
        return size * math.exp(super().utility(scene, before, design) / size)

    efficiency = Fisher.efficiency


class Precision(DOptimal):
    """The determinant of the coefficients' posterior precision, which no result changes."""

    trend_only = (
        "a whole field has a coefficient for every site, and the determinant of their precision "
        "grows without bound; d_optimal ranks designs by the log of its ratio to the prior's"
    )

    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        return math.exp(min(_log_precision(scene, before.given(design)), 700))

    def efficiency(self, utility: float, best: float, targets: Targets, size: int) -> float:
        return (utility / best) ** (1 / len(targets.coefficients)) if best else 1.0


def _without_prior(scene: Scene, process: Process, ridge: float = RIDGE) -> Process:
    """A billionth of a typical reading stands in for it, so that too few sites can be ranked."""
    sites = process.unread().at(scene.probe)
    typical = sites.regressors / np.sqrt((sites.own_variances + sites.noise).mean() * len(sites))
    sizes = np.linalg.norm(typical, axis=1)
    rows = np.vstack([typical.T, np.diag(np.where(sizes > 0, 1e-9 * sizes, 1.0))])
    root = np.linalg.qr(rows).R * math.sqrt(ridge * process.scale)
    return replace(process, trend_prior=process.trend_prior._replace(root=root))


def _informations(scene: Scene, process: Process) -> Floats:
    """About each coefficient, if the others were known."""
    return np.square(_without_prior(scene, process).summary[:-1, :-1]).sum(axis=0) / process.scale


def _log_precision(scene: Scene, process: Process) -> float:
    """The log det of the targets' precision, with the other coefficients integrated out."""
    spread = np.linalg.qr(process.trend_root[:, scene.targets.coefficients]).R
    return -2 * float(np.log(np.abs(spread.diagonal())).sum())

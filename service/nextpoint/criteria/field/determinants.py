"""`entropy` and `d_optimal`."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.field.aim import Criterion, Recipe, Scene, Targets
from nextpoint.criteria.field.lens import Lens
from nextpoint.criteria.field.terms import LogDet, Term
from nextpoint.posterior.field.process import Process


class Entropy(Criterion):
    """The log det of the new readings' covariance, noise included."""

    spatial = False

    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        return _log_det(before, before.given(design))

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        return None if level else lambda process: [(1.0, LogDet(scene.whole(process)))]

    def efficiency(self, utility: float, best: float, targets: Targets, size: int) -> float:
        return math.exp((utility - best) / size)


class DOptimal(Criterion):
    """Half the growth in the log det of the targets' precision: the information gain, in nats.

    That is the readings' entropy less their entropy given the targets, which holds for the whole
    Karhunen–Loève expansion and needs none of its terms.
    """

    targeted, spatial = True, False

    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        after, targets = before.given(design), scene.targets
        rest = _rest(targets)
        old, new = (_half_log_det(_root(each, rest, targets.field)) for each in (before, after))
        if targets.field:
            return information(before, after, design) - (new - old)
        whole = _half_log_det(after.summary[:-1, :-1]) - _half_log_det(before.summary[:-1, :-1])
        return whole - (new - old)

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        targets, rest = scene.targets, _rest(scene.targets)

        def terms(process: Process) -> list[tuple[float, Term]]:
            if everything(targets):
                return [(0.5, LogDet(scene.whole(process), relative=True))]
            root = np.zeros((len(rest), targets.combinations.shape[1]))
            if len(rest):
                upper = _root(process, rest, targets.field)
                root[:, rest] = solve_triangular(upper, np.eye(len(rest))).T * process.scale**0.5
            known = Lens(process, root, kernel=not targets.field).tempered(scene.probe)
            return [(0.5, LogDet(scene.whole(process))), (-0.5, LogDet(known))]

        return None if level else terms

    def efficiency(self, utility: float, best: float, targets: Targets, size: int) -> float:
        directions = size if targets.field else min(size, len(targets.coefficients))
        return math.exp(2 * (utility - best) / directions)


def everything(targets: Targets) -> bool:
    return targets.field and not len(_rest(targets))


def information(before: Process, after: Process, design: Floats) -> float:
    """What the readings say of the whole field, trend included, in nats."""
    return (_log_det(before, after) - np.log(before.at(design).noise).sum()) / 2


def _log_det(before: Process, after: Process) -> float:
    """Of the covariance of the readings that lead from one to the other."""
    old, new = (
        each.fit.log_det + 2 * _half_log_det(each.summary[:-1, :-1]) for each in (before, after)
    )
    return new - old + (after.fit.count - before.fit.count) * math.log(before.scale)


def _rest(targets: Targets) -> Indices:
    return np.setdiff1d(np.arange(targets.combinations.shape[1]), targets.coefficients)


def _root(process: Process, rest: Indices, field_known: bool) -> Floats:
    """Upper triangular. Its Gram matrix over `scale` is the precision of some coefficients, given
    the others."""
    if not field_known:
        return np.linalg.qr(process.summary[:-1, rest]).R
    information = process.fit.plain_information
    # Regressors may differ in size by many orders, and the small ones must keep their digits.
    sizes = np.sqrt(information.diagonal()) + 1e-300
    values, axes = np.linalg.eigh(information / sizes / sizes[:, None])
    rows = np.sqrt(np.maximum(values, 0))[:, None] * axes.T * sizes
    return np.linalg.qr(np.vstack([rows, process.trend_prior.root])[:, rest]).R


def _half_log_det(upper: Floats) -> float:
    return float(np.log(np.abs(upper.diagonal())).sum())

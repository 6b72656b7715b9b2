"""`mean_variance`, `max_variance`, `a_optimal` and `e_optimal`."""

import math

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.field.aim import Criterion, Recipe, Scene
from nextpoint.criteria.field.goal import Goal
from nextpoint.criteria.field.lens import Lens
from nextpoint.criteria.field.nodes import Quadrature
from nextpoint.criteria.field.terms import Term, Variances, Widest, largest_eigenvalue
from nextpoint.posterior.field.process import Process, Sites, column_squares

# The quadrature nodes that define `e_optimal`'s eigenvalue for the field.
_EIGEN_NODES = 1024
_MOST_NODES = 4096
_POWERS = (8, 32, 128, math.inf)


class MeanVariance(Criterion):
    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        return -float(scene.variances(before.given(design)).mean())

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        if (nodes := _quadrature(scene, level)) is None:
            return None
        return lambda process: _predictions(scene, nodes.sites(process), nodes.shares, 1)


class MaxVariance(Criterion):
    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        return -float(scene.variances(before.given(design)).max())

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        if level == len(_POWERS):
            return None
        count = _node_count(scene, min(level, 1))
        # The variance peaks on the edges, and wherever the design so far leaves it high.
        nodes = scene.cells.outermost(count // 2 if level and count < len(scene.over) else count)
        if level and len(nodes) < len(scene.over):
            variances = sum(w * scene.variances(each.given(design)) for w, each in scene.draws)
            nodes = np.union1d(nodes, scene.cells.highest(np.asarray(variances), count // 2))
        points, shares = scene.over[nodes], np.ones(len(nodes))
        return lambda process: _predictions(scene, process.at(points), shares, _POWERS[level])


class AOptimal(Criterion):
    """Minus the trace of the targets' covariance. The variances of the field's Karhunen–Loève
    coefficients add up to its mean variance, so that none of them has to be dropped."""

    targeted = True

    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        after, targets = before.given(design), scene.targets
        root = after.trend_root
        total = np.square(targets.combinations @ root.T).sum()
        if targets.field:
            total += scene.across(after, lambda sites: _departures(root, sites)).mean()
        return -float(total)

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        if (nodes := _quadrature(scene, level)) is None or (level and not scene.targets.field):
            return None

        def terms(process: Process) -> list[tuple[float, Term]]:
            lens = scene.whole(process)
            return [(1.0, Variances(lens, _targets(scene, lens, nodes)))]

        return terms


class EOptimal(AOptimal):
    """Minus the largest eigenvalue of the targets' covariance."""

    def utility(self, scene: Scene, before: Process, design: Floats) -> float:
        after, count = before.given(design), len(scene.over) if scene.tabulated else _EIGEN_NODES
        goal = _targets(scene, Lens(after, after.trend_root), _eigen_nodes(scene, count))
        return -largest_eigenvalue(goal.covariance)

    def recipe(self, scene: Scene, level: int, design: Floats) -> Recipe | None:
        # One point cannot lower two equal eigenvalues, so the trace leads the way.
        if not level:
            return super().recipe(scene, 0, design)
        every = scene.tabulated or len(scene.over) <= 256
        count = 512 if every else int(np.clip(8 * (scene.size + scene.known), 128, 512))

        def terms(process: Process) -> list[tuple[float, Term]]:
            lens = scene.whole(process)
            goal = _targets(scene, lens, scene.expanse.quadrature(count))
            return [(1.0, Widest(lens, goal, (8, 128)[level - 1]))]

        return terms if level < 3 else None

    def removal_work(self, scene: Scene) -> float:
        nodes = min(len(scene.over), 512) * scene.targets.field
        return super().removal_work(scene) + 4 * scene.size * nodes**3


def _node_count(scene: Scene, level: int) -> int:
    """Enough to see between the sites. A given matrix has no nearness to make use of."""
    if scene.tabulated:
        return len(scene.over)
    sites = scene.size + scene.known
    if level:
        return int(np.clip(128 * sites, 2048, max(_MOST_NODES, 16 * scene.size)))
    return int(np.clip(16 * sites, 256, max(1024, 4 * scene.size)))


def _quadrature(scene: Scene, level: int) -> Quadrature | None:
    if level > 1 or (level and _node_count(scene, 0) >= len(scene.over)):
        return None
    return scene.expanse.quadrature(_node_count(scene, level))


def _eigen_nodes(scene: Scene, count: int) -> Quadrature:
    """At points of `over` itself, so that the utility does not hang on the kernel's length."""
    nodes = scene.expanse.quadrature(count)
    return nodes._replace(spreads=0 * nodes.spreads)


def _predictions(
    scene: Scene, sites: Sites, shares: Floats, power: float
) -> list[tuple[float, Term]]:
    lens, scales = scene.whole(sites.process), np.sqrt(shares)
    goal = Goal(sites, scales, (lens.root @ sites.levers * scales).T, lens.root)
    return [(1.0, Variances(lens, goal, power))]


def _targets(scene: Scene, lens: Lens, nodes: Quadrature) -> Goal:
    trend = scene.targets.combinations @ lens.root.T
    if not scene.targets.field:
        return Goal(None, np.zeros(0), trend, lens.root)
    goal = _goal(lens.root, nodes.sites(lens.process), np.sqrt(nodes.shares))
    return Goal(goal.nodes, goal.scales, np.vstack([goal.loadings, trend]), lens.root)


def _departures(root: Floats, sites: Sites) -> Floats:
    """The variances of the field less its trend."""
    return sites.own_variances + column_squares(root @ (sites.levers - sites.regressors))


def _goal(root: Floats, sites: Sites, scales: Floats) -> Goal:
    """The departures from the trend at some sites."""
    return Goal(sites, scales, (root @ (sites.levers - sites.regressors) * scales).T, root)
